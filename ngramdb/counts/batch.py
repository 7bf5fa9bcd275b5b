"""The one value that moves between files and the store: a piece of the trie, as columns."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ngramdb.base.arrays import Array, Groups, Strings, bounds_of, sums_by
from ngramdb.base.errors import CountOverflowError
from ngramdb.base.settings import COUNT_LIMIT

END = -1
"""Stands after the last word of a row."""


class Level(NamedTuple):
    """The nodes of one depth. `parent` indexes the level above, and is 0 in a batch's first level."""

    parent: Array
    word: Array
    counts: Array

    @property
    def size(self) -> int:
        return len(self.word)

    def select(self, rows: Array | slice) -> "Level":
        return Level(self.parent[rows], self.word[rows], self.counts[rows])


@dataclass(frozen=True)
class Batch:
    """Levels of nodes under the words of `prefix`. It is *merged* if each level ascends by parent and word."""

    levels: Sequence[Level]
    prefix: tuple[int, ...] = ()

    def __len__(self) -> int:
        return sum(level.size for level in self.levels)

    @classmethod
    def of_rows(cls, rows: Array, counts: Array, *, with_prefixes: bool) -> "Batch":
        """A chain of nodes for each row of words. Its count goes to the last node, or to every node."""
        levels = []
        for step in chains(rows):
            own = counts[step.row]
            levels.append(Level(step.parent, step.word, own if with_prefixes else own * step.is_last))
        return cls(levels)

    def numbered(self) -> Iterator[tuple[int, Level]]:
        """Each level, with the length of its n-grams."""
        return enumerate(self.levels, len(self.prefix) + 1)

    def renamed(self, new_ids: Array) -> "Batch":
        levels = [level._replace(word=new_ids.take(level.word)) for level in self.levels]
        return Batch(levels, tuple(int(new_ids[word]) for word in self.prefix))

    def rooted(self) -> "Batch":
        """The same n-grams under the root, with the prefix as nodes of count 0."""
        chain = [
            Level(np.zeros(1, np.int64), np.array([word]), np.zeros(1, self.levels[0].counts.dtype))
            for word in self.prefix
        ]
        return Batch([*chain, *self.levels])

    def joined(self, other: "Batch") -> "Batch":
        """The nodes of both, which have the same prefix. The other is no deeper."""
        levels, offset = list(self.levels), 0
        for depth, theirs in enumerate(other.levels):
            moved = theirs._replace(parent=theirs.parent + offset)
            levels[depth], offset = Level(*map(np.append, levels[depth], moved)), levels[depth].size
        return Batch(levels, self.prefix)

    def merged(self) -> "Batch":
        """The same counts with siblings in the order of their ids, and repeats added up."""
        levels = []
        place = np.zeros(1, np.int64)
        for level in self.levels:
            parent = place.take(level.parent)
            keys = parent * (int(level.word.max(initial=0)) + 1) + level.word
            if (keys[1:] > keys[:-1]).all():
                levels.append(level._replace(parent=parent))
                place = np.arange(level.size)
                continue
            groups = Groups.by(keys)
            first, place = groups.first_rows, groups.of_row
            levels.append(Level(parent.take(first), level.word.take(first), _add_up(level.counts, place, len(first))))
        return Batch(levels, self.prefix)

    def keeping(self, wanted: Sequence[Array], others: int = 0) -> "Batch":
        """The wanted nodes and, with the count `others`, the nodes that lead to them."""
        needed = with_ancestors([level.parent for level in self.levels], wanted)
        levels = []
        place = np.zeros(1, np.int64)
        for level, own, kept in zip(self.levels, wanted, needed, strict=True):
            levels.append(Level(place[level.parent[kept]], level.word[kept], np.where(own, level.counts, others)[kept]))
            place = np.cumsum(kept) - 1
        return Batch(levels, self.prefix)

    def depth_first_offsets(self, sizes: Sequence[Array]) -> list[Array]:
        """Where each node of a merged batch starts, if nodes of these sizes are laid out depth first."""
        totals = list(sizes)
        for depth in range(len(totals) - 1, 0, -1):
            below = sums_by(self.levels[depth].parent, totals[depth], len(totals[depth - 1]))
            totals[depth - 1] = totals[depth - 1] + below
        offsets = []
        # A node starts after its parent's own bytes and its elder siblings' subtries. `before` also holds
        # the subtries of its elder cousins, which `shift` takes off again.
        shift = np.zeros(1, np.int64)
        for level, own, total in zip(self.levels, sizes, totals, strict=True):
            offsets.append(bounds_of(total)[:-1] + shift[level.parent])
            shift = offsets[-1] + own - bounds_of(total - own)[:-1]
        return offsets

    def depth_first_ranks(self) -> Array:
        """Each node's place in depth-first order, level after level."""
        return np.concatenate(self.depth_first_offsets([np.ones(level.size, np.int64) for level in self.levels]))


class Counts(NamedTuple):
    """A stream of batches, and the words that their ids stand for. Batches that overlap add up."""

    words: Strings
    batches: Iterable[Batch]


class Step(NamedTuple):
    """One column of the rows that reach it."""

    row: Array
    parent: Array
    word: Array
    is_last: Array


def chains(rows: Array) -> Iterator[Step]:
    """Follows rows of word ids from left to right. A row stops at its first `END`."""
    row = np.flatnonzero(rows[:, 0] != END)
    parent, word = np.zeros(len(row), np.int64), rows[:, 0][row]
    for column in range(1, rows.shape[1] + 1):
        if not len(row):
            return
        following = rows[:, column][row] if column < rows.shape[1] else np.full(len(row), END)
        is_last = following == END
        yield Step(row, parent, word, is_last)
        parent = np.flatnonzero(~is_last)
        row, word = row[parent], following[parent]


def word_columns(levels: Sequence[Sequence[Array]], rows: Array) -> list[Array]:
    """The first, second, ... word of these rows of the last level. Each level starts with its parents and words."""
    columns: list[Array] = []
    for parent, word, *_ in reversed(levels):
        columns.insert(0, word[rows])
        rows = parent[rows]
    return columns


def with_ancestors(parents: Sequence[Array], chosen: Sequence[Array]) -> list[Array]:
    """For each level, which nodes are chosen or stand above a chosen one."""
    needed = [mask.copy() for mask in chosen]
    for depth in range(len(needed) - 1, 0, -1):
        needed[depth - 1][parents[depth][needed[depth]]] = True
    return needed


def _add_up(counts: Array, group: Array, groups: int) -> Array:
    sums = sums_by(group, counts, groups)
    could_overflow = counts.max(initial=0).item() * len(counts) >= COUNT_LIMIT
    # An integer sum may have wrapped around; one in floats shows that.
    if could_overflow and (sums.max() >= COUNT_LIMIT or np.bincount(group, counts).max() > 1.5 * COUNT_LIMIT):
        raise CountOverflowError
    return sums
