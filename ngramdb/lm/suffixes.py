"""Links from each n-gram to its suffix: the n-gram without its first word."""

from itertools import pairwise

import numpy as np

from ngramdb.base.arrays import Array, search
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
    keys = np.multiply(shorter.parent, words, dtype=np.int64)
    keys += shorter.word

    def find(rows: slice) -> Array:
        wanted = suffix_of_parent[level.parent[rows]].astype(np.int64) * words + level.word[rows]
        return search(keys, wanted).astype(np.int32)

    return np.concatenate(list(resources.map(find, whole_contexts(level))))
