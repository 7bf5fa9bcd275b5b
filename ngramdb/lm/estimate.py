"""A back-off model from a whole trie of counts, an order at a time."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ngramdb.arrays import Array, Strings, positions_in, search, strings, sums_by
from ngramdb.batch import END, Level, with_ancestors, word_columns
from ngramdb.formats.backoff import BackoffTables, Entries
from ngramdb.lm.contexts import Estimator
from ngramdb.lm.fitness import check_fitness
from ngramdb.lm.options import Smoothing
from ngramdb.lm.smoothing import rule_for
from ngramdb.parallel import ordered_map
from ngramdb.settings import BOS, EOS, PAUSE, Settings

log = logging.getLogger(__name__)
_ROWS_A_PART = 2**17


@dataclass(frozen=True)
class Recipe:
    smoothings: Sequence[Smoothing]
    """One for each order."""
    predicts_unk: bool
    like_srilm: bool
    force: bool


def estimate(
    words: Strings, in_vocabulary: Array, levels: list[Level], settings: Settings, recipe: Recipe, *, was_pruned: bool
) -> BackoffTables:
    """`levels` are merged, hold doubles, and are used up. `words` include the special ones."""
    bos, eos, unk, pause = positions_in(strings([BOS, EOS, settings.unk, PAUSE]), words)
    is_predicted = in_vocabulary.copy()
    for level in levels:
        is_predicted[level.word] = True
    is_predicted[[word for word in (bos, pause, *[unk] * (not recipe.predicts_unk)) if word >= 0]] = False

    _give_each_word_a_unigram(levels, len(words))
    suffixes = _link_suffixes(levels, len(words))
    marks = (
        bos if settings.sos and levels[0].counts[bos] else None,
        eos if settings.eos and levels[0].counts[eos] else None,
    )
    smoothings = recipe.smoothings[: len(levels)]
    check_fitness(
        levels,
        suffixes,
        smoothings,
        fractional=settings.fractional,
        was_pruned=was_pruned,
        marks=marks,
        force=recipe.force,
    )

    tables = BackoffTables(words, [])
    fallbacks = defaultdict(list)
    is_kept = []
    model_counts = _model_counts(levels, suffixes, smoothings, is_predicted)
    usable_contexts = _usable_contexts(levels, eos, banned=None if recipe.predicts_unk else unk)
    for order, (smoothing, counts) in enumerate(zip(smoothings, model_counts, strict=True), 1):
        level = levels[order - 1] = levels[order - 1]._replace(counts=counts)
        estimator = Estimator(smoothing, rule_for(smoothing, order, counts), int(is_predicted.sum()), recipe.like_srilm)
        fallbacks[estimator.rule.fallback].append(order)
        if order == 1:
            kept, prob = is_predicted | (level.word == bos), estimator.estimate_unigrams(counts, is_predicted)
            tables.orders.append(Entries(level.parent, level.word, _log10(prob), np.zeros(level.size, np.float32)))
        else:
            kept, prob = _estimate_order(estimator, tables, level, next(usable_contexts), suffixes[order - 1], prob)
        is_kept.append(kept)
        levels[order - 1], suffixes[order - 1] = level._replace(counts=np.zeros(0)), np.zeros(0)  # Frees them.

    if notes := [f"order {', '.join(map(str, orders))} used {what}" for what, orders in fallbacks.items() if what]:
        log.warning("too little data to estimate discounts: %s", "; ".join(notes))
    return _listing_only(tables, is_kept)


def _model_counts(
    levels: list[Level], suffixes: list[Array], smoothings: Sequence[Smoothing], is_predicted: Array
) -> Iterator[Array]:
    """Each order's counts as its method sees them; 0 for an n-gram that ends in a word that is never predicted."""
    starts_predicted = is_predicted
    for depth, smoothing in enumerate(smoothings):
        counts = levels[depth].counts
        if depth:
            starts_predicted = starts_predicted[levels[depth].parent]
        if smoothing.is_kneser_ney and depth + 1 < len(levels):
            is_counted = (levels[depth + 1].counts > 0).astype(np.int32)
            np.copyto(counts, sums_by(suffixes[depth + 1], is_counted, len(counts) + 1)[:-1], where=starts_predicted)
        counts *= is_predicted.take(levels[depth].word)
        yield counts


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


def _link_suffixes(levels: list[Level], size: int) -> list[Array]:
    """For each n-gram, the row of the n-gram without its first word, or -1."""
    suffixes = [np.zeros(0), *(level.word for level in levels[1:2])]
    for shorter, level in pairwise(levels[1:]):
        keys = np.multiply(shorter.parent, size, dtype=np.int64)
        keys += shorter.word

        def find(rows: slice, keys: Array = keys, level: Level = level) -> Array:
            wanted = suffixes[-1][level.parent[rows]].astype(np.int64) * size + level.word[rows]
            return search(keys, wanted).astype(np.int32)

        suffixes.append(np.concatenate(list(ordered_map(find, _whole_contexts(level)))))
    return suffixes


def _estimate_order(
    estimator: Estimator, tables: BackoffTables, level: Level, is_usable: Array, suffix: Array, lower_prob: Array
) -> tuple[Array, Array]:
    """Adds the order to the tables, with the back-off weights below it. Returns what is kept, and the probabilities."""
    is_kept, prob, log_prob = np.empty(level.size, bool), np.empty(level.size), np.empty(level.size, np.float32)
    log_backoff = np.zeros_like(tables.orders[-1].log_backoff)

    def estimate_part(rows: slice) -> None:
        lower = lower_prob.take(suffix[rows])
        if len(lacking := np.flatnonzero(suffix[rows] < 0)):
            lower[lacking] = _backed_off(tables, level, rows.start + lacking)
        parent = level.parent[rows].astype(np.intp)
        first, last = parent[0], parent[-1]
        part = estimator.estimate(parent - first, last - first + 1, level.counts[rows] * is_usable.take(parent), lower)
        is_kept[rows], prob[rows], log_prob[rows] = part.is_kept, part.prob, _log10(part.prob)
        log_backoff[first : last + 1] = _log10(part.backoff)

    list(ordered_map(estimate_part, _whole_contexts(level)))
    tables.orders[-1] = tables.orders[-1]._replace(log_backoff=log_backoff)
    tables.orders.append(Entries(level.parent, level.word, log_prob, np.zeros(level.size, np.float32)))
    return is_kept, prob


def _backed_off(tables: BackoffTables, level: Level, rows: Array) -> Array:
    """The lower order's probability for n-grams whose suffix was never counted."""
    _, *suffix = word_columns([*tables.orders, level], rows)
    tokens = np.column_stack([np.full(len(rows), END), *suffix])
    prob: Array = 10 ** tables.log_probs(tokens.ravel()).reshape(tokens.shape)[:, -1]
    return prob


def _whole_contexts(level: Level) -> list[slice]:
    """Parts that fit the cache, and that split no context."""
    starts = np.searchsorted(level.parent, level.parent[::_ROWS_A_PART]).tolist()
    return [slice(start, end) for start, end in pairwise([*starts, level.size]) if end > start]


def _listing_only(tables: BackoffTables, is_kept: list[Array]) -> BackoffTables:
    """A context that was left out is listed all the same if it has kept children, and so is each word in it."""
    is_listed = with_ancestors([entries.parent for entries in tables.orders], is_kept)
    for entries, listed, kept in zip(tables.orders, is_listed, is_kept, strict=True):
        is_listed[0][entries.word[listed & ~kept]] = True
    for entries, listed in zip(tables.orders, is_listed, strict=True):
        entries.log_prob[~listed] = np.nan
    orders = [entries for entries, listed in zip(tables.orders, is_listed, strict=True) if listed.any()]
    return BackoffTables(tables.words, orders)


def _log10(values: Array) -> Array:
    with np.errstate(divide="ignore"):
        logs: Array = np.log10(values).astype(np.float32)
    return logs
