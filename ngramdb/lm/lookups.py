"""Finding words and n-grams in a model, through the kernels. Words are found by KenLM's 64-bit hash."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.errors import InputError
from ngramdb.base.strings import Strings, text_and_offsets
from ngramdb.lm.kernels.finding import find_children, ids_of_hashes, insert
from ngramdb.lm.kernels.hashing import hashes_of_texts
from ngramdb.lm.kernels.plans import TABLES, DamageError, Plan
from ngramdb.lm.kernels.sorting import first_children

WORD_ENTRY = np.dtype([("key", "<u8"), ("id", "<u4")])
_SLOTS_A_WORD = 1.7


def hashes_of(words: Strings, which: Array | None = None) -> Array:
    """The hash of each word, or of those at some indexes."""
    text, offsets = text_and_offsets(words)
    which = np.arange(len(words)) if which is None else np.require(which, np.int64, ["C", "W"])
    return hashes_of_texts(text, offsets, which)


def hash_table(entries: Iterable[Array], slots: int, kind: np.dtype[np.void]) -> Array:
    """Builds a table from pieces of records with a field `key`. They must be fewer than the slots."""
    table = np.zeros(slots, kind)
    for piece in entries:
        insert(table, piece)
    return table


def word_table(hashes: Array, ids: Array, slots: int | None = None) -> Array:
    entries = np.empty(len(hashes), WORD_ENTRY)
    entries["key"], entries["id"] = hashes, ids
    return hash_table([entries], slots or int(_SLOTS_A_WORD * len(hashes)) + 1, WORD_ENTRY)


class Finder:
    """A model as the kernels see it."""

    def __init__(self, kind: int, words: Array, vocabulary_size: int, name: str = "the model") -> None:
        """`words` is a `word_table`. The orders are still to be put into the plan."""
        self.name, self.plan = name, Plan(kind)
        self.plan.record["vocabulary"] = self.plan.column(words, "key"), self.plan.column(words, "id"), vocabulary_size

    @classmethod
    def of_tables(cls, words: Strings, orders: Sequence[tuple[Array, Array, Array, Array]]) -> Finder:
        listed = np.flatnonzero(~np.isnan(orders[0][2]))
        finder = cls(TABLES, word_table(hashes_of(words, listed), listed), len(words))
        for entries in orders:
            finder.add_order(*entries)
        return finder

    def add_order(self, parent: Array, word: Array, log_prob: Array, log_backoff: Array) -> None:
        """Adds the next order of our tables."""
        plan, depth = self.plan, int(self.plan.record["order"])
        order, above = plan.record["orders"][depth], plan.record["orders"][depth - 1]
        order["key"], order["prob"], order["backoff"] = map(plan.column, (word, log_prob, log_backoff))
        if depth:
            above["first_child"] = plan.column(first_children(parent, int(above["key"]["size"])))
        plan.record["order"] += 1

    def ids_of(self, hashes: Array) -> Array:
        """The id for each hash, or -1 if the word is not listed."""
        with self.naming_damage():
            return ids_of_hashes(self.plan.array, hashes)

    def word_ids(self, words: Strings) -> Array:
        return self.ids_of(hashes_of(words))

    def children(self, order: int, parents: Array, words: Array) -> Array:
        """In our tables, the row of each parent's child in this order, or -1. Either may be -1 already."""
        parents, words = np.require(parents, np.int64, ["C", "W"]), np.require(words, np.int32, ["C", "W"])
        return find_children(self.plan.array, order - 1, parents, words)

    def find(self, columns: Sequence[Array]) -> Array:
        """In our tables, the row of each n-gram, given as columns of words, or -1."""
        rows = columns[0]
        for order, words in enumerate(columns[1:], 2):
            rows = self.children(order, rows, words)
        return rows

    @contextmanager
    def naming_damage(self) -> Iterator[None]:
        try:
            yield
        except DamageError as error:
            raise self.damaged(error) from None

    def damaged(self, problem: object) -> InputError:
        return InputError(f"{self.name} is damaged ({problem})")
