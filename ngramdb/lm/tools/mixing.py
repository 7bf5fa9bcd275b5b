"""One model from the weighted sum of several, and the weights that suit a text best."""

from collections.abc import Iterable, Sequence

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.errors import InputError, SettingsError
from ngramdb.base.resources import Resources
from ngramdb.counts.lexicon import merge_word_lists
from ngramdb.lm.columns import ModelColumns
from ngramdb.lm.normalising import with_new_backoffs
from ngramdb.lm.score.scores import Scores
from ngramdb.lm.tables import BackoffTables, as_logs, from_logs, united
from ngramdb.lm.tools.comparing import scored_by

_TOLERANCE_OF_A_SUM = 1e-3
_PRECISION = 1e-6
_MOST_ROUNDS = 10_000


def mixed(
    models: Sequence[BackoffTables], weights: Sequence[float], resources: Resources, *, like_srilm: bool
) -> BackoffTables:
    """Mixes models into one that lists all their n-grams. A model gives no probability to a word that it lacks."""
    words, ranks = merge_word_lists([model.words for model in models], resources)
    models = [model.trimmed() for model in models]
    tries = [
        [entries._replace(word=model_ranks.take(entries.word)) for entries in model.orders]
        for model, model_ranks in zip(models, ranks, strict=True)
    ]
    orders = []
    for depth, (entries, places) in enumerate(united(tries, len(words))):
        for model, place in zip(models, places, strict=True):
            if depth < len(model.orders):
                entries.log_prob[place[model.orders[depth].is_listed]] = 0
        orders.append(entries)
    del tries, places
    union = ModelColumns.of(BackoffTables(words, orders), resources).linked()

    sums = [(np.zeros(entries.size), np.zeros(entries.size, np.float32)) for entries in union.orders]
    for model, model_ranks, weight in zip(models, ranks, np.array(weights), strict=True):
        word_ids = np.full(len(words), -1, np.int32)
        word_ids[model_ranks] = np.arange(len(model_ranks))
        for totals, logs in zip(sums, scored_by(model, word_ids, union), strict=True):
            for total, model_logs in zip(totals, logs, strict=True):
                total += weight * from_logs(model_logs)
    for depth, (columns, (prob, backoff)) in enumerate(zip(union.orders, sums, strict=True)):
        columns.log_prob[:] += as_logs(prob)  # What is not listed stays so.
        union.orders[depth] = columns._replace(log_backoff=as_logs(backoff))  # Only a guide to the renormalisation.
    del sums, totals
    return with_new_backoffs(union, like_srilm).finish(like_srilm=like_srilm).loaded()


def checked_weights(weights: Sequence[float], models: int) -> Array:
    """Checks a mixture's weights, and scales rounded ones to sum to exactly 1."""
    shares = np.array(weights, float)
    if len(shares) != models or not (shares >= 0).all() or abs(shares.sum() - 1) > _TOLERANCE_OF_A_SUM:
        listed = ", ".join(f"{weight:g}" for weight in shares)
        raise SettingsError(
            f"give a weight of 0 or more for each of the {models} models, with a sum of 1, not {listed}"
        )
    shares /= shares.sum()
    return shares


def tuned_weights(blocks: Iterable[Sequence[Scores]]) -> list[float]:
    """Finds the best weights from every model's scores for each block of a text.

    As in the mixture, a model scores a word as the unknown word only if no other model has that word.
    """
    probs, repeats = [], []
    for scores in blocks:
        lacks = np.array([model_scores.is_unknown for model_scores in scores])
        is_usable = ~lacks | lacks.all(axis=0)
        probs.append(np.array([from_logs(model_scores.logprobs) for model_scores in scores]) * is_usable)
        repeats.append(scores[0].token_weights)
    if not probs:
        raise InputError("the text to tune the weights on is empty")
    equal = np.full(len(probs[0]), 1 / len(probs[0]))
    return list(best_weights(np.hstack(probs), equal, _PRECISION, np.concatenate(repeats)).tolist())


def best_weights(probs: Array, start: Array, precision: float, repeats: Array | None = None) -> Array:
    """Finds weights by expectation-maximisation. `probs` has a row for each model and a column for each token."""
    is_scored = probs.any(axis=0)
    probs, repeats = probs[:, is_scored], np.ones(is_scored.sum()) if repeats is None else repeats[is_scored]
    if not repeats.sum():
        raise InputError("no word of the text has a probability in any of the models")
    weights = start
    for _ in range(_MOST_ROUNDS):
        mixture = weights @ probs
        shares = weights * (probs @ np.divide(repeats, mixture, out=np.zeros(len(mixture)), where=mixture > 0))
        old, weights = weights, shares / (shares.sum() or 1)
        if np.abs(weights - old).max() <= precision:
            break
    return weights
