"""Checks that the counts suit the smoothing method."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.errors import Advice, RefusedError
from ngramdb.base.numbers import WRITTEN_COUNT_TOLERANCE
from ngramdb.base.results import Statistics
from ngramdb.counts.batch import word_columns
from ngramdb.counts.windows import Marks
from ngramdb.files.columns import Column
from ngramdb.lm.contexts import to_contexts
from ngramdb.lm.estimate.words import ModelCounts
from ngramdb.lm.levels import CountColumns
from ngramdb.lm.options import Recipe
from ngramdb.lm.suffixes import Suffixes
from ngramdb.lm.workspace import Values, Workspace

log = logging.getLogger(__name__)

_ROUNDING = 1e-9
_FEWEST_TYPES_TO_JUDGE = 10


Provenance = Literal["text", "pruned", "unknown"]
"""Where counts come from. Those straight from a text need no audit."""


def require_suitable(
    counts: ModelCounts, suffixes: Mapping[int, Suffixes], marks: Marks, provenance: Provenance, recipe: Recipe
) -> None:
    levels, workspace, force = counts.levels, counts.workspace, recipe.force
    smoothings = recipe.smoothings[: len(levels)]
    strict_method = next((smoothing.method for smoothing in smoothings if smoothing.needs_true_counts), None)
    has_fractions = counts.settings.fractional and any(
        (level.counts[rows] % 1).any() for level in levels for rows in workspace.pieces(level.size)
    )
    if strict_method and has_fractions:
        raise RefusedError(f"the counts are fractional, which {strict_method} smoothing cannot use; {Advice.SMOOTHING}")
    if provenance == "text":
        return
    tolerance = WRITTEN_COUNT_TOLERANCE if has_fractions else _ROUNDING
    audit = _Audit(levels, suffixes, counts.statistics, *marks, tolerance, force, workspace)
    flaws = ["the store was pruned, so its rare n-grams are gone"] if provenance == "pruned" else []
    flaws += filter(None, map(audit.flaw_of, range(1, len(levels))))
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

    levels: Sequence[CountColumns]
    suffixes: Mapping[int, Suffixes]
    statistics: Statistics
    bos: int | None
    eos: int | None
    tolerance: float
    force: bool
    workspace: Workspace

    def flaw_of(self, order: int) -> str | None:
        """Describes how this order's counts disagree with the next order's, if they do."""
        (_, word, counts), following, preceding = self.levels[order - 1], self._following(order), self._preceding(order)

        def is_ever(test: Values) -> bool:
            return self.workspace.count(test, len(counts)) > 0

        def first_word(rows: slice) -> Array:
            return word_columns(self.levels[:order], np.arange(rows.start, rows.stop))[0]

        if not self.force and is_ever(lambda rows: (counts[rows] == 0) & (following[rows] > 0)):
            raise RefusedError(
                f"the lower orders are missing: some {order}-grams have longer n-grams but no count;"
                f" count the text itself, or {Advice.SUM} and {Advice.SMOOTHING}"
            )
        if is_ever(lambda rows: self._exceeds(np.maximum(preceding[rows], following[rows]), counts[rows])):
            return f"the {order}-gram counts are too low for the longer n-grams: they were re-summed or edited"
        # A sentence mark shows that nothing more is to be expected on that side.
        if self.eos is not None:
            has_gaps = is_ever(lambda rows: self._exceeds(counts[rows], following[rows]) & (word[rows] != self.eos))
        elif self.bos is not None:
            has_gaps = is_ever(
                lambda rows: self._exceeds(counts[rows], preceding[rows]) & (first_word(rows) != self.bos)
            )
        else:
            has_gaps = self._has_gaps_without_marks(order, following)
        problem = f"some {order + 1}-grams are missing: the counts were pruned, filtered or edited"
        return problem if has_gaps else None

    def _has_gaps_without_marks(self, order: int, following: Column) -> bool:
        """Whether longer n-grams are missing, judged without sentence marks."""
        counts = self.levels[order - 1].counts

        def ends(rows: slice) -> Array:
            """How often each n-gram ends a sentence, if none are missing."""
            return counts[rows] - following[rows]

        if order > 1:  # Its suffix ends at least those sentences.
            suffix_counts, explained = self.levels[order - 2].counts, self._following(order - 1)
            self.suffixes[order - 1].to_suffixes(np.add, ends, np.float64, explained)
            if self.workspace.count(lambda rows: self._exceeds(explained[rows], suffix_counts[rows]), len(explained)):
                return True
        if self.statistics.sentences:
            is_unweighted = order == 1 and counts[:].sum() == self.statistics.words
            return bool(is_unweighted and ends(slice(None)).sum() != self.statistics.sentences)
        return self._looks_cut_off(self.levels[order].counts)

    def _looks_cut_off(self, counts: Column) -> bool:
        """Imported counts that start at 2 or more, and go up in ones, had their rare n-grams cut off."""
        count, pieces = self.workspace.count, self.workspace.pieces(len(counts))
        if count(lambda rows: counts[rows] > 0, len(counts)) < _FEWEST_TYPES_TO_JUDGE:
            return False
        least = min(np.where(piece > 0, piece, np.inf).min() for piece in map(counts.__getitem__, pieces))
        return least >= 2 and count(lambda rows: counts[rows] == least + 1, len(counts)) > 0

    def _following(self, order: int) -> Column:
        longer, sums = self.levels[order], self.workspace.zeros(self.levels[order - 1].size, np.float64)
        to_contexts(longer.parent, np.add, longer.counts.__getitem__, sums, self.workspace)
        return sums

    def _preceding(self, order: int) -> Column:
        counts, sums = self.levels[order].counts, self.workspace.zeros(self.levels[order - 1].size, np.float64)
        self.suffixes[order].to_suffixes(np.add, counts.__getitem__, counts.dtype, sums)
        return sums

    def _exceeds(self, first: Array, second: Array) -> Array:
        """Where `first` is above `second` by more than rounding."""
        exceeds: Array = first > second
        exceeds[exceeds] = first[exceeds] > second[exceeds] * (1 + self.tolerance)
        return exceeds
