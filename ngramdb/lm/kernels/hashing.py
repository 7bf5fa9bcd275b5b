"""KenLM's 64-bit hashes: MurmurHash64A with the seed 0 for a word, and a chain of ids for an n-gram."""

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.lm.kernels.compiling import kernel, small_part
from ngramdb.lm.kernels.machine import load_eight

_FACTOR, _SHIFT = np.uint64(0xC6A4A7935BD1E995), np.uint64(47)
_KEY_FACTOR, _WORD_FACTOR = np.uint64(8978948897894561157), np.uint64(17894857484156487943)


@small_part
def hash_of(text: Array, start: int, end: int) -> np.uint64:
    """The hash of these bytes of a text. That of no bytes is 0, which no table holds."""
    address, state = np.int64(text.ctypes.data), np.uint64(end - start) * _FACTOR
    while start + 8 <= end:
        block = load_eight(address + start) * _FACTOR
        state = (state ^ (block ^ block >> _SHIFT) * _FACTOR) * _FACTOR
        start += 8
    if start < end:
        rest = np.uint64(0)
        if start + 8 <= len(text):
            rest = load_eight(address + start) & np.uint64((1 << 8 * (end - start)) - 1)
        else:
            for at in range(end - start):
                rest |= np.uint64(text[start + at]) << np.uint64(8 * at)
        state = (state ^ rest) * _FACTOR
    state = (state ^ state >> _SHIFT) * _FACTOR
    return state ^ state >> _SHIFT


@small_part
def with_a_word_before(key: np.uint64, word_id: int) -> np.uint64:
    """Extends an n-gram's key by one word on the left. A unigram's key is its word's id."""
    return key * _KEY_FACTOR ^ np.uint64(word_id + 1) * _WORD_FACTOR


@kernel
def hashes_of_texts(text: Array, offsets: Array, which: Array) -> Array:
    """Hashes some of the texts that lie between neighbouring offsets."""
    hashes = np.empty(len(which), np.uint64)
    for at in range(len(which)):
        hashes[at] = hash_of(text, offsets[which[at]], offsets[which[at] + 1])
    return hashes


@kernel
def keys_of_ngrams(word_ids: Array) -> Array:
    """The key of each n-gram. `word_ids` has a row for each place in them."""
    keys = np.empty(word_ids.shape[1], np.uint64)
    for at in range(len(keys)):
        key = np.uint64(word_ids[-1, at])
        for place in range(len(word_ids) - 2, -1, -1):
            key = with_a_word_before(key, word_ids[place, at])
        keys[at] = key
    return keys
