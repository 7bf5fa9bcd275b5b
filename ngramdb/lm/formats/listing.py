"""Our tables from the n-grams that a file lists: order by order, but within an order in any sequence."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from ngramdb.base.allocator import release_freed_memory
from ngramdb.base.arrays import Array, Growing, inverse
from ngramdb.base.errors import InputError, quoted
from ngramdb.base.resources import Resources
from ngramdb.base.strings import Strings
from ngramdb.counts.batch import word_columns
from ngramdb.counts.lexicon import merge_word_lists
from ngramdb.lm.kernels.sorting import first_out_of_order, sorted_rows
from ngramdb.lm.tables import BackoffTables, Entries, no_backoffs, united


class Listed(NamedTuple):
    """Some n-grams of one order."""

    columns: Sequence[Array]
    """Their words' ids, by place."""
    log_prob: Array
    log_backoff: Array


class Listing:
    def __init__(self, unigrams: tuple[Strings, Array, Array], order: int, name: str, resources: Resources) -> None:
        """Starts a model of that order with its words, and their log-probabilities and back-offs."""
        self._order, self._name, self._resources = order, name, resources
        words, log_prob, log_backoff = unigrams
        sorted_words, self.ids = words, np.arange(len(words), dtype=np.int32)
        """Our id for each of the words."""
        if pc.any(pc.greater_equal(words[:-1], words[1:])).as_py():
            sorted_words, (self.ids,) = merge_word_lists([words], resources)
        if len(sorted_words) < len(words):
            raise InputError(f"{name} lists {quoted(sorted_words[np.bincount(self.ids).argmax()].as_py())} twice")
        rows, roots = inverse(self.ids), np.zeros(len(words), np.int32)
        first = Entries(roots, np.arange(len(words), dtype=np.int32), log_prob.take(rows), log_backoff.take(rows))
        self.tables = BackoffTables(sorted_words, [first])
        self.finder = self.tables.finder
        self._orphans: list[Listed] = []
        """N-grams whose contexts are not listed, as in some pruned models."""
        release_freed_memory(len(words))

    def add_order[Piece](self, read: Callable[[Piece], Listed], pieces: Iterable[Piece], expected: int) -> int:
        """Adds the next order, which has about `expected` n-grams, and returns how many it has. Threads read it."""

        is_top = len(self.tables.orders) + 1 == self._order

        def under_their_parents(piece: Piece) -> tuple[Entries, Listed]:
            columns, *numbers = read(piece)
            entries = Entries(self.finder.find(columns[:-1]), columns[-1], *numbers)
            lost = np.flatnonzero(entries.parent < 0)
            orphans = Listed([column.take(lost) for column in columns], *(values.take(lost) for values in numbers))
            return Entries(*(np.delete(column, lost) for column in entries)) if len(lost) else entries, orphans

        types = [np.int32, np.int32, np.float32] if is_top else [np.int32, np.int32, np.float32, np.float32]
        growing, ngrams = [Growing(dtype, expected) for dtype in types], 0
        for entries, orphans in self._resources.map(under_their_parents, pieces):
            ngrams += entries.size + len(orphans.log_prob)
            if len(orphans.log_prob):
                self._orphans.append(orphans)
            for column, values in zip(growing, entries, strict=False):
                column.extend(values)
        columns = [column.done() for column in growing]
        del growing
        self._sort(columns)
        if is_top:
            columns.append(no_backoffs(len(columns[0])))
        self.tables.orders.append(Entries(*columns))
        self.finder.add_order(*columns)
        _refuse_repeats(self.tables, first_out_of_order(*columns[:2]), self._name)
        release_freed_memory(ngrams)
        return ngrams

    def _sort(self, columns: list[Array]) -> None:
        """Sorts an order's columns, one at a time to save memory."""
        if first_out_of_order(*columns[:2]) >= 0:
            rows = sorted_rows(columns[0], self.tables.orders[-1].size, columns[1], len(self.tables.words))
            for at in range(len(columns)):
                columns[at] = columns[at][rows]

    def done(self) -> BackoffTables:
        tables = self._with_orphans() if self._orphans else self.tables
        if (backoffs := tables.orders[-1].log_backoff).any():
            backoffs[:] = 0
        return tables

    def _with_orphans(self) -> BackoffTables:
        """Adds the orphans to the tables, and their contexts as unlisted rows."""
        tries = [self.tables.orders]
        for columns, *numbers in self._orphans:
            rows = np.arange(len(columns[0]), dtype=np.int32)
            roots = np.zeros_like(rows)
            tries.append([Entries.unlisted(rows if depth else roots, words) for depth, words in enumerate(columns)])
            tries[-1][-1] = Entries(rows, columns[-1], *numbers)
        whole = BackoffTables(self.tables.words, [])
        for depth, (entries, places) in enumerate(united(tries, len(whole.words))):
            times_listed = np.zeros(entries.size, np.int32)
            for trie, place in zip(tries, places, strict=True):
                if not len(place):
                    continue
                level, listed = trie[depth], trie[depth].is_listed
                rows = place[listed]
                entries.log_prob[rows], entries.log_backoff[rows] = level.log_prob[listed], level.log_backoff[listed]
                np.add.at(times_listed, rows, 1)
            whole.orders.append(entries)
            _refuse_repeats(whole, int(times_listed.argmax()) if (times_listed > 1).any() else -1, self._name)
        return whole


def _refuse_repeats(tables: BackoffTables, row: int, name: str) -> None:
    """Names the n-gram at this row of the last order as a repeat, unless the row is -1."""
    if row >= 0:
        spelled = tables.words.take(np.concatenate(word_columns(tables.orders, np.array([row])))).to_pylist()
        raise InputError(f"{name} lists {quoted(' '.join(spelled))} twice")
