"""Keeps a file from being added twice: one that starts with all of an earlier run's file is read from there on."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing

from ngramdb.base.errors import InputError
from ngramdb.base.resources import Resources
from ngramdb.base.results import Fingerprint
from ngramdb.files.opening import peeked
from ngramdb.text.inputs import Input, Opened, open_each

log = logging.getLogger(__name__)

ANY_NAME_FROM = 4096
"""Smaller files coincide by chance, so they are known by their path as well."""
_CHECKPOINT_BYTES = 8
_POWERS_OF_TWO = [1 << power for power in range(63)]


class Guard:
    def __init__(self, earlier: Iterable[Fingerprint], kind: str, *, again: bool) -> None:
        self.fingerprints: list[Fingerprint] = []
        """Of the files that this run has read."""
        self.read_names: list[str] = []
        self._kind = kind
        self._again = again
        self._earlier = {file for file in earlier if file.kind == kind}
        self._index = _Index(self._earlier)
        self._skipped: list[Fingerprint] = []
        self._notes: list[str] = []

    def unread(self, inputs: list[Input], resources: Resources) -> Generator[Opened, None, None]:
        planned = list(self._plan(inputs, resources.block_bytes))
        with closing(open_each([given for given, _ in planned], resources)) as opened:
            for (given, chunks, _), (_, known) in zip(opened, planned, strict=True):
                self.read_names.append(given.name)
                yield Opened(given, self._digested(given, chunks, known), known.size if known else 0)

    def is_outdated_by(self, now: Iterable[Fingerprint]) -> bool:
        """Whether the store has since gained or lost a file that bears on what was read or skipped."""
        changed = self._earlier ^ {file for file in now if file.kind == self._kind}
        return not self._again and first_shared_file(changed, [*self.fingerprints, *self._skipped]) is not None

    def report(self) -> None:
        for note in self._notes:
            log.warning("%s", note)

    def _plan(self, inputs: list[Input], chunk_size: int) -> Iterator[tuple[Input, Fingerprint | None]]:
        """The inputs to read, each with the earlier file that it starts with."""
        paths = set()
        for given in inputs:
            if not given.path or self._again:
                yield given, None
            elif given.path in paths:
                self._notes.append(f"{given.name}: named twice, read once")
            else:
                paths.add(given.path)
                known, has_more = self._longest_known_start(given, given.path, chunk_size)
                if known:
                    self._skipped.append(known)
                    grown = f"the first {known.size:,} bytes are in the store; adding the rest"
                    note = grown if has_more else "already in the store, skipped (--again adds it once more)"
                    self._notes.append(f"{given.name}: {note}")
                if has_more:
                    yield given, known

    def _digested(self, given: Input, chunks: Iterator[bytes], known: Fingerprint | None) -> Iterator[bytes]:
        digest = _Digest([known.size] if known else [])
        for chunk in chunks:
            if given.path:
                digest.update(chunk)
            yield chunk
        if known and digest.at.get(known.size) != known.digest:
            raise InputError(f"{given.name} changed while it was read; run the command again")
        if given.path and digest.size:
            self.fingerprints.append(digest.fingerprint(given.path, self._kind))

    def _longest_known_start(self, given: Input, path: str, chunk_size: int) -> tuple[Fingerprint | None, bool]:
        """Also tells whether the file goes on after that start."""
        if not self._index.by_head and path not in self._index.by_path:
            return None, True
        with closing(given.chunks(chunk_size)) as opened:
            head, chunks = peeked(opened, ANY_NAME_FROM)
            candidates = self._index.candidates(path, hashlib.sha256(head[:ANY_NAME_FROM]).digest()[:_CHECKPOINT_BYTES])
            longest = max((file.size for file in candidates), default=0)
            digest = _Digest(file.size for file in candidates)
            while digest.size <= longest and (chunk := next(chunks, b"")):
                digest.update(chunk)
        matches = [file for file in candidates if digest.at.get(file.size) == file.digest]
        known = max(matches, key=lambda file: file.size, default=None)
        return known, known is None or digest.size > known.size


def first_shared_file(ours: Iterable[Fingerprint], theirs: Iterable[Fingerprint]) -> Fingerprint | None:
    """One of their files that is also one of ours, or grew from it or into it."""
    index = _Index(ours)
    for file in theirs:
        candidates = index.candidates(file.path, _checkpoint(file.checkpoints, ANY_NAME_FROM))
        if any(_overlap(file, candidate) for candidate in candidates):
            return file
    return None


class _Index:
    def __init__(self, files: Iterable[Fingerprint]) -> None:
        self.by_path: dict[str, list[Fingerprint]] = defaultdict(list)
        self.by_head: dict[bytes, list[Fingerprint]] = defaultdict(list)
        for file in files:
            self.by_path[file.path].append(file)
            if file.size >= ANY_NAME_FROM:
                self.by_head[_checkpoint(file.checkpoints, ANY_NAME_FROM)].append(file)

    def candidates(self, path: str, head: bytes) -> list[Fingerprint]:
        return self.by_path.get(path, []) + self.by_head.get(head, [])


class _Digest:
    """A running SHA-256 that notes its value at each power of two, and at the sizes asked for."""

    def __init__(self, sizes: Iterable[int]) -> None:
        self.size = 0
        self.at: dict[int, bytes] = {}
        self._hash = hashlib.sha256()
        self._stops = sorted({*sizes, *_POWERS_OF_TWO}, reverse=True)

    def update(self, chunk: bytes) -> None:
        rest = memoryview(chunk)
        while rest:
            step = min(len(rest), self._stops[-1] - self.size)
            self._hash.update(rest[:step])
            self.size, rest = self.size + step, rest[step:]
            if self.size == self._stops[-1]:
                self.at[self._stops.pop()] = self._hash.digest()

    def fingerprint(self, path: str, kind: str) -> Fingerprint:
        checkpoints = b"".join(self.at[1 << power][:_CHECKPOINT_BYTES] for power in range(self.size.bit_length()))
        return Fingerprint(path, kind, self.size, self._hash.digest(), checkpoints)


def _checkpoint(checkpoints: bytes, size: int) -> bytes:
    """The one at the largest power of two within `size`."""
    start = (size.bit_length() - 1) * _CHECKPOINT_BYTES
    return checkpoints[start : start + _CHECKPOINT_BYTES]


def _overlap(first: Fingerprint, second: Fingerprint) -> bool:
    if first.kind != second.kind:
        return False
    if first.size == second.size:
        return first.digest == second.digest
    # The bytes are gone, so this is the best evidence: more than half of the shorter file is shared.
    shorter = min(first.size, second.size)
    return _checkpoint(first.checkpoints, shorter) == _checkpoint(second.checkpoints, shorter)
