"""Writes KenLM's binary model: what all layouts share, and the probing one."""

import logging
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from ngramdb.base.allocator import release_freed_memory
from ngramdb.base.arrays import Array
from ngramdb.base.errors import Advice, RefusedError
from ngramdb.base.settings import UNK
from ngramdb.base.strings import joined
from ngramdb.counts.batch import word_columns
from ngramdb.lm.columns import ModelColumns
from ngramdb.lm.formats import kenlm_layout as layout
from ngramdb.lm.formats.kenlm_orders import FlaggedOrder, KenlmOrders
from ngramdb.lm.formats.kenlm_trie import trie_parts
from ngramdb.lm.kernels.hashing import keys_of_ngrams
from ngramdb.lm.lookups import hash_table, hashes_of, word_table
from ngramdb.lm.options import BinaryFormat

log = logging.getLogger(__name__)

_HIGHEST_USUAL_ORDER = 6
_ENTRIES_A_PIECE = 2**15


def write_kenlm(stream: BinaryIO, model: ModelColumns, wanted: BinaryFormat) -> None:
    if stream.isatty():
        raise RefusedError(f"a binary model is not sent to a terminal; {Advice.NAME_AN_OUTPUT}")
    prepared = KenlmOrders.of(model, wanted)
    hashes, counts = hashes_of(model.words, prepared.others), prepared.counts
    kind = layout.PROBING
    if wanted.is_trie:
        by_hash = hashes.argsort()
        prepared, hashes = prepared._replace(others=prepared.others.take(by_hash)), hashes.take(by_hash)
        kind = layout.TRIE + (layout.QUANTISED if wanted.bins else 0)
        kind += 0 if wanted.most_carried is None else layout.COMPRESSED
    elif prepared.unknown < 0:  # Only a trie counts the unknown word that it adds.
        counts[0] -= 1

    parameters = layout.PARAMETERS.pack(len(counts), wanted.slots_an_ngram, kind, wanted.has_words, wanted.is_trie)
    header = layout.MAGIC + layout.TEST_VALUES + parameters + np.array(counts, "<u8").tobytes()
    stream.write(header.ljust(layout.header_bytes(len(counts)), b"\0"))
    parts = trie_parts(prepared, hashes, wanted) if wanted.is_trie else _probing_parts(prepared, hashes, counts, wanted)
    del hashes
    for part in parts:
        stream.write(part if isinstance(part, bytes) else part.view(np.uint8).data)
        del part  # It may be a whole order.
    if wanted.has_words:
        stream.write(UNK.encode() + b"\0")
        for rows in model.workspace.pieces(len(prepared.others)):
            stream.write(joined(model.words.take(prepared.others[rows]), "\0").encode() + b"\0")


def warn_of_a_high_order(order: int) -> None:
    if order > _HIGHEST_USUAL_ORDER:
        log.warning(
            "KenLM's usual builds refuse an order above %d; for this model it must be built with KENLM_MAX_ORDER=%d",
            _HIGHEST_USUAL_ORDER,
            order,
        )


def _probing_parts(
    prepared: KenlmOrders, hashes: Array, counts: list[int], wanted: BinaryFormat
) -> Iterator[Array | bytes]:
    ids, orders = prepared.ids(), prepared.orders
    prepared.model.suffixes.clear()  # The flags were all that they were needed for.
    yield layout.VOCABULARY_HEAD.pack(0, len(hashes) + 1)
    yield word_table(hashes, np.arange(1, len(hashes) + 1), layout.slots_for(counts[0], wanted.slots_an_ngram))
    unigrams = np.zeros(counts[0] + 1, layout.UNIGRAM)
    probs = orders[0].probs(slice(None))  # KenLM leaves the sign of a unigram's 0 as it is.
    prepared.fill_unigrams(
        unigrams, np.where(orders[0].is_suffix[:], np.abs(probs), probs), wanted.log_of_a_missing_unk
    )
    yield unigrams
    del hashes, probs, unigrams
    for depth, ngrams in enumerate(counts[1:], 1):
        del orders[0]  # Its flags make room for the next table.
        release_freed_memory(ngrams)
        yield _table(prepared.model, depth, orders[0], ids, layout.slots_for(ngrams, wanted.slots_an_ngram))


def _table(model: ModelColumns, depth: int, order: FlaggedOrder, ids: Array, slots: int) -> Array:
    is_top = depth + 1 == len(model.orders)
    kind = layout.TOP if is_top else layout.MIDDLE

    def entries_of(rows: slice) -> Array:
        entries = np.empty(rows.stop - rows.start, kind)
        columns = word_columns(model.orders[: depth + 1], np.arange(rows.start, rows.stop))
        size = np.abs(order.probs(rows))
        entries["key"] = keys_of_ngrams(ids.take(columns))
        entries["prob"] = np.where(order.is_suffix[rows], size, -size)
        if not is_top:
            entries["backoff"] = order.backoffs(rows)
        return entries

    pieces = model.workspace.pieces(order.entries.size, most=_ENTRIES_A_PIECE)
    return hash_table(model.workspace.map(entries_of, pieces, f"writing {depth + 1}-grams"), slots, kind)
