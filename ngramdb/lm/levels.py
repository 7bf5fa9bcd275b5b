"""A whole trie of counts, an order at a time, in columns that may lie on disk."""

from collections.abc import Callable, Iterable
from contextlib import closing
from typing import NamedTuple

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.counts.batch import Batch
from ngramdb.counts.buckets import Tally
from ngramdb.counts.sorting import Ngrams, sorted_batches
from ngramdb.counts.value import new_nodes
from ngramdb.files.columns import Column
from ngramdb.lm.workspace import GrowingColumn, Workspace


class CountColumns(NamedTuple):
    """One order's n-grams, ascending by parent and word. In the first order, a word's id is its row."""

    parent: Column
    word: Column
    counts: Column
    """Doubles; or, above the first order, integers of 32 bits if all its counts are such."""

    @classmethod
    def of_unigrams(cls, words: int) -> CountColumns:
        """A unigram with a count of 0 for each word. They are always in memory."""
        return cls(np.zeros(words, np.int32), np.arange(words, dtype=np.int32), np.zeros(words))

    @property
    def size(self) -> int:
        return len(self.word)


def as_levels(batches: Iterable[Batch], words: int, workspace: Workspace) -> tuple[list[CountColumns], Array]:
    """Joins sorted batches. Each of the words gets a unigram; the mask that is also returned says which had one."""
    unigrams, has_unigram = CountColumns.of_unigrams(words), np.zeros(words, bool)
    longer: list[tuple[GrowingColumn, ...]] = []
    for depth, nodes in new_nodes(batches):
        if not depth:
            unigrams.counts[:][nodes.word], has_unigram[nodes.word] = nodes.counts, True
            continue
        if depth > len(longer):
            types = (np.int32, np.int64), (np.int32, None), (np.int32, np.float64)
            longer.append(tuple(GrowingColumn(workspace, *pair) for pair in types))
        for column, values in zip(longer[depth - 1], nodes, strict=True):
            column.extend(values)
    levels = [unigrams, *(CountColumns(*(column.done() for column in columns)) for columns in longer)]
    if longer:
        word_of_row, parent = np.flatnonzero(has_unigram).astype(np.int32), levels[1].parent
        workspace.fill(parent, lambda rows: word_of_row.take(parent[rows]))
    return levels, has_unigram


def added_up(
    ngrams: Callable[[], Iterable[Ngrams]], order: int, words: int, workspace: Workspace
) -> list[CountColumns]:
    """Makes a trie of n-grams that come in any order, and maybe more than once. They are asked for twice."""
    with closing(sorted_batches(ngrams, words, Tally(order, float, False, workspace.resources))) as batches:
        return as_levels(batches, words, workspace)[0]
