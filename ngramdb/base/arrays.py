"""The few NumPy idioms that the bulk paths are built from."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

type Array = NDArray[Any]

_SEARCHES_A_PIECE = 2**18
_SEARCHES_A_STRETCH = 2**14
_FEW_SEARCHES = 256
_MOST_EXPECTED = 2**25


class Growing:
    """A column that grows. Room that is not yet used takes no memory, while joining pieces would take twice as much."""

    def __init__(self, dtype: DTypeLike = np.int64, expected: int = 0) -> None:
        """A file may claim any size, so room is made for only so much of what is `expected`."""
        self.size = 0
        self._room: Array = np.empty(min(expected, _MOST_EXPECTED), dtype)

    def extend(self, piece: Array) -> None:
        end = self.size + len(piece)
        if end > len(self._room):
            self._room, full = np.empty(4 * end, self._room.dtype), self.done()
            self._room[: self.size] = full
        self._room[self.size : end] = piece
        self.size = end

    def done(self) -> Array:
        return self._room[: self.size]


def search(ascending: Array, wanted: Array) -> Array:
    """Where each wanted number stands among the ascending ones, or -1."""
    if not len(ascending):
        return np.full(len(wanted), -1)
    if len(wanted) <= _FEW_SEARCHES:
        return _where_equal(ascending, ascending.searchsorted(wanted), wanted)
    at = np.empty(len(wanted), np.int64)
    # Searches in ascending order take the same branches, which more than pays for sorting a piece at a time.
    # Neighbours among them also need only a short stretch of the numbers, and equal ones only one search.
    for start in range(0, len(wanted), _SEARCHES_A_PIECE):
        order = sort_order(wanted[start : start + _SEARCHES_A_PIECE]) + start
        piece = wanted.take(order)
        firsts = run_starts(piece)
        piece = piece.take(firsts)
        bounds = ascending.searchsorted(np.append(piece[::_SEARCHES_A_STRETCH], piece[-1])).tolist()
        stretches = zip(range(0, len(piece), _SEARCHES_A_STRETCH), bounds, bounds[1:], strict=False)
        found = [
            ascending[low:high].searchsorted(piece[first:][:_SEARCHES_A_STRETCH]) + low
            for first, low, high in stretches
        ]
        places = _where_equal(ascending, np.concatenate(found), piece)
        at[order] = np.repeat(places, np.diff(firsts, append=len(order)))
    return at


def _where_equal(ascending: Array, places: Array, wanted: Array) -> Array:
    return np.where(ascending.take(places, mode="clip") == wanted, places, -1)


def bounds_of(lengths: Array) -> Array:
    """Where runs of these lengths start, and then where the last one ends: [2, 3] gives [0, 2, 5]."""
    bounds = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, dtype=np.int64, out=bounds[1:])
    return bounds


def equal_slices(size: int, step: int) -> list[slice]:
    """Cuts `size` items into slices of `step`. The last may be shorter."""
    return [slice(start, min(start + step, size)) for start in range(0, size, step)]


def slices_within(sizes: Array, limit: int) -> Iterator[slice]:
    """Runs of items whose sizes add up to at most the limit. A larger item stands alone."""
    bounds, start = bounds_of(sizes), 0
    while start < len(sizes):
        end = max(int(np.searchsorted(bounds, bounds[start] + limit, "right")) - 1, start + 1)
        yield slice(start, end)
        start = end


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
    """A stable `argsort` of integers. NumPy's `sort` is several times faster, so each index is packed below its key."""
    descents = np.count_nonzero(keys[1:] < keys[:-1])
    if not descents:
        return np.arange(len(keys))
    lowest, index_bits = int(keys.min()), len(keys).bit_length()
    is_nearly_sorted = descents <= len(keys) >> 12  # The stable sort merges a few runs quickly.
    if is_nearly_sorted or (int(keys.max()) - lowest).bit_length() + index_bits > 63:
        return np.argsort(keys, kind="stable")
    packed: Array = np.subtract(keys, lowest, dtype=np.int64)
    packed <<= index_bits
    packed += np.arange(len(keys))
    packed.sort()
    packed &= (1 << index_bits) - 1
    return packed


def run_starts(values: Array) -> Array:
    """Where each run of equal values starts."""
    is_start = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=is_start[1:])
    return np.flatnonzero(is_start)


class Groups(NamedTuple):
    """Rows that share a key, in the order of the keys."""

    order: Array
    """The rows, sorted by key."""
    starts: Array
    """Where each group starts in `order`."""
    of_row: Array
    """Each row's group."""

    @classmethod
    def by(cls, keys: Array) -> Groups:
        order = sort_order(keys)
        starts = run_starts(keys.take(order))
        of_row = np.empty(len(keys), np.int64)
        of_row[order] = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(keys)))
        return cls(order, starts, of_row)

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
    if int(counts.max(initial=0)) * len(counts) < 2**63:
        return int(counts.sum())
    return (int((counts >> 31).sum()) << 31) + int((counts & (2**31 - 1)).sum())
