"""A back-off model from a whole trie of counts, an order at a time."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import partial

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.resources import Resources
from ngramdb.base.settings import BOS, EOS, PAUSE
from ngramdb.base.strings import find_among_sorted
from ngramdb.counts.value import Counts
from ngramdb.counts.windows import Marks
from ngramdb.files.columns import Column
from ngramdb.lm.columns import ModelColumns
from ngramdb.lm.contexts import Contexts
from ngramdb.lm.estimate.adjusting import adjust_counts
from ngramdb.lm.estimate.choosing import frequent_ngrams, usable_contexts, words_still_needed
from ngramdb.lm.estimate.probabilities import Estimator
from ngramdb.lm.estimate.smoothing import Rule
from ngramdb.lm.estimate.suitability import Provenance, require_suitable
from ngramdb.lm.estimate.words import ModelCounts, in_model_words, most_ngrams_of_a_text
from ngramdb.lm.normalising import Estimate, OrderByOrder
from ngramdb.lm.options import Recipe
from ngramdb.lm.suffixes import link_suffixes
from ngramdb.lm.tables import as_logs
from ngramdb.lm.tools.pruning import pruned
from ngramdb.lm.workspace import Values, Workspace

log = logging.getLogger(__name__)


def estimate_from_text(counting: AbstractContextManager[Counts], recipe: Recipe, resources: Resources) -> ModelColumns:
    """Counts a text and estimates its model. The counting's own room is free again before the estimate begins."""
    with Workspace(resources) as workspace:
        with counting as counts:
            workspace.most_ngrams = most_ngrams_of_a_text(counts)
            model_counts = in_model_words(counts, recipe, workspace)
        del counts
        return estimate(model_counts, recipe, "text")


def estimate(counts: ModelCounts, recipe: Recipe, provenance: Provenance) -> ModelColumns:
    """Estimates a model. It frees the counts as it goes."""
    words, in_vocabulary, is_seen, levels, settings, _, workspace = counts
    bos, eos, unk, pause = find_among_sorted(words, [BOS, EOS, settings.unk, PAUSE])
    is_predicted = in_vocabulary | is_seen
    never_predicted = [bos, -1 if recipe.lmplz else pause, -1 if recipe.predicts_unk else unk]
    is_predicted[[word for word in never_predicted if word >= 0]] = False

    suffixes = link_suffixes(levels, workspace)
    has_bos, has_eos = levels[0].counts[:][[bos, eos]] > 0
    marks = Marks(bos if settings.sos and has_bos else None, eos if settings.eos and has_eos else None)
    require_suitable(counts, suffixes, marks, provenance, recipe)

    # Kneser-Ney's lower orders say in how many contexts a word stands, and not how often. So these go by the counts.
    context_logs = _log_shares(counts, is_predicted) if recipe.pruning and not recipe.like_srilm else None
    smoothings = recipe.smoothings[: len(levels)]
    are_frequent = frequent_ngrams(counts, recipe)
    rules = adjust_counts(levels, suffixes, recipe, is_predicted, workspace)
    _warn_of_fallbacks(rules)
    if are_frequent[0] is not None:
        are_frequent[0] = are_frequent[0][:] | np.isin(np.arange(len(words)), [eos, unk])
        is_predicted &= in_vocabulary | words_still_needed(levels, smoothings, are_frequent, workspace)

    vocabulary_size = max(int(is_predicted.sum()), recipe.lmplz.least_vocabulary_size if recipe.lmplz else 0)
    unigrams, *longer = (
        Estimator(smoothing, rule, vocabulary_size, recipe.like_srilm, is_frequent)
        for smoothing, rule, is_frequent in zip(smoothings, rules, are_frequent, strict=True)
    )
    built = OrderByOrder(
        ModelColumns(words, [], workspace, suffixes),
        unigrams.estimate_unigrams(levels[0].counts[:], is_predicted),
        is_predicted | (levels[0].word[:] == bos),
    )
    are_usable = usable_contexts(levels, eos, None if recipe.predicts_unk else unk, workspace)
    for depth, (estimator, is_usable) in enumerate(zip(longer, are_usable, strict=False), 1):
        estimate_contexts = partial(_estimate_contexts, estimator, levels[depth].counts, is_usable)
        levels[depth] = levels[depth]._replace(counts=np.zeros(0))
        built.add_order(levels[depth], estimate_contexts, is_top=depth + 1 == len(levels))
        if not recipe.pruning and built.keeps_all(depth - 1):
            del suffixes[depth]

    model = built.finish(like_srilm=recipe.like_srilm)
    if recipe.pruning:
        model = pruned(model.trimmed(), recipe.pruning, context_logs, like_srilm=recipe.like_srilm)
    return model.without_unlisted()


def _estimate_contexts(
    estimator: Estimator, counts: Column, is_usable: Values, contexts: Contexts, lower: Array
) -> Estimate:
    usable_counts = np.multiply(counts[contexts.rows], is_usable(contexts.span).take(contexts.of_row), dtype=np.float64)
    return estimator.estimate(contexts, usable_counts, lower)


def _log_shares(counts: ModelCounts, is_predicted: Array) -> list[Column]:
    """Below the top order: the logarithm of each n-gram's count as a share of all tokens."""
    tokens = counts.levels[0].counts[:][is_predicted].sum() or 1

    def of_order(column: Column) -> Column:
        return counts.workspace.computed(lambda rows: as_logs(column[rows] / tokens), len(column), np.float32)

    return [of_order(level.counts) for level in counts.levels[:-1]]


def _warn_of_fallbacks(rules: Sequence[Rule]) -> None:
    orders_by_fallback = defaultdict(list)
    for order, rule in enumerate(rules, 1):
        if rule.fallback:
            orders_by_fallback[rule.fallback].append(str(order))
    if orders_by_fallback:
        notes = (f"order {', '.join(orders)} used {fallback}" for fallback, orders in orders_by_fallback.items())
        log.warning("too little data to estimate discounts: %s", "; ".join(notes))
