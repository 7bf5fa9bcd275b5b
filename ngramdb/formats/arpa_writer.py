"""Writes ARPA models."""

from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.arrays import Array, Strings, interleaved, joined_in_groups, string, strings
from ngramdb.batch import word_columns
from ngramdb.formats.backoff import BackoffTables
from ngramdb.formats.decimals import decimals
from ngramdb.parallel import ordered_map

_LINES_A_BLOCK = 2**15


def write_arpa(stream: BinaryIO, tables: BackoffTables) -> None:
    spaced = pc.binary_join_element_wise(tables.words, string(""), string(" "))
    sizes = [np.count_nonzero(~np.isnan(entries.log_prob)) for entries in tables.orders]
    stream.write(("\\data\\\n" + "".join(f"ngram {n}={size}\n" for n, size in enumerate(sizes, 1))).encode())
    for order, entries in enumerate(tables.orders, 1):
        stream.write(f"\n\\{order}-grams:\n".encode())
        blocks = [(order, start) for start in range(0, len(entries.word), _LINES_A_BLOCK)]
        for lines in ordered_map(lambda block: _render(tables, spaced, *block), blocks):
            stream.write(lines)
    stream.write(b"\n\\end\\\n")


def _render(tables: BackoffTables, spaced: Strings, order: int, start: int) -> memoryview:
    entries = tables.orders[order - 1]
    rows = start + np.flatnonzero(~np.isnan(entries.log_prob[start : start + _LINES_A_BLOCK]))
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
