"""Keeps a file from being added twice: one that starts with all of an earlier run's file is read from there on."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

from ngramdb.base.errors import InputError
from ngramdb.base.results import Fingerprint
from ngramdb.base.settings import Progress, no_progress
from ngramdb.text.inputs import Source

log = logging.getLogger(__name__)

ANY_NAME_FROM = 4096
"""Smaller files coincide by chance, so they are known by their path as well."""
_CHECKPOINT_BYTES = 8
_POWERS_OF_TWO = [1 << power for power in range(63)]


class Unread(NamedTuple):
    """A source's bytes, of which the first `skip` are in the store already."""

    source: Source
    chunks: Iterator[bytes]
    skip: int


class Guard:
    def __init__(self, earlier: Iterable[Fingerprint] = (), kind: str = "text", *, again: bool = True) -> None:
        self.fingerprints: list[Fingerprint] = []
        """Of the files that this run has read."""
        self.read_names: list[str] = []
        self._kind = kind
        self._again = again
        self._earlier = _Index(file for file in earlier if file.kind == kind)

    def unread(
        self, sources: list[Source], chunk_size: int, progress: Progress = no_progress
    ) -> Generator[Unread, None, None]:
        sizes = [source.size for source in sources]
        total = None if None in sizes else sum(filter(None, sizes))
        done = 0
        paths = set()

        def read(source: Source, known: Fingerprint | None) -> Generator[bytes, None, None]:
            nonlocal done
            digest = _Digest([known.size] if known else [])
            for chunk in source.chunks(chunk_size):
                if source.path:
                    digest.update(chunk)
                done += len(chunk)
                progress("reading", done, total)
                yield chunk
            if known and digest.at.get(known.size) != known.digest:
                raise InputError(f"{source.name} changed while it was read; run the command again")
            if source.path and digest.size:
                self.fingerprints.append(digest.fingerprint(source.path, self._kind))

        for source in sources:
            known, has_more = None, True
            if source.path and not self._again:
                if source.path in paths:
                    log.warning("%s: named twice, read once", source.name)
                    continue
                paths.add(source.path)
                known, has_more = self._longest_known_start(source, source.path, chunk_size)
            if known and not has_more:
                log.warning("%s: already in the store, skipped (--again adds it once more)", source.name)
                done += source.size or 0
                continue
            if known:
                log.warning("%s: the first %s bytes are in the store; adding the rest", source.name, f"{known.size:,}")
            self.read_names.append(source.name)
            with closing(read(source, known)) as chunks:
                yield Unread(source, chunks, known.size if known else 0)

    def _longest_known_start(self, source: Source, path: str, chunk_size: int) -> tuple[Fingerprint | None, bool]:
        """Also tells whether the file goes on after that start."""
        if not self._earlier.by_head and path not in self._earlier.by_path:
            return None, True
        with closing(source.chunks(chunk_size)) as chunks:
            head = b""
            while len(head) < ANY_NAME_FROM and (chunk := next(chunks, b"")):
                head += chunk
            head_key = hashlib.sha256(head[:ANY_NAME_FROM]).digest()[:_CHECKPOINT_BYTES]
            candidates = self._earlier.candidates(path, head_key)
            longest = max((file.size for file in candidates), default=0)
            digest = _Digest(file.size for file in candidates)
            digest.update(head)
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
