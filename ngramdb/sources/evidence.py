"""What can be learnt about files from the disk: how they start, and whether a source is still where it was."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ngramdb.base.errors import FileChangedError, InputError
from ngramdb.base.resources import Resources
from ngramdb.base.settings import PLAIN_READING
from ngramdb.files.compression import COMPRESSED_SUFFIXES
from ngramdb.files.status import Status
from ngramdb.sources.fingerprints import ANY_NAME_FROM, Fingerprinter, StartIndex, checkpoint
from ngramdb.sources.records import Fingerprint, Place, Source
from ngramdb.sources.sketch import Likeness, Sampler, is_distinctive, likeness
from ngramdb.text.inputs import Input, file_chunks

_CHUNK_BYTES = 2**18
_ROTATION_SUFFIX = re.compile(r"[._-]\d[\d_-]*$")


@dataclass(eq=False)
class File:
    """An input that is new or has changed, as far as it was read."""

    input: Input
    seen: Fingerprint
    is_whole: bool
    starts: list[tuple[int, bytes]]
    """The sizes and digests of the known files that it starts with."""
    content: bytes | None = None
    """Of a short file, so that it need not be opened and digested again."""
    twins: list[Input] = field(default_factory=list)
    """The same text under other names, in the same run."""

    @property
    def is_long(self) -> bool:
        return self.seen.size >= ANY_NAME_FROM

    @property
    def inputs(self) -> list[Input]:
        return [self.input, *self.twins]

    def ends_at(self, size: int) -> bool:
        return self.is_whole and self.seen.size == size


def look_at(given: Input, index: StartIndex, up_to: int | None = None, *, with_sketch: bool = False) -> File:
    """Reads it whole, or until it has passed that size."""
    digest, sampler, head = Fingerprinter(index), Sampler(), b""
    with closing(given.chunks(_CHUNK_BYTES if up_to is None else min(2 * up_to, _CHUNK_BYTES))) as chunks:
        for chunk in chunks:
            digest.update(chunk)
            if up_to is not None and digest.size > up_to:
                return File(given, digest.fingerprint(), False, digest.starts)
            if with_sketch:
                sampler.update(chunk)
            head += chunk if digest.size <= ANY_NAME_FROM else b""
    seen = digest.fingerprint(sampler.sketch() if with_sketch else None)
    return File(given, seen, True, digest.starts, head if len(head) == seen.size else None)


def look_at_all(
    inputs: list[Input], known: list[Fingerprint], on_error: Callable[[str, InputError], None], resources: Resources
) -> list[File]:
    """A long file is read whole only if its first 4 KiB are those of another. Twins become one `File`."""
    index, lacks_sketches = StartIndex(known), any(own.sketch is None for own in known)

    def look(given: Input, up_to: int | None) -> list[File]:
        try:
            return [look_at(given, index, up_to, with_sketch=lacks_sketches)]
        except FileChangedError:
            raise
        except InputError as error:
            on_error(given.name, error)
            return []

    glanced, room = [], resources.spool_bytes
    for done, given in enumerate(inputs):
        resources.progress("recognising", done, len(inputs))
        for file in look(given, ANY_NAME_FROM):
            room -= len(file.content or b"")
            glanced.append(file if room >= 0 else replace(file, content=None))
    heads = Counter(checkpoint(own, ANY_NAME_FROM) for own in [*known, *(file.seen for file in glanced)])
    files = []
    for file in glanced:
        is_enough = file.is_whole or heads[checkpoint(file.seen, ANY_NAME_FROM)] == 1
        files += [file] if is_enough else look(file.input, None)
        if file.content and not _is_as_listed(
            file.input
        ):  # After a rotation, another file may have shown its text too.
            file.content = None
    return list(_without_twins(files))


def likeness_to(file: File, earlier: Fingerprint) -> Likeness:
    """Release 0.1.0 made no sketches. The evidence is then that more than half of the shorter file is shared."""
    if earlier.sketch is None:
        shorter = min(file.seen.size, earlier.size)
        return "unclear" if shorter and checkpoint(file.seen, shorter) == checkpoint(earlier, shorter) else "other"
    with closing(file.input.chunks(_CHUNK_BYTES)) as chunks:
        return likeness(chunks, earlier.sketch, earlier.size)


def _without_twins(files: list[File]) -> Iterator[File]:
    """Equal short files are twins only as hard links, or as a file and its compressed form."""
    by_key: dict[Hashable, File] = {}
    for file in files:
        status, names = file.input.status, list[Hashable]([None if file.is_long else uncompressed(file.input.path)])
        keys = [(file.seen.digest, name) for name in names + ([status.identity] if status and status.inode else [])]
        first = next((by_key[key] for key in keys if key in by_key), file)
        by_key.update(dict.fromkeys(keys, first))
        if first is file:
            yield file
        else:
            first.twins.append(file.input)


class Places:
    """Where the known sources were last seen."""

    def __init__(self, sources: Iterable[Source], changed: Iterable[Input]) -> None:
        self._changed = {given.path for given in changed}
        self._by_path: dict[str, list[Source]] = defaultdict(list)
        self._by_inode: dict[str | None, list[tuple[Source, Place]]] = defaultdict(list)
        self._holding: dict[Source, list[Place]] = {}
        for source in sources:
            for place in source.places:
                self._by_path[uncompressed(place.path)].append(source)
                self._by_inode[place.inode].append((source, place))

    def at_home_in(self, file: File) -> list[Source]:
        """The sources that were last seen in this very file: at its path, compressed or not, or at a hard link."""
        sources: list[Source] = []
        for given in file.inputs:
            sources += self._by_path.get(uncompressed(given.path), ())
            for source, place in self._with_inode_of(given):
                if given.status and (other := _status(place.path)) and other.identity == given.status.identity:
                    sources.append(source)
        return list(dict.fromkeys(sources))

    def near(self, file: File) -> list[Source]:
        """The sources that it may be under a new name: those that had its inode, or its name before a rotation."""
        by_name = self._by_path.get(_before_rotation(file.input.path), [])
        return by_name + [source for source, _ in self._with_inode_of(file.input)]

    def holding(self, source: Source) -> list[Place]:
        """The places that still start with all of it. Those that changed are being judged, and so are left out."""
        if source not in self._holding:
            unjudged = (place for place in source.places if place.path not in self._changed)
            self._holding[source] = [place for place in unjudged if _holds(place, source.latest.fingerprint)]
        return self._holding[source]

    def clues_of_file(self, file: File) -> "Clues":
        given = file.input
        assert given.status
        is_rotated = _before_rotation(given.path) in self._by_path or os.path.exists(_before_rotation(given.path))
        return _clues(given.path, str(given.status.inode), str(given.status.modified), is_rotated, is_distinctive=True)

    @staticmethod
    def clues_of_source(source: Source) -> list["Clues"]:
        distinctive = is_distinctive(source.latest.sketch)
        return [_clues(own.path, own.inode, own.modified, True, distinctive) for own in source.places] or [
            Clues([None, None, None, distinctive or None], [None, None])
        ]

    def _with_inode_of(self, given: Input) -> list[tuple[Source, Place]]:
        return self._by_inode.get(str(given.status.inode), []) if given.status and given.status.inode else []


class Clues(NamedTuple):
    """A short file may be a source that has left its place if they share a clue. None is no clue."""

    strong: list[Hashable]
    weak: list[Hashable]
    """The name alone, and the inode alone: a file system gives that of a deleted file to the next."""


def _clues(path: str | None, inode: str | None, modified: str | None, is_rotated: bool, is_distinctive: bool) -> Clues:
    name = os.path.basename(uncompressed(path))
    renamed, moved = (inode, modified), (os.path.basename(_before_rotation(path)), modified)
    return Clues(
        [renamed, moved, _before_rotation(path) if is_rotated else None, is_distinctive or None], [name, inode]
    )


def uncompressed(path: str | None) -> str:
    stem, dot, suffix = (path or "").rpartition(".")
    return stem if dot + suffix.lower() in COMPRESSED_SUFFIXES else path or ""


def _before_rotation(path: str | None) -> str:
    """`app.log` for `app.log.2.gz` and `app.log-20270131`."""
    return _ROTATION_SUFFIX.sub("", uncompressed(path))


def is_rotation_of(path: str | None, log: str | None) -> bool:
    return os.path.basename(_before_rotation(path)) == os.path.basename(_before_rotation(log))


def input_at(place: Place) -> Input:
    return Input(place.path, partial(file_chunks, Path(place.path), PLAIN_READING), place.path)


def _is_as_listed(given: Input) -> bool:
    return bool(given.status and given.status.stamp and given.status == _status(given.path or ""))


def _holds(place: Place, text: Fingerprint) -> bool:
    status = _status(place.path)
    if status is None or not os.path.isfile(place.path):
        return False
    with suppress(InputError):
        return (status.stamp or False) == place.stamp or bool(
            look_at(input_at(place), StartIndex([text]), text.size).starts
        )
    return False


def _status(path: str) -> Status | None:
    try:
        return Status.of(os.stat(path))
    except OSError:
        return None
