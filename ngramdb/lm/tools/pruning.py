"""Makes a model smaller: by entropy (Stolcke 1998), and by dropping what backing off would make likelier."""

from collections.abc import Sequence

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.errors import RefusedError
from ngramdb.base.resources import Resources
from ngramdb.base.settings import BOS, EOS, UNK
from ngramdb.base.strings import find_among_sorted, strings
from ngramdb.lm.estimate.words import CAPITAL_UNK
from ngramdb.lm.normalising import listing_only, renormalised, with_new_backoffs
from ngramdb.lm.options import Pruning
from ngramdb.lm.suffixes import Contexts, LinkedTables, linked, whole_contexts
from ngramdb.lm.tables import UNLISTED, BackoffTables, from_logs

_ROUNDING_OF_LOGS = 2e-6


def pruned_by_entropy(
    tables: BackoffTables, pruning: Pruning, history: BackoffTables | None, resources: Resources, *, like_srilm: bool
) -> BackoffTables:
    model = linked(tables, resources)
    context_logs = None if history is None else _context_logs_by(history, model, resources, like_srilm)
    return pruned(model, pruning, context_logs, resources, like_srilm=like_srilm)


def pruned(
    model: LinkedTables,
    pruning: Pruning,
    context_logs: Sequence[Array] | None,
    resources: Resources,
    *,
    like_srilm: bool,
) -> BackoffTables:
    """Prunes by entropy. `context_logs` has how likely each context is, by order; by default the model says."""
    logs = model.log_probs()
    if context_logs is None:
        context_logs = _chained(model, logs)
    worths = [np.full(entries.size, np.inf, np.float32) for entries in model.orders]
    for depth in range(pruning.min_order - 1, len(worths)):
        _fill_in_losses(worths[depth], model, depth, logs[depth - 1], context_logs[depth - 1], resources)
    del logs, context_logs
    # An n-gram stays for as long as a longer one that needs it does.
    for depth in range(len(worths) - 1, 1, -1):
        np.maximum.at(worths[depth - 1], model.orders[depth].parent, worths[depth])
        if not like_srilm:
            np.maximum.at(worths[depth - 1], model.suffixes[depth], worths[depth])
    tables = BackoffTables(model.words, model.orders).keeping(_chosen(worths, model, pruning))
    return renormalised(tables, resources, like_srilm=like_srilm)


def _context_logs_by(
    history: BackoffTables, model: LinkedTables, resources: Resources, like_srilm: bool
) -> list[Array]:
    """Each context's log-probability by `history`, in which a word that it lacks is the unknown word.

    Where it gives a word no probability, SRILM drops all that follows. We ask the model itself.
    """
    word_ids, unk = history.word_ids(model.words), history.word_ids(strings([UNK, CAPITAL_UNK])).max()
    contexts = LinkedTables(model.words, model.orders[:-1], model.suffixes)
    word_ids = np.where(word_ids < 0, unk, word_ids)
    logs = [log_prob for log_prob, _ in contexts.under(history.trimmed(), word_ids, resources)]
    if not like_srilm:
        logs = [
            np.where(np.isneginf(by_history), by_model, by_history)
            for by_history, by_model in zip(logs, model.log_probs(), strict=False)
        ]
    return _chained(model, logs)


def without_low_probs(tables: BackoffTables, resources: Resources, *, like_srilm: bool) -> BackoffTables:
    """Drops n-grams that backing off would make likelier. That changes the back-offs, so it takes several rounds."""
    model = linked(tables, resources)
    while True:
        filled, is_listed = with_new_backoffs(model, resources, like_srilm)
        orders, has_changed = [filled.orders[0]._replace(log_prob=model.orders[0].log_prob)], False
        for above, entries, suffix, listed in zip(
            filled.orders, filled.orders[1:], model.suffixes[1:], is_listed[1:], strict=False
        ):
            by_backing_off = above.log_backoff.take(entries.parent) + above.log_prob.take(suffix)
            is_low = listed & (entries.log_prob < by_backing_off - _ROUNDING_OF_LOGS)
            orders.append(entries._replace(log_prob=np.where(listed & ~is_low, entries.log_prob, UNLISTED)))
            has_changed |= bool(is_low.any())
        if not has_changed:
            return listing_only(filled, is_listed, model.suffixes, like_srilm=like_srilm)
        model = LinkedTables(model.words, orders, model.suffixes)


def _chained(model: LinkedTables, logs: Sequence[Array]) -> list[Array]:
    """Each context's log-probability, as the sum of its words'. A sentence starts as often as one ends."""
    if len(model.orders) < 2:
        return []
    chained, (bos, eos) = [logs[0].copy()], find_among_sorted(model.words, [BOS, EOS])
    if bos >= 0:
        chained[0][bos] = logs[0][eos] if eos >= 0 else 0
    for entries, level_logs in zip(model.orders[1:-1], logs[1:], strict=False):
        chained.append(chained[-1].take(entries.parent) + level_logs)
    return chained


def _fill_in_losses(
    losses: Array, model: LinkedTables, depth: int, lower_logs: Array, context_logs: Array, resources: Resources
) -> None:
    """Sets `losses` to the share by which the perplexity would rise without each n-gram."""
    entries = model.orders[depth]

    def fill(rows: slice) -> None:
        contexts, log_prob = Contexts.of(entries.parent, rows), entries.log_prob[rows]
        lower_log, is_listed = lower_logs.take(model.suffixes[depth][rows]), ~np.isnan(log_prob)
        prob, lower = from_logs(log_prob), from_logs(lower_log)
        left, lower_left = (
            np.maximum(1 - contexts.sums(probs), 0).take(contexts.of_row) for probs in (prob, lower * is_listed)
        )
        old_backoff = model.orders[depth - 1].log_backoff.take(entries.parent[rows])
        with np.errstate(all="ignore"):
            backoff = np.log10((left + prob) / (lower_left + lower))
            change = np.where(prob > 0, prob * (lower_log + backoff - log_prob), 0)
            change += np.where(np.isfinite(old_backoff) & (left > 0), left * (backoff - old_backoff), 0)
            loss = np.expm1(-np.log(10) * from_logs(context_logs.take(entries.parent[rows])) * change)
            losses[rows] = np.where(is_listed, np.where(np.isnan(loss), np.inf, loss), -np.inf)

    list(resources.map(fill, whole_contexts(entries.parent)))


def _chosen(worths: list[Array], model: LinkedTables, pruning: Pruning) -> list[Array]:
    """Marks the n-grams that stay. In a tie for the last places the shorter stay, as the longer may need them."""
    least = np.finfo(np.float32).min if pruning.threshold is None else pruning.threshold
    chosen = [np.greater_equal(worth, np.float64(least)) for worth in worths]
    if pruning.max_ngrams is None:
        return chosen
    words = int(model.orders[0].is_listed.sum())
    room = pruning.max_ngrams - words
    if room < 0:
        raise RefusedError(
            f"the model's {words:,} words alone are more than {pruning.max_ngrams:,} n-grams; restrict its vocabulary"
        )
    candidates = np.concatenate(
        [worths[0][:0], *(worth[rows] for worth, rows in zip(worths[1:], chosen[1:], strict=True))]
    )
    if len(candidates) > room:
        candidates.partition(-room - 1)
        best_to_go = candidates[-room - 1]
        room -= int(np.count_nonzero(candidates > best_to_go))
        for depth, worth in enumerate(worths[1:], 1):
            chosen[depth], ties = worth > best_to_go, np.flatnonzero(worth == best_to_go)[:room]
            chosen[depth][ties], room = True, room - len(ties)
    return chosen
