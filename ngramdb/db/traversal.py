"""The one way out: a recursive CTE, read a range of siblings at a time, becomes batches in depth-first order."""

from collections.abc import Callable, Generator, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from ngramdb.base.arrays import Array, sort_order
from ngramdb.base.errors import DamagedError
from ngramdb.counts.batch import Batch, Level
from ngramdb.db.rows import CHILDREN, NodeIndex, Rows, fetch_children, fetch_rows, fetch_siblings
from ngramdb.db.schema import ROOT
from ngramdb.db.snapshot import Snapshot
from ngramdb.db.vocab import Vocabulary, load_vocabulary

_DESCENDANTS = f"""
WITH RECURSIVE below (depth, id, parent_id, word_id, count) AS (
    SELECT 1, nodes.id, nodes.parent_id, nodes.word_id, nodes.count FROM {CHILDREN}
    UNION ALL
    SELECT below.depth + 1, nodes.id, nodes.parent_id, nodes.word_id, nodes.count
    FROM below CROSS JOIN nodes ON nodes.parent_id = below.id
    WHERE below.depth < :depth
    LIMIT :limit
)
SELECT * FROM below
"""
_CHILD = "SELECT * FROM nodes WHERE parent_id = :parent_id AND word_id = :word_id"
_DEPTH_BITS = 5
_ROOM_FOR_ERROR = 4
"""How many times its expected size a batch may have before it is given up and read in parts."""


def load_top(snapshot: Snapshot) -> tuple[Vocabulary, Rows]:
    """What a walk of the whole trie starts from: all words, and all unigrams. Both are read at once."""

    def words() -> Vocabulary:
        with snapshot.connection() as connection:
            return load_vocabulary(connection)

    loaders: list[Callable[[], Any]] = [
        words,
        lambda: fetch_siblings(snapshot, ROOT),
    ]
    vocabulary, unigrams = snapshot.map(lambda load: load(), loaders)
    return vocabulary, unigrams


class Walk:
    """Batches that are merged over `index_by_id`, which maps word ids to the order that siblings should have.

    A subtrie too large for a batch comes as its top node alone, and then in parts that have it as their prefix.
    """

    def __init__(self, snapshot: Snapshot, index_by_id: Array, depth: int) -> None:
        self._snapshot = snapshot
        self._index_by_id = index_by_id
        self._depth = depth
        self._batch_nodes = snapshot.budget.batch_nodes
        self._total = sum(totals.types for totals in snapshot.totals[:depth])

    def whole(self, unigrams: Rows) -> Generator[Batch, None, None]:
        return self._checked(self._under((), self._in_order(unigrams), self._total))

    def subtrie(self, word_ids: list[int]) -> Generator[Batch, None, None]:
        """The node that these words spell, if there is one, and all below it."""
        ids = np.array([ROOT])
        for word_id in word_ids:
            node = fetch_rows(self._snapshot, _CHILD, {"parent_id": int(ids[0]), "word_id": word_id}, "id")
            if not len(node.id):
                return
            ids = node.id
        prefix = tuple(self._index_by_id[word_ids[:-1]].tolist())
        yield from self._checked(self._under(prefix, node, expected=1))

    def _checked(self, batches: Iterator[Batch]) -> Generator[Batch, None, None]:
        read = 0
        for batch in batches:
            read += len(batch)
            if read > self._total:
                raise DamagedError("it has more nodes than its totals say")
            yield batch

    def _in_order(self, siblings: Rows) -> Rows:
        """Sorts them in place, since a copy could be as large as the vocabulary."""
        indexes = self._word_indexes(siblings)
        if (indexes[1:] < indexes[:-1]).any():
            order = sort_order(indexes)
            for column in siblings.word_id, siblings.id, siblings.counts:
                column[:] = column.take(order)
        return siblings

    def _under(self, prefix: tuple[int, ...], siblings: Rows, expected: float) -> Iterator[Batch]:
        parts = [(siblings.select(part), size) for part, size in _parts(siblings.counts, expected, self._batch_nodes)]

        def read(part: tuple[Rows, float]) -> Batch | None:
            rows, size = part
            is_surely_too_large = size > self._batch_nodes * 2 and len(prefix) + 1 < self._depth
            return None if is_surely_too_large else self._read(prefix, rows)

        for (rows, size), batch in zip(parts, self._snapshot.map(read, parts), strict=True):
            if batch is not None:
                yield batch
                continue
            size = max(size, self._batch_nodes * _ROOM_FOR_ERROR * 2)
            if len(rows.id) > 1:
                yield from self._under(prefix, rows, size)
            else:
                alone = Level(np.zeros(1, np.int64), self._word_indexes(rows), rows.counts)
                yield Batch([alone], prefix)
                longer = (*prefix, int(alone.word[0]))
                children = fetch_siblings(self._snapshot, int(rows.id[0]))
                yield from self._under(longer, self._in_order(children), size)

    def _read(self, prefix: tuple[int, ...], top: Rows) -> Batch | None:
        """The siblings with all below them, or None if that is too much."""
        levels = [Level(np.zeros(len(top.id), np.int64), self._word_indexes(top), top.counts)]
        levels_below, room = self._depth - len(prefix) - 1, self._batch_nodes * _ROOM_FOR_ERROR
        above = NodeIndex(top.id)
        if levels_below > 1:
            parents = above.ranges()
            parameters = {"parents": parents.json, "depth": levels_below - 1, "limit": room}
            inner = fetch_rows(self._snapshot, _DESCENDANTS, parameters, f"id << {_DEPTH_BITS} | depth", parents.lowest)
            room -= len(inner.id)
            if not room:
                return None
            depths = inner.id & (1 << _DEPTH_BITS) - 1
            for depth in range(1, levels_below):
                rows = inner.select(np.flatnonzero(depths == depth)) if levels_below > 2 else inner
                levels.append(self._linked(rows, above))
                above = NodeIndex(rows.id >> _DEPTH_BITS)
        if levels_below:
            # The largest level is joined outside the recursion, whose queue would double its cost.
            leaves = fetch_children(self._snapshot, above.ranges(), with_ids=False, limit=room)
            if len(leaves.id) == room:
                return None
            levels.append(self._linked(leaves, above))
        return Batch([level for level in levels if level.size], prefix).merged()

    def _linked(self, rows: Rows, above: NodeIndex) -> Level:
        return Level(above.positions(rows.parent_id), self._word_indexes(rows), rows.counts)

    def _word_indexes(self, rows: Rows) -> Array:
        indexes: Array = self._index_by_id.take(rows.word_id, mode="clip")
        if len(indexes) and indexes.min() < 0:
            raise DamagedError("a node's word is missing")
        return indexes


def _parts(counts: Array, total: float, target: int) -> list[tuple[slice, float]]:
    """Runs of siblings with about `target` of the `total` nodes, and each run's size. A larger one stands alone."""
    # A subtrie grows with its count, but more slowly.
    sizes = counts.astype(np.float32) ** 0.8 if counts.any() else np.ones(len(counts), np.float32)
    sizes *= max(total - len(counts), 0) / (sizes.sum() or 1)
    sizes += 1
    bounds = np.zeros(len(sizes) + 1)
    np.cumsum(sizes, out=bounds[1:], dtype=np.float64)
    large = np.flatnonzero(sizes > target)
    cuts = {0, len(sizes), *np.searchsorted(bounds, np.arange(0, bounds[-1], target)), *large, *(large + 1)}
    return [(slice(start, end), bounds[end] - bounds[start]) for start, end in pairwise(sorted(cuts))]
