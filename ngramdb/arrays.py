"""The few NumPy and Arrow idioms that the bulk paths are built from."""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Strings: TypeAlias = pa.Array
"""Always of type large_string, so that no column is limited to 2 GB."""


def strings(words: Iterable[str]) -> Strings:
    return pa.array(words, pa.large_string())


def string(text: str) -> pa.Scalar:
    return pa.scalar(text, pa.large_string())


def as_text(numbers: Array) -> Strings:
    return pa.array(numbers).cast(pa.large_string())


def as_numpy(values: pa.Array) -> Array:
    array: Array = values.to_numpy(zero_copy_only=False)
    return array


def slices_of(data: bytes | Array, offsets: Array) -> Strings:
    """The UTF-8 text between neighbouring offsets, without a copy."""
    bounds = pa.py_buffer(np.ascontiguousarray(offsets, np.int64))
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, bounds, pa.py_buffer(data))


def concatenated(texts: Strings) -> memoryview:
    """The bytes of all the strings, which Arrow already holds end to end."""
    if not len(texts):
        return memoryview(b"")
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(texts) + 1, texts.offset * 8)
    return memoryview(data or b"")[bounds[0] : bounds[-1]]


def joined(texts: Strings, separator: str) -> str:
    return str(join_each(texts, np.array([len(texts)]), separator)[0].as_py())


def join_each(texts: Strings, lengths: Array, separator: str) -> Strings:
    """One string for each run of `lengths` texts."""
    return pc.binary_join(pa.LargeListArray.from_arrays(bounds_of(lengths), texts), string(separator))


def split_text(text: str, separator: str) -> Strings:
    return pc.split_pattern(strings([text]), separator).values


def positions_in(wanted: Strings, known: Strings) -> Array:
    """Where each wanted string stands among the known ones, or -1."""
    return as_numpy(pc.index_in(wanted, value_set=known).fill_null(-1))


def search(ascending: Array, wanted: Array) -> Array:
    """Where each wanted number stands among the ascending ones, or -1."""
    if not len(ascending):
        return np.full(len(wanted), -1)
    at = np.minimum(np.searchsorted(ascending, wanted), len(ascending) - 1)
    return np.where(ascending[at] == wanted, at, -1)


def bounds_of(lengths: Array) -> Array:
    """Where each of a row of runs starts, and then where the last one ends."""
    bounds = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=bounds[1:])
    return bounds


def ranges(starts: Array, lengths: Array) -> Array:
    """`range(start, start + length)` for each pair, end to end."""
    bounds = bounds_of(lengths)
    numbers: Array = np.repeat(starts - bounds[:-1], lengths) + np.arange(bounds[-1])
    return numbers


def inverse(permutation: Array) -> Array:
    result = np.empty_like(permutation)
    result[permutation] = np.arange(len(permutation))
    return result


def sort_order(keys: Array) -> Array:
    """An `argsort` of non-negative integers that stays fast where keys repeat or are in order already."""
    positions = np.arange(len(keys))
    if (keys[1:] >= keys[:-1]).all():
        return positions
    keys = keys - keys.min()
    key_bits, position_bits = int(keys.max()).bit_length(), len(keys).bit_length()
    if key_bits <= 16:
        return np.argsort(keys.astype(np.uint16), kind="stable")  # A radix sort.
    if key_bits + position_bits > 63:
        return np.argsort(keys)
    # With its position in the low bits, a key needs only a plain sort, which is several times faster.
    packed: Array = keys.astype(np.int64, copy=False) << position_bits
    packed |= positions
    packed.sort()
    packed &= (1 << position_bits) - 1
    return packed


class Groups(NamedTuple):
    """Rows that share a key, in the order of the keys."""

    order: Array
    starts: Array
    of_row: Array

    @classmethod
    def by(cls, keys: Array) -> "Groups":
        order = sort_order(keys)
        ascending = keys[order]
        is_start = np.ones(len(keys), bool)
        np.not_equal(ascending[1:], ascending[:-1], out=is_start[1:])
        of_row = np.empty(len(keys), np.int64)
        of_row[order] = np.cumsum(is_start) - 1
        return cls(order, np.flatnonzero(is_start), of_row)

    @property
    def first_rows(self) -> Array:
        rows: Array = self.order[self.starts]
        return rows


def sums_by(group: Array, values: Array, groups: int) -> Array:
    """Each group's sum, in the values' own type: `bincount` would round large integers."""
    sums = np.zeros(groups, values.dtype)
    np.add.at(sums, group, values)
    return sums


def exact_sum(counts: Array) -> int | float:
    """The sum of counts, which may pass 64 bits."""
    if counts.dtype.kind == "f":
        return float(counts.sum())
    return (int((counts >> 31).sum()) << 31) + int((counts & (2**31 - 1)).sum())
