"""Writes KenLM's binary model."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa

from ngramdb.base.arrays import Array
from ngramdb.base.errors import Advice, RefusedError
from ngramdb.base.resources import Resources
from ngramdb.base.settings import BOS, EOS, UNK
from ngramdb.base.strings import Strings, find_among_sorted, joined, strings
from ngramdb.lm.estimate.words import CAPITAL_UNK
from ngramdb.lm.formats import kenlm_layout as layout
from ngramdb.lm.formats.decimals import LOG_ZERO
from ngramdb.lm.probing import ProbingTable
from ngramdb.lm.suffixes import LinkedTables, linked, whole_contexts
from ngramdb.lm.tables import BackoffTables, Entries
from ngramdb.lm.word_index import WordIndex

_HIGHEST_ORDER = 6
_SLOTS_AN_NGRAM = 1.5
_ROUNDING = 1e-6
_ZERO_OF_A_CONTEXT, _OTHER_ZERO = np.float32(0), np.float32(-0.0)


class _FlaggedOrder(NamedTuple):
    """One order's values, and the flags that KenLM needs for each row."""

    is_written: Array
    is_context: Array
    is_suffix: Array
    log_prob: Array
    log_backoff: Array

    def fill(self, records: Array, rows: slice) -> None:
        """Puts these rows' values into the records, with the flags in their signs."""
        size = np.minimum(np.abs(self.log_prob[rows]), -LOG_ZERO)
        records["prob"][rows] = np.where(self.is_suffix[rows], size, -size)
        if records.dtype != layout.TOP:
            backoff = np.maximum(self.log_backoff[rows], LOG_ZERO)
            zero = np.where(self.is_context[rows], _ZERO_OF_A_CONTEXT, _OTHER_ZERO)
            records["backoff"][rows] = np.where(backoff, backoff, zero)


def write_kenlm(stream: BinaryIO, tables: BackoffTables, resources: Resources) -> None:
    if stream.isatty():
        raise RefusedError(f"a binary model is not sent to a terminal; {Advice.NAME_AN_OUTPUT}")
    model = _with_a_top_order(linked(tables, resources), tables)
    if len(model.orders) > _HIGHEST_ORDER:
        raise RefusedError(
            f"KenLM's usual builds load no order above {_HIGHEST_ORDER}, and the model has order {len(model.orders)};"
            " lower it with 'ngramdb model restrict --order'"
        )
    orders = _flagged(model)
    words, ids = _numbered(model.words, orders[0].is_written)
    counts = [len(words), *(int(np.count_nonzero(order.is_written)) for order in orders[1:])]

    parameters = layout.PARAMETERS.pack(len(counts), _SLOTS_AN_NGRAM, layout.PROBING, True, 0)
    header = layout.MAGIC + layout.TEST_VALUES + parameters + np.array(counts, "<u8").tobytes()
    stream.write(header.ljust(layout.header_bytes(len(counts)), b"\0") + layout.VOCABULARY_HEAD.pack(0, len(words)))
    sections = [
        lambda: WordIndex.of(words[1:], np.arange(1, len(words)), _slots(len(words))).table.slots,
        lambda: _unigrams(orders[0], ids, len(words)),
    ]
    with closing(resources.map(lambda make: make(), chain(sections, _tables(model, orders, ids)))) as built:
        for section in built:
            stream.write(section.view(np.uint8).data)
    stream.write(joined(words, "\0").encode() + b"\0")


def _with_a_top_order(model: LinkedTables, tables: BackoffTables) -> LinkedTables:
    """Adds an empty top order if need be: the format's top order is at least 2, and has no back-offs."""
    *lower, top = model.orders
    top = top._replace(log_backoff=tables.orders[len(lower)].log_backoff)
    if lower and not top.log_backoff.any():
        return model
    empty = Entries.empty()
    return LinkedTables(model.words, [*lower, top, empty], [*model.suffixes, empty.word])


def _flagged(model: LinkedTables) -> list[_FlaggedOrder]:
    """Marks the contexts and suffixes, which KenLM needs. An unlisted one gets its backed-off probability."""
    logs = [*model.log_probs()[: len(model.orders) - 1], model.orders[-1].log_prob]
    orders: list[_FlaggedOrder] = []
    for depth, entries in reversed(list(enumerate(model.orders))):
        is_context, is_suffix = np.zeros((2, entries.size), bool)
        if orders:
            longer = slice(None) if orders[0].is_written.all() else orders[0].is_written
            is_context[model.orders[depth + 1].parent[longer]] = is_suffix[model.suffixes[depth + 1][longer]] = True
        is_written = entries.is_listed | is_context | is_suffix
        if (is_written & (logs[depth] > _ROUNDING)).any():
            raise RefusedError(f"a {depth + 1}-gram has a probability above 1, which KenLM's format cannot hold")
        orders.insert(0, _FlaggedOrder(is_written, is_context, is_suffix, logs[depth], entries.log_backoff))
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
    by_row = np.empty(len(ids), layout.UNIGRAM)
    order.fill(by_row, slice(None))
    unigrams = np.zeros(vocabulary_size + 1, layout.UNIGRAM)
    unigrams[0] = layout.LOG_OF_A_MISSING_UNK, 0
    unigrams[ids[order.is_written]] = by_row[order.is_written]
    return unigrams


def _tables(model: LinkedTables, orders: list[_FlaggedOrder], ids: Array) -> Iterator[Callable[[], Array]]:
    """Yields a builder for each table above the unigrams. A key is made of the suffix's key and the first word."""
    keys, first_words = ids.astype(np.uint64), ids
    for entries, suffix, order in zip(model.orders[1:], model.suffixes[1:], orders[1:], strict=False):
        records = np.empty(entries.size, layout.TOP if order is orders[-1] else layout.MIDDLE)
        first_words = first_words[entries.parent]
        for rows in whole_contexts(entries.parent):
            terms = layout.word_terms(first_words[rows])
            records["key"][rows] = layout.with_a_word_before(keys[suffix[rows]], terms)
            order.fill(records, rows)
        keys = records["key"]
        yield partial(_table, records if order.is_written.all() else records[order.is_written])


def _table(records: Array) -> Array:
    return ProbingTable.holding(records, _slots(len(records))).slots


def _slots(ngrams: int) -> int:
    return layout.slots_for(ngrams, _SLOTS_AN_NGRAM)
