"""Digests of a file and of its beginnings, and finding which known files another one starts with."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from operator import attrgetter

from ngramdb.base.errors import FileChangedError
from ngramdb.sources.records import Fingerprint, Portion, Source

ANY_NAME_FROM = 4096
"""Two shorter files can be equal by accident, such as two transcripts that both say `yes`."""
_CHECKPOINT_BYTES = 8


class StartIndex:
    """Files by their last checkpoint. At each of its own checkpoints, a file learns where known ones could end."""

    def __init__(self, files: Iterable[Fingerprint] = ()) -> None:
        self.digests = set[bytes]()
        self.ends: dict[bytes, set[tuple[int, int | None]]] = defaultdict(set)
        for file in files:
            self.digests.add(file.digest)
            self.ends[checkpoint(file, file.size)].add((file.size, file.last_byte))

    def reach_within(self, file: Fingerprint) -> int:
        """The size of the longest indexed file that could be a proper beginning of this one, or 0."""
        for power in reversed(range(file.size.bit_length())):
            ends = self.ends.get(checkpoint(file, 1 << power), ())
            if reach := max((size for size, _ in ends if size < file.size), default=0):
                return reach
        return 0


NO_FILES = StartIndex()


class Fingerprinter:
    """A running SHA-256. `starts` gets the size and digest of each indexed file that the bytes start with."""

    def __init__(self, index: StartIndex = NO_FILES) -> None:
        self.size = 0
        self.starts: list[tuple[int, bytes]] = []
        self._index = index
        self._hash = hashlib.sha256()
        self._checkpoints = b""
        self._last_byte: int | None = None
        self._ends: Iterable[tuple[int, int | None]] = ()

    def update(self, chunk: bytes) -> None:
        rest = memoryview(chunk)
        while rest:
            step = (1 << self.size.bit_length()) - self.size
            piece, rest = rest[:step], rest[step:]
            self._hash.update(self._after_known_ends(piece) if self._ends else piece)
            self.size += len(piece)
            if len(piece) == step:
                reached = self._hash.digest()[:_CHECKPOINT_BYTES]
                self._checkpoints += reached
                self._ends = self._index.ends.get(reached, ())
                if self._ends:
                    self._note_start(self.size)
        self._last_byte = chunk[-1] if chunk else self._last_byte

    def fingerprint(self) -> Fingerprint:
        return Fingerprint(self.size, self._hash.digest(), self._checkpoints, self._last_byte)

    def _after_known_ends(self, piece: memoryview) -> memoryview:
        """Thousands of files may share a header. Their last bytes rule most of their ends out without a digest."""
        start, end, done = self.size, self.size + len(piece), 0
        ends = {size for size, last in self._ends if start < size <= end and last in (piece[size - start - 1], None)}
        for size in sorted(ends):
            self._hash.update(piece[done : size - start])
            done = size - start
            self._note_start(size)
        return piece[done:]

    def _note_start(self, size: int) -> None:
        if (digest := self._hash.digest()) in self._index.digests:
            self.starts.append((size, digest))


def fingerprinted(chunks: Iterable[bytes], results: list[Fingerprint]) -> Iterator[bytes]:
    """Passes the chunks on, and at their end appends their fingerprint to `results`."""
    digest = Fingerprinter()
    for chunk in chunks:
        digest.update(chunk)
        yield chunk
    results.append(digest.fingerprint())


def starting_with(chunks: Iterable[bytes], start: Fingerprint, name: str, *, only: bool = False) -> Iterator[bytes]:
    """The chunks, or `only` their start. If that is not what it was, the file was rotated or rewritten meanwhile."""
    digest, missing, unread = hashlib.sha256(), start.size, iter(chunks)
    chunk = b""
    while missing > 0 and (chunk := next(unread, b"")):
        digest.update(memoryview(chunk)[:missing])
        if (missing := missing - len(chunk)) > 0:
            yield chunk
    if start.size and digest.digest() != start.digest:
        raise FileChangedError(name)
    if chunk:
        yield chunk[: len(chunk) + missing] if only else chunk
    if not only:
        yield from unread


def checkpoint(file: Fingerprint, size: int) -> bytes:
    """Returns the checkpoint at the largest power of two within `size`."""
    start = (size.bit_length() - 1) * _CHECKPOINT_BYTES
    return file.checkpoints[start : start + _CHECKPOINT_BYTES]


def checkpoints(file: Fingerprint) -> list[bytes]:
    return [checkpoint(file, 1 << power) for power in range(file.size.bit_length())]


def outgrown_records(sources: list[Source]) -> set[Source]:
    """Finds the earlier records of files that release 0.1.0 recorded anew each time that they had grown."""
    old = [source for source in sources if source.portions[0].layout is None]
    placeless = [(source, source.latest.fingerprint) for source in old if not source.places]
    if not placeless:
        return set()
    longest: dict[bytes, int] = defaultdict(int)
    for first in (source.portions[0].fingerprint for source in old):
        for start in checkpoints(first):
            longest[start] = max(longest[start], first.size)
    return {source for source, text in placeless if longest[checkpoint(text, text.size)] > text.size}


def first_shared_file(ours: Iterable[Portion], theirs: Iterable[Portion]) -> Portion | None:
    """Finds one of their files that is also one of ours, or grew from it or into it.

    The bytes are gone, so this is the best evidence: more than half of the shorter file is shared. Text from a
    pipe is the same only as a file: two pipes always count.
    """

    def key(portion: Portion, size: int) -> tuple[str, str | None, bytes]:
        return portion.kind, portion.path if size < ANY_NAME_FROM else None, checkpoint(portion.fingerprint, size)

    def keys(portion: Portion) -> list[tuple[str, str | None, bytes]]:
        return [key(portion, 1 << power) for power in range(portion.size.bit_length())]

    by_last, by_any = defaultdict(list), defaultdict(list)
    for portion in filter(attrgetter("size"), ours):
        by_last[key(portion, portion.size)].append(portion)
        for start in keys(portion):
            by_any[start].append(portion)
    for portion in filter(attrgetter("size"), theirs):
        shorter = (other for start in keys(portion) for other in by_last.get(start, ()) if other.size < portion.size)
        longer = by_any.get(key(portion, portion.size), ())
        alike = chain(
            shorter, (other for other in longer if other.size > portion.size or other.digest == portion.digest)
        )
        if any(portion.is_file or other.is_file for other in alike):
            return portion
    return None
