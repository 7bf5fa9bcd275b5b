"""One sorted list of distinct words out of many that overlap."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.arrays import Array, Strings, as_numpy, bounds_of, concatenated, inverse
from ngramdb.parallel import ordered_map

_WORDS_A_PART = 2**17
_LEADING_BYTES = np.array([2**64 - 2 ** (64 - 8 * size) for size in range(9)], np.uint64)


def sorted_distinct(words: Strings) -> tuple[Strings, Array]:
    """The distinct words in the order of their bytes, and where each given word stands among them."""
    ranks = np.empty(len(words), np.int32)
    parts = []
    distinct = 0

    def sort_part(rows: Array) -> tuple[Array, Strings, Array]:
        encoded = words.take(rows).dictionary_encode()
        order = as_numpy(pc.sort_indices(encoded.dictionary)).astype(np.int32)
        return rows, encoded.dictionary.take(order), inverse(order)[as_numpy(encoded.indices)]

    for rows, part, part_ranks in ordered_map(sort_part, _alphabetical_parts(words)):
        ranks[rows] = part_ranks + distinct
        parts.append(part)
        distinct += len(part)
    return pa.concat_arrays(parts), ranks


def _alphabetical_parts(words: Strings) -> list[Array]:
    """The rows of ranges of the alphabet, each small enough to hash and sort in the cache."""
    parts = min(len(words) // _WORDS_A_PART, 255) + 1
    if parts == 1:
        return [np.arange(len(words))]
    sample = np.sort(_leading_bytes(words.take(np.arange(0, len(words), 61))))
    splitters = sample[np.arange(1, parts) * len(sample) // parts]

    def part_of(start: int) -> Array:
        return np.searchsorted(splitters, _leading_bytes(words[start : start + _WORDS_A_PART])).astype(np.uint8)

    part = np.concatenate(list(ordered_map(part_of, range(0, len(words), _WORDS_A_PART))))
    rows = np.argsort(part, kind="stable")
    return [rows[start:end] for start, end in pairwise(bounds_of(np.bincount(part))) if end > start]


def _leading_bytes(words: Strings) -> Array:
    """Each word's first eight bytes as a big-endian integer, with zeros after a shorter word."""
    lengths = as_numpy(pc.binary_length(words))
    data = b"".join([concatenated(words), bytes(8)])
    at_every_byte: Array = np.ndarray(len(data) - 7, ">u8", data, strides=(1,))
    keys: Array = at_every_byte[bounds_of(lengths)[:-1]] & _LEADING_BYTES[np.minimum(lengths, 8)]
    return keys
