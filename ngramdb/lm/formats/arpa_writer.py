"""Writes ARPA models."""

from collections.abc import Iterable
from contextlib import closing
from functools import partial
from itertools import chain
from typing import BinaryIO

import numpy as np

from ngramdb.base.arrays import Array, slices_within
from ngramdb.base.slots import SLOT, WordSlots
from ngramdb.counts.batch import word_columns
from ngramdb.lm.columns import ModelColumns, OrderColumns
from ngramdb.lm.formats.decimals import decimals

_LINES_A_BLOCK = 2**15
_BYTES_A_BLOCK = 2**27


def write_arpa(stream: BinaryIO, tables: ModelColumns) -> None:
    """Writes a model. A back-off of 0 is left out, but not a unigram's: pyctcdecode would skip that word."""
    words = WordSlots(tables.words)
    stream.write(("\\data\\\n" + "".join(f"ngram {n}={size}\n" for n, size in enumerate(tables.sizes, 1))).encode())
    for order, entries in enumerate(tables.orders, 1):
        stream.write(f"\n\\{order}-grams:\n".encode())
        with_zeros = order == 1 and len(tables.orders) > 1  # The top order has no back-offs.
        render = partial(_render_block, tables.orders[:order], words, with_zeros)
        pieces = tables.workspace.pieces(entries.size, most=_LINES_A_BLOCK)
        with closing(tables.workspace.map(render, pieces, f"writing {order}-grams")) as blocks:
            for lines in chain.from_iterable(blocks):
                stream.write(lines)
    stream.write(b"\n\\end\\\n")


def _render_block(orders: list[OrderColumns], words: WordSlots, with_zeros: bool, block: slice) -> Iterable[memoryview]:
    """Renders the listed rows of a block, a few lines at a time if the words are long."""
    rows = block.start + np.flatnonzero(orders[-1].is_listed(block))
    columns = word_columns(orders, rows)
    if words.longest * len(orders) * len(rows) <= _BYTES_A_BLOCK:
        return [_render(orders[-1], rows, columns, words, with_zeros)]
    pieces = list(slices_within(np.sum([words.lengths.take(column) for column in columns], axis=0), _BYTES_A_BLOCK))
    lines = (
        _render(orders[-1], rows[piece], [column[piece] for column in columns], words, with_zeros) for piece in pieces
    )
    return lines if len(pieces) > 1 else list(lines)


def _render(entries: OrderColumns, rows: Array, columns: list[Array], words: WordSlots, with_zeros: bool) -> memoryview:
    log_backoff = entries.log_backoff.take(rows)
    written = np.arange(len(rows)) if with_zeros else np.flatnonzero(log_backoff)
    slots = np.zeros((len(rows), 1 + len(columns) + bool(len(written))), SLOT)
    slots[:, 0] = decimals(entries.log_prob.take(rows))
    for place, column in enumerate(columns, 1):
        slots[:, place] = words.slots.take(column)
    slots[:, -1][written] = decimals(log_backoff.take(written))

    text, ends = words.join(slots.ravel())
    last_bytes = ends.reshape(slots.shape) - 1
    text[last_bytes[:, 0]] = ord("\t")
    text[last_bytes[:, len(columns)][written]] = ord("\t")
    text[last_bytes[:, -1]] = ord("\n")
    return text.data
