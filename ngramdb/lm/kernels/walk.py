"""The one rule by which a back-off model gives probabilities, for any number of tokens and any form of model."""

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.lm.kernels.compiling import kernel, part, small_part
from ngramdb.lm.kernels.fields import children, log_backoff_at, log_prob_at, read_soon
from ngramdb.lm.kernels.finding import probe, search
from ngramdb.lm.kernels.hashing import with_a_word_before
from ngramdb.lm.kernels.plans import LOOKUP, PROBING, TABLES, Record

_LOG_ZERO = -99


@part
def find_ngrams(model: Record, rows: Array, lookups: Array, count: int) -> None:
    """Finds the n-grams that end at each of `count` tokens. `rows[0]` has their ids, and no context reaches past a -1.

    It fills in `rows[depth]`, with -1 where the model has no row. Our tables hang an n-gram under its context, and
    KenLM's trie under its suffix. Its hash tables extend the suffix's key.
    """
    ids = rows[0]
    for at in range(count):
        lookups[at].key = ids[at]
    for depth in range(1, model.order):
        above, order, shorter = model.orders[depth - 1], model.orders[depth], rows[depth - 1]
        if model.kind != PROBING:
            for at in range(count):
                read_soon(above.first_child, max(shorter[at], 0))
        for at in range(count):
            lookup = lookups[at]
            lookup.row, lookup.size = 0, 0
            if at < depth or shorter[at - 1] < 0 or (ids[at] if model.kind == TABLES else shorter[at]) < 0:
                continue
            if model.kind == PROBING:
                lookup.key, lookup.size = with_a_word_before(lookup.key, ids[at - depth]), 1
            else:
                parent, lookup.key = (
                    (shorter[at - 1], ids[at]) if model.kind == TABLES else (shorter[at], ids[at - depth])
                )
                lookup.row, lookup.size = children(above, parent, order)
        if model.kind == PROBING:
            probe(order.key, lookups, count)
        else:
            search(order.key, lookups, count)
        for at in range(count):
            rows[depth, at] = lookups[at].row
            if model.kind == TABLES:
                read_soon(order.prob, max(lookups[at].row, 0))


@small_part
def back_off(model: Record, rows: Array, at: int) -> tuple[float, int]:
    """A token's log-probability, and the length of the n-gram that it is from. Without an id, those are NaN and 0.

    It is that of the longest listed n-gram, with the back-off weights of the contexts that are too long for that.
    """
    matched, log_prob = model.order, np.nan
    while matched:
        if rows[matched - 1, at] >= 0:
            log_prob = _with_zeros(model, log_prob_at(model.orders[matched - 1], rows[matched - 1, at]))
            if not np.isnan(log_prob):
                break
        matched -= 1
    for depth in range(max(matched - 1, 0), model.order - 1 if at else 0):
        if rows[depth, at - 1] >= 0:
            log_backoff = _with_zeros(model, log_backoff_at(model.orders[depth], rows[depth, at - 1]))
            log_prob = added(model, log_prob, log_backoff)
    return log_prob, matched


@small_part
def added(model: Record, first: float, second: float) -> float:
    """Adds two logarithms. KenLM does so in 32 bits."""
    return np.float64(np.float32(first + second)) if model.is_literal else first + second


@small_part
def _with_zeros(model: Record, log: np.float32) -> float:
    return -np.inf if log <= _LOG_ZERO and not model.is_literal else np.float64(log)


@kernel
def last_log_probs(plan: Array, ngrams: Array) -> Array:
    """The log-probability of each row's last id, after the others."""
    model, logs, length = plan[0], np.empty(len(ngrams)), ngrams.shape[1]
    rows, lookups = np.empty((model.order, length), np.int64), np.empty(length, LOOKUP)
    for ngram in range(len(ngrams)):
        for at in range(length):
            rows[0, at] = ngrams[ngram, at]
        find_ngrams(model, rows, lookups, length)
        logs[ngram] = back_off(model, rows, length - 1)[0]
    return logs
