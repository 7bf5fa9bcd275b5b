"""Makes every context of a model sum to 1. Estimating, pruning, mixing and restricting all end here."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.errors import RefusedError
from ngramdb.base.resources import Resources
from ngramdb.base.settings import BOS, PAUSE
from ngramdb.base.strings import Strings, find_among_sorted
from ngramdb.files.columns import Column
from ngramdb.lm.columns import ModelColumns, OrderColumns
from ngramdb.lm.contexts import Contexts, to_contexts
from ngramdb.lm.estimate.smoothing import EPSILON
from ngramdb.lm.levels import CountColumns
from ngramdb.lm.tables import UNLISTED, BackoffTables, Entries, as_logs, from_logs, no_backoffs
from ngramdb.lm.workspace import Workspace

_ROUNDING = 1e-12


class Estimate(NamedTuple):
    is_kept: Array
    prob: Array
    """Each child's probability. One that is left out gets it by backing off."""
    backoff: Array
    """Each context's back-off weight."""


class Masses(NamedTuple):
    """How each context's probability mass is divided."""

    spare: Array
    """The mass that goes neither to the kept children nor to interpolation."""
    weight: Array
    """The lower order's weight in interpolation."""
    lower_left: Array
    """What the lower order gives to all words but the kept children."""
    is_exact: Array
    """Whether `spare` can be trusted even below `EPSILON`."""


def with_backoffs(
    contexts: Contexts, is_kept: Array, prob: Array, lower: Array, masses: Masses, *, scale: bool = True
) -> Estimate:
    """Works out back-off weights. If no word can take the spare mass, or it is below 0, scales the children instead."""
    spare, weight, lower_left, is_exact = masses
    left = spare + weight * lower_left
    tolerance = np.where(is_exact, _ROUNDING, EPSILON * (1 - 1e-9))
    has_nowhere_to_go = (lower_left < tolerance) & ~(is_exact & (spare == 0))
    backoff = weight + spare / np.maximum(lower_left, _ROUNDING)
    backoff[(left < tolerance) & ~is_exact] = 0
    backoff[has_nowhere_to_go] = 1
    must_scale = ((has_nowhere_to_go & (left >= tolerance)) | (left <= -tolerance)) & (left < 1)
    if scale and must_scale.any():
        prob /= np.where(must_scale, 1 - left, 1)[contexts.of_row]
    left_out = np.flatnonzero(~is_kept)
    prob[left_out] = backoff[contexts.of_row[left_out]] * lower[left_out]
    return Estimate(is_kept, prob, backoff)


def with_leftover_shared(prob: Array, is_predicted: Array, lacks_prob: Array) -> Array:
    """Shares the unigrams' leftover mass evenly among words without a probability, or all if there are none."""
    gets_a_share = is_predicted & lacks_prob
    gets_a_share = gets_a_share if gets_a_share.any() else is_predicted
    prob[gets_a_share] += max(1 - prob.sum(), 0) / gets_a_share.sum()
    prob /= prob.sum()
    return prob


class OrderByOrder:
    """Builds a model from its unigrams up. An order's probabilities rest on those of its suffixes."""

    def __init__(self, model: ModelColumns, prob: Array, is_kept: Array) -> None:
        """`model` has the words and the links, and no orders yet. The other arguments are the unigrams'."""
        rows = np.arange(len(prob), dtype=np.int32)
        self.model = model
        self.model.orders.append(
            OrderColumns(np.zeros(len(rows), np.int32), rows, as_logs(prob), no_backoffs(len(rows)))
        )
        self.are_kept: list[Column] = [is_kept]
        self._prob: Column = prob

    def add_order(
        self, level: CountColumns | OrderColumns, estimate: Callable[[Contexts, Array], Estimate], *, is_top: bool
    ) -> None:
        """Appends an order, and sets the back-offs of the one below. `estimate` gets the suffixes' probabilities."""
        orders, workspace = self.model.orders, self.model.workspace
        suffixes = self.model.suffixes[len(orders)]
        lower = suffixes.from_suffixes(self._prob)
        self._prob = np.zeros(0)  # Frees them first.
        self._prob = workspace.zeros(0 if is_top else level.size, np.float64)
        is_kept, log_prob = workspace.zeros(level.size, bool), workspace.zeros(level.size, np.float32)
        log_backoff = workspace.zeros(orders[-1].size, np.float32)

        def fill(rows: slice) -> None:
            contexts = Contexts.of(level.parent, rows)
            result = estimate(contexts, lower(rows))
            is_kept[rows], log_prob[rows] = result.is_kept, as_logs(np.minimum(result.prob, 1))
            log_backoff[contexts.span] = as_logs(result.backoff)
            if not is_top:
                self._prob[rows] = result.prob

        workspace.for_each(fill, suffixes.pieces, f"estimating {len(orders) + 1}-grams")
        orders[-1] = orders[-1]._replace(log_backoff=log_backoff)
        orders.append(OrderColumns(level.parent, level.word, log_prob, no_backoffs(level.size)))
        self.are_kept.append(is_kept)

    def keeps_all(self, depth: int) -> bool:
        is_kept = self.are_kept[depth]
        return self.model.workspace.count(is_kept.__getitem__, len(is_kept)) == len(is_kept)

    def finish(self, *, like_srilm: bool) -> ModelColumns:
        """Unlists all but the kept n-grams, their contexts, and their suffixes, on which KenLM and PocketSphinx rely.

        The only suffix that SRILM lists is the last word. An order needs no links if the one below keeps all.
        """
        model, orders = self.model, []
        for depth in range(len(model.orders) - 1, 0, -1):
            if not self.keeps_all(depth - 1):
                self._keep_what_is_needed_by(depth, like_srilm)
        for entries, is_kept in zip(model.orders, self.are_kept, strict=True):
            if _unlist_the_rest(entries.log_prob, is_kept, model.workspace):
                orders.append(entries)
        if len(orders) < len(model.orders):  # Where a higher order came out empty, rounding may have left a trace.
            orders[-1] = orders[-1]._replace(log_backoff=no_backoffs(orders[-1].size))
        # KenLM loads no model without a section of bigrams.
        return replace(model, orders=orders).with_sections(max(len(orders), 1 if like_srilm else 2))

    def _keep_what_is_needed_by(self, depth: int, like_srilm: bool) -> None:
        model, entries, is_kept = self.model, self.model.orders[depth], self.are_kept[depth].__getitem__
        to_contexts(entries.parent, np.logical_or, is_kept, self.are_kept[depth - 1], model.workspace)
        if like_srilm:
            for rows in model.workspace.pieces(entries.size):
                self.are_kept[0][:][entries.word[rows][is_kept(rows)]] = True
        elif depth in model.suffixes:
            model.suffixes[depth].to_suffixes(np.logical_or, is_kept, bool, self.are_kept[depth - 1])


def _unlist_the_rest(log_prob: Column, is_kept: Column, workspace: Workspace) -> int:
    """Unlists the rows that are not kept, and returns how many are."""

    def unlist(rows: slice) -> int:
        kept = is_kept[rows]
        if not kept.all():
            log_prob[rows] = np.where(kept, log_prob[rows], UNLISTED)
        return int(np.count_nonzero(kept))

    return sum(workspace.map(unlist, workspace.pieces(len(is_kept))))


def renormalised(tables: BackoffTables, resources: Resources, *, like_srilm: bool) -> BackoffTables:
    model = ModelColumns.of(tables, resources).linked()
    return with_new_backoffs(model, like_srilm).finish(like_srilm=like_srilm).loaded()


def with_new_backoffs(model: ModelColumns, like_srilm: bool) -> OrderByOrder:
    """Builds a linked model anew. Until that is finished, each row has a probability, backed off if need be."""
    unigrams = model.orders[0].loaded()
    built = OrderByOrder(replace(model, orders=[]), _normalised_unigrams(model.words, unigrams), unigrams.is_listed)

    def estimate(above: OrderColumns, entries: OrderColumns, contexts: Contexts, lower: Array) -> Estimate:
        logs = entries.log_prob[contexts.rows]
        is_kept, child_prob = ~np.isnan(logs), from_logs(logs)
        spare, lower_left = 1 - contexts.sums(child_prob), 1 - contexts.sums(lower * is_kept)
        # Seven digits cannot tell a tiny rest from none. The old weight can, if it fits as well as any other.
        old_rest = from_logs(above.log_backoff[contexts.span]) * np.maximum(lower_left, _ROUNDING)
        is_exact = (spare < EPSILON) & (np.abs(old_rest - spare) < EPSILON) & (not like_srilm)
        masses = Masses(np.where(is_exact, old_rest, spare), np.zeros(len(spare)), lower_left, is_exact)
        return with_backoffs(contexts, is_kept, child_prob, lower, masses)

    for above, entries in pairwise(model.orders):
        built.add_order(entries, partial(estimate, above, entries), is_top=entries is model.orders[-1])
    return built


def are_predicted(words: Strings, unigrams: Entries) -> Array:
    """Which words get a probability: those that are listed, but for the start of a sentence and the pause."""
    is_predicted = unigrams.is_listed
    is_predicted[[word for word in find_among_sorted(words, [BOS, PAUSE]) if word >= 0]] = False
    return is_predicted


def _normalised_unigrams(words: Strings, unigrams: Entries) -> Array:
    prob, is_predicted = from_logs(unigrams.log_prob), are_predicted(words, unigrams)
    if not is_predicted.any():
        raise RefusedError("the model would have no word to predict")
    return prob if abs(1 - prob.sum()) < EPSILON else with_leftover_shared(prob, is_predicted, prob == 0)
