"""SRILM's text count files: an n-gram's words, a tab and its count on each line."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.base.arrays import Array, Strings, as_text, bounds_of, interleaved, inverse, slices_within, string, strings
from ngramdb.base.settings import FIELD, MAX_ORDER, Count
from ngramdb.counts.batch import Batch
from ngramdb.files.blocks import Block, overlong_word
from ngramdb.text.fields import Fields
from ngramdb.text.sentences import Sentences, with_short_words

_SAMPLE_BYTES = 2**16
_YEARLY_COUNTS = re.compile(rb"\d{4},\d+,\d+")
_COMMON_COUNTS = 1024
_COMMON_ENDINGS = strings([f"\t{count}\n" for count in range(_COMMON_COUNTS)])


def parse_lines(block: Block, order: int, *, fractional: bool, too_long: str | None) -> tuple[Sentences, int]:
    """The n-grams, weighted by their counts, and how many were longer than `order`.

    Those are skipped, unless `too_long` gives the error to raise for them.
    """
    fields = Fields.of(block).without_blanks()
    fields.require(fields.lengths > 1, "a line of a count file has an n-gram's words and then its count")
    counts, fields = fields.pop_counts(first=False, fractional=fractional)
    fits = fields.lengths <= order
    if too_long:
        fields.require(fits, too_long)
    fields = fields.select(fits)
    ngrams = with_short_words(Sentences.encode(fields.values, fields.lengths), fields)
    return replace(ngrams, weights=counts[fits]), int((~fits).sum())


def refuse_other_tables(block: Block) -> None:
    """Given a file's first lines. Years and ranks in columns of their own would pass for words of the n-gram."""
    rows = [line.strip().split(b"\t") for line in block.data[:_SAMPLE_BYTES].split(b"\n")[:-1] if line.strip()]
    if not rows or (width := len(rows[0])) < 2:
        return
    if all(_YEARLY_COUNTS.fullmatch(row[-1]) for row in rows):
        layout = "Google Books' (n-gram, then year,count,volumes for each year)"
    elif width > 2 and all(len(row) == width for row in rows):
        is_number = [all(cell.isdigit() for cell in column) for column in zip(*rows, strict=True)]
        if all(is_number) or not any(is_number[:-1]):
            return
        layout = "Leipzig's (rank, word, count)" if is_number[0] else "Google Books' (n-gram, year, count, volumes)"
    else:
        return
    raise block.error(
        0, f"the columns look like {layout}; keep only the n-gram, with spaces between its words, and then its count"
    )


def fault_in_long_line(text: str) -> str | None:
    too_many = len(FIELD.findall(text)) > MAX_ORDER + 1
    return f"an n-gram has more than {MAX_ORDER} words" if too_many else overlong_word(text)


def lines_to_write(
    batch: Batch, word_bytes: Array, most_bytes: int, *, only_order: int | None, min_count: Count
) -> Iterator[Batch]:
    """Parts of a merged batch whose lines take about `most_bytes`. A node that gets no line has a count of -1."""
    shown = [(level.counts >= min_count) & (only_order in (None, length)) for length, level in batch.numbered()]
    if only_order or min_count:
        batch = batch.keeping(shown, others=-1)
    sizes = [np.array([word_bytes[list(batch.prefix)].sum()])]
    for level in batch.levels:
        sizes.append(sizes[-1].take(level.parent) + word_bytes.take(level.word))
    if sum(own.sum() for own in sizes) <= most_bytes:
        yield batch
        return
    ranks = batch.depth_first_ranks()
    ranks_by_level = np.split(ranks, np.cumsum([level.size for level in batch.levels[:-1]], dtype=int))
    for part in slices_within(np.concatenate(sizes[1:]).take(inverse(ranks)), most_bytes):
        yield batch.keeping([(own >= part.start) & (own < part.stop) for own in ranks_by_level], others=-1)


def render_lines(batch: Batch, words: Strings) -> memoryview:
    """The lines of a batch from `lines_to_write`, depth first."""
    # A line is its context, its last word and its ending.
    contexts = [strings([" ".join([*words.take(np.array(batch.prefix, int)).to_pylist(), ""])])]
    last_words = [words.take(level.word) for level in batch.levels]
    for level, own in zip(batch.levels[:-1], last_words, strict=False):
        contexts.append(pc.binary_join_element_wise(contexts[-1].take(level.parent), own, string(" "), string("")))
    firsts = bounds_of(np.array([len(texts) for texts in contexts]))
    context = np.concatenate([level.parent + first for level, first in zip(batch.levels, firsts, strict=False)])
    counts = np.concatenate([level.counts for level in batch.levels])
    order = inverse(batch.depth_first_ranks())
    order = order[(counts >= 0).take(order)]
    endings = _line_endings(counts.take(order))
    return interleaved(
        [(pa.concat_arrays(contexts), context.take(order)), (pa.concat_arrays(last_words), order), endings]
    )


def _line_endings(counts: Array) -> tuple[Strings, Array]:
    """Texts of a tab, the shortest text that reads back as a count, and a newline; and which is each count's."""
    whole = counts.astype(np.int64, copy=False)
    rare = np.flatnonzero((whole >= _COMMON_COUNTS) | (whole != counts))
    texts = pc.if_else(whole[rare] == counts[rare], as_text(whole[rare]), as_text(counts[rare]))
    endings = pc.binary_join_element_wise(string("\t"), texts, string("\n"), string(""))
    chosen = whole.copy()
    chosen[rare] = _COMMON_COUNTS + np.arange(len(rare))
    return pa.concat_arrays([_COMMON_ENDINGS, endings]), chosen
