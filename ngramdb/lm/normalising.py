"""Makes every context of a model sum to 1. Estimating, pruning, mixing and restricting all end here."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.errors import RefusedError
from ngramdb.base.resources import Resources
from ngramdb.base.settings import BOS, PAUSE
from ngramdb.base.strings import Strings, find_among_sorted
from ngramdb.lm.estimate.smoothing import EPSILON
from ngramdb.lm.suffixes import Contexts, LinkedTables, linked, whole_contexts
from ngramdb.lm.tables import UNLISTED, BackoffTables, Entries, as_logs, from_logs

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


def add_order(
    tables: BackoffTables, parent: Array, word: Array, estimate: Callable[[Contexts], Estimate], resources: Resources
) -> tuple[Array, Array]:
    """Appends an order, and sets the back-offs of the one below. Returns the kept rows' mask and the probabilities."""
    is_kept, prob, log_prob = np.empty(len(word), bool), np.empty(len(word)), np.empty(len(word), np.float32)
    log_backoff = np.zeros_like(tables.orders[-1].log_backoff)

    def fill(rows: slice) -> None:
        contexts = Contexts.of(parent, rows)
        result = estimate(contexts)
        is_kept[rows], prob[rows], log_prob[rows] = result.is_kept, result.prob, as_logs(np.minimum(result.prob, 1))
        log_backoff[contexts.span] = as_logs(result.backoff)

    list(resources.map(fill, whole_contexts(parent)))
    tables.orders[-1] = tables.orders[-1]._replace(log_backoff=log_backoff)
    tables.orders.append(Entries(parent, word, log_prob, np.zeros(len(word), np.float32)))
    return is_kept, prob


def listing_only(
    tables: BackoffTables, is_listed: list[Array], suffixes: Sequence[Array], *, like_srilm: bool
) -> BackoffTables:
    """Unlists all but the kept n-grams, their contexts, and their suffixes, on which KenLM and PocketSphinx rely.

    The only suffix that SRILM lists is the last word. `suffixes` may be empty for an order where all of them are kept.
    """
    orders = tables.orders
    for depth in range(len(orders) - 1, 0, -1):
        if is_listed[depth - 1].all():
            continue
        listed = is_listed[depth]
        is_listed[depth - 1][orders[depth].parent[listed]] = True
        if like_srilm:
            is_listed[0][orders[depth].word[listed]] = True
        elif len(suffixes[depth]):
            is_listed[depth - 1][suffixes[depth][listed]] = True
    for entries, listed in zip(orders, is_listed, strict=True):
        np.copyto(entries.log_prob, UNLISTED, where=~listed)
    orders = [entries for entries, listed in zip(orders, is_listed, strict=True) if listed.any()]
    if len(orders) < len(is_listed):
        orders[-1].log_backoff[:] = 0  # Where a higher order came out empty, rounding may have left a trace.
    if len(orders) == 1 and not like_srilm:  # KenLM loads no model without a section of bigrams.
        orders.append(Entries.empty())
    return BackoffTables(tables.words, orders)


def renormalised(tables: BackoffTables, resources: Resources, *, like_srilm: bool) -> BackoffTables:
    model = linked(tables, resources)
    return listing_only(*with_new_backoffs(model, resources, like_srilm), model.suffixes, like_srilm=like_srilm)


def with_new_backoffs(model: LinkedTables, resources: Resources, like_srilm: bool) -> tuple[BackoffTables, list[Array]]:
    """Returns tables with new back-offs and every row's probability (backed off if need be), and the listed rows."""
    unigrams = model.orders[0]
    prob, is_listed = _normalised_unigrams(model), [unigrams.is_listed]
    tables = BackoffTables(model.words, [Entries(*unigrams[:2], as_logs(prob), np.zeros(unigrams.size, np.float32))])

    def estimate(contexts: Contexts) -> Estimate:
        logs, lower = entries.log_prob[contexts.rows], prob.take(suffix[contexts.rows])
        is_kept, child_prob = ~np.isnan(logs), from_logs(logs)
        spare, lower_left = 1 - contexts.sums(child_prob), 1 - contexts.sums(lower * is_kept)
        # Seven digits cannot tell a tiny rest from none. The old weight can, if it fits as well as any other.
        old_rest = from_logs(above.log_backoff[contexts.span]) * np.maximum(lower_left, _ROUNDING)
        is_exact = (spare < EPSILON) & (np.abs(old_rest - spare) < EPSILON) & (not like_srilm)
        masses = Masses(np.where(is_exact, old_rest, spare), np.zeros(len(spare)), lower_left, is_exact)
        return with_backoffs(contexts, is_kept, child_prob, lower, masses)

    for above, entries, suffix in zip(model.orders, model.orders[1:], model.suffixes[1:], strict=False):  # noqa: B007
        is_kept, prob = add_order(tables, entries.parent, entries.word, estimate, resources)
        is_listed.append(is_kept)
    return tables, is_listed


def are_predicted(words: Strings, unigrams: Entries) -> Array:
    """Which words get a probability: those that are listed, but for the start of a sentence and the pause."""
    is_predicted = unigrams.is_listed
    is_predicted[[word for word in find_among_sorted(words, [BOS, PAUSE]) if word >= 0]] = False
    return is_predicted


def _normalised_unigrams(model: LinkedTables) -> Array:
    prob, is_predicted = from_logs(model.orders[0].log_prob), are_predicted(model.words, model.orders[0])
    if not is_predicted.any():
        raise RefusedError("the model would have no word to predict")
    return prob if abs(1 - prob.sum()) < EPSILON else with_leftover_shared(prob, is_predicted, prob == 0)
