"""The n-grams that are most typical of each of two sets of counts."""

from contextlib import closing

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.resources import Resources
from ngramdb.base.results import Keyword
from ngramdb.base.settings import BOS, EOS
from ngramdb.base.strings import find_among_sorted
from ngramdb.base.threads import Pool
from ngramdb.counts.batch import Batch, word_columns
from ngramdb.counts.lexicon import merge_word_lists
from ngramdb.counts.merging import in_step
from ngramdb.counts.value import Counts

_IN_PLACE_OF_ZERO = 0.5


def keywords(
    both: tuple[Counts, Counts], totals: tuple[float, float], order: int, n: int, min_count: float, resources: Resources
) -> list[Keyword]:
    """Finds the n most typical n-grams of the first counts, and then those of the second.

    The counts must be sorted, and go no deeper than the order.
    """
    words, ranks = merge_word_lists([counts.words for counts in both], resources)
    streams = [counts.renamed(words, new_ids).batches for counts, new_ids in zip(both, ranks, strict=True)]
    marks = find_among_sorted(words, [BOS, EOS]) if order == 1 else []

    def best_of(pair: list[Batch]) -> list[list[Keyword]]:
        aligned = [
            Batch.joining([batch if batch is kept else batch.zeroed() for batch in pair]).merged() for kept in pair
        ]
        if len(aligned[0].levels) < order:
            return [[], []]
        ours, theirs = (batch.levels[-1].counts for batch in aligned)
        rows = np.flatnonzero((np.maximum(ours, theirs) >= min_count) & ~np.isin(aligned[0].levels[-1].word, marks))
        ours, theirs = ours.take(rows), theirs.take(rows)
        signed = _signed_log_likelihood(ours, theirs, *totals)

        def side(scores: Array) -> list[Keyword]:
            best = _highest(scores, n)
            spelled = (words.take(column).to_pylist() for column in word_columns(aligned[0].levels, rows[best]))
            figures = ours[best], theirs[best], scores[best], _log_ratio(ours[best], theirs[best], *totals)
            return list(map(Keyword, zip(*spelled, strict=True), *(column.tolist() for column in figures), strict=True))

        return [side(signed), side(-signed)]

    found: list[list[Keyword]] = [[], []]
    with closing(Pool(resources.threads)) as pool:
        for sides in pool.map(best_of, in_step(streams, pool)):
            found = [sorted(old + new, key=lambda row: -row.score)[:n] for old, new in zip(found, sides, strict=True)]
    return found[0] + found[1]


def _highest(scores: Array, n: int) -> Array:
    """The rows of the n highest scores above 0. Of equal ones, the earlier come first."""
    floor = np.partition(scores, -n)[-n] if len(scores) > n else 0
    rows = np.flatnonzero((scores > 0) & (scores >= floor))
    return rows.take(np.argsort(-scores.take(rows), kind="stable")[:n])


def _signed_log_likelihood(ours: Array, theirs: Array, our_total: float, their_total: float) -> Array:
    """Rayson and Garside's log-likelihood, made negative where the share is higher in theirs."""
    ratio, overall = np.zeros(len(ours)), np.add(ours, theirs, dtype=float) / (our_total + their_total)
    for seen, total in (ours, our_total), (theirs, their_total):
        ratio += seen * np.log(np.divide(seen, overall * total, out=np.ones(len(seen)), where=seen > 0))
    signed: Array = 2 * np.maximum(ratio, 0) * np.sign(ours * their_total - theirs * our_total)
    return signed


def _log_ratio(ours: Array, theirs: Array, our_total: float, their_total: float) -> Array:
    """Hardie's log ratio: how many times the share doubles from theirs to ours.

    Half a count stands in for 0; or less, where that would be a higher share than the other text has.
    """
    ours, theirs = (
        np.where(seen > 0, seen, _IN_PLACE_OF_ZERO * np.minimum(other * scale, 1))
        for seen, other, scale in ((ours, theirs, our_total / their_total), (theirs, ours, their_total / our_total))
    )
    ratio: Array = np.log2(ours / our_total / (theirs / their_total))
    return ratio
