"""A back-off model of any size: its columns may lie on disk, and are worked on a piece at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.resources import Resources
from ngramdb.base.strings import Strings
from ngramdb.files.columns import Column
from ngramdb.lm.contexts import from_contexts
from ngramdb.lm.levels import CountColumns
from ngramdb.lm.suffixes import Suffixes, link_suffixes
from ngramdb.lm.tables import NO_BACKOFF, UNLISTED, BackoffTables, Entries, backed_off, no_backoffs
from ngramdb.lm.workspace import GrowingColumn, Values, Workspace, row_type


class OrderColumns(NamedTuple):
    """One order, with the columns of `Entries`."""

    parent: Column
    word: Column
    log_prob: Column
    log_backoff: Column

    @property
    def size(self) -> int:
        return len(self.word)

    def is_listed(self, rows: slice) -> Array:
        return ~np.isnan(self.log_prob[rows])

    def loaded(self) -> Entries:
        return Entries(*(column[:] for column in self))


@dataclass
class ModelColumns:
    words: Strings
    """Sorted."""
    orders: list[OrderColumns]
    workspace: Workspace
    suffixes: dict[int, Suffixes] = field(default_factory=dict)
    """By depth, if the model is `linked`."""

    @classmethod
    def of(cls, tables: BackoffTables, resources: Resources) -> Self:
        tables.forget_finder()
        return cls(tables.words, [OrderColumns(*entries) for entries in tables.orders], Workspace(resources))

    def loaded(self) -> BackoffTables:
        return BackoffTables(self.words, [entries.loaded() for entries in self.orders])

    @property
    def order(self) -> int:
        return sum(bool(entries.size) for entries in self.orders)

    @property
    def sizes(self) -> list[int]:
        """How many n-grams of each order are listed."""
        return [self.workspace.count(entries.is_listed, entries.size) for entries in self.orders]

    def trimmed(self) -> Self:
        """A copy without empty orders, and without back-offs in the top one."""
        *lower, top = self.orders[: max(self.order, 1)]
        return replace(self, orders=[*lower, top._replace(log_backoff=no_backoffs(top.size))])

    def with_sections(self, orders: int) -> Self:
        """A copy with exactly that many orders, by adding empty ones or taking them off."""
        empty = [OrderColumns(*Entries.empty())] * orders
        return replace(self, orders=[*self.orders, *empty][:orders])

    def linked(self) -> Self:
        """A trimmed copy in which each n-gram's suffix has a row, though maybe an unlisted one, and is linked to it."""
        orders, workspace = self.trimmed().orders, self.workspace
        levels = [CountColumns(entries.parent, entries.word, _ones(entries.size)) for entries in orders]
        suffixes = link_suffixes(levels, workspace)
        for depth, (entries, level) in enumerate(zip(orders, levels, strict=True)):
            values = entries[2:] if level.size == entries.size else _spread(entries, level.counts, workspace)
            orders[depth] = OrderColumns(level.parent, level.word, *values)
        return replace(self, orders=orders, suffixes=suffixes)

    def log_probs(self) -> list[Column]:
        """Each row's log-probability below the top order of a linked model, by backing off where it is not listed."""
        logs: list[Column] = [np.fmax(self.orders[0].log_prob[:], -np.inf)]
        for depth in range(1, len(self.orders) - 1):
            logs.append(self._backed_off(depth, logs[-1]))
        return logs

    def _backed_off(self, depth: int, lower_logs: Column) -> Column:
        entries = self.orders[depth]
        if self.workspace.count(entries.is_listed, entries.size) == entries.size:
            return entries.log_prob
        suffixes = self.suffixes[depth]
        backoff = from_contexts(entries.parent, self.orders[depth - 1].log_backoff)
        lower = suffixes.from_suffixes(lower_logs)

        def logs(rows: slice) -> Array:
            return backed_off(entries.log_prob[rows], backoff(rows), lower(rows))

        return self.workspace.computed(logs, entries.size, np.float32, suffixes.pieces)

    def without_unlisted(self) -> ModelColumns:
        """A copy without its links, and without the unlisted rows above the unigrams. None may be a context."""
        if self.sizes[1:] == [entries.size for entries in self.orders[1:]]:
            return replace(self, suffixes={})
        return self.keeping(np.ones(len(self.words), bool), [entries.is_listed for entries in self.orders[1:]])

    def keeping(self, is_wanted_word: Array, are_wanted: Sequence[Values]) -> ModelColumns:
        """A copy with only the wanted words, and the wanted longer n-grams whose context and last word are kept."""
        word_ids = np.where(is_wanted_word, np.cumsum(is_wanted_word, dtype=np.int32) - 1, -1)
        parent, word, *values = (column[is_wanted_word] for column in self.orders[0].loaded())
        orders = [OrderColumns(parent, word_ids.take(word), *values)]
        new_rows: Column = word_ids
        for entries, is_wanted in zip(self.orders[1:], are_wanted, strict=True):
            kept, new_rows = _kept(entries, is_wanted, new_rows, word_ids, self.workspace)
            orders.append(kept)
        return ModelColumns(self.words.filter(is_wanted_word), orders, self.workspace)


def _ones(size: int) -> Array:
    return np.broadcast_to(np.int32(1), size)


def _spread(entries: OrderColumns, is_old: Column, workspace: Workspace) -> tuple[Column, Column]:
    """The order's probabilities and back-offs, with unlisted rows put in wherever `is_old` is 0."""
    spread, done = (workspace.zeros(len(is_old), np.float32), workspace.zeros(len(is_old), np.float32)), 0
    for rows in workspace.pieces(len(is_old)):
        old_rows = np.flatnonzero(is_old[rows])
        for column, old_column, filling in zip(spread, entries[2:], (UNLISTED, NO_BACKOFF), strict=True):
            values = np.full(rows.stop - rows.start, filling)
            values[old_rows] = old_column[done : done + len(old_rows)]
            column[rows] = values
        done += len(old_rows)
    return spread


def _kept(
    entries: OrderColumns, is_wanted: Values, new_parents: Column, new_words: Array, workspace: Workspace
) -> tuple[OrderColumns, Column]:
    """The rows that stay, and where each row went. A row that does not stay goes to -1."""

    def select(rows: slice) -> tuple[slice, Array, list[Array]]:
        wanted = np.flatnonzero(is_wanted(rows))
        parent, word, *values = (column[rows].take(wanted) for column in entries)
        parent, word = new_parents.take(parent), new_words.take(word)
        stays = (parent >= 0) & (word >= 0)
        return rows, wanted[stays], [column[stays] for column in (parent, word, *values)]

    kept = [GrowingColumn(workspace, column.dtype) for column in entries]
    new_rows = workspace.zeros(entries.size, row_type(entries.size))
    for rows, staying, columns in workspace.map(select, workspace.pieces(entries.size)):
        places = np.full(rows.stop - rows.start, -1, new_rows.dtype)
        places[staying] = np.arange(kept[0].size, kept[0].size + len(staying))
        new_rows[rows] = places
        for column, values in zip(kept, columns, strict=True):
            column.extend(values)
    return OrderColumns(*(column.done() for column in kept)), new_rows
