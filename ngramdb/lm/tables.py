"""A back-off model as columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ngramdb.base.arrays import Array, Groups
from ngramdb.base.settings import BOS
from ngramdb.base.strings import Strings, find_among_sorted
lazy from ngramdb.lm.lookups import Finder

UNLISTED = np.float32(np.nan)
NO_BACKOFF = np.float32(0)
_LN_10 = np.log(10)


class Entries(NamedTuple):
    """One order's n-grams, ascending by parent and word. In the first order, a word's id is its row."""

    parent: Array
    word: Array
    log_prob: Array
    """Base 10. Minus infinity for a probability of zero; NaN for an n-gram that the model does not list."""
    log_backoff: Array

    @classmethod
    def unlisted(cls, parent: Array, word: Array) -> Entries:
        return cls(parent, word, np.full(len(word), UNLISTED), np.zeros(len(word), np.float32))

    @classmethod
    def empty(cls) -> Entries:
        return cls.unlisted(np.zeros(0, np.int32), np.zeros(0, np.int32))

    @property
    def size(self) -> int:
        return len(self.word)

    @property
    def is_listed(self) -> Array:
        return ~np.isnan(self.log_prob)

    def at(self, rows: Array) -> tuple[Array, Array]:
        """The log-probabilities and back-offs of these rows. A row of -1 is not listed."""
        if not self.size:
            return Entries.unlisted(rows, rows)[2:]
        is_row = rows >= 0
        return (
            np.where(is_row, self.log_prob.take(rows), UNLISTED),
            np.where(is_row, self.log_backoff.take(rows), NO_BACKOFF),
        )

    def children_of(self, parents: Array) -> tuple[Array, Array]:
        """Where the rows of each parent's children start and end."""
        parents = parents.astype(self.parent.dtype)
        return self.parent.searchsorted(parents), self.parent.searchsorted(parents, "right")


@dataclass
class BackoffTables:
    words: Strings
    """Sorted."""
    orders: list[Entries]

    def __reduce__(self) -> tuple[Any, ...]:
        """Leaves the finder out, since it holds addresses."""
        return BackoffTables, (self.words, self.orders)

    @property
    def order(self) -> int:
        return sum(bool(entries.size) for entries in self.orders)

    @property
    def sizes(self) -> list[int]:
        """How many n-grams of each order are listed."""
        return [int(np.count_nonzero(entries.is_listed)) for entries in self.orders]

    @cached_property
    def finder(self) -> Finder:
        return Finder.of_tables(self.words, self.orders)

    def forget_finder(self) -> None:
        """Frees its memory, unless a scorer uses it."""
        vars(self).pop("finder", None)

    @property
    def listed_words(self) -> Strings:
        return self.words.filter(self.orders[0].is_listed)

    def never_predict_the_start(self) -> None:
        """Gives `<s>` a probability of zero if it has one of 1, by which KenLM says that it is never predicted."""
        (bos,), log_prob = find_among_sorted(self.words, [BOS]), self.orders[0].log_prob
        if bos >= 0 and log_prob[bos] == 0:
            log_prob[bos] = -np.inf

    def up_to(self, order: int) -> BackoffTables:
        """The model without longer n-grams or empty orders."""
        *lower, top = self.orders[: max(min(order, self.order), 1)]
        if len(lower) + 1 == len(self.orders) and not top.log_backoff.any():
            return self
        return BackoffTables(self.words, [*lower, top._replace(log_backoff=no_backoffs(top.size))])

    def trimmed(self) -> BackoffTables:
        """The model without empty orders, and without back-offs in the top one."""
        return self.up_to(self.order)


def key_of(parents: Array, words: Array, vocabulary_size: int) -> Array:
    """Packs parent and word into a number that sorts as they do. With -1 for either, it matches no n-gram."""
    keys: Array = np.multiply(parents, vocabulary_size + 1, dtype=np.int64)
    keys += words
    return keys


def united(tries: Sequence[Sequence[Entries]], vocabulary_size: int) -> Iterator[tuple[Entries, list[Array]]]:
    """Yields each order's union of the tries, all unlisted, and where each trie's rows stand in it.

    The tries have the same word ids, but may be in any order and have repeats.
    """
    places = [np.zeros(1, np.int32) for _ in tries]
    for depth in range(max(map(len, tries))):
        levels = [trie[depth] if depth < len(trie) else Entries.empty() for trie in tries]
        parent = np.concatenate([above.take(level.parent) for above, level in zip(places, levels, strict=True)])
        word = np.concatenate([level.word for level in levels])
        if depth:
            groups = Groups.by(key_of(parent, word, vocabulary_size))
            first, place = groups.first_rows, groups.of_row.astype(np.int32)
            entries = Entries.unlisted(parent.take(first), word.take(first))
            del groups, first
        else:
            every_word = np.arange(vocabulary_size, dtype=np.int32)
            entries, place = Entries.unlisted(np.zeros(vocabulary_size, np.int32), every_word), word
        places = np.split(place, np.cumsum([level.size for level in levels[:-1]], dtype=int))
        yield entries, places


def no_backoffs(size: int) -> Array:
    """A column of zeros. It takes no memory, as long as nothing is written to it."""
    return np.zeros(size, np.float32)


def backed_off(log_prob: Array, backoff_of_context: Array, log_prob_of_suffix: Array) -> Array:
    """Fills in the unlisted rows of a whole order, with their context's weight times their suffix's probability."""
    return np.where(np.isnan(log_prob), backoff_of_context + log_prob_of_suffix, log_prob)


def from_logs(logs: Array) -> Array:
    """Turns base-10 logarithms into probabilities, with 0 for NaN (unlisted)."""
    probs: Array = np.exp(np.multiply(logs, _LN_10, dtype=np.float64))
    return np.fmax(probs, 0, out=probs)


def as_logs(values: Array) -> Array:
    with np.errstate(divide="ignore"):
        logs: Array = np.log10(values).astype(np.float32)
    return logs
