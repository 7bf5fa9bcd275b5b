"""Writes what lies between the header and the words in KenLM's trie layouts."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ngramdb.base.arrays import Array, equal_slices, inverse
from ngramdb.lm.contexts import from_contexts
from ngramdb.lm.formats import kenlm_layout as layout
from ngramdb.lm.formats.kenlm_orders import FlaggedOrder, KenlmOrders
from ngramdb.lm.formats.quantising import backoff_centres, backoff_codes, centres_for, codes_of
from ngramdb.lm.kernels.fields import packed
from ngramdb.lm.kernels.sorting import first_children, sorted_rows
from ngramdb.lm.options import BinaryFormat
from ngramdb.lm.workspace import Values, Workspace, row_type

_RECORDS_A_PIECE = 2**15
"""A multiple of 8, so that a piece ends with a whole byte."""


class _Bins(NamedTuple):
    prob: Array
    backoff: Array


class _SortedOrder(NamedTuple):
    """An order above the unigrams, as the trie has it."""

    first_word: Array
    """By our rows."""
    rows: Array
    """Our row for each of the trie's."""
    first_children: Array
    """Where the children of each record of the order below start."""


def trie_parts(prepared: KenlmOrders, hashes: Array, wanted: BinaryFormat) -> Iterator[Array | bytes]:
    """Yields the parts in turn. `hashes` ascend, and are those of the words with the ids from 1 on."""
    orders, counts, workspace = prepared.orders, prepared.counts, prepared.model.workspace
    bins = [_trained(order, wanted.bins, workspace) if wanted.bins else None for order in orders[1:]]
    sorted_orders = _sorted_orders(prepared)
    sorted_order = next(sorted_orders)
    offset = layout.header_bytes(len(orders))
    for part in _before_the_bigrams(prepared, hashes, bins, sorted_order.first_children, wanted):
        offset += part.nbytes
        yield part
    for depth in range(1, len(orders)):
        longer, shape = next(sorted_orders, None), layout.TrieOrder.of(counts, depth, wanted.bins, wanted.most_carried)
        pointers = longer.first_children if longer else None
        if pointers is not None and wanted.most_carried is not None:
            carries = _carries(pointers, shape, wanted.most_carried, offset)
            offset += len(carries)
            yield carries
        yield from _records(orders[depth], sorted_order, pointers, bins[depth - 1], shape, workspace, depth)
        yield bytes(8)
        offset += shape.record_bytes
        sorted_order = longer or sorted_order


def _before_the_bigrams(
    prepared: KenlmOrders, hashes: Array, bins: list[_Bins | None], first_bigrams: Array, wanted: BinaryFormat
) -> Iterator[Array]:
    """Yields the vocabulary, the bins and the unigrams."""
    yield np.concatenate([[len(hashes)], hashes, [0]], dtype="<u8", casting="unsafe")
    if wanted.bins:
        yield np.frombuffer(layout.BINS_HEAD.pack(layout.BINS_VERSION, *wanted.bins), np.uint8)
        yield from [centres for of_order in bins for centres in of_order or ()][:-1]  # The top order has no back-offs.
    unigrams = np.zeros(prepared.counts[0] + 2, layout.TRIE_UNIGRAM)
    prepared.fill_unigrams(unigrams, prepared.orders[0].probs(slice(None)), wanted.log_of_a_missing_unk)
    unigrams["first_child"][:-1] = first_bigrams
    yield unigrams


def _carries(pointers: Array, shape: layout.TrieOrder, most_carried: int, offset: int) -> bytes:
    """The part that lists the rows at which the pointers' high bits go up. It starts at this offset in the file."""
    before, after = shape.around_carries(offset)
    steps = np.arange(shape.carries, dtype=pointers.dtype) << shape.widths["first_child"]
    rows = pointers.searchsorted(steps).astype("<u8")
    return b"".join([bytes([0, most_carried]).ljust(before, b"\0"), rows.tobytes(), bytes(after)])


def _trained(order: FlaggedOrder, bits: tuple[int, int], workspace: Workspace) -> _Bins:
    def loaded(values: Values) -> Array:
        return _loaded(values, order.entries.size, np.float32, workspace)

    return _Bins(centres_for(loaded(order.probs), 2 ** bits[0]), backoff_centres(loaded(order.backoffs), 2 ** bits[1]))


def _loaded(
    values: Values, size: int, dtype: DTypeLike, workspace: Workspace, pieces: list[slice] | None = None
) -> Array:
    array = np.empty(size, dtype)
    workspace.fill(array, values, pieces)
    return array


def _sorted_orders(prepared: KenlmOrders) -> Iterator[_SortedOrder]:
    """Sorts each order by its words from the right: by its suffix's place in the trie, and then by its first word."""
    model, counts = prepared.model, prepared.counts
    place = first_word = prepared.ids()
    for depth, entries in enumerate(model.orders[1:], 1):
        of_suffix = np.zeros(0, np.int32)
        if suffixes := model.suffixes.pop(depth, None):
            dtype = row_type(max(counts))
            of_suffix = _loaded(suffixes.from_suffixes(place), entries.size, dtype, model.workspace, suffixes.pieces)
        first_word = _loaded(from_contexts(entries.parent, first_word), entries.size, np.int32, model.workspace)
        rows = sorted_rows(of_suffix, counts[depth - 1], first_word, counts[0])
        sorted_order = _SortedOrder(first_word, rows, first_children(of_suffix, counts[depth - 1]))
        del of_suffix, suffixes
        yield sorted_order
        if depth + 1 < len(counts):
            place = inverse(rows)


def _records(
    order: FlaggedOrder,
    sorted_order: _SortedOrder,
    pointers: Array | None,
    bins: _Bins | None,
    shape: layout.TrieOrder,
    workspace: Workspace,
    depth: int,
) -> Iterator[Array]:
    """Yields an order's records, and the spare one, a piece at a time."""
    by_row = {"key": sorted_order.first_word}
    for name, values in {"prob": order.probs, "backoff": order.backoffs}.items():
        if name in shape.widths:
            by_row[name] = _loaded(partial(_as_integers, values, name, bins), shape.ngrams, np.uint32, workspace)
    widths = np.array([*shape.widths.values()])

    def pack(records: slice) -> Array:
        rows, fields = sorted_order.rows[records], np.zeros((len(widths), records.stop - records.start), np.int64)
        for field, column in zip(fields, map(by_row.get, shape.widths), strict=True):
            if column is not None:
                field[: len(rows)] = column.take(rows)
        if pointers is not None:
            fields[-1] = pointers[records]
        return packed(fields, widths)

    return workspace.map(pack, equal_slices(shape.ngrams + 1, _RECORDS_A_PIECE), f"writing {depth + 1}-grams")


def _as_integers(values: Values, name: str, bins: _Bins | None, rows: slice) -> Array:
    """The numbers of the values' bins, or without bins their own bits."""
    if bins is None:
        return values(rows).view(np.uint32)
    return codes_of(values(rows), bins.prob) if name == "prob" else backoff_codes(values(rows), bins.backoff)
