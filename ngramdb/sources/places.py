"""Where the known sources were last seen, whether they are still there, and the clues to where they have gone."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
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
from ngramdb.sources.rotation import logs_behind
from ngramdb.text.inputs.input import Input, file_chunks

type Clue = tuple[str | None, ...]
"""Its kind, and what a file and a source must have in common."""


class Places:
    def __init__(self, sources: Iterable[Source], being_judged: Iterable[Input]) -> None:
        self._being_judged = {path for input_ in being_judged for path in recorded_paths(input_)}
        self._by_path: dict[str, list[Source]] = defaultdict(list)
        self._by_inode: dict[str | None, list[tuple[Source, Place]]] = defaultdict(list)
        self._names: set[str] = set()
        self._holding: dict[Source, list[Place]] = {}
        for source in sources:
            if is_url(source.latest.path) and not source.places:  # Another link with the same name has its place.
                self._by_path[without_compression_suffix(source.latest.path)].append(source)
            for place in source.places:
                self._by_path[without_compression_suffix(place.path)].append(source)
                self._by_inode[place.inode].append((source, place))
                self._names.add(os.path.basename(place.path))

    def last_seen_in(self, file: File) -> list[Source]:
        """Returns the sources that this very file had: at its path, compressed or not, or at a hard link."""
        sources: list[Source] = []
        for input_ in file.inputs:
            for path in recorded_paths(input_):
                sources += self._by_path.get(without_compression_suffix(path), ())
            if input_.status and input_.status.inode:
                for source, place in self._by_inode.get(str(input_.status.inode), ()):
                    other = status_at(Target.of_file(place.path))
                    if other and other.identity == input_.status.identity:
                        sources.append(source)
        return list(dict.fromkeys(sources))

    def holding(self, source: Source) -> list[Place]:
        """Returns the places that still start with all of a source, apart from those that are being judged."""
        if source not in self._holding:
            others = (place for place in source.places if place.path not in self._being_judged)
            self._holding[source] = [place for place in others if _still_holds(place, source.latest.fingerprint)]
        return self._holding[source]

    def strong_clues(self, file: File, size: int) -> list[Clue]:
        """Returns the clues that would each prove the file to be a short source of that size, which it starts with.

        The best come first. One that the file lacks has None for its value, and so matches no source.
        """
        assert file.input.status
        _, inode, modified, _ = map(str, file.input.status)
        logs = sorted(log for log in logs_behind(file.path) if log in self._by_path or os.path.isfile(log))
        return [
            ("inode and time", inode if file.input.status.inode else None, modified),
            ("name and time", os.path.basename(before_rotation(file.path)), modified),
            ("rotated", logs[-1] if logs else without_compression_suffix(file.path)),
            ("rotated elsewhere", max(logs_behind(os.path.basename(file.path)) & self._names, default=None)),
            ("any name", "enough lines" if file.is_distinctive_within(size) else None),
        ]


def weak_clues(file: File, *, has_grown: bool) -> Iterator[Clue]:
    """These only raise a doubt. A deleted file's inode goes to the next file, but a renamed one would keep its time."""
    yield "name", os.path.basename(without_compression_suffix(file.path))
    if has_grown and file.input.status and file.input.status.inode:
        yield "inode", str(file.input.status.inode)


def clues_to(source: Source) -> Iterator[Clue]:
    for place in source.places:
        path = without_compression_suffix(place.path)
        yield "inode and time", place.inode, place.modified
        yield "name and time", os.path.basename(before_rotation(path)), place.modified
        yield from (("rotated", log) for log in (path, *logs_behind(path)))
        yield "rotated elsewhere", os.path.basename(place.path)
        yield "name", os.path.basename(path)
        yield "inode", place.inode
    yield "any name", "enough lines"


def recorded_paths(input_: Input) -> list[str]:
    """Returns those under which it may have been recorded."""
    url = input_.target and input_.target.url
    return [input_.path or "", url.earlier_name] if url else [input_.path or ""]


def input_at(path: str) -> Input | None:
    """Returns what stands at a recorded path now; or None for a URL that we may not request."""
    if not is_url(path):
        target = Target.of_file(path)
    elif url := Url.from_record(path):
        target = Target.of_url(url)
    else:
        return None
    return Input(path, partial(file_chunks, target, PLAIN_READING), path, status=status_at(target), target=target)


def starting_with_all_of(text: Fingerprint, input_: Input) -> File | None:
    """Looks at the input's start, and returns it if it is that text."""
    with suppress(InputError):
        if input_.status and (file := look_at(input_, StartIndex([text]), text.size)).starts:
            return file
    return None


def _still_holds(place: Place, text: Fingerprint) -> bool:
    """A URL that we may not request is taken to be as it was."""
    if not (input_ := input_at(place.path)):
        return True
    is_untouched = place.stamp and input_.status and place.stamp == input_.status.stamp
    return bool(is_untouched or starting_with_all_of(text, input_))
