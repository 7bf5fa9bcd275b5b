"""KenLM's binary models: a header, the words' hashes, the unigrams, each higher order, and the words.

In the *probing* layout an order is a hash table. It holds hashes and no n-grams, so it can be scored but not listed. In
the *trie* layouts an order is records packed bit by bit, sorted by their words from the right. A record has its first
word's id, its values, and the row of its first child: the n-grams with one more word on the left.

Values are base-10 logarithms. A back-off of zero is -0.0 unless the n-gram is a context. In a hash table below the top
order, a probability is positive if the n-gram is the suffix of a longer one.
"""

import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

SIGNATURE = b"mmap lm http://kheafield.com/code"
MAGIC = (SIGNATURE + b" format version 5\n").ljust(56, b"\0")
TEST_VALUES = struct.pack("<3f3IQ", 0, 1, -0.5, 1, 2**32 - 1, 0, 1)
PARAMETERS = struct.Struct("<B3xfiB3xI")
"""The order, the slots for each n-gram, the layout, whether the words follow, and a version of the layout."""
PROBING, REST_COSTS, TRIE = range(3)
QUANTISED, COMPRESSED = 1, 2
"""What is added to `TRIE`."""

VOCABULARY_HEAD = struct.Struct("<II")
"""In the probing layout: a version, and the number of words."""
UNIGRAM = np.dtype([("prob", "<f4"), ("backoff", "<f4")])
MIDDLE = np.dtype([("key", "<u8"), ("prob", "<f4"), ("backoff", "<f4")])
TOP = np.dtype([("key", "<u8"), ("prob", "<f4")])

TRIE_UNIGRAM = np.dtype([("prob", "<f4"), ("backoff", "<f4"), ("first_child", "<u8")])
BINS_HEAD = struct.Struct("<BBB5x")
"""A version, and the bits of a probability and of a back-off."""
BINS_VERSION = 2

LOG_OF_A_MISSING_UNK = -100
"""The unknown word has the id 0. KenLM gives it this where the model has none."""


def header_bytes(order: int) -> int:
    return _aligned(len(MAGIC) + len(TEST_VALUES) + PARAMETERS.size + 8 * order)


def slots_for(ngrams: int, multiplier: float) -> int:
    return max(ngrams + 1, int(np.float32(multiplier) * np.float32(ngrams)))


def _aligned(offset: int) -> int:
    return -(-offset // 8) * 8


class TrieOrder(NamedTuple):
    """The shape of an order above the unigrams."""

    ngrams: int
    widths: dict[str, int]
    """The bits of each field of a record, in their order."""
    carries: int
    """How long the list of the pointers' high bits is; 0 if each record has its whole pointer."""

    @classmethod
    def of(cls, counts: Sequence[int], depth: int, bins: tuple[int, int] | None, most_carried: int | None) -> TrieOrder:
        """`bins` has the bits of a probability and a back-off, and `most_carried` the most to cut off a pointer."""
        ngrams, widths = counts[depth], {"key": counts[0].bit_length()}
        if depth + 1 == len(counts):
            return cls(ngrams, widths | {"prob": bins[0] if bins else 31}, 0)
        widths |= {"backoff": bins[1], "prob": bins[0]} if bins else {"prob": 31, "backoff": 32}
        longer = counts[depth + 1]
        whole = longer.bit_length()
        if most_carried is None:
            return cls(ngrams, widths | {"first_child": whole}, 0)
        carried = min(
            range(min(most_carried, whole) + 1), key=lambda cut: 64 * (longer >> whole - cut) - (ngrams + 1) * cut
        )
        return cls(ngrams, widths | {"first_child": whole - carried}, (longer >> whole - carried) + 1)

    @property
    def record_bytes(self) -> int:
        """The size of all records. A spare one ends the last one's children, and eight bytes of zeros follow."""
        return -(-(self.ngrams + 1) * sum(self.widths.values()) // 8) + 8

    def around_carries(self, offset: int) -> tuple[int, int]:
        """How many bytes stand before and after the carries, if their part starts at this offset in the file."""
        before = _aligned(offset) - offset + 8
        return before, 15 - before
