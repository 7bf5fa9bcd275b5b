"""Reads ARPA models, from any tool."""

import codecs
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ngramdb.base.arrays import Array, Growing, inverse, sort_order
from ngramdb.base.errors import EncodingError, InputError, quoted
from ngramdb.base.numbers import MAX_ORDER
from ngramdb.base.resources import Resources
from ngramdb.base.settings import BOS, MAX_WORD_BYTES
from ngramdb.base.strings import Strings, byte_lengths, find_among_sorted, spans_of, strings, take
from ngramdb.counts.batch import word_columns
from ngramdb.counts.lexicon import merge_word_lists
from ngramdb.files.blocks import WORD_TOO_LONG, Block, read_blocks
from ngramdb.files.decoding import check_encoding
from ngramdb.files.opening import peeked
from ngramdb.files.spool import TemporaryBytes
from ngramdb.lm.formats.arpa_lines import parse_ngrams, sections_of
from ngramdb.lm.tables import BackoffTables, Entries, key_of, united
from ngramdb.lm.word_index import hashes_in

_FROM_IRSTLM = "convert it with 'compile-lm --text=yes'"
_OTHER_FORMATS = {
    rb"(\xef\xbb\xbf)?\s*iARPA\s": f"IRSTLM's intermediate format, iARPA; {_FROM_IRSTLM}",
    rb"(\xef\xbb\xbf)?\s*qARPA\s": "IRSTLM's quantised format, qARPA; use the model that it was made from",
    rb"Q?blmtI? ": f"IRSTLM's binary format; {_FROM_IRSTLM}",
    rb"Trie Language Model|(?s:.{4})Darpa Trigram LM": "Sphinx's binary format; pocketsphinx_lm_convert converts it",
    rb"SRILM_BINARY_NGRAM": "SRILM's binary format; convert it with 'ngram -write-lm'",
}


class _Orphans(NamedTuple):
    """Lines whose contexts are not listed, as in some pruned models."""

    columns: Sequence[Array]
    log_prob: Array
    log_backoff: Array


def read_arpa(
    chunks: Iterator[bytes], name: str, encoding: str, resources: Resources, order: int = MAX_ORDER
) -> BackoffTables:
    """Reads a model up to an order. UTF-8 is tried before `encoding`, since our models are always UTF-8."""
    head, chunks = peeked(chunks, 64)
    for signature, what in _OTHER_FORMATS.items():
        if re.match(signature, head):
            raise InputError(f"{name} is not an ARPA model, but {what}")
    if codecs.lookup(check_encoding(encoding)).name == "utf-8":
        return _read(read_blocks(chunks, name, encoding), name, resources, order)
    with TemporaryBytes() as copies:
        copy = copies.copy(chunks)
        with suppress(EncodingError):
            return _read(read_blocks(copy.pieces(), name, "utf-8"), name, resources, order)
        return _read(read_blocks(copy.pieces(), name, encoding), name, resources, order)


def _read(blocks: Iterable[Block], name: str, resources: Resources, highest: int) -> BackoffTables:
    declared: list[int] = []
    tables, orphans = BackoffTables(strings([]), []), list[_Orphans]()
    sections = (section for section in sections_of(blocks, name, declared) if section[0] <= highest)
    held = Counter[int]()
    for order, group in groupby(sections, itemgetter(0)):
        _add_empty_orders(tables, order - 1)
        lines = map(itemgetter(1), group)
        if order == 1:
            tables = _read_unigrams(lines, name, resources)
        else:
            orphans += _read_order(tables, lines, name, resources)
        held[order] = tables.orders[-1].size + sum(len(lost.log_prob) for lost in orphans if len(lost.columns) == order)
    for order, size in enumerate(declared[:highest], 1):
        if held[order] != size:
            raise InputError(f"{name} declares {size:,} {order}-grams, but holds {held[order]:,}")
    if not len(tables.words):
        raise InputError(f"{name}: it has no words")
    _add_empty_orders(tables, len(declared[:highest]))
    tables.orders[-1].log_backoff[:] = 0
    return _with_orphans(tables, orphans, name) if orphans else tables


def _add_empty_orders(tables: BackoffTables, up_to: int) -> None:
    while len(tables.orders) < up_to:
        tables.orders.append(Entries.empty())


def _read_unigrams(blocks: Iterable[Block], name: str, resources: Resources) -> BackoffTables:
    def parse(block: Block) -> tuple[Strings, Array, Array]:
        fields, first, log_prob, log_backoff = parse_ngrams(block, 1)
        words = take(fields.pool, fields.at.take(first + 1))
        fields.require(byte_lengths(words) <= MAX_WORD_BYTES, WORD_TOO_LONG)
        return words, log_prob, log_backoff

    lists, *numbers = zip(*resources.map(parse, blocks), strict=True)
    words, ranks = merge_word_lists([pa.concat_arrays(lists)], resources)
    if len(words) < len(ranks[0]):
        raise InputError(f"{name} lists {quoted(words[np.bincount(ranks[0]).argmax()].as_py())} twice")
    log_prob, log_backoff = (np.concatenate(pieces).take(inverse(ranks[0])) for pieces in numbers)
    (bos,) = find_among_sorted(words, [BOS])
    if bos >= 0 and log_prob[bos] == 0:  # KenLM writes 0 to say that <s> is never predicted.
        log_prob[bos] = -np.inf
    unigrams = Entries(np.zeros(len(words), np.int32), np.arange(len(words), dtype=np.int32), log_prob, log_backoff)
    return BackoffTables(words, [unigrams])


def _read_order(tables: BackoffTables, blocks: Iterable[Block], name: str, resources: Resources) -> list[_Orphans]:
    """Adds the next order to the tables. Returns the lines that it left out for lack of a context."""
    order, index = len(tables.orders) + 1, tables.index
    tables.keys(order - 1)  # Cached now, or every thread would work them out.

    def parse(block: Block) -> tuple[Entries, _Orphans]:
        fields, first, *numbers = parse_ngrams(block, order)
        places = fields.at.take((first + np.arange(1, order + 1)[:, None]).ravel())
        ids = index.ids_of(hashes_in(block.data, *spans_of(fields.pool, places)))
        if ids.min(initial=0) < 0:
            word = quoted(fields.pool[places[ids.argmin()]].as_py())
            raise fields.error(int(ids.argmin()) % len(first), f"{word} has no 1-gram")
        columns = ids.reshape(order, -1)
        entries = Entries(tables.find(list(columns[:-1])).astype(np.int32), columns[-1], *numbers)
        lost = np.flatnonzero(entries.parent < 0)
        orphans = _Orphans(list(columns[:, lost]), *(values.take(lost) for values in numbers))
        return Entries(*(np.delete(column, lost) for column in entries)) if len(lost) else entries, orphans

    columns, orphans = [Growing(dtype) for dtype in (np.int32, np.int32, np.float32, np.float32)], []
    for entries, block_orphans in resources.map(parse, blocks):
        if len(block_orphans.log_prob):
            orphans.append(block_orphans)
        for column, values in zip(columns, entries, strict=True):
            column.extend(values)
    entries = Entries(*(column.done() for column in columns))
    keys = key_of(entries.parent, entries.word, len(tables.words))
    if not (keys[1:] > keys[:-1]).all():
        rows = sort_order(keys)
        entries, keys = Entries(*resources.map(lambda column: column.take(rows), entries)), keys.take(rows)
    tables.orders.append(entries)
    _refuse_repeats(tables, np.flatnonzero(keys[1:] == keys[:-1]), name)
    return orphans


def _with_orphans(tables: BackoffTables, orphans: list[_Orphans], name: str) -> BackoffTables:
    """Adds the orphans to the tables, and their contexts as unlisted rows."""
    tries = [tables.orders]
    for columns, *numbers in orphans:
        rows = np.arange(len(columns[0]), dtype=np.int32)
        roots = np.zeros_like(rows)
        tries.append([Entries.unlisted(rows if depth else roots, words) for depth, words in enumerate(columns)])
        tries[-1][-1] = Entries(rows, columns[-1], *numbers)
    whole = BackoffTables(tables.words, [])
    for depth, (entries, places) in enumerate(united(tries, len(tables.words))):
        times_listed = np.zeros(entries.size, np.int32)
        for trie, place in zip(tries, places, strict=True):
            if not len(place):
                continue
            level, listed = trie[depth], trie[depth].is_listed
            rows = place[listed]
            entries.log_prob[rows], entries.log_backoff[rows] = level.log_prob[listed], level.log_backoff[listed]
            np.add.at(times_listed, rows, 1)
        whole.orders.append(entries)
        _refuse_repeats(whole, np.flatnonzero(times_listed > 1), name)
    whole.orders[-1].log_backoff[:] = 0
    return whole


def _refuse_repeats(tables: BackoffTables, rows: Array, name: str) -> None:
    if len(rows):
        spelled = tables.words.take(np.concatenate(word_columns(tables.orders, rows[:1]))).to_pylist()
        raise InputError(f"{name} lists {quoted(' '.join(spelled))} twice")
