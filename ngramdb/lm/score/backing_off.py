"""The one rule by which a back-off model gives probabilities."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.strings import Strings


class Scorable(Protocol):
    """A model in any form."""

    @property
    def order(self) -> int: ...

    def word_ids(self, words: Strings) -> Array:
        """Each word's id, or -1 if it is not listed."""

    def ending_at(self, tokens: Array) -> Iterator[tuple[Array, Array]]:
        """For each order: the log-probability (or NaN) and back-off (or 0) of the n-gram that ends at each token.

        No n-gram has a token of -1.
        """


def backed_off(log_prob: Array, backoff_of_context: Array, log_prob_of_suffix: Array) -> Array:
    """An n-gram that is not listed gets its context's weight times the probability of its suffix."""
    return np.where(np.isnan(log_prob), backoff_of_context + log_prob_of_suffix, log_prob)


def log_probs(model: Scorable, tokens: Array) -> Array:
    """Each token's log-probability after those before it. A token of -1 gets NaN, and no context reaches past it."""
    orders = model.ending_at(tokens)
    result, backoff = next(orders)
    result = result.astype(np.float64)
    for log_prob, next_backoff in orders:
        result[1:], backoff = backed_off(log_prob[1:], backoff[:-1], result[1:]), next_backoff
    return result


def matched_orders(model: Scorable, tokens: Array) -> Array:
    """The length of the longest listed n-gram that ends at each token."""
    lengths = np.zeros(len(tokens), np.int8)
    for order, (log_prob, _) in enumerate(model.ending_at(tokens), 1):
        lengths[~np.isnan(log_prob)] = order
    return lengths
