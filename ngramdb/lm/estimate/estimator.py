"""A back-off model from a whole trie of counts, an order at a time."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from ngramdb.base.arrays import Array, sums_by
from ngramdb.base.resources import Resources
from ngramdb.base.settings import BOS, EOS, PAUSE
from ngramdb.base.strings import find_among_sorted
from ngramdb.counts.batch import Level
from ngramdb.counts.windows import Marks
from ngramdb.lm.estimate.contexts import Estimator
from ngramdb.lm.estimate.smoothing import Rule, rule_for
from ngramdb.lm.estimate.suitability import Provenance, require_suitable
from ngramdb.lm.estimate.words import ModelCounts
from ngramdb.lm.normalising import Estimate, add_order, listing_only
from ngramdb.lm.options import Recipe, Smoothing
from ngramdb.lm.suffixes import Contexts, LinkedTables, link_suffixes
from ngramdb.lm.tables import BackoffTables, Entries, as_logs
from ngramdb.lm.tools.pruning import pruned

log = logging.getLogger(__name__)


def estimate(counts: ModelCounts, recipe: Recipe, resources: Resources, provenance: Provenance) -> BackoffTables:
    """Estimates a model. It overwrites and frees the counts as it goes."""
    words, in_vocabulary, levels, settings, _ = counts
    bos, eos, unk, pause = find_among_sorted(words, [BOS, EOS, settings.unk, PAUSE])
    is_predicted = in_vocabulary.copy()
    for level in levels[: 1 if provenance == "text" else None]:  # In a text, each word is a unigram too.
        is_predicted[level.word] = True
    never_predicted = [bos, pause] if recipe.predicts_unk else [bos, pause, unk]
    is_predicted[[word for word in never_predicted if word >= 0]] = False

    _give_each_word_a_unigram(levels, len(words))
    suffixes = link_suffixes(levels, resources)
    smoothings = recipe.smoothings[: len(levels)]
    marks = Marks(
        bos if settings.sos and levels[0].counts[bos] else None, eos if settings.eos and levels[0].counts[eos] else None
    )
    require_suitable(counts, suffixes, marks, provenance, recipe, resources)

    context_logs = None
    if recipe.pruning and not recipe.like_srilm:
        # Kneser-Ney's lower orders say in how many contexts a word stands, and not how often.
        tokens = levels[0].counts[is_predicted].sum() or 1
        context_logs = [as_logs(level.counts / tokens) for level in levels[:-1]]

    tables = BackoffTables(words, [])
    fallbacks = defaultdict(list)
    is_kept = []
    are_frequent = [
        level.counts >= smoothing.min_count if smoothing.cuts_plain_counts and not recipe.like_srilm else None
        for level, smoothing in zip(levels, smoothings, strict=True)
    ]
    rules = _adjust_counts(levels, suffixes, smoothings, is_predicted, resources)
    if are_frequent[0] is not None:
        are_frequent[0][[eos, unk]] = True
        is_predicted &= in_vocabulary | _words_still_needed(levels, smoothings, are_frequent)
    usable_contexts = _usable_contexts(levels, eos, banned=None if recipe.predicts_unk else unk)
    for order, (smoothing, rule) in enumerate(zip(smoothings, rules, strict=True), 1):
        level = levels[order - 1]
        estimator = Estimator(smoothing, rule, int(is_predicted.sum()), recipe.like_srilm, are_frequent[order - 1])
        fallbacks[estimator.rule.fallback].append(order)
        if order == 1:
            kept, prob = is_predicted | (level.word == bos), estimator.estimate_unigrams(level.counts, is_predicted)
            tables.orders.append(Entries(level.parent, level.word, as_logs(prob), np.zeros(level.size, np.float32)))
        else:
            kept, prob = _estimate_order(
                estimator, tables, level, next(usable_contexts), suffixes[order - 1], prob, resources
            )
        is_kept.append(kept)
        levels[order - 1] = level._replace(counts=np.zeros(0))  # Frees the counts.
        if not recipe.pruning and (order == 1 or is_kept[-2].all()):
            suffixes[order - 1] = np.zeros(0, np.int32)

    if notes := [f"order {', '.join(map(str, orders))} used {what}" for what, orders in fallbacks.items() if what]:
        log.warning("too little data to estimate discounts: %s", "; ".join(notes))
    tables = listing_only(tables, is_kept, suffixes, like_srilm=recipe.like_srilm)
    if not recipe.pruning:
        return tables
    model = LinkedTables(words, tables.trimmed().orders, suffixes)
    return pruned(model, recipe.pruning, context_logs, resources, like_srilm=recipe.like_srilm)


def _adjust_counts(
    levels: list[Level],
    suffixes: list[Array],
    smoothings: Sequence[Smoothing],
    is_predicted: Array,
    resources: Resources,
) -> list[Rule]:
    """Replaces each order's counts by those that its method uses, and works out its discounts from them.

    Kneser-Ney counts the distinct words before an n-gram. One that ends in a word that is never predicted gets 0.
    """
    is_counted = [level.counts > 0 for level in levels]
    starts_predicted = [is_predicted]
    for level in levels[1:-1]:
        starts_predicted.append(starts_predicted[-1].take(level.parent))

    def adjust(depth: int) -> Rule:
        counts, smoothing = levels[depth].counts, smoothings[depth]
        plain = counts * is_predicted.take(levels[depth].word) if smoothing.discounts_from_plain_counts else counts
        if smoothing.is_kneser_ney and depth + 1 < len(levels):
            before = sums_by(suffixes[depth + 1], is_counted[depth + 1].astype(np.int32), len(counts))
            np.copyto(counts, before, where=starts_predicted[depth])
        counts *= is_predicted.take(levels[depth].word)
        return rule_for(smoothing, depth + 1, plain)

    return list(resources.map(adjust, range(len(levels))))


def _words_still_needed(
    levels: list[Level], smoothings: Sequence[Smoothing], are_frequent: list[Array | None]
) -> Array:
    """Marks the words of the n-grams that pass the cut-offs. A rare word stays if a longer n-gram has a lower one."""
    is_needed_word, parents = np.zeros(levels[0].size, bool), np.zeros(0, np.int32)
    for level, smoothing, is_frequent in reversed(list(zip(levels, smoothings, are_frequent, strict=True))):
        is_needed = level.counts >= smoothing.min_count if is_frequent is None else is_frequent.copy()
        is_needed[parents] = True
        is_needed_word[level.word[is_needed]] = True
        parents = level.parent[is_needed]
    return is_needed_word


def _usable_contexts(levels: list[Level], eos: int, banned: int | None) -> Iterator[Array]:
    """For each order, the n-grams that neither end a sentence nor hold the banned word."""
    holds_banned = np.zeros(1, bool)
    for level in levels:
        if banned is not None:
            holds_banned = holds_banned[level.parent] | (level.word == banned)
        yield (level.word != eos) & ~holds_banned


def _give_each_word_a_unigram(levels: list[Level], size: int) -> None:
    seen = levels[0]
    counts = np.zeros(size, seen.counts.dtype)
    counts[seen.word] = seen.counts
    levels[0] = Level(np.zeros(size, np.int32), np.arange(size, dtype=np.int32), counts)
    if len(levels) > 1:
        levels[1] = levels[1]._replace(parent=seen.word[levels[1].parent])


def _estimate_order(
    estimator: Estimator,
    tables: BackoffTables,
    level: Level,
    is_usable: Array,
    suffix: Array,
    lower_prob: Array,
    resources: Resources,
) -> tuple[Array, Array]:
    def estimate_contexts(contexts: Contexts) -> Estimate:
        counts = level.counts[contexts.rows] * is_usable[contexts.span].take(contexts.of_row)
        return estimator.estimate(contexts, counts, lower_prob.take(suffix[contexts.rows]))

    return add_order(tables, level.parent, level.word, estimate_contexts, resources)
