"""A back-off model as columns, and the one rule by which it gives probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ngramdb.base.arrays import Array, Strings, search


class Entries(NamedTuple):
    """One order's n-grams, ascending by parent and word. In the first order, a word's id is its row."""

    parent: Array
    word: Array
    log_prob: Array
    """Base 10. Minus infinity for a probability of zero; NaN for an n-gram that the model does not list."""
    log_backoff: Array


@dataclass
class BackoffTables:
    words: Strings
    orders: list[Entries]
    _keys: dict[int, Array] = field(default_factory=dict, init=False)

    def children(self, order: int, parents: Array, words: Array) -> Array:
        """The row of each parent's child in this order, or -1. Either may be -1 already."""
        if order not in self._keys:
            self._keys[order] = self.key(*self.orders[order - 1][:2])
        rows = np.full(len(words), -1)
        possible = np.flatnonzero((parents >= 0) & (words >= 0))
        rows[possible] = search(self._keys[order], self.key(parents[possible], words[possible]))
        return rows

    def key(self, parents: Array, words: Array) -> Array:
        keys: Array = parents.astype(np.int64) * len(self.words) + words
        return keys

    def find(self, columns: Sequence[Array]) -> Array:
        """The row of each n-gram, given as columns of words, or -1."""
        rows = columns[0]
        for order, words in enumerate(columns[1:], 2):
            rows = self.children(order, rows, words)
        return rows

    def log_probs(self, tokens: Array) -> Array:
        """Of each token after those before it. A token of -1 has none (NaN), and no context reaches past it."""
        rows = tokens
        result = np.where(tokens >= 0, self.orders[0].log_prob[tokens], np.nan).astype(np.float64)
        for order in range(2, len(self.orders) + 1):
            contexts = np.append(-1, rows)[:-1]
            known = np.flatnonzero(contexts >= 0)
            result[known] += self.orders[order - 2].log_backoff[contexts[known]]
            rows = self.children(order, contexts, tokens)
            found = np.flatnonzero(rows >= 0)
            own = self.orders[order - 1].log_prob[rows[found]]
            result[found] = np.where(np.isnan(own), result[found], own)
        return result
