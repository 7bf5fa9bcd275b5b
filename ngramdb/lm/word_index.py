"""From words to a model's ids, by the 64-bit hash that KenLM uses: MurmurHash64A with the seed 0."""

import numpy as np

from ngramdb.base.arrays import Array, bounds_of
from ngramdb.base.strings import Strings, byte_lengths, concatenated
from ngramdb.lm.probing import ProbingTable

WORD_ENTRY = np.dtype([("key", "<u8"), ("id", "<u4")])

_SLOTS_A_WORD = 3
_FACTOR, _SHIFT = np.uint64(0xC6A4A7935BD1E995), np.uint64(47)
_FIRST_BYTES = np.array([2 ** (8 * size) - 1 for size in range(8)], np.uint64)
_REST_FACTORS = np.array([1, *[_FACTOR] * 7], np.uint64)
_WORDS_A_PIECE = 2**16


class WordIndex:
    def __init__(self, table: ProbingTable) -> None:
        self.table = table

    @classmethod
    def of(cls, words: Strings, ids: Array | None = None, slots: int | None = None) -> WordIndex:
        entries = np.empty(len(words), WORD_ENTRY)
        entries["key"], entries["id"] = hashes_of(words), np.arange(len(words)) if ids is None else ids
        return cls(ProbingTable.holding(entries, slots or _SLOTS_A_WORD * len(words) + 1))

    def ids_of(self, hashes: Array) -> Array:
        """The id for each hash, or -1. The empty text hashes to 0, which marks an empty slot."""
        entries, is_found = self.table.find(hashes)
        return np.where(is_found & (hashes != 0), entries["id"].view(np.int32), np.int32(-1))


def hashes_of(words: Strings) -> Array:
    pieces = [np.zeros(0, np.uint64)]
    for start in range(0, len(words), _WORDS_A_PIECE):
        piece = words[start : start + _WORDS_A_PIECE]
        lengths = byte_lengths(piece)
        pieces.append(hashes_in(concatenated(piece), bounds_of(lengths)[:-1], lengths))
    return np.concatenate(pieces)


def hashes_in(text: bytes | memoryview, starts: Array, lengths: Array) -> Array:
    """Hashes the words at these spans of a text: eight bytes at a time, and then the rest."""
    padded = b"".join([text, bytes(8)])
    eight_bytes: Array = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    hashes = lengths.view(np.uint64) * _FACTOR
    rows, done = np.flatnonzero(lengths >= 8), 0
    while len(rows):
        block = eight_bytes[starts.take(rows) + done] * _FACTOR
        block ^= block >> _SHIFT
        hashes[rows] = (hashes.take(rows) ^ block * _FACTOR) * _FACTOR
        done += 8
        rows = rows[lengths.take(rows) >= done + 8]
    rest = lengths & 7
    hashes ^= eight_bytes[starts + lengths - rest] & _FIRST_BYTES.take(rest)
    hashes *= _REST_FACTORS.take(rest)
    hashes ^= hashes >> _SHIFT
    hashes *= _FACTOR
    hashes ^= hashes >> _SHIFT
    return hashes
