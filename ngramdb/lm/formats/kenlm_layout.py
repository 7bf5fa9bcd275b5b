"""KenLM's binary model in its probing layout: a header, a hash table of words, the unigrams, a hash table for each
higher order, and the words. The tables hold hashes and no n-grams, so such a model can be scored but not listed.

Values are base-10 logarithms. Below the top order their signs carry two flags: a probability is positive if the n-gram
is the suffix of a longer one, and a back-off of zero is -0.0 unless the n-gram is a context.
"""

import struct

import numpy as np

from ngramdb.base.arrays import Array

SIGNATURE = b"mmap lm http://kheafield.com/code"
MAGIC = (SIGNATURE + b" format version 5\n").ljust(56, b"\0")
TEST_VALUES = struct.pack("<3f3IQ", 0, 1, -0.5, 1, 2**32 - 1, 0, 1)
PARAMETERS = struct.Struct("<B3xfiB3xI")
"""The order, the slots for each n-gram, the layout, whether the words follow, and a version of the layout."""
VOCABULARY_HEAD = struct.Struct("<II")
"""A version, and the number of words."""
PROBING = 0

UNIGRAM = np.dtype([("prob", "<f4"), ("backoff", "<f4")])
MIDDLE = np.dtype([("key", "<u8"), ("prob", "<f4"), ("backoff", "<f4")])
TOP = np.dtype([("key", "<u8"), ("prob", "<f4")])

LOG_OF_A_MISSING_UNK = -100
"""The unknown word has the id 0. KenLM gives it this where the model has none."""

_KEY_FACTOR, _WORD_FACTOR = np.uint64(8978948897894561157), np.uint64(17894857484156487943)


def header_bytes(order: int) -> int:
    return -(-(len(MAGIC) + len(TEST_VALUES) + PARAMETERS.size + 8 * order) // 8) * 8


def slots_for(ngrams: int, multiplier: float) -> int:
    return max(ngrams + 1, int(np.float32(multiplier) * np.float32(ngrams)))


def word_terms(word_ids: Array) -> Array:
    terms: Array = (word_ids + 1).astype(np.uint64) * _WORD_FACTOR
    return terms


def with_a_word_before(keys: Array, terms: Array) -> Array:
    """Extends n-grams' keys by one word on the left. A unigram's key is its word's id."""
    longer: Array = keys * _KEY_FACTOR ^ terms
    return longer
