"""The smoothing methods. Each is a rule for how much of a count is given up to the lower order."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.errors import RefusedError
from ngramdb.lm.options import FALLBACK_DISCOUNTS, Method, Recipe, Smoothing

EPSILON = 3e-6
_HIGHEST_GOOD_TURING = 2**16

type Histogram = Callable[[int], Array]
"""Gives how many n-grams have each count, from 0 to this one."""


class Rule(NamedTuple):
    discounts: Array
    """What is taken from a count of 0, 1, 2, ...; the last entry goes for all higher counts."""
    added_for_each_child: float = 0
    """Added to a context's total for each child. All of it goes to the lower order."""
    added_for_each_word: float = 0
    """Added to a context's total for each word of the vocabulary."""
    fallback: str | None = None
    """What was done instead, where the counts gave no discounts."""
    is_maximum_likelihood: bool = False
    """Whether the method means to leave unseen words nothing. Discounts that merely come out as 0 do not."""

    def taken_from(self, counts: Array) -> Array:
        taken: Array = self.discounts.take(np.minimum(np.ceil(counts), len(self.discounts) - 1).astype(np.intp))
        return taken


def rule_for(recipe: Recipe, order: int, histogram: Histogram) -> Rule:
    """Works out an order's discounts from the counts of its n-grams that end in a predicted word."""
    smoothing = recipe.smoothings[order - 1]
    if recipe.lmplz:
        return _as_lmplz_has_them(recipe.lmplz.fallback_discounts, order, histogram(4))
    return _RULES[smoothing.method](smoothing, order, histogram)


def _kneser_ney(smoothing: Smoothing, order: int, histogram: Histogram) -> Rule:
    n = histogram(4 if smoothing.method == "modified-kn" else 2)
    if n[1:].all() and min(discounts := _kneser_ney_discounts(n)) > 0:
        return Rule(np.array([0, *discounts]))
    return _falling_back_to(FALLBACK_DISCOUNTS)


def _as_lmplz_has_them(fallback: Sequence[float] | None, order: int, n: Array) -> Rule:
    """It also takes a discount of 0, and one that leaves nothing of a count of 3."""
    if n[1:4].all() and min(discounts := _kneser_ney_discounts(n)) >= 0:
        return Rule(np.array([0, *discounts]))
    if fallback is None:
        raise RefusedError(
            f"the text is too small or too even to give the {order}-grams discounts; add --discount_fallback"
        )
    return _falling_back_to(fallback)


def _kneser_ney_discounts(n: Array) -> list[float]:
    """From how many n-grams have each count: up to 2 for the original method, and up to 4 for the modified one."""
    y = n[1] / (n[1] + 2 * n[2])
    return [k - (k + 1) * y * n[k + 1] / n[k] for k in (1, 2, 3)] if len(n) > 3 else [y]


def _falling_back_to(discounts: Sequence[float]) -> Rule:
    return Rule(np.array([0, *discounts]), fallback="the fallback discounts {:g}, {:g} and {:g}".format(*discounts))


def _good_turing(smoothing: Smoothing, order: int, histogram: Histogram) -> Rule:
    asked = (1 if order == 1 else 7) if smoothing.max_discounted is None else smoothing.max_discounted
    top = min(asked, _HIGHEST_GOOD_TURING)
    n = histogram(top + 1)
    while top and not (n[1] and n[top + 1]):
        top -= 1
    discounts = np.zeros(top + 2)
    common = (top + 1) * n[top + 1] / n[1] if top else 1
    for count in range(1, top + 1):
        if n[count] and common != 1 and (ratio := (count + 1) * n[count + 1] / (count * n[count])) <= 1:
            share = (ratio - common) / (1 - common)
            discounts[count] = count * (1 - share) if share > EPSILON else 0
    return Rule(
        discounts, fallback="no discounts as the fallback" if asked and not top else None, is_maximum_likelihood=not top
    )


def _absolute(smoothing: Smoothing, order: int, histogram: Histogram) -> Rule:
    return Rule(np.array([0, smoothing.discount]), is_maximum_likelihood=not smoothing.discount)


def _additive(smoothing: Smoothing, order: int, histogram: Histogram) -> Rule:
    added = smoothing.discount
    return Rule(np.array([0, -added]), added_for_each_word=added, is_maximum_likelihood=not added)


_RULES: dict[Method, Callable[[Smoothing, int, Histogram], Rule]] = {
    "modified-kn": _kneser_ney,
    "kn": _kneser_ney,
    "good-turing": _good_turing,
    "absolute": _absolute,
    "additive": _additive,
    "witten-bell": lambda smoothing, order, histogram: Rule(np.zeros(1), added_for_each_child=1),
}
