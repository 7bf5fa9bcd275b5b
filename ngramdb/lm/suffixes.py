"""Links from each n-gram to its suffix: the n-gram without its first word."""

from collections import deque
from itertools import pairwise

import numpy as np

from ngramdb.base.arrays import Array, run_starts, search
from ngramdb.base.resources import Resources
from ngramdb.counts.batch import Batch, Level, word_columns

_ROWS_A_PART = 2**17


def link_suffixes(levels: list[Level], resources: Resources) -> list[Array]:
    """For each level, the rows of its suffixes. One that was never counted is put into `levels` with a count of 0.

    In the first level, a word's id is its row.
    """
    suffixes = [np.zeros(0, np.int32), *(level.word for level in levels[1:2])]
    for order, (shorter, level) in enumerate(pairwise(levels[1:]), 3):
        suffixes.append(_find(shorter, level, suffixes[-1], levels[0].size, resources))
        if len(lacking := np.flatnonzero(suffixes[-1] < 0)):
            chain = [
                Level(np.arange(len(words)) * bool(depth), words, np.zeros(len(words)))
                for depth, words in enumerate(word_columns(levels[:order], lacking)[1:])
            ]
            levels[:] = Batch.joining([Batch(levels), Batch(chain)]).merged().levels
            return link_suffixes(levels, resources)
    return suffixes


def whole_contexts(level: Level) -> list[slice]:
    """Parts that fit the cache, and that split no context."""
    starts = np.searchsorted(level.parent, level.parent[::_ROWS_A_PART]).tolist()
    return [slice(start, end) for start, end in pairwise([*starts, level.size]) if end > start]


def _find(shorter: Level, level: Level, suffix_of_parent: Array, words: int, resources: Resources) -> Array:
    """The suffix of an n-gram is a child of its parent's suffix."""
    keys = np.multiply(shorter.parent, words, dtype=np.int64)
    keys += shorter.word
    starts = run_starts(shorter.parent)
    first_child = np.zeros(int(suffix_of_parent.max()) + 1, np.int32)
    starts = starts[: np.searchsorted(shorter.parent.take(starts), len(first_child))]
    first_child[shorter.parent.take(starts)] = starts
    found = np.empty(level.size, np.int32)

    def find(rows: slice) -> None:
        parent = suffix_of_parent.take(level.parent[rows])
        wanted = np.multiply(parent, words, dtype=np.int64) + level.word[rows]
        own = first_child.take(parent)  # At higher orders most nodes have only one child, and no search is needed.
        others = np.flatnonzero(keys.take(own) != wanted)
        own[others] = search(keys, wanted.take(others))
        found[rows] = own

    deque(resources.map(find, whole_contexts(level)), 0)
    return found
