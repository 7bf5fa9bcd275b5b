"""A first look at the files that have changed: their fingerprints, and the known files that they start with."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace

from ngramdb.base.errors import FileChangedError, InputError
from ngramdb.base.resources import Resources
from ngramdb.base.settings import PLAIN_READING
from ngramdb.files.compression import without_compression_suffix
from ngramdb.files.status import status_at
from ngramdb.sources.fingerprints import ANY_NAME_FROM, Fingerprinter, StartIndex, checkpoint
from ngramdb.sources.records import Fingerprint, Portion
from ngramdb.sources.sketch import Likeness, Sampler, is_distinctive, likeness
from ngramdb.text.inputs.input import Input
from ngramdb.text.inputs.kinds import has_columns
from ngramdb.text.tables.records import column_as_lines

_CHUNK_BYTES = 2**18
_BYTES_OF_A_SMALL_EDIT = 16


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
    def path(self) -> str:
        return self.input.path or ""

    @property
    def is_long(self) -> bool:
        return self.seen.size >= ANY_NAME_FROM

    @property
    def inputs(self) -> list[Input]:
        return [self.input, *self.twins]

    @property
    def whole_size(self) -> int:
        if self.is_whole:
            return self.seen.size
        return self.input.size or sum(map(len, self.input.chunks(_CHUNK_BYTES)))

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
        # After a rotation, another file may have shown the same text. Reading this one again finds that out.
        if file.content and not _is_as_listed(file):
            file.content = None
    return list(_without_twins(files))


def likeness_to(file: File, portion: Portion) -> Likeness:
    """Release 0.1.0 made no sketches. The evidence is then a shared start, or almost the same size."""
    earlier, reading = portion.fingerprint, portion.reading(PLAIN_READING)
    if earlier.sketch is None:
        shared = min(file.seen.size, earlier.size, ANY_NAME_FROM)
        is_as_long = is_distinctive(earlier) and abs(file.whole_size - earlier.size) <= _BYTES_OF_A_SMALL_EDIT
        return (
            "unclear"
            if is_as_long or (shared and checkpoint(file.seen, shared) == checkpoint(earlier, shared))
            else "other"
        )
    if has_columns(file.input):
        with closing(column_as_lines(file.input, reading)) as chunks:
            return likeness(chunks, earlier.sketch, earlier.size, file.whole_size)
    with closing(file.input.chunks(_CHUNK_BYTES)) as chunks:
        return likeness(chunks, earlier.sketch, earlier.size)


def _without_twins(files: list[File]) -> Iterator[File]:
    """Equal short files are twins only as hard links, or as a file and its compressed form."""
    by_key: dict[Hashable, File] = {}
    for file in files:
        status, digest = file.input.status, file.seen.digest
        keys: list[Hashable] = [digest if file.is_long else (digest, without_compression_suffix(file.path))]
        if status and status.inode:
            keys.append((digest, status.identity))
        first = next((by_key[key] for key in keys if key in by_key), file)
        by_key.update(dict.fromkeys(keys, first))
        if first is file:
            yield file
        else:
            first.twins.append(file.input)


def _is_as_listed(file: File) -> bool:
    status, target = file.input.status, file.input.target
    return bool(status and status.stamp and target and status == status_at(target))
