"""Writes KenLM's binary model."""

from dataclasses import replace
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa

from ngramdb.base.arrays import Array
from ngramdb.base.errors import Advice, RefusedError
from ngramdb.base.settings import BOS, EOS, UNK
from ngramdb.base.strings import Strings, find_among_sorted, joined, strings
from ngramdb.counts.batch import word_columns
from ngramdb.files.columns import Column
from ngramdb.lm.columns import ModelColumns, OrderColumns
from ngramdb.lm.contexts import to_contexts
from ngramdb.lm.estimate.words import CAPITAL_UNK
from ngramdb.lm.formats import kenlm_layout as layout
from ngramdb.lm.formats.decimals import LOG_ZERO
from ngramdb.lm.probing import ProbingTable
from ngramdb.lm.tables import Entries
from ngramdb.lm.word_index import WordIndex

_HIGHEST_ORDER = 6
_SLOTS_AN_NGRAM = 1.5
_ROUNDING = 1e-6
_ZERO_OF_A_CONTEXT, _OTHER_ZERO = np.float32(0), np.float32(-0.0)


class _FlaggedOrder(NamedTuple):
    """One order's values, and the flags that KenLM needs for each row."""

    entries: OrderColumns
    is_context: Column
    is_suffix: Column
    log_prob: Column
    """Backed off, where the row is not listed."""

    def is_written(self, rows: slice) -> Array:
        is_written: Array = self.entries.is_listed(rows) | self.is_context[rows] | self.is_suffix[rows]
        return is_written

    def is_above_one(self, rows: slice) -> Array:
        return self.is_written(rows) & (self.log_prob[rows] > _ROUNDING)

    def records(self, rows: slice, kind: np.dtype[np.void]) -> Array:
        """These rows' values as records, with the flags in their signs."""
        records = np.empty(rows.stop - rows.start, kind)
        size = np.minimum(np.abs(self.log_prob[rows]), -LOG_ZERO)
        records["prob"] = np.where(self.is_suffix[rows], size, -size)
        if kind != layout.TOP:
            backoff = np.maximum(self.entries.log_backoff[rows], LOG_ZERO)
            zero = np.where(self.is_context[rows], _ZERO_OF_A_CONTEXT, _OTHER_ZERO)
            records["backoff"] = np.where(backoff, backoff, zero)
        return records


def write_kenlm(stream: BinaryIO, tables: ModelColumns) -> None:
    if stream.isatty():
        raise RefusedError(f"a binary model is not sent to a terminal; {Advice.NAME_AN_OUTPUT}")
    model = _with_a_top_order(tables.linked(), tables)
    if len(model.orders) > _HIGHEST_ORDER:
        raise RefusedError(
            f"KenLM's usual builds load no order above {_HIGHEST_ORDER}, and the model has order {len(model.orders)};"
            " lower it with 'ngramdb model restrict --order'"
        )
    orders = _flagged(model)
    words, ids = _numbered(model.words, orders[0].is_written(slice(None)))
    counts = [len(words), *(model.workspace.count(order.is_written, order.entries.size) for order in orders[1:])]

    parameters = layout.PARAMETERS.pack(len(counts), _SLOTS_AN_NGRAM, layout.PROBING, True, 0)
    header = layout.MAGIC + layout.TEST_VALUES + parameters + np.array(counts, "<u8").tobytes()
    stream.write(header.ljust(layout.header_bytes(len(counts)), b"\0") + layout.VOCABULARY_HEAD.pack(0, len(words)))
    stream.write(WordIndex.of(words[1:], np.arange(1, len(words)), _slots(len(words))).table.slots.view(np.uint8).data)
    stream.write(_unigrams(orders[0], ids, len(words)).view(np.uint8).data)
    for depth in range(1, len(orders)):
        kind = layout.TOP if depth + 1 == len(orders) else layout.MIDDLE
        stream.write(_table(model, depth, orders[depth], ids, kind, counts[depth]).view(np.uint8).data)
    stream.write(joined(words, "\0").encode() + b"\0")


def _with_a_top_order(model: ModelColumns, tables: ModelColumns) -> ModelColumns:
    """Adds an empty top order if need be: the format's top order is at least 2, and has no back-offs."""
    *lower, top = model.orders
    backoffs = tables.orders[len(lower)].log_backoff
    if lower and not model.workspace.count(backoffs.__getitem__, len(backoffs)):
        return model
    return replace(model, orders=[*lower, top._replace(log_backoff=backoffs), OrderColumns(*Entries.empty())])


def _flagged(model: ModelColumns) -> list[_FlaggedOrder]:
    """Marks the contexts and suffixes, which KenLM needs. An unlisted one gets its backed-off probability."""
    logs, workspace = [*model.log_probs()[: len(model.orders) - 1], model.orders[-1].log_prob], model.workspace
    orders: list[_FlaggedOrder] = []
    for depth, entries in reversed(list(enumerate(model.orders))):
        order = _FlaggedOrder(
            entries, workspace.zeros(entries.size, bool), workspace.zeros(entries.size, bool), logs[depth]
        )
        if depth + 1 in model.suffixes:
            to_contexts(orders[0].entries.parent, np.logical_or, orders[0].is_written, order.is_context, workspace)
            model.suffixes[depth + 1].to_suffixes(np.logical_or, orders[0].is_written, bool, order.is_suffix)
        if workspace.count(order.is_above_one, entries.size):
            raise RefusedError(f"a {depth + 1}-gram has a probability above 1, which KenLM's format cannot hold")
        orders.insert(0, order)
    return orders


def _numbered(words: Strings, is_written: Array) -> tuple[Strings, Array]:
    """Returns the words in the order of KenLM's ids, and KenLM's id for each of ours."""
    bos, eos, *unknown = (
        row if row >= 0 and is_written[row] else -1 for row in find_among_sorted(words, [BOS, EOS, UNK, CAPITAL_UNK])
    )
    if min(bos, eos) < 0:
        raise RefusedError(f"the model lacks {BOS if bos < 0 else EOS}, which KenLM needs")
    if min(unknown) >= 0:
        raise RefusedError(f"the model has both {UNK} and {CAPITAL_UNK}, which are one word to KenLM")
    is_other = is_written & (np.arange(len(words)) != max(unknown))
    return pa.concat_arrays([strings([UNK]), words.filter(is_other)]), np.cumsum(is_other, dtype=np.int32) * is_other


def _unigrams(order: _FlaggedOrder, ids: Array, vocabulary_size: int) -> Array:
    every_row = slice(0, len(ids))
    is_written = order.is_written(every_row)
    unigrams = np.zeros(vocabulary_size + 1, layout.UNIGRAM)
    unigrams[0] = layout.LOG_OF_A_MISSING_UNK, 0
    unigrams[ids[is_written]] = order.records(every_row, layout.UNIGRAM)[is_written]
    return unigrams


def _table(
    model: ModelColumns, depth: int, order: _FlaggedOrder, ids: Array, kind: np.dtype[np.void], ngrams: int
) -> Array:
    def records(rows: slice) -> Array:
        last, *earlier = reversed(word_columns(model.orders[: depth + 1], np.arange(rows.start, rows.stop)))
        keys = ids.take(last).astype(np.uint64)
        for words in earlier:
            keys = layout.with_a_word_before(keys, layout.word_terms(ids.take(words)))
        records = order.records(rows, kind)
        records["key"] = keys
        return records[order.is_written(rows)]

    pieces = model.workspace.map(records, model.workspace.pieces(order.entries.size))
    return ProbingTable.holding(np.concatenate([np.zeros(0, kind), *pieces]), _slots(ngrams)).slots


def _slots(ngrams: int) -> int:
    return layout.slots_for(ngrams, _SLOTS_AN_NGRAM)
