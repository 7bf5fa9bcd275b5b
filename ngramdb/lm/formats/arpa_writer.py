"""Writes ARPA models."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import partial
from itertools import chain
from typing import BinaryIO

import numpy as np

from ngramdb.base.arrays import Array, slices_within
from ngramdb.base.settings import BOS
from ngramdb.base.slots import SLOT, WordSlots
from ngramdb.base.strings import find_among_sorted
from ngramdb.counts.batch import word_columns
from ngramdb.lm.columns import ModelColumns, OrderColumns
from ngramdb.lm.formats.decimals import decimals

_LINES_A_BLOCK = 2**15
_BYTES_A_BLOCK = 2**27


END = b"\n\\end\\\n"


def header_for(sizes: Sequence[int]) -> bytes:
    return ("\\data\\\n" + "".join(f"ngram {order}={size}\n" for order, size in enumerate(sizes, 1))).encode()


def heading_for(order: int) -> bytes:
    return f"\n\\{order}-grams:\n".encode()


def write_arpa(stream: BinaryIO, tables: ModelColumns, *, like_lmplz: bool = False) -> None:
    """Writes a model. A back-off of 0 is left out, but not a unigram's: pyctcdecode would skip that word.

    `lmplz` leaves none out, and gives `<s>` a log-probability of 0.
    """
    words, orders = WordSlots(tables.words), list(tables.orders)
    if like_lmplz:
        is_bos = np.arange(len(tables.words)) == find_among_sorted(tables.words, [BOS])[0]
        orders[0] = orders[0]._replace(log_prob=np.where(is_bos, np.float32(0), orders[0].log_prob[:]))
    stream.write(header_for(tables.sizes))
    for order, entries in enumerate(orders, 1):
        stream.write(heading_for(order))
        with_zeros = (order == 1 or like_lmplz) and order < len(orders)  # The top order has no back-offs.
        render = partial(_render_block, orders[:order], words, with_zeros)
        pieces = tables.workspace.pieces(entries.size, most=_LINES_A_BLOCK)
        with closing(tables.workspace.map(render, pieces, f"writing {order}-grams")) as blocks:
            for lines in chain.from_iterable(blocks):
                stream.write(lines)
    stream.write(END)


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
