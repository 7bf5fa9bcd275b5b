"""Makes a model smaller: by entropy (Stolcke 1998), and by dropping what backing off would make likelier."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.errors import RefusedError
from ngramdb.base.resources import Resources
from ngramdb.base.settings import BOS, CAPITAL_UNK, EOS, UNK
from ngramdb.base.strings import find_among_sorted, strings
from ngramdb.files.columns import Column
from ngramdb.lm.columns import ModelColumns
from ngramdb.lm.contexts import Contexts, from_contexts, to_contexts
from ngramdb.lm.normalising import with_new_backoffs
from ngramdb.lm.options import Pruning
from ngramdb.lm.tables import UNLISTED, BackoffTables, from_logs
from ngramdb.lm.tools.comparing import scored_by
from ngramdb.lm.workspace import Values, Workspace

_ROUNDING_OF_LOGS = 2e-6


def pruned_by_entropy(
    tables: BackoffTables, pruning: Pruning, history: BackoffTables | None, resources: Resources, *, like_srilm: bool
) -> BackoffTables:
    model = ModelColumns.of(tables, resources).linked()
    context_logs = None if history is None else _context_logs_by(history, model, like_srilm)
    return pruned(model, pruning, context_logs, like_srilm=like_srilm).loaded()


def pruned(
    model: ModelColumns, pruning: Pruning, context_logs: Sequence[Column] | None, *, like_srilm: bool
) -> ModelColumns:
    """Prunes a linked model by entropy. `context_logs` has how likely each context is; by default the model says."""
    worths = _losses(model, pruning, context_logs)
    # An n-gram stays for as long as a longer one that needs it does.
    for depth in range(len(model.orders) - 1, 1, -1):
        worth = worths[depth].__getitem__
        to_contexts(model.orders[depth].parent, np.maximum, worth, worths[depth - 1], model.workspace)
        if not like_srilm:
            model.suffixes[depth].to_suffixes(np.maximum, worth, np.float32, worths[depth - 1])
    left = model.keeping(np.ones(len(model.words), bool), _chosen(list(worths.values()), model, pruning))
    return with_new_backoffs(left.linked(), like_srilm).finish(like_srilm=like_srilm)


def _context_logs_by(history: BackoffTables, model: ModelColumns, like_srilm: bool) -> list[Column]:
    """Each context's log-probability by `history`, in which a word that it lacks is the unknown word.

    Where it gives a word no probability, SRILM drops all that follows. We ask the model itself.
    """
    word_ids, unk = history.finder.word_ids(model.words), history.finder.word_ids(strings([UNK, CAPITAL_UNK])).max()
    contexts = replace(model, orders=model.orders[:-1])
    word_ids = np.where(word_ids < 0, unk, word_ids)
    logs = [log_prob for log_prob, _ in scored_by(history.trimmed(), word_ids, contexts)]
    if not like_srilm:
        logs = [
            np.where(np.isneginf(by_history), by_model[:], by_history)
            for by_history, by_model in zip(logs, model.log_probs(), strict=False)
        ]
    return _chained(model, logs)


def without_low_probs(tables: BackoffTables, resources: Resources, *, like_srilm: bool) -> BackoffTables:
    """Drops n-grams that backing off would make likelier. That changes the back-offs, so it takes several rounds."""
    model = ModelColumns.of(tables, resources).linked()
    while True:
        built = with_new_backoffs(model, like_srilm)
        log_probs = [
            _without_low_probs(built.model, depth, built.are_kept[depth]) for depth in range(1, len(model.orders))
        ]
        orders = [
            entries._replace(log_prob=log_prob)
            for entries, log_prob in zip(built.model.orders, [model.orders[0].log_prob, *log_probs], strict=True)
        ]
        if replace(model, orders=orders).sizes == model.sizes:
            return built.finish(like_srilm=like_srilm).loaded()
        model = replace(model, orders=orders)


def _without_low_probs(model: ModelColumns, depth: int, is_listed: Column) -> Column:
    """An order's log-probabilities, but only of the listed n-grams that backing off would not make likelier."""
    above, entries, suffixes = model.orders[depth - 1], model.orders[depth], model.suffixes[depth]
    backoff, lower = from_contexts(entries.parent, above.log_backoff), suffixes.from_suffixes(above.log_prob)

    def log_probs(rows: slice) -> Array:
        log_prob = entries.log_prob[rows]
        is_low = log_prob < backoff(rows) + lower(rows) - _ROUNDING_OF_LOGS
        return np.where(is_listed[rows] & ~is_low, log_prob, UNLISTED)

    return model.workspace.computed(log_probs, entries.size, np.float32, suffixes.pieces)


def _chained(model: ModelColumns, logs: Sequence[Column]) -> list[Column]:
    """Each context's log-probability, as the sum of its words'. A sentence starts as often as one ends."""
    if len(model.orders) < 2:
        return []
    unigram_logs, (bos, eos) = logs[0][:].copy(), find_among_sorted(model.words, [BOS, EOS])
    if bos >= 0:
        unigram_logs[bos] = unigram_logs[eos] if eos >= 0 else 0

    def extended(of_context: Values, of_word: Column) -> Column:
        return model.workspace.computed(lambda rows: of_context(rows) + of_word[rows], len(of_word), np.float32)

    chained: list[Column] = [unigram_logs]
    for entries, level_logs in zip(model.orders[1:-1], logs[1:], strict=False):
        chained.append(extended(from_contexts(entries.parent, chained[-1]), level_logs))
    return chained


def _losses(model: ModelColumns, pruning: Pruning, context_logs: Sequence[Column] | None) -> dict[int, Column]:
    """By depth: the share by which the perplexity would rise without each n-gram above the unigrams."""
    logs, losses = model.log_probs(), {}
    if context_logs is None:
        context_logs = _chained(model, logs)
    for depth, entries in enumerate(model.orders[1:], 1):
        if depth + 1 < pruning.min_order:
            never = np.broadcast_to(np.inf, entries.size).__getitem__
            losses[depth] = model.workspace.computed(never, entries.size, np.float32)
        else:
            losses[depth] = _losses_of_order(model, depth, logs[depth - 1], context_logs[depth - 1])
    return losses


def _losses_of_order(model: ModelColumns, depth: int, lower_logs: Column, context_logs: Column) -> Column:
    entries, suffixes = model.orders[depth], model.suffixes[depth]
    of_suffix, losses = suffixes.from_suffixes(lower_logs), model.workspace.zeros(entries.size, np.float32)

    def fill(rows: slice) -> None:
        contexts, log_prob = Contexts.of(entries.parent, rows), entries.log_prob[rows]
        lower_log, is_listed = of_suffix(rows), ~np.isnan(log_prob)
        prob, lower = from_logs(log_prob), from_logs(lower_log)
        left, lower_left = (
            np.maximum(1 - contexts.sums(probs), 0).take(contexts.of_row) for probs in (prob, lower * is_listed)
        )
        old_backoff = model.orders[depth - 1].log_backoff[contexts.span].take(contexts.of_row)
        with np.errstate(all="ignore"):
            backoff = np.log10((left + prob) / (lower_left + lower))
            change = np.where(prob > 0, prob * (lower_log + backoff - log_prob), 0)
            change += np.where(np.isfinite(old_backoff) & (left > 0), left * (backoff - old_backoff), 0)
            loss = np.expm1(-np.log(10) * from_logs(context_logs[contexts.span].take(contexts.of_row)) * change)
            losses[rows] = np.where(is_listed, np.where(np.isnan(loss), np.inf, loss), -np.inf)

    model.workspace.for_each(fill, suffixes.pieces, f"pruning {depth + 1}-grams")
    return losses


def _chosen(worths: list[Column], model: ModelColumns, pruning: Pruning) -> list[Values]:
    """Marks the n-grams that stay. In a tie for the last places the shorter stay, as the longer may need them."""
    least = np.float64(np.finfo(np.float32).min if pruning.threshold is None else pruning.threshold)
    chosen: list[Values] = [partial(_is_at_least, least, worth) for worth in worths]
    if pruning.max_ngrams is None:
        return chosen
    words = int(model.orders[0].is_listed(slice(None)).sum())
    room = pruning.max_ngrams - words
    if room < 0:
        raise RefusedError(
            f"the model's {words:,} words alone are more than {pruning.max_ngrams:,} n-grams; restrict its vocabulary"
        )
    best = _best(worths, least, room + 1, model.workspace)
    if len(best) <= room:
        return chosen
    best_to_go, chosen = best.min(), []
    room -= int(np.count_nonzero(best > best_to_go))
    for worth in worths:
        stays = model.workspace.zeros(len(worth), bool)
        for rows in model.workspace.pieces(len(worth)):
            piece = worth[rows]
            is_better, ties = piece > best_to_go, np.flatnonzero(piece == best_to_go)[:room]
            is_better[ties], room = True, room - len(ties)
            stays[rows] = is_better
        chosen.append(stays.__getitem__)
    return chosen


def _is_at_least(least: np.float64, worth: Column, rows: slice) -> Array:
    return worth[rows] >= least


def _best(worths: list[Column], least: np.float64, how_many: int, workspace: Workspace) -> Array:
    """The highest worths of those that reach `least`, in no order. Up to twice as many are held at a time."""

    def cut_down(pieces: list[Array]) -> Array:
        joined = np.concatenate(pieces)
        if len(joined) > how_many:
            joined.partition(-how_many)
        return joined[-how_many:].copy()

    held, size = [np.zeros(0, np.float32)], 0
    for worth in worths:
        for piece in map(worth.__getitem__, workspace.pieces(len(worth))):
            held.append(piece[piece >= least])
            size += len(held[-1])
            if size > 2 * how_many:
                held, size = [cut_down(held)], how_many
    return cut_down(held)
