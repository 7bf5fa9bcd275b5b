"""Checks that the counts suit the smoothing method."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ngramdb.base.arrays import Array, sums_by
from ngramdb.base.errors import Advice, RefusedError
from ngramdb.base.numbers import WRITTEN_COUNT_TOLERANCE
from ngramdb.base.resources import Resources
from ngramdb.base.results import Statistics
from ngramdb.counts.batch import Level, word_columns
from ngramdb.counts.windows import Marks
from ngramdb.lm.estimate.words import ModelCounts
from ngramdb.lm.options import Recipe

log = logging.getLogger(__name__)

_ROUNDING = 1e-9
_FEWEST_TYPES_TO_JUDGE = 10


Provenance = Literal["text", "pruned", "unknown"]
"""Where counts come from. Those straight from a text need no audit."""


def require_suitable(
    counts: ModelCounts,
    suffixes: Sequence[Array],
    marks: Marks,
    provenance: Provenance,
    recipe: Recipe,
    resources: Resources,
) -> None:
    levels, force = counts.levels, recipe.force
    smoothings = recipe.smoothings[: len(levels)]
    strict_method = next((smoothing.method for smoothing in smoothings if smoothing.needs_true_counts), None)
    has_fractions = counts.settings.fractional and any((level.counts % 1).any() for level in levels)
    if strict_method and has_fractions:
        raise RefusedError(f"the counts are fractional, which {strict_method} smoothing cannot use; {Advice.SMOOTHING}")
    if provenance == "text":
        return
    tolerance = WRITTEN_COUNT_TOLERANCE if has_fractions else _ROUNDING
    audit = _Audit(levels, suffixes, counts.statistics, *marks, tolerance, force)
    flaws = ["the store was pruned, so its rare n-grams are gone"] if provenance == "pruned" else []
    flaws += filter(None, resources.map(audit.flaw_of, range(1, len(levels))))
    if flaws and strict_method and not force:
        raise RefusedError(
            f"{flaws[0]}, and {strict_method} smoothing would be wrong;"
            f" count the text again ({Advice.CUT_THE_MODEL}), or {Advice.SMOOTHING}"
        )
    if flaws:
        log.warning("%s; the model describes the counts as they are", flaws[0])


@dataclass(frozen=True)
class _Audit:
    """Checks that, as in a text, an n-gram's count is that of its continuations, and of the n-grams ending in it."""

    levels: Sequence[Level]
    suffixes: Sequence[Array]
    statistics: Statistics
    bos: int | None
    eos: int | None
    tolerance: float
    force: bool

    def flaw_of(self, order: int) -> str | None:
        """Describes how this order's counts disagree with the next order's, if they do."""
        shorter, following, preceding = self.levels[order - 1], self._following(order), self._preceding(order)
        if not self.force and ((shorter.counts == 0) & (following > 0)).any():
            raise RefusedError(
                f"the lower orders are missing: some {order}-grams have longer n-grams but no count;"
                f" count the text itself, or {Advice.SUM} and {Advice.SMOOTHING}"
            )
        if self._exceeds(preceding, shorter.counts).any() or self._exceeds(following, shorter.counts).any():
            return f"the {order}-gram counts are too low for the longer n-grams: they were re-summed or edited"
        # A sentence mark shows that nothing more is to be expected on that side.
        if self.eos is not None:
            has_gaps = bool((self._exceeds(shorter.counts, following) & (shorter.word != self.eos)).any())
        elif self.bos is not None:
            first_words = word_columns(self.levels[:order], np.arange(shorter.size))[0]
            has_gaps = bool((self._exceeds(shorter.counts, preceding) & (first_words != self.bos)).any())
        else:
            has_gaps = self._has_gaps_without_marks(order, following)
        problem = f"some {order + 1}-grams are missing: the counts were pruned, filtered or edited"
        return problem if has_gaps else None

    def _has_gaps_without_marks(self, order: int, following: Array) -> bool:
        """Whether longer n-grams are missing, judged without sentence marks."""
        shorter, longer = self.levels[order - 1], self.levels[order]
        ends = shorter.counts - following  # How often each n-gram ends a sentence, if none are missing.
        if order > 1:  # Its suffix ends at least those sentences.
            suffix_counts = self.levels[order - 2].counts
            explained = sums_by(self.suffixes[order - 1], ends, len(suffix_counts)) + self._following(order - 1)
            if self._exceeds(explained, suffix_counts).any():
                return True
        if self.statistics.sentences:
            is_unweighted = order == 1 and shorter.counts.sum() == self.statistics.words
            return bool(is_unweighted and ends.sum() != self.statistics.sentences)
        # Imported counts that start at 2 or more, and go up in ones, had their rare n-grams cut off.
        counts = longer.counts[longer.counts > 0]
        return len(counts) >= _FEWEST_TYPES_TO_JUDGE and counts.min() >= 2 and bool((counts == counts.min() + 1).any())

    def _following(self, order: int) -> Array:
        return sums_by(self.levels[order].parent, self.levels[order].counts, self.levels[order - 1].size)

    def _preceding(self, order: int) -> Array:
        return sums_by(self.suffixes[order], self.levels[order].counts, self.levels[order - 1].size)

    def _exceeds(self, first: Array, second: Array) -> Array:
        """Where `first` is above `second` by more than rounding."""
        exceeds: Array = first > second
        exceeds[exceeds] = first[exceeds] > second[exceeds] * (1 + self.tolerance)
        return exceeds
