"""A few hashes of a file's lines, by which an edited version is told from other text.

A sketch is one byte for the number of distinct lines that were met, and then the CRCs of up to 16. A file of very few
lines adds up to 16 CRCs of pairs of neighbouring words, since an edit may leave none of its lines whole.
"""

import struct
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, pairwise
from typing import Literal
from zlib import crc32

from ngramdb.files.opening import peeked
from ngramdb.sources.records import Fingerprint, Portion

Likeness = Literal["edited", "unclear", "other"]

_SAMPLES = 16
_WINDOW_BYTES = 2**16
_DISTINCTIVE_LINES = 5
_DISTINCTIVE_BYTES = 128
"""For a file that release 0.1.0 counted, which has no sketch."""
_SIMILAR_SIZE = 0.05


class Sampler:
    """Looks at one window of each chunk, so that a large file costs next to nothing."""

    def __init__(self) -> None:
        self._window = bytearray()
        self._head = b""
        self._hashes: list[int] = []

    def update(self, chunk: bytes) -> None:
        self._window += chunk[:_WINDOW_BYTES]
        if len(self._window) >= _WINDOW_BYTES:
            self._hashes += self._sampled(self._window.splitlines()[:-1])
            self._head = self._head or bytes(self._window[:_WINDOW_BYTES])
            self._window.clear()

    def sketch(self) -> bytes:
        hashes = list(dict.fromkeys(self._hashes + self._sampled(self._window.splitlines())))
        lines = len(hashes)
        hashes = _spread(hashes)
        if lines < _DISTINCTIVE_LINES:
            hashes += _spread(list(dict.fromkeys(_word_pairs(self._head or bytes(self._window)))))
        return struct.pack(f"<B{len(hashes)}I", min(lines, 255), *hashes)

    def _sampled(self, lines: Sequence[bytearray]) -> list[int]:
        whole = lines[1:] if self._head else lines  # A later window starts in mid-line.
        return _spread(list(dict.fromkeys(_line_hashes(whole))))


def sketch_of(chunks: Iterable[bytes]) -> bytes:
    sampler = Sampler()
    for chunk in chunks:
        sampler.update(chunk)
    return sampler.sketch()


def is_distinctive(file: Fingerprint | Portion) -> bool:
    """Whether it has so many different lines that no other would equal it by accident."""
    return file.size >= _DISTINCTIVE_BYTES if file.sketch is None else file.sketch[0] >= _DISTINCTIVE_LINES


def likeness(chunks: Iterator[bytes], sketch: bytes, old_size: int, size: int | None = None) -> Likeness:
    """What these bytes are to the file that was sketched. `size` is that of their file, if they are only part of it.

    A sample counts for an edit only if it stands once, and in its old order: other text of the same kind, such as
    another day's queries, has many of the same lines too.
    """
    samples = struct.unpack_from(f"<{len(sketch) // 4}I", sketch, 1)
    is_of_lines = sketch[0] >= _DISTINCTIVE_LINES
    head, chunks = peeked(chunks, _WINDOW_BYTES)
    if not is_of_lines:
        lines, samples = samples[: sketch[0]], samples[sketch[0] :]
        if len(lines) > 2 and tuple(_line_hashes(head.splitlines())) in combinations(lines, len(lines) - 1):
            return "edited"
    found, bytes_read = _find(head, chunks, set(samples), is_of_lines)
    size = size or bytes_read
    rank = {sample: at for at, sample in enumerate(samples)}
    surviving = _longest_ascending([rank[sample] for sample, times in found.items() if times == 1])
    missing = len(samples) - len(found)

    most_changed = max(1, surviving // 7) if is_of_lines else surviving // 2
    if surviving >= len(found) / 2 and surviving and missing <= most_changed:
        return "edited"
    is_partly_edited = surviving >= max(missing, len(samples) / 2, 1)
    is_cut_down = surviving >= max(0.75 * len(samples) * size / old_size, 3)
    is_rearranged = samples and not missing and abs(size - old_size) <= _SIMILAR_SIZE * old_size
    return "unclear" if is_partly_edited or is_cut_down or is_rearranged else "other"


def _find(head: bytes, chunks: Iterator[bytes], wanted: set[int], is_of_lines: bool) -> tuple[Counter[int], int]:
    """How often each sample stands there, in the order in which they first come; and the number of bytes."""
    found = Counter[int]()
    size, fragment = 0, b""
    for chunk in chunks:
        size += len(chunk)
        if is_of_lines:
            *lines, fragment = (fragment[-_WINDOW_BYTES:] + chunk).splitlines(keepends=True)
            found.update(filter(wanted.__contains__, _line_hashes(lines)))
    last = _line_hashes([fragment]) if is_of_lines else _word_pairs(head[:_WINDOW_BYTES])
    found.update(filter(wanted.__contains__, last))
    return found, size


def _longest_ascending(numbers: list[int]) -> int:
    """The length of the longest such subsequence."""
    lowest_ends: list[int] = []
    for number in numbers:
        at = bisect_left(lowest_ends, number)
        lowest_ends[at : at + 1] = [number]
    return len(lowest_ends)


def _line_hashes(lines: Iterable[bytes | bytearray]) -> Iterator[int]:
    return map(crc32, filter(None, (line.strip() for line in lines)))


def _word_pairs(text: bytes) -> Iterator[int]:
    words = text.split()
    return map(crc32, map(b" ".join, pairwise([b"", *words, b""] if words else [])))


def _spread(hashes: list[int]) -> list[int]:
    return hashes if len(hashes) <= _SAMPLES else [hashes[at * len(hashes) // _SAMPLES] for at in range(_SAMPLES)]
