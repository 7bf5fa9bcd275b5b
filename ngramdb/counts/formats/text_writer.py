"""Writes SRILM's text count files: an n-gram's words, a tab and its count on each line."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from itertools import chain
from typing import BinaryIO

import numpy as np
import pyarrow.compute as pc

from ngramdb.base.arrays import Array
from ngramdb.base.numbers import Count
from ngramdb.base.resources import Resources
from ngramdb.base.slots import SLOT, WordSlots, short_slots
from ngramdb.base.strings import as_text, string, strings
from ngramdb.counts.batch import Batch
from ngramdb.counts.value import Counts, with_repeats
from ngramdb.files.terminal import write_text

_COMMON_COUNTS = 1024
_COMMON_ENDINGS = short_slots(strings([f"{count}\n" for count in range(_COMMON_COUNTS)])).ravel()
_NO_LINE = -1
"""Replaces the count of a node that stands in a batch only as a prefix."""


def write_text_counts(
    stream: BinaryIO, counts: Counts, resources: Resources, *, only_order: int | None = None, min_count: Count = 0
) -> None:
    with closing(rendered_lines(counts, resources, lambda lines: lines, only_order, min_count)) as pieces:
        write_text(stream, pieces)


def rendered_lines[Result](
    counts: Counts,
    resources: Resources,
    convert: Callable[[memoryview], Result],
    only_order: int | None,
    min_count: Count,
) -> Generator[Result]:
    """Yields `convert(lines)` for many lines at a time. `convert` runs on the threads that make them."""
    words = WordSlots(counts.words)

    def render(task: tuple[Batch, int]) -> Iterable[Result]:
        batch = _lines_to_write(*task, only_order, min_count)
        limit = resources.output_bytes
        may_be_large = words.longest * len(batch) * len(batch.levels) > 4 * limit
        sizes = _ngram_bytes(batch, words.lengths) if may_be_large else []
        if sum(map(np.sum, sizes)) > limit:
            return (convert(_render(piece, words)) for piece in batch.pieces(sizes, limit, _NO_LINE))
        return [convert(_render(batch, words))] if batch else []

    with closing(resources.map(render, with_repeats(counts.batches))) as rendered:
        yield from chain.from_iterable(rendered)


def _lines_to_write(batch: Batch, repeats: int, only_order: int | None, min_count: Count) -> Batch:
    counts = [level.counts for level in batch.levels]
    counts[:repeats] = (np.append(column.dtype.type(_NO_LINE), column[1:]) for column in counts[:repeats])
    batch = batch.with_counts(counts)
    if not only_order and not min_count:
        return batch
    wanted = [(column >= min_count) & (only_order in (None, n)) for n, column in enumerate(counts, 1)]
    return batch.keeping(wanted, _NO_LINE)


def _ngram_bytes(batch: Batch, word_bytes: Array) -> list[Array]:
    sizes = [np.zeros(1, np.int64)]
    for level in batch.levels:
        sizes.append(sizes[-1].take(level.parent) + word_bytes.take(level.word))
    return sizes[1:]


def _render(batch: Batch, words: WordSlots) -> memoryview:
    """Renders the lines in slots: one for each word, and one for a common count or two for a rare one."""
    counts = [level.counts for level in batch.levels]
    is_rare = [(count >= _COMMON_COUNTS) | (count != count.astype(np.int64, copy=False)) for count in counts]
    sizes = [
        (order + 1 + rare) * (count != _NO_LINE)
        for order, (count, rare) in enumerate(zip(counts, is_rare, strict=True), 1)
    ]
    slots = np.empty(sum(map(np.sum, sizes)), SLOT)
    last_words = []
    columns: list[Array] = []
    for level, rare, starts in zip(batch.levels, is_rare, batch.depth_first_offsets(sizes), strict=True):
        columns = [*(column.take(level.parent) for column in columns), words.slots.take(level.word)]
        shown = slice(None) if level.counts.min() > _NO_LINE else np.flatnonzero(level.counts != _NO_LINE)
        for place, column in enumerate(columns):
            slots[place:][starts[shown]] = column[shown]
        endings = slots[len(columns) :]
        endings[starts[shown]] = _COMMON_ENDINGS.take(level.counts[shown].astype(np.int64, copy=False), mode="clip")
        if rare.any():
            endings[starts[rare, None] + np.arange(2)] = _rare_endings(level.counts[rare])
        last_words.append(starts[shown] + len(columns) - 1)
    text, ends = words.join(slots)
    for places in last_words:
        text[ends.take(places) - 1] = ord("\t")
    return text.data


def _rare_endings(counts: Array) -> Array:
    """Slots with the shortest text that reads back as each count, and a newline."""
    whole = counts.astype(np.int64)
    texts = pc.if_else(whole == counts, as_text(whole), as_text(counts))
    return short_slots(pc.binary_join_element_wise(texts, string(""), string("\n")), width=2)
