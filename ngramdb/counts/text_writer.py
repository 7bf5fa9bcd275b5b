"""Writes SRILM's text count files: an n-gram's words, a tab and its count on each line."""

from collections.abc import Iterable
from contextlib import closing
from itertools import chain
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.base.arrays import Array, Strings, as_text, bounds_of, byte_lengths, concatenated, string, strings, take
from ngramdb.base.numbers import Count
from ngramdb.base.resources import Resources
from ngramdb.counts.batch import Batch
from ngramdb.counts.value import Counts, with_repeats
from ngramdb.files.terminal import write_text

_COMMON_COUNTS = 1024
_COMMON_ENDINGS = strings([f"\t{count}\n" for count in range(_COMMON_COUNTS)])
_NO_LINE = -1
"""In place of the count of a node that stands in a batch only as a prefix."""


def write_text_counts(
    stream: BinaryIO, counts: Counts, resources: Resources, *, only_order: int | None = None, min_count: Count = 0
) -> None:
    word_bytes = byte_lengths(counts.words).astype(np.int32)

    def render(task: tuple[Batch, int]) -> Iterable[memoryview]:
        batch = _lines_to_write(*task, only_order, min_count)
        sizes = _ngram_bytes(batch, word_bytes)
        if sum(own.sum() for own in sizes) <= resources.output_bytes:
            return [_render(batch, counts.words)] if batch else []
        return (_render(piece, counts.words) for piece in batch.pieces(sizes, resources.output_bytes, _NO_LINE))

    with closing(resources.map(render, with_repeats(counts.batches))) as rendered:
        write_text(stream, chain.from_iterable(rendered))


def _lines_to_write(batch: Batch, repeats: int, only_order: int | None, min_count: Count) -> Batch:
    counts = [level.counts for level in batch.levels]
    counts[:repeats] = (np.append(own.dtype.type(_NO_LINE), own[1:]) for own in counts[:repeats])
    batch = batch.with_counts(counts)
    if not only_order and not min_count:
        return batch
    return batch.keeping([(own >= min_count) & (only_order in (None, n)) for n, own in enumerate(counts, 1)], _NO_LINE)


def _ngram_bytes(batch: Batch, word_bytes: Array) -> list[Array]:
    sizes = [np.zeros(1, np.int32)]
    for level in batch.levels:
        sizes.append(sizes[-1].take(level.parent) + word_bytes.take(level.word))
    return sizes[1:]


def _render(batch: Batch, words: Strings) -> memoryview:
    """A line is three texts: its context, its last word and its ending. One `take` puts them all in order."""
    last_words = [take(words, level.word) for level in batch.levels]
    contexts = [strings([""])]
    for level, own in zip(batch.levels[:-1], last_words, strict=False):
        contexts.append(pc.binary_join_element_wise(take(contexts[-1], level.parent), own, string(" "), string("")))
    counts = np.concatenate([level.counts for level in batch.levels])
    endings, ending = _line_endings(counts)
    texts = [*contexts, *last_words, endings]
    firsts = bounds_of(np.array([len(own) for own in texts]))

    lines = np.empty((len(counts), 3), np.int32)
    ranks = batch.depth_first_ranks()
    lines[:, 0][ranks] = np.concatenate(
        [level.parent + first for level, first in zip(batch.levels, firsts, strict=False)]
    )
    lines[:, 1][ranks] = np.arange(firsts[len(contexts)], firsts[-2])
    lines[:, 2][ranks] = ending + firsts[-2]
    if len(hidden := np.flatnonzero(counts == _NO_LINE)):
        lines[ranks.take(hidden)] = 0  # The empty text.
    return concatenated(take(pa.concat_arrays(texts), lines.ravel()))


def _line_endings(counts: Array) -> tuple[Strings, Array]:
    """Texts of a tab, the shortest text that reads back as a count, and a newline; and which is each count's."""
    whole = counts.astype(np.int64)
    rare = np.flatnonzero((whole >= _COMMON_COUNTS) | (whole != counts))
    texts = pc.if_else(whole[rare] == counts[rare], as_text(whole[rare]), as_text(counts[rare]))
    endings = pc.binary_join_element_wise(string("\t"), texts, string("\n"), string(""))
    whole[rare] = _COMMON_COUNTS + np.arange(len(rare))
    return pa.concat_arrays([_COMMON_ENDINGS, endings]), whole
