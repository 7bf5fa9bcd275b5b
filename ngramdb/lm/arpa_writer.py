"""Writes ARPA models."""

from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.base.arrays import (
    Array,
    Strings,
    byte_lengths,
    interleaved,
    joined_in_groups,
    slices_within,
    string,
    strings,
)
from ngramdb.base.resources import Resources
from ngramdb.counts.batch import word_columns
from ngramdb.lm.decimals import decimals
from ngramdb.lm.tables import BackoffTables

_LINES_A_BLOCK = 2**15
_BYTES_A_BLOCK = 2**26


def write_arpa(stream: BinaryIO, tables: BackoffTables, resources: Resources) -> None:
    spaced = pc.binary_join_element_wise(tables.words, string(""), string(" "))
    word_bytes = byte_lengths(spaced)
    sizes = [np.count_nonzero(~np.isnan(entries.log_prob)) for entries in tables.orders]
    stream.write(("\\data\\\n" + "".join(f"ngram {n}={size}\n" for n, size in enumerate(sizes, 1))).encode())
    for order in range(1, len(tables.orders) + 1):
        stream.write(f"\n\\{order}-grams:\n".encode())
        for lines in resources.map(partial(_render, tables, spaced, order), _blocks(tables, word_bytes, order)):
            stream.write(lines)
    stream.write(b"\n\\end\\\n")


def _blocks(tables: BackoffTables, word_bytes: Array, order: int) -> Iterator[Array]:
    """The listed rows of an order, in blocks that stay small however long the words are."""
    log_prob = tables.orders[order - 1].log_prob
    are_all_short = word_bytes.max() * order * _LINES_A_BLOCK <= _BYTES_A_BLOCK
    for start in range(0, len(log_prob), _LINES_A_BLOCK):
        rows = start + np.flatnonzero(~np.isnan(log_prob[start : start + _LINES_A_BLOCK]))
        if are_all_short:
            yield rows
        else:
            sizes = np.sum([word_bytes.take(words) for words in word_columns(tables.orders[:order], rows)], axis=0)
            yield from (rows[part] for part in slices_within(sizes, _BYTES_A_BLOCK))


def _render(tables: BackoffTables, spaced: Strings, order: int, rows: Array) -> memoryview:
    entries = tables.orders[order - 1]
    # Neighbouring lines share their context, so each context is spelled once.
    parents = entries.parent[rows]
    is_new = np.diff(parents, prepend=-1) > 0
    contexts = _spelled(tables, spaced, order - 1, parents[is_new])
    columns = [
        decimals(entries.log_prob[rows], "", "\t"),
        (contexts, np.cumsum(is_new) - 1),
        (tables.words.take(entries.word[rows]), np.arange(len(rows))),
        _line_endings(entries.log_backoff[rows]),
    ]
    return interleaved(columns)


def _spelled(tables: BackoffTables, spaced: Strings, order: int, rows: Array) -> Strings:
    """These n-grams, with a space after each word."""
    if not order:
        return strings([""])
    words = spaced.take(np.column_stack(word_columns(tables.orders[:order], rows)).ravel())
    return joined_in_groups(words, order)


def _line_endings(log_backoffs: Array) -> tuple[Strings, Array]:
    """A back-off of 0 is left out."""
    written = np.flatnonzero(log_backoffs)
    texts, own = decimals(log_backoffs[written], "\t", "\n")
    chosen = np.full(len(log_backoffs), len(texts))
    chosen[written] = own
    return pa.concat_arrays([texts, strings(["\n"])]), chosen
