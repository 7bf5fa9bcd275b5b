"""Links from each n-gram to its suffix, the n-gram without its first word; and what can be worked out along them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ngramdb.base.arrays import Array, run_starts, search
from ngramdb.base.resources import Resources
from ngramdb.base.strings import Strings
from ngramdb.counts.batch import Batch, Level, word_columns
from ngramdb.lm.score.backing_off import backed_off
from ngramdb.lm.tables import BackoffTables, Entries

_ROWS_A_PIECE = 2**17


def link_suffixes(levels: list[Level], resources: Resources) -> list[Array]:
    """Finds each n-gram's suffix row, by level. A missing suffix is added to `levels` with a count of 0.

    In the first level, a word's id is its row.
    """
    suffixes = [np.zeros(0, np.int32), *(level.word for level in levels[1:2])]
    for order, (shorter, level) in enumerate(pairwise(levels[1:]), 3):
        suffixes.append(_find(shorter, level, suffixes[-1], levels[0].size, resources))
        lacking = np.flatnonzero(suffixes[-1] < 0)
        if len(lacking):
            chain = [
                Level(np.arange(len(words)) if depth else np.zeros(len(words), int), words, np.zeros(len(words)))
                for depth, words in enumerate(word_columns(levels[:order], lacking)[1:])
            ]
            levels[:] = Batch.joining([Batch(levels), Batch(chain)]).merged().levels
            return link_suffixes(levels, resources)
    return suffixes


@dataclass
class LinkedTables:
    """A model in which each n-gram's suffix has a row, though maybe an unlisted one."""

    words: Strings
    orders: list[Entries]
    suffixes: list[Array]

    def log_probs(self) -> list[Array]:
        """Each row's log-probability below the top order, by backing off where it is not listed."""
        logs = [np.fmax(self.orders[0].log_prob, -np.inf)]
        for above, entries, suffix in zip(self.orders, self.orders[1:-1], self.suffixes[1:], strict=False):
            logs.append(backed_off(entries.log_prob, above.log_backoff.take(entries.parent), logs[-1].take(suffix)))
        return logs

    def under(self, other: BackoffTables, word_ids: Array, resources: Resources) -> Iterator[tuple[Array, Array]]:
        """For each order: the log-probability and back-off that another model gives to every row.

        `word_ids` are that model's for our words. One of -1 has a probability of zero.
        """
        rows, (logs, backoffs) = word_ids, other.orders[0].at(word_ids)
        logs = np.fmax(logs, -np.inf)

        def look_up(piece: slice) -> tuple[Array, Array, Array]:
            parent, other_rows = entries.parent[piece], np.full(piece.stop - piece.start, -1)
            if order <= len(other.orders):
                other_rows = other.children(order, rows.take(parent), word_ids.take(entries.word[piece]))
            log_prob, log_backoff = other.orders[min(order, len(other.orders)) - 1].at(other_rows)
            shorter = logs.take(self.suffixes[order - 1][piece])
            return other_rows.astype(np.int32), backed_off(log_prob, backoffs.take(parent), shorter), log_backoff

        for order, entries in enumerate(self.orders, 1):
            if order > 1:
                pieces = resources.map(look_up, whole_contexts(entries.parent))
                rows, logs, backoffs = map(np.concatenate, zip(*pieces, strict=True))
            yield logs, backoffs


def linked(tables: BackoffTables, resources: Resources) -> LinkedTables:
    orders = tables.trimmed().orders
    # In place of a count each row has its number from 1, which shows where it goes if suffixes are put in.
    levels = [Level(entries.parent, entries.word, np.arange(1, entries.size + 1, dtype=np.int32)) for entries in orders]
    suffixes = link_suffixes(levels, resources)
    for depth, (parent, word, numbers) in enumerate(levels):
        moved = orders[depth].at(numbers.astype(np.int32) - 1) if len(word) > orders[depth].size else orders[depth][2:]
        orders[depth] = Entries(parent.astype(np.int32, copy=False), word.astype(np.int32, copy=False), *moved)
    return LinkedTables(tables.words, orders, suffixes)


class Contexts(NamedTuple):
    """Some rows of one order, which are all the children of a span of rows in the order below."""

    rows: slice
    span: slice
    of_row: Array
    """Each row's context, counted from the start of the span."""

    @classmethod
    def of(cls, parent: Array, rows: slice) -> Contexts:
        first, last = int(parent[rows.start]), int(parent[rows.stop - 1])
        return cls(rows, slice(first, last + 1), np.subtract(parent[rows], first, dtype=np.intp))

    def sums(self, values: Array) -> Array:
        return np.bincount(self.of_row, values, self.span.stop - self.span.start)


def whole_contexts(parent: Array) -> list[slice]:
    """Cuts the rows into slices that fit the cache and split no context."""
    starts = np.searchsorted(parent, parent[::_ROWS_A_PIECE]).tolist()
    return [slice(start, end) for start, end in pairwise([*starts, len(parent)]) if end > start]


def _find(shorter: Level, level: Level, suffix_of_parent: Array, vocabulary_size: int, resources: Resources) -> Array:
    """Finds each n-gram's suffix in `shorter`, among the children of its parent's suffix, or gives -1."""
    keys = np.multiply(shorter.parent, vocabulary_size, dtype=np.int64)
    keys += shorter.word
    starts = run_starts(shorter.parent)
    first_child = np.zeros(int(suffix_of_parent.max()) + 1, np.int32)
    starts = starts[: np.searchsorted(shorter.parent.take(starts), len(first_child))]
    first_child[shorter.parent.take(starts)] = starts
    found = np.empty(level.size, np.int32)

    def find(rows: slice) -> None:
        parent = suffix_of_parent.take(level.parent[rows])
        wanted = np.multiply(parent, vocabulary_size, dtype=np.int64) + level.word[rows]
        children = first_child.take(parent)  # At higher orders most nodes have only one child, and no search is needed.
        misses = np.flatnonzero(keys.take(children) != wanted)
        children[misses] = search(keys, wanted.take(misses))
        found[rows] = children

    list(resources.map(find, whole_contexts(level.parent)))
    return found
