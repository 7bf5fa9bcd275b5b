"""The estimator: from the counts of some contexts' children to their probabilities and the back-off weights."""

from dataclasses import dataclass

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.files.columns import Column
from ngramdb.lm.contexts import Contexts
from ngramdb.lm.estimate.smoothing import EPSILON, Rule
from ngramdb.lm.normalising import Estimate, Masses, with_backoffs, with_leftover_shared
from ngramdb.lm.options import Smoothing


@dataclass(frozen=True)
class Estimator:
    smoothing: Smoothing
    rule: Rule
    vocabulary_size: int
    like_srilm: bool
    """Whether interpolation too takes masses below `EPSILON` as none, which skews large models."""

    is_frequent: Column | None = None
    """Which of the order's n-grams pass a cut-off as `lmplz` makes it. Without it, the method's own counts are cut."""

    def estimate(self, contexts: Contexts, counts: Array, lower: Array, *, scale: bool = True) -> Estimate:
        """Estimates some contexts from each child's count (0 to ignore it) and lower-order probability."""
        by_context = contexts.sums
        taken = self.rule.taken_from(counts)
        share = counts - taken
        # `lmplz` lists even an n-gram whose whole count is taken.
        has_a_share = (counts if self.smoothing.is_kneser_ney and self.smoothing.interpolate else share) > 0
        if self.is_frequent is None:
            is_kept = has_a_share & (counts >= self.smoothing.min_count)
        else:
            is_kept = has_a_share & self.is_frequent[contexts.rows]
            taken = np.where(is_kept, taken, counts)  # All of a dropped count goes to the lower order.
        share *= is_kept
        children = by_context(counts > 0)
        added = children * self.rule.added_for_each_child + self.vocabulary_size * self.rule.added_for_each_word
        total = by_context(counts) + added
        total[total == 0] = 1
        shares, lower_left = by_context(share), 1 - by_context(lower * is_kept)

        # `spare` is added up from its parts, not taken from 1, so that it is exactly 0 where there is none.
        if self.smoothing.interpolate and self.smoothing.method not in ("good-turing", "additive"):
            weight, spare = (by_context(taken) + added) / total, by_context((counts - taken) * ~is_kept) / total
        else:
            weight, spare = np.zeros(len(total)), (by_context(counts - share) + added) / total
        spare[children == 0] = 1
        is_exact = (weight > 0) & (spare >= 0) & (not self.like_srilm)
        if not (self.rule.is_maximum_likelihood and self.smoothing.min_count <= 1):
            # Where unseen words would get next to nothing: stop interpolating, and raise the total as far as needed.
            crowded = np.flatnonzero(
                ~is_exact & (spare + weight * lower_left < EPSILON) & (children < self.vocabulary_size)
            )
            weight[crowded] = 0
            total[crowded] += np.ceil(np.maximum(shares[crowded] / (1 - EPSILON) - total[crowded], 0))
            spare[crowded] = 1 - shares[crowded] / total[crowded]

        prob = share / total[contexts.of_row] + weight[contexts.of_row] * lower
        return with_backoffs(contexts, is_kept, prob, lower, Masses(spare, weight, lower_left, is_exact), scale=scale)

    def estimate_unigrams(self, counts: Array, is_predicted: Array) -> Array:
        root = Contexts.of(np.zeros(len(counts), np.intp), slice(0, len(counts)))
        unigrams = self.estimate(root, counts, is_predicted / self.vocabulary_size, scale=False)
        if self.vocabulary_size > is_predicted.sum():  # The rest is for words that the model does not list.
            padded: Array = unigrams.prob * is_predicted
            return padded
        return with_leftover_shared(unigrams.prob * unigrams.is_kept, is_predicted, ~unigrams.is_kept)
