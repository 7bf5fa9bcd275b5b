"""Rows of word ids become a trie: sorting brings equal n-grams together, and the length of a run is a count."""

from typing import NamedTuple

import numpy as np

from ngramdb.base.arrays import Array, run_starts
from ngramdb.counts.batch import Batch, Level, could_overflow, require_within_limit

END = -1
"""Stands after the last word of a row. What follows it in the row means nothing."""
_KEY_BITS = 63


class _Column(NamedTuple):
    """Words as a field of a sort key: their distance from the lowest, in this many bits."""

    words: Array
    lowest: int
    bits: int


def add_up(rows: Array, weights: Array | None, *, with_prefixes: bool) -> Batch:
    """Adds rows up into a merged batch. A row's weight, 1 by default, goes to all its prefixes or only to the row."""
    batch = _add_up(rows, weights, with_prefixes)
    if weights is not None and could_overflow(weights):
        for exact, rough in zip(batch.levels, _add_up(rows, weights.astype(float), with_prefixes).levels, strict=True):
            require_within_limit(exact.counts, rough.counts)
    return batch


def most_rows(words: int) -> int:
    """How many rows of so many distinct words can be added up at once: a key needs room for a node and an index."""
    return (1 << (_KEY_BITS - words.bit_length()) // 2) - 1


def _add_up(rows: Array, weights: Array | None, with_prefixes: bool) -> Batch:
    """Sorts the rows as packed keys, since NumPy sorts plain integers several times faster than anything else.

    A key is, from the top: the row's node so far; as many of its next words as fit; and the row's index, if something
    else has to be sorted along. Three words of a million fit one key. Longer rows take further rounds.
    """
    levels: list[Level] = []
    node: Array | None = None
    word_bits = (int(rows.max(initial=0)) - END).bit_length()
    while rows.size:
        room = _KEY_BITS - (levels[-1].size.bit_length() if levels else 0)
        columns = [_Column(rows[:, at], END, word_bits) for at in range(rows.shape[1])]
        if not levels:
            lowest = int(rows[:, 0].min())
            columns[0] = _Column(rows[:, 0], lowest, (int(rows[:, 0].max()) - lowest).bit_length())
        index_bits = 0
        if weights is not None or sum(column.bits for column in columns) > room:
            index_bits = len(rows).bit_length()
            while len(columns) > 1 and sum(column.bits for column in columns) + index_bits > room:
                columns.pop()
        keys = _packed(node, columns, index_bits)
        keys.sort()
        if index_bits:
            order = keys & (1 << index_bits) - 1
            keys >>= index_bits
            weights = None if weights is None else weights.take(order)
        starts = run_starts(keys)
        lengths = np.diff(starts, append=len(keys))
        sums = lengths if weights is None else np.add.reduceat(weights, starts)
        place = _extend(
            levels, _unpacked(keys.take(starts), sums, columns), with_prefixes, len(columns) == rows.shape[1]
        )
        if len(columns) == rows.shape[1]:
            break
        node = np.repeat(place, lengths)
        goes_on = np.flatnonzero(node >= 0)
        node, rows = node.take(goes_on), rows.take(order.take(goes_on), axis=0)[:, len(columns) :]
        weights = None if weights is None else weights.take(goes_on)
    return Batch(levels)


def _packed(node: Array | None, columns: list[_Column], index_bits: int) -> Array:
    keys = np.zeros(len(columns[0].words), np.int64) if node is None else node.astype(np.int64, copy=False)
    offset = 0
    for words, lowest, bits in columns:
        keys <<= bits
        keys += words
        offset = (offset << bits) + lowest
    keys -= np.int64((offset + 2**63) % 2**64 - 2**63)  # The sum may have wrapped round, and so does this.
    if index_bits:
        keys <<= index_bits
        keys += np.arange(len(keys))
    return keys


def _unpacked(keys: Array, sums: Array, columns: list[_Column]) -> list[Level]:
    """Unpacks distinct keys into a level for each column. A node has the sum of all rows that pass through it."""
    levels: list[Level] = []
    for _, lowest, bits in reversed(columns):
        word, keys = (keys & (1 << bits) - 1) + lowest, keys >> bits
        if len(levels) + 1 == len(columns):
            return [Level(keys, word, sums), *levels]
        starts = run_starts(keys)
        levels.insert(0, Level(np.repeat(np.arange(len(starts)), np.diff(starts, append=len(keys))), word, sums))
        keys, sums = keys.take(starts), np.add.reduceat(sums, starts)
    return levels


def _extend(levels: list[Level], deeper: list[Level], with_prefixes: bool, reach_the_end: bool) -> Array:
    """Appends the levels without what lies at or after an `END`. Returns where the last one's nodes went, or -1."""
    place = None
    for level in deeper:
        parent = level.parent if place is None else place.take(level.parent)
        has_ended = level.word == END
        counts = level.counts
        if not with_prefixes:  # A node's own count is that of the rows that end right after it.
            if levels:
                ended = np.flatnonzero(has_ended & (parent >= 0))
                levels[-1].counts[parent.take(ended)] = counts.take(ended)
            counts = counts if reach_the_end and level is deeper[-1] else np.zeros_like(counts)
        kept = np.flatnonzero(~has_ended & (parent >= 0))
        levels.append(Level(parent.take(kept), level.word.take(kept), counts.take(kept)))
        place = np.full(level.size, -1)
        place[kept] = np.arange(len(kept))
    assert place is not None
    return place
