"""A batch: a piece of the trie, as columns."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ngramdb.base.arrays import Array, Groups, bounds_of, inverse, slices_within, sums_by
from ngramdb.base.errors import CountOverflowError
from ngramdb.base.numbers import COUNT_LIMIT
from ngramdb.files.columns import Column
from ngramdb.files.spool import Spool, Ticket

type Path = tuple[int, ...]
"""The words of an n-gram. Python orders such tuples depth first."""


class Level(NamedTuple):
    """The nodes of one order. `parent` indexes the level above, and is 0 for unigrams."""

    parent: Array
    word: Array
    counts: Array

    @property
    def size(self) -> int:
        return len(self.word)

    def select(self, rows: Array | slice) -> Level:
        return Level(self.parent[rows], self.word[rows], self.counts[rows])


class Batch:
    """Some n-grams with all their prefixes. It is *merged* if each level ascends by parent and word."""

    def __init__(self, levels: Sequence[Level]) -> None:
        self.levels = [level for level in levels if level.size]

    def __len__(self) -> int:
        return sum(level.size for level in self.levels)

    @classmethod
    def joining(cls, batches: Sequence[Batch]) -> Batch:
        """Joins batches level by level, without merging their nodes."""
        levels = []
        for depth in range(max(len(batch.levels) for batch in batches)):
            pieces, offset = [], 0
            for batch in batches:
                if depth < len(batch.levels):
                    level = batch.levels[depth]
                    pieces.append(level._replace(parent=level.parent + offset))
                if 0 < depth <= len(batch.levels):
                    offset += batch.levels[depth - 1].size
            levels.append(Level(*map(np.concatenate, zip(*pieces, strict=True))))
        return cls(levels)

    @classmethod
    def from_spool(cls, spool: Spool, tickets: list[list[Ticket]]) -> Batch:
        return cls([Level(*map(spool.get, level)) for level in tickets])

    def into_spool(self, spool: Spool) -> list[list[Ticket]]:
        return [list(map(spool.put, level)) for level in self.levels]

    def renamed(self, new_ids: Array) -> Batch:
        return Batch([level._replace(word=new_ids.take(level.word)) for level in self.levels])

    def with_counts(self, counts: Sequence[Array]) -> Batch:
        return Batch([level._replace(counts=new) for level, new in zip(self.levels, counts, strict=True)])

    def zeroed(self) -> Batch:
        return self.with_counts([np.zeros_like(level.counts) for level in self.levels])

    def under(self, prefix: Path) -> Batch:
        """Puts the prefix before each n-gram. The prefix's nodes have a count of 0."""
        zero = np.zeros(1, self.levels[0].counts.dtype)
        return Batch([*(Level(np.zeros(1, np.int64), np.array([word]), zero) for word in prefix), *self.levels])

    def merged(self) -> Batch:
        """Sorts siblings by their ids, and adds up repeated n-grams."""
        levels, place = [], None
        for level in self.levels:
            parent = level.parent if place is None else place.take(level.parent)
            keys = np.multiply(parent, int(level.word.max()) + 1, dtype=np.int64)
            keys += level.word
            if (keys[1:] > keys[:-1]).all():
                levels.append(level._replace(parent=parent))
                place = None
                continue
            groups = Groups.by(keys)
            first, place = groups.first_rows, groups.of_row
            levels.append(
                Level(parent.take(first), level.word.take(first), add_counts(level.counts, place, len(first)))
            )
        return Batch(levels)

    def keeping(self, wanted: Sequence[Array], others: int = 0) -> Batch:
        """Keeps the wanted nodes and, with the count `others`, the nodes that lead to them."""
        needed = [mask.copy() for mask in wanted]
        for depth in range(len(needed) - 1, 0, -1):
            needed[depth - 1][self.levels[depth].parent[needed[depth]]] = True
        levels = []
        place = np.zeros(1, np.int64)
        for level, is_wanted, kept in zip(self.levels, wanted, needed, strict=True):
            counts = np.where(is_wanted, level.counts, others)[kept]
            levels.append(Level(place[level.parent[kept]], level.word[kept], counts))
            place = np.cumsum(kept) - 1
        return Batch(levels)

    # The methods below need a merged batch.

    @property
    def first_path(self) -> Path:
        """The path down from the first unigram, through each node's first child."""
        depth = next((depth for depth, level in enumerate(self.levels) if level.parent[0]), len(self.levels))
        return tuple(int(level.word[0]) for level in self.levels[:depth])

    @property
    def last_path(self) -> Path:
        """The last n-gram in depth-first order."""
        path, above = [], 1
        for level in self.levels:
            if level.parent[-1] != above - 1:
                break
            path.append(int(level.word[-1]))
            above = level.size
        return tuple(path)

    def split_after(self, path: Path) -> tuple[Batch, Batch]:
        """Splits the batch into the n-grams up to this one in depth-first order, and the rest."""
        cuts, above, is_on_path = [], 1, True
        for depth, level in enumerate(self.levels):
            cut = int(np.searchsorted(level.parent, level.parent.dtype.type(above - is_on_path)))
            is_on_path = is_on_path and depth < len(path)
            if is_on_path:
                siblings = level.word[cut : np.searchsorted(level.parent, level.parent.dtype.type(above))]
                elder = int(np.searchsorted(siblings, siblings.dtype.type(path[depth]), "right"))
                cut, is_on_path = cut + elder, elder > 0 and bool(siblings[elder - 1] == path[depth])
            cuts.append(cut)
            above = cut
        return self._between([0] * len(cuts), cuts), self._between(cuts, [level.size for level in self.levels])

    def pieces(self, sizes: Sequence[Array], limit: int, repeated: int = 0) -> Iterator[Batch]:
        """Cuts the batch, depth first, into pieces whose nodes' sizes add up to at most the limit."""
        ranks = self.depth_first_offsets([np.ones(level.size, np.int64) for level in self.levels])
        for span in slices_within(np.concatenate(sizes).take(inverse(np.concatenate(ranks))), limit):
            starts, ends = zip(*(np.searchsorted(rank, [span.start, span.stop]) for rank in ranks), strict=True)
            yield self._between(starts, ends, repeated)

    def depth_first_offsets(self, sizes: Sequence[Array]) -> list[Array]:
        """Where each node starts, if nodes of these sizes are laid out depth first."""
        totals = list(sizes)
        for depth in range(len(totals) - 1, 0, -1):
            below = sums_by(self.levels[depth].parent, totals[depth], len(totals[depth - 1]))
            totals[depth - 1] = totals[depth - 1] + below
        offsets = []
        # A node starts after its parent's own bytes and its elder siblings' subtries. `before` also holds
        # the subtries of its elder cousins, which `shift` takes off again.
        shift = np.zeros(1, np.int64)
        for level, size, total in zip(self.levels, sizes, totals, strict=True):
            before = bounds_of(total)[:-1]
            offsets.append(before + shift.take(level.parent))
            if level is not self.levels[-1]:
                shift = offsets[-1] + size - bounds_of(total - size)[:-1]
        return offsets

    def _between(self, starts: Sequence[int], ends: Sequence[int], repeated: int = 0) -> Batch:
        """Slices each level. A prefix that lies before a slice comes along, with the count `repeated`."""
        firsts = list(starts)
        for depth in range(len(firsts) - 1, 0, -1):
            if firsts[depth] < ends[depth]:
                firsts[depth - 1] = min(firsts[depth - 1], int(self.levels[depth].parent[firsts[depth]]))
        levels = []
        for level, first, start, end, above in zip(self.levels, firsts, starts, ends, [0, *firsts], strict=False):
            parent, word, counts = level.select(slice(first, end))
            if first < start:
                counts = np.append(counts.dtype.type(repeated), counts[1:])
            levels.append(Level(parent - above if above else parent, word, counts))
        return Batch(levels)


def shared_length(first: Path, second: Path) -> int:
    """The length of the longest prefix that both paths have."""
    differing = (at for at, (ours, theirs) in enumerate(zip(first, second, strict=False)) if ours != theirs)
    return next(differing, min(len(first), len(second)))


def word_columns(levels: Sequence[Sequence[Column]], rows: Array) -> list[Array]:
    """The first, second, ... word of these rows of the last level. Each level starts with its parents and words."""
    columns: list[Array] = []
    for parent, word, *_ in reversed(levels):
        columns.insert(0, word.take(rows))
        rows = parent.take(rows)
    return columns


def used_words(batches: Iterable[Batch], words: int) -> Array:
    """Which of that many words stand in some n-gram."""
    is_used = np.zeros(words, bool)
    for batch in batches:
        for level in batch.levels:
            is_used[level.word] = True
    return is_used


def add_counts(counts: Array, group: Array, groups: int) -> Array:
    """Adds up each group's counts, and raises if a sum reaches the limit."""
    sums = sums_by(group, counts, groups)
    if could_overflow(counts):
        require_within_limit(sums, np.bincount(group, counts))
    return sums


def could_overflow(counts: Array) -> bool:
    return bool(counts.max(initial=0).item() * len(counts) >= COUNT_LIMIT)


def require_within_limit(sums: Array, as_floats: Array) -> None:
    """Raises if a sum reaches the limit. `as_floats` shows an integer sum that has wrapped around."""
    if sums.max() >= COUNT_LIMIT or as_floats.max() > 1.5 * COUNT_LIMIT:
        raise CountOverflowError
