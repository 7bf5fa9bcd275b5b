"""Writes ARPA models."""

from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.arrays import Array, Strings, as_numpy, as_text, interleaved, string, strings
from ngramdb.batch import word_columns
from ngramdb.formats.backoff import BackoffTables
from ngramdb.parallel import ordered_map

LOG_ZERO = -99
_DIGITS = 7
_POWERS_OF_TEN = 10.0 ** np.arange(23)
_LINES_A_BLOCK = 2**16


def write_arpa(stream: BinaryIO, tables: BackoffTables) -> None:
    sizes = [np.count_nonzero(~np.isnan(entries.log_prob)) for entries in tables.orders]
    stream.write(("\\data\\\n" + "".join(f"ngram {n}={size}\n" for n, size in enumerate(sizes, 1))).encode())
    for order, entries in enumerate(tables.orders, 1):
        stream.write(f"\n\\{order}-grams:\n".encode())
        blocks = [(order, start) for start in range(0, len(entries.word), _LINES_A_BLOCK)]
        for lines in ordered_map(lambda block: _render(tables, *block), blocks):
            stream.write(lines)
    stream.write(b"\n\\end\\\n")


def _render(tables: BackoffTables, order: int, start: int) -> memoryview:
    entries = tables.orders[order - 1]
    rows = start + np.flatnonzero(~np.isnan(entries.log_prob[start : start + _LINES_A_BLOCK]))
    # Neighbouring lines share their context, so each context is spelled once.
    parents = entries.parent[rows]
    is_new = np.diff(parents, prepend=-1) > 0
    context_words = [tables.words.take(words) for words in word_columns(tables.orders[: order - 1], parents[is_new])]
    contexts = pc.binary_join_element_wise(*context_words, string(""), string(" ")) if order > 1 else strings([""])
    columns = [
        _decimals(entries.log_prob[rows], after="\t"),
        (contexts, np.cumsum(is_new) - 1),
        (tables.words.take(entries.word[rows]), np.arange(len(rows))),
        _decimals(entries.log_backoff[rows], before="\t", after="\n", zero="\n"),
    ]
    return interleaved(columns)


def _decimals(logs: Array, *, before: str = "", after: str, zero: str | None = None) -> tuple[Strings, Array]:
    """Values repeat a great deal, so each distinct one is written out once. Also gives which text is each value's."""
    encoded = pa.array(logs.view(np.int32)).dictionary_encode()
    values = np.maximum(as_numpy(encoded.dictionary).view(np.float32).astype(np.float64), LOG_ZERO)
    scale = _POWERS_OF_TEN[_DIGITS - 1 - np.floor(np.log10(np.maximum(np.abs(values), 1e-15))).astype(np.intp)]
    rounded = np.rint(values * scale) / scale + 0.0
    texts = pc.binary_join_element_wise(string(before), as_text(rounded), string(after), string(""))
    return texts if zero is None else pc.if_else(rounded == 0, string(zero), texts), as_numpy(encoded.indices)
