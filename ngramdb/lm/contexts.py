"""The estimator: from the counts of some contexts' children to their probabilities and the back-off weights."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.lm.options import Smoothing
from ngramdb.lm.smoothing import EPSILON, Rule

_ROUNDING = 1e-12


class Estimate(NamedTuple):
    is_kept: Array
    prob: Array
    """Of each child; for one that is left out, by backing off."""
    backoff: Array
    """Of each context."""


@dataclass(frozen=True)
class Estimator:
    smoothing: Smoothing
    rule: Rule
    vocabulary_size: int
    like_srilm: bool
    """Whether interpolation too takes masses below `EPSILON` as none, which skews large models."""

    def estimate(self, context: Array, contexts: int, counts: Array, lower: Array, *, scale: bool = True) -> Estimate:
        """For each child: its context, its count (0 to ignore it) and the lower order's probability."""

        def by_context(values: Array) -> Array:
            return np.bincount(context, values, contexts)

        taken = self.rule.taken_from(counts)
        share = counts - taken
        is_kept = (share > 0) & (counts >= self.smoothing.min_count)
        share *= is_kept
        children = by_context(counts > 0)
        added = children * self.rule.added_for_each_child
        total = by_context(counts) + added
        total[total == 0] = 1
        interpolates = self.smoothing.interpolate and self.smoothing.method != "good-turing"
        weight = (by_context(taken) + added) / total * interpolates
        shares, lower_left = by_context(share), 1 - by_context(lower * is_kept)

        # `spare` is the mass that neither a kept child nor interpolation has a claim on. It is added up from its
        # parts, not taken from 1, so that it is exactly 0 where there is none.
        unclaimed = (counts - taken) * ~is_kept if interpolates else counts - share
        spare = (by_context(unclaimed) + added * (not interpolates)) / total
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

        left = spare + weight * lower_left
        tolerance = np.where(is_exact, _ROUNDING, EPSILON * (1 - 1e-9))
        has_nowhere_to_go = (lower_left < tolerance) & ~(is_exact & (spare == 0))
        backoff = weight + spare / np.maximum(lower_left, _ROUNDING)
        backoff[(left < tolerance) & ~is_exact] = 0
        backoff[has_nowhere_to_go] = 1

        prob = share / total[context] + weight[context] * lower
        if scale and (must_scale := (has_nowhere_to_go & (left >= tolerance)) | (left <= -tolerance)).any():
            prob /= np.where(must_scale, 1 - left, 1)[context]
        left_out = np.flatnonzero(~is_kept)
        prob[left_out] = backoff[context[left_out]] * lower[left_out]
        return Estimate(is_kept, prob, backoff)

    def estimate_unigrams(self, counts: Array, is_predicted: Array) -> Array:
        """What is left is shared evenly among the words without a probability, or among all if there are none."""
        unigrams = self.estimate(
            np.zeros(len(counts), np.intp), 1, counts, is_predicted / self.vocabulary_size, scale=False
        )
        prob: Array = unigrams.prob * unigrams.is_kept
        takers = is_predicted & ~unigrams.is_kept
        takers = takers if takers.any() else is_predicted
        prob[takers] += max(1 - prob.sum(), 0) / takers.sum()
        prob /= prob.sum()
        return prob
