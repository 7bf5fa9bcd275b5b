"""Writes SRILM's text count files: an n-gram's words, a tab and its count on each line."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from itertools import chain
from typing import Any, BinaryIO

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
"""In place of the count of a node that stands in a batch only as a prefix."""


def write_text_counts(stream: BinaryIO, counts: Counts, resources: Resources, **chosen: Any) -> None:
    """The keywords are those of `rendered_lines`."""
    with closing(rendered_lines(counts, resources, lambda lines: lines, **chosen)) as pieces:
        write_text(stream, pieces)


def rendered_lines[Result](
    counts: Counts,
    resources: Resources,
    convert: Callable[[memoryview], Result],
    *,
    only_order: int | None = None,
    min_count: Count = 0,
) -> Generator[Result]:
    """The lines, many at a time. `convert` runs on the threads that make them."""
    words = WordSlots(counts.words)

    def render(task: tuple[Batch, int]) -> Iterable[Result]:
        batch = _lines_to_write(*task, only_order, min_count)
        is_surely_small = words.longest * len(batch) * len(batch.levels) <= 4 * resources.output_bytes
        if is_surely_small or sum(map(np.sum, sizes := _ngram_bytes(batch, words.lengths))) <= resources.output_bytes:
            return [convert(_render(batch, words))] if batch else []
        return (convert(_render(piece, words)) for piece in batch.pieces(sizes, resources.output_bytes, _NO_LINE))

    with closing(resources.map(render, with_repeats(counts.batches))) as rendered:
        yield from chain.from_iterable(rendered)


def _lines_to_write(batch: Batch, repeats: int, only_order: int | None, min_count: Count) -> Batch:
    counts = [level.counts for level in batch.levels]
    counts[:repeats] = (np.append(own.dtype.type(_NO_LINE), own[1:]) for own in counts[:repeats])
    batch = batch.with_counts(counts)
    if not only_order and not min_count:
        return batch
    return batch.keeping([(own >= min_count) & (only_order in (None, n)) for n, own in enumerate(counts, 1)], _NO_LINE)


def _ngram_bytes(batch: Batch, word_bytes: Array) -> list[Array]:
    sizes = [np.zeros(1, np.int64)]
    for level in batch.levels:
        sizes.append(sizes[-1].take(level.parent) + word_bytes.take(level.word))
    return sizes[1:]


def _render(batch: Batch, words: WordSlots) -> memoryview:
    """A line is a slot for each word and one for the count; a count that is not a common one takes two."""
    counts = [level.counts for level in batch.levels]
    is_rare = [(own >= _COMMON_COUNTS) | (own != own.astype(np.int64, copy=False)) for own in counts]
    sizes = [
        (order + 1 + rare) * (own != _NO_LINE) for order, (own, rare) in enumerate(zip(counts, is_rare, strict=True), 1)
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
    for own in last_words:
        text[ends.take(own) - 1] = ord("\t")
    return text.data


def _rare_endings(counts: Array) -> Array:
    """The shortest text that reads back as the count, and a newline."""
    whole = counts.astype(np.int64)
    texts = pc.if_else(whole == counts, as_text(whole), as_text(counts))
    return short_slots(pc.binary_join_element_wise(texts, string(""), string("\n")), width=2)
