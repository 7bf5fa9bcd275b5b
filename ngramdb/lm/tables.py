"""A back-off model as columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ngramdb.base.arrays import Array, Groups, search
from ngramdb.base.strings import Strings
from ngramdb.lm.word_index import WordIndex, hashes_of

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
    _keys: dict[int, Array] = field(default_factory=dict, init=False)

    @property
    def order(self) -> int:
        return sum(bool(entries.size) for entries in self.orders)

    @property
    def sizes(self) -> list[int]:
        """How many n-grams of each order are listed."""
        return [int(np.count_nonzero(entries.is_listed)) for entries in self.orders]

    @cached_property
    def index(self) -> WordIndex:
        listed = self.orders[0].is_listed
        return WordIndex.of(self.words.filter(listed), np.flatnonzero(listed))

    def word_ids(self, words: Strings) -> Array:
        return self.index.ids_of(hashes_of(words))

    def ending_at(self, tokens: Array) -> Iterator[tuple[Array, Array]]:
        rows = tokens
        for order, entries in enumerate(self.orders, 1):
            if order > 1:
                rows = self.children(order, np.concatenate(([-1], rows))[:-1], tokens)
            yield entries.at(rows)

    def children(self, order: int, parents: Array, words: Array) -> Array:
        """The row of each parent's child in this order, or -1. Either may be -1 already."""
        return search(self.keys(order), key_of(parents, words, len(self.words)))

    def keys(self, order: int) -> Array:
        if order not in self._keys:
            self._keys[order] = key_of(*self.orders[order - 1][:2], len(self.words))
        return self._keys[order]

    def find(self, columns: Sequence[Array]) -> Array:
        """The row of each n-gram, given as columns of words, or -1."""
        rows = columns[0]
        for order, words in enumerate(columns[1:], 2):
            rows = self.children(order, rows, words)
        return rows

    def up_to(self, order: int) -> BackoffTables:
        """A copy without longer n-grams or empty orders."""
        *lower, top = self.orders[: max(min(order, self.order), 1)]
        return BackoffTables(self.words, [*lower, top._replace(log_backoff=np.zeros(top.size, np.float32))])

    def trimmed(self) -> BackoffTables:
        """A copy without empty orders, and without back-offs in the top one."""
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


def from_logs(logs: Array) -> Array:
    """Turns base-10 logarithms into probabilities, with 0 for NaN (unlisted)."""
    probs: Array = np.exp(np.multiply(logs, _LN_10, dtype=np.float64))
    return np.fmax(probs, 0, out=probs)


def as_logs(values: Array) -> Array:
    with np.errstate(divide="ignore"):
        logs: Array = np.log10(values).astype(np.float32)
    return logs
