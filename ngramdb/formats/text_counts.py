"""SRILM's text count files: an n-gram's words, a tab and its count on each line."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.arrays import Array, Strings, as_text, bounds_of, interleaved, inverse, string, strings
from ngramdb.batch import Batch
from ngramdb.settings import Count
from ngramdb.text.blocks import Block
from ngramdb.text.fields import Fields
from ngramdb.text.sentences import Sentences, with_short_words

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


def render_lines(batch: Batch, words: Strings, *, only_order: int | None, min_count: Count) -> memoryview:
    """A merged batch's lines, depth first."""
    if min_count:
        batch = batch.keeping([level.counts >= min_count for level in batch.levels])
    # A line is its context, its last word and its ending.
    contexts = [strings([" ".join([*words.take(np.array(batch.prefix, int)).to_pylist(), ""])])]
    last_words = [words.take(level.word) for level in batch.levels]
    for level, own in zip(batch.levels[:-1], last_words, strict=False):
        contexts.append(pc.binary_join_element_wise(contexts[-1].take(level.parent), own, string(" "), string("")))
    firsts = bounds_of(np.array([len(texts) for texts in contexts]))
    context = np.concatenate([level.parent + first for level, first in zip(batch.levels, firsts, strict=False)])
    shown = [(level.counts >= min_count) & (only_order in (None, length)) for length, level in batch.numbered()]
    order = inverse(batch.depth_first_ranks())
    order = order[np.concatenate(shown).take(order)]
    endings = _line_endings(np.concatenate([level.counts for level in batch.levels]).take(order))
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
