"""A model as both of KenLM's layouts want it: with every context and suffix, and with flags in its values."""

from typing import NamedTuple

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.errors import RefusedError
from ngramdb.base.settings import BOS, CAPITAL_UNK, EOS, UNK
from ngramdb.base.strings import find_among_sorted
from ngramdb.files.columns import Column
from ngramdb.lm.columns import ModelColumns, OrderColumns
from ngramdb.lm.contexts import to_contexts
from ngramdb.lm.formats.decimals import LOG_ZERO
from ngramdb.lm.options import BinaryFormat

_ROUNDING = 1e-6
_ZERO_OF_A_CONTEXT, _OTHER_ZERO = np.float32(0), np.float32(-0.0)


class FlaggedOrder(NamedTuple):
    entries: OrderColumns
    is_context: Column
    is_suffix: Column
    log_prob: Column
    """Backed off, where the row is not listed."""

    def is_needed(self, rows: slice) -> Array:
        is_needed: Array = self.entries.is_listed(rows) | self.is_context[rows] | self.is_suffix[rows]
        return is_needed

    def is_above_one(self, rows: slice) -> Array:
        return self.is_needed(rows) & (self.log_prob[rows] > _ROUNDING)

    def probs(self, rows: slice) -> Array:
        log_prob = _finite(self.log_prob[rows])
        return np.where(log_prob > 0, np.float32(0), log_prob)

    def backoffs(self, rows: slice) -> Array:
        backoff = _finite(self.entries.log_backoff[rows])
        return np.where(backoff, backoff, np.where(self.is_context[rows], _ZERO_OF_A_CONTEXT, _OTHER_ZERO))


def _finite(logs: Array) -> Array:
    return np.where(logs == -np.inf, np.float32(LOG_ZERO), logs)


class KenlmOrders(NamedTuple):
    model: ModelColumns
    """Linked. Above the unigrams, each of its rows is to be written."""
    orders: list[FlaggedOrder]
    unknown: int
    """The unknown word's row, or -1."""
    others: Array
    """The rows of the other words that are to be written."""

    @classmethod
    def of(cls, tables: ModelColumns, wanted: BinaryFormat) -> KenlmOrders:
        model, count = _linked_with_all_sections(tables), tables.workspace.count
        orders = _flagged(model)
        if any(count(order.is_needed, order.entries.size) < order.entries.size for order in orders[1:]):
            needed = model.keeping(np.ones(len(model.words), bool), [order.is_needed for order in orders[1:]])
            return cls.of(needed, wanted)
        for number, order in enumerate(orders, 1):
            if not wanted.zeroes_positive_logs and count(order.is_above_one, order.entries.size):
                raise RefusedError(f"a {number}-gram has a probability above 1, which KenLM's format cannot hold")
        is_needed = orders[0].is_needed(slice(None))
        bos, eos, *unknown = (
            row if row >= 0 and is_needed[row] else -1
            for row in find_among_sorted(model.words, [BOS, EOS, UNK, CAPITAL_UNK])
        )
        if min(bos, eos) < 0 and wanted.needs_marks:
            raise RefusedError(f"the model lacks {BOS if bos < 0 else EOS}, which KenLM needs")
        if min(unknown) >= 0:
            raise RefusedError(f"the model has both {UNK} and {CAPITAL_UNK}, which are one word to KenLM")
        others = np.flatnonzero(is_needed).astype(np.int32)
        return cls(model, orders, max(unknown), others[others != max(unknown)])

    @property
    def counts(self) -> list[int]:
        """How many n-grams of each order are written. The unknown word always is."""
        return [len(self.others) + 1, *(order.entries.size for order in self.orders[1:])]

    def ids(self) -> Array:
        """KenLM's id for each of our words."""
        ids = np.zeros(len(self.model.words), np.int32)
        ids[self.others] = np.arange(1, len(self.others) + 1)
        return ids

    def fill_unigrams(self, records: Array, probs: Array, log_of_a_missing_unk: float) -> None:
        """Puts each word's values into the record of its id."""
        backoffs = self.orders[0].backoffs(slice(None))
        for name, values, missing in ("prob", probs, log_of_a_missing_unk), ("backoff", backoffs, 0):
            records[name][0] = missing if self.unknown < 0 else values[self.unknown]
            records[name][1 : len(self.others) + 1] = values.take(self.others)


def _linked_with_all_sections(tables: ModelColumns) -> ModelColumns:
    """Links the model, and keeps its empty orders and the back-offs below them. The format has at least two orders."""
    model = tables.linked()
    model.orders[-1] = model.orders[-1]._replace(log_backoff=tables.orders[len(model.orders) - 1].log_backoff)
    return model.with_sections(max(len(tables.orders), 2))


def _flagged(model: ModelColumns) -> list[FlaggedOrder]:
    """Marks the contexts and suffixes of the n-grams that are needed, from the top down."""
    logs, workspace = [*model.log_probs()[: len(model.orders) - 1], model.orders[-1].log_prob], model.workspace
    orders: list[FlaggedOrder] = []
    for depth, entries in reversed(list(enumerate(model.orders))):
        is_context, is_suffix = workspace.zeros(entries.size, bool), workspace.zeros(entries.size, bool)
        if depth + 1 in model.suffixes:
            longer = orders[0]
            to_contexts(longer.entries.parent, np.logical_or, longer.is_needed, is_context, workspace)
            model.suffixes[depth + 1].to_suffixes(np.logical_or, longer.is_needed, bool, is_suffix)
        orders.insert(0, FlaggedOrder(entries, is_context, is_suffix, logs[depth]))
    return orders
