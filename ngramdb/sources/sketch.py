"""A few hashes of a file's lines, by which an edited version is told from other text.

A sketch is one byte for the number of distinct lines that were met, and then up to 16 CRCs. A file of very few lines is
sampled by pairs of neighbouring words instead, since an edit would leave too few of its lines as they were.
"""

import struct
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Literal, TypeAlias
from zlib import crc32

from ngramdb.files.opening import peeked

Likeness: TypeAlias = Literal["edited", "unclear", "other"]

_SAMPLES = 16
_WINDOW_BYTES = 2**16
_DISTINCTIVE_LINES = 5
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
        if lines < _DISTINCTIVE_LINES:
            hashes = list(dict.fromkeys(_word_pairs(self._head or bytes(self._window))))
        hashes = _spread(hashes)
        return struct.pack(f"<B{len(hashes)}I", min(lines, 255), *hashes)

    def _sampled(self, lines: Sequence[bytearray]) -> list[int]:
        whole = lines[1:] if self._head else lines  # A later window starts in mid-line.
        return _spread(list(dict.fromkeys(_line_hashes(whole))))


def sketch_of(content: bytes) -> bytes:
    (sampler := Sampler()).update(content)
    return sampler.sketch()


def is_distinctive(sketch: bytes | None) -> bool:
    """Whether the file has so many different lines that no other would equal it by accident."""
    return sketch is not None and sketch[0] >= _DISTINCTIVE_LINES


def likeness(chunks: Iterator[bytes], sketch: bytes, old_size: int) -> Likeness:
    """What these bytes are to the file that was sketched. A line that they repeat could stand in any such file."""
    wanted = set(struct.unpack_from(f"<{len(sketch) // 4}I", sketch, 1))
    head, chunks = peeked(chunks, _WINDOW_BYTES)
    found = Counter[int]()
    size, fragment = 0, b""
    for chunk in chunks:
        size += len(chunk)
        if is_distinctive(sketch):
            *lines, fragment = (fragment[-_WINDOW_BYTES:] + chunk).splitlines(keepends=True)
            found.update(filter(wanted.__contains__, _line_hashes(lines)))
    last = _line_hashes([fragment]) if is_distinctive(sketch) else _word_pairs(head[:_WINDOW_BYTES])
    found.update(filter(wanted.__contains__, last))

    once, missing = list(found.values()).count(1), len(wanted) - len(found)
    if once and once >= missing:
        return "unclear" if is_distinctive(sketch) and once < 2 * missing else "edited"
    return "unclear" if wanted and not missing and abs(size - old_size) <= _SIMILAR_SIZE * old_size else "other"


def _line_hashes(lines: Iterable[bytes | bytearray]) -> Iterator[int]:
    return map(crc32, filter(None, (line.strip() for line in lines)))


def _word_pairs(text: bytes) -> Iterator[int]:
    words = text.split()
    return map(crc32, map(b" ".join, pairwise([b"", *words, b""] if words else [])))


def _spread(hashes: list[int]) -> list[int]:
    return hashes if len(hashes) <= _SAMPLES else [hashes[at * len(hashes) // _SAMPLES] for at in range(_SAMPLES)]
