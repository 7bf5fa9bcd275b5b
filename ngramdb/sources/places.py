"""Where the known sources were last seen, whether they are still there, and the clues to where they have gone."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial

from ngramdb.base.errors import InputError
from ngramdb.base.settings import PLAIN_READING
from ngramdb.files.compression import without_compression_suffix
from ngramdb.files.names import Target
from ngramdb.files.status import status_at
from ngramdb.files.urls import Url, is_url
from ngramdb.sources.fingerprints import StartIndex
from ngramdb.sources.hiding import before_rotation
from ngramdb.sources.looking import File, look_at
from ngramdb.sources.records import Fingerprint, Place, Source
from ngramdb.sources.sketch import is_distinctive
from ngramdb.text.inputs.input import Input, file_chunks

type Clue = tuple[str | None, ...]
"""Its kind, and what a file and a source must have in common."""


class Places:
    def __init__(self, sources: Iterable[Source], changed: Iterable[Input]) -> None:
        self._changed = {path for given in changed for path in _paths_of(given)}
        self._by_path: dict[str, list[Source]] = defaultdict(list)
        self._by_inode: dict[str | None, list[tuple[Source, Place]]] = defaultdict(list)
        self._holding: dict[Source, list[Place]] = {}
        for source in sources:
            if is_url(source.latest.path) and not source.places:  # Another link with the same name has its place.
                self._by_path[without_compression_suffix(source.latest.path)].append(source)
            for place in source.places:
                self._by_path[without_compression_suffix(place.path)].append(source)
                self._by_inode[place.inode].append((source, place))

    def at_home_in(self, file: File) -> list[Source]:
        """The sources that were last seen in this very file: at its path, compressed or not, or at a hard link."""
        sources: list[Source] = []
        for given in file.inputs:
            for path in _paths_of(given):
                sources += self._by_path.get(without_compression_suffix(path), ())
            for source, place in self._with_inode_of(given):
                other = status_at(Target.of_file(place.path))
                if given.status and other and other.identity == given.status.identity:
                    sources.append(source)
        return list(dict.fromkeys(sources))

    def near(self, file: File) -> list[Source]:
        """The sources that it may be under a new name: those that had its inode, or its name before a rotation."""
        by_name = self._by_path.get(before_rotation(file.path), [])
        return by_name + [source for source, _ in self._with_inode_of(file.input)]

    def holding(self, source: Source) -> list[Place]:
        """The places that still start with all of it. Those that changed are being judged, and so are left out."""
        if source not in self._holding:
            unjudged = (place for place in source.places if place.path not in self._changed)
            self._holding[source] = [place for place in unjudged if _holds(place, source.latest.fingerprint)]
        return self._holding[source]

    def strong_clues(self, file: File) -> list[Clue]:
        """Any one shows that the file is a short source that it starts with. The best come first."""
        assert file.input.status
        _, inode, modified, _ = map(str, file.input.status)
        log = before_rotation(file.path)
        return [
            ("inode and time", inode if file.input.status.inode else None, modified),
            ("name and time", os.path.basename(log), modified),
            ("rotated", log if log in self._by_path or os.path.exists(log) else None),
            ("distinctive",),
        ]

    def _with_inode_of(self, given: Input) -> list[tuple[Source, Place]]:
        return self._by_inode.get(str(given.status.inode), []) if given.status and given.status.inode else []


def weak_clues(file: File, *, has_grown: bool) -> Iterator[Clue]:
    """These only raise a doubt. A deleted file's inode goes to the next file, but a renamed one would keep its time."""
    yield "name", os.path.basename(without_compression_suffix(file.path))
    if has_grown and file.input.status and file.input.status.inode:
        yield "inode", str(file.input.status.inode)


def clues_to(source: Source) -> Iterator[Clue]:
    for place in source.places:
        yield "inode and time", place.inode, place.modified
        yield "name and time", os.path.basename(before_rotation(place.path)), place.modified
        yield "rotated", before_rotation(place.path)
        yield "name", os.path.basename(without_compression_suffix(place.path))
        yield "inode", place.inode
    if is_distinctive(source.latest):
        yield ("distinctive",)


def are_rotations(path: str, other: str) -> bool:
    return os.path.basename(before_rotation(path)) == os.path.basename(before_rotation(other))


def input_at(place: Place) -> Input | None:
    """None for a URL that we may not request."""
    if not is_url(place.path):
        target = Target.of_file(place.path)
    elif url := Url.from_record(place.path):
        target = Target.of_url(url)
    else:
        return None
    return Input(place.path, partial(file_chunks, target, PLAIN_READING), place.path, target=target)


def _paths_of(given: Input) -> list[str]:
    """Those under which it may have been recorded."""
    url = given.target and given.target.url
    return [given.path or "", url.earlier_name] if url else [given.path or ""]


def _holds(place: Place, text: Fingerprint) -> bool:
    """A URL that we may not request is taken to be as it was."""
    if not ((given := input_at(place)) and given.target):
        return True
    if (status := status_at(given.target)) is None:
        return False
    if place.stamp and place.stamp == status.stamp:
        return True
    try:
        return bool(look_at(given, StartIndex([text]), text.size).starts)
    except InputError:
        return False
