"""The likeliest words after a context."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ngramdb.base.arrays import Array, search
from ngramdb.lm.kernels.walk import last_log_probs
from ngramdb.lm.tables import BackoffTables


class Predictor:
    """Finds the likeliest words. Backing off keeps their ranking, so it scores only the best few of each context."""

    def __init__(self, tables: BackoffTables) -> None:
        self._tables = tables

    def best(self, context: Array, n: int) -> list[tuple[str, float]]:
        """The `n` likeliest words and their log-probabilities. Ties go by word."""
        context = context[max(len(context) - self._tables.order + 1, 0) :]
        finder, candidates, taken = self._tables.finder, [], list[Array]()
        for length in range(len(context), 0, -1):
            entries = self._tables.orders[length]
            children = slice(*np.concatenate(entries.children_of(finder.find(list(context[-length:, None])))))
            words, logs = entries.word[children], entries.log_prob[children]
            if len(words):
                candidates.append(_first_not_taken(lambda most: _best(words, logs, most), taken, n))  # noqa: B023
                taken.append(words[~np.isnan(logs)] if np.isnan(logs).any() else words)
        candidates.append(_first_not_taken(lambda most: self._unigrams_by_rank[:most], taken, n))

        words = np.unique(np.concatenate(candidates))
        logs = last_log_probs(
            finder.plan.array, np.column_stack([np.tile(context, (len(words), 1)), words]).astype(np.int32)
        )
        best = np.argsort(-logs, kind="stable")[:n]
        best = best[np.isfinite(logs.take(best))]
        return list(zip(self._tables.words.take(words.take(best)).to_pylist(), logs.take(best).tolist(), strict=True))

    @cached_property
    def _unigrams_by_rank(self) -> Array:
        return np.argsort(-self._tables.orders[0].log_prob, kind="stable").astype(np.int32)


def _best(words: Array, logs: Array, most: int) -> Array:
    negated = -logs  # So NaN sorts last.
    if most < len(words):
        rows = np.flatnonzero(~(negated > np.partition(negated, most - 1)[most - 1]))
        words, negated = words.take(rows), negated.take(rows)
    return words.take(np.argsort(negated, kind="stable")[:most])


def _first_not_taken(ranked: Callable[[int], Array], taken: list[Array], n: int) -> Array:
    """The `n` best words that no longer context has taken. `ranked(k)` gives the `k` best, in order."""
    most = 8 * n
    while True:
        words = free = ranked(most)
        for taken_words in taken:
            free = free[search(taken_words, free) < 0]
        if len(free) >= n or len(words) < most:
            return free[:n]
        most *= 8
