"""The one way out of a store: a recursive CTE, run for a range of siblings at a time, becomes sorted batches."""

from collections.abc import Callable, Generator, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from ngramdb.base.arrays import Array, sort_order
from ngramdb.base.errors import DamagedError
from ngramdb.counts.batch import Batch, Level, Path
from ngramdb.db.access.columns import parse_integers
from ngramdb.db.access.readers import FileReader
from ngramdb.db.tables.schema import ROOT
from ngramdb.db.tables.vocab import Vocabulary, load_vocabulary
from ngramdb.db.trie.rows import NodeIndex, NodeRows, RowFormat, fetch_rows, fetch_siblings, id_ranges, within_ranges

# It starts at some children of one node, as a rule at first words, and goes down an order a step. Each row is a whole
# level as one text: a row for each node would pass through SQLite's queue, which takes five times as long. Nodes that
# were written together have neighbouring ids, so `ranges_of_ids` lets a step read their children in a few sweeps.
_LEVELS = f"""
WITH RECURSIVE levels (depth, nodes) AS (
    SELECT 1, (SELECT {{with_ids}} FROM {within_ranges("word_id", ":words")} WHERE parent_id = :parent_id)
    UNION ALL
    SELECT depth + 1, (SELECT {{with_ids}} FROM {within_ranges("parent_id", "ranges_of_ids(levels.nodes)")})
    FROM levels WHERE depth < :depth AND levels.nodes IS NOT NULL
)
SELECT nodes FROM levels
"""
# The last level has no children, so it is read outside the recursion, without its ids.
_LAST_LEVEL = f"SELECT {{without_ids}} FROM {within_ranges('parent_id', ':parents')}"
_CHILD = "nodes WHERE parent_id = :parent_id AND word_id = :word_id"

_ROOM_FOR_ERROR = 4
"""How many times its expected size a batch may have before it is given up and read in smaller ones."""
_TEXT_BYTES_A_NODE = 24
_LEAST_TEXT_BYTES = 1000


def load_top(reader: FileReader) -> tuple[Vocabulary, NodeRows]:
    """What a walk of the whole trie starts from: all words, and all unigrams. Both are read at once."""
    loaders: list[Callable[[FileReader], Any]] = [all_words, all_unigrams]
    vocabulary, unigrams = reader.map(lambda load: load(reader), loaders)
    return vocabulary, unigrams


def all_words(reader: FileReader) -> Vocabulary:
    with reader.connection() as connection:
        return load_vocabulary(connection)


def all_unigrams(reader: FileReader) -> NodeRows:
    return fetch_siblings(reader, ROOT)


class Walk:
    """Reads a file's trie as batches. Siblings are sorted by `index_by_id`, which gives each word id its rank."""

    def __init__(self, reader: FileReader, index_by_id: Array, depth: int) -> None:
        self._reader = reader
        self._index_by_id = index_by_id
        self._depth = depth
        self._batch_nodes = reader.resources.batch_nodes
        self._total = reader.ngrams(depth)

    def whole(self, unigrams: NodeRows) -> Iterator[Batch]:
        return self._under((), self._in_order(unigrams), self._total)

    def subtrie(self, word_ids: list[int]) -> Generator[Batch]:
        """Yields the node that these words spell, if there is one, and all below it. Its prefixes have a count of 0."""
        parent_id = ROOT
        for word_id in word_ids:
            node = fetch_rows(self._reader, _CHILD, {"parent_id": parent_id, "word_id": word_id}, with_ids=True)
            if not len(node.id):
                return
            parent_id = int(node.id[0])
        yield from self._under(tuple(self._index_by_id[word_ids[:-1]].tolist()), node, expected=1)

    def _in_order(self, siblings: NodeRows) -> NodeRows:
        """Sorts the siblings in place, since a copy could be as large as the vocabulary."""
        indexes = self._word_indexes(siblings)
        if (indexes[1:] < indexes[:-1]).any():
            order = sort_order(indexes)
            for column in siblings.word_id, siblings.id, siblings.counts:
                column[:] = column.take(order)
        return siblings

    def _under(self, prefix: Path, siblings: NodeRows, expected: float) -> Iterator[Batch]:
        """Yields the siblings' subtries. One too large for a batch comes as its top node alone, and then in pieces."""
        slices = _sibling_runs(siblings.counts, expected, self._batch_nodes)
        runs = [(siblings.select(run), size) for run, size in slices]

        def read(run: tuple[NodeRows, float]) -> Batch | None:
            rows, size = run
            if len(prefix) + 1 == self._depth:
                return self._alone(rows).under(prefix)
            return None if size > self._batch_nodes * 2 else self._read(prefix, rows)

        for (rows, size), batch in zip(runs, self._reader.map(read, runs), strict=True):
            if batch is not None:
                yield batch
                continue
            size = max(size, self._batch_nodes * _ROOM_FOR_ERROR * 2)
            if len(rows.id) > 1:
                yield from self._under(prefix, rows, size)
            else:
                top = self._alone(rows).under(prefix)
                yield top
                children = fetch_siblings(self._reader, _sound_id(rows))
                yield from self._under(top.last_path, self._in_order(children), size)

    def _read(self, prefix: Path, top: NodeRows) -> Batch | None:
        """Reads the siblings with all below them as one batch, or returns None if that is too much."""
        inner_levels = self._depth - len(prefix) - 1
        with_ids, without_ids = (RowFormat(self._reader, with_ids=wanted) for wanted in (True, False))
        most_bytes = self._batch_nodes * _ROOM_FOR_ERROR * _TEXT_BYTES_A_NODE // max(inner_levels // 2, 1)
        most_bytes = max(most_bytes, _LEAST_TEXT_BYTES)
        levels, above = [], NodeIndex(top.parent_id[:1])
        with self._reader.connection() as connection:
            connection.define("ranges_of_ids", _ranges_of_ids)
            start = {
                "parent_id": int(top.parent_id[0]),
                "words": id_ranges(np.sort(top.word_id)),
                "depth": inner_levels,
            }
            texts = connection.rows_within(most_bytes, _LEVELS.format(with_ids=with_ids.sql), start)
            if texts is None:
                return None
            for (text,) in texts:
                rows = with_ids.parse(text)
                levels.append(self._linked(rows, above))
                above = NodeIndex(rows.id)
            parents = {"parents": id_ranges(above.ascending)}
            texts = connection.rows_within(most_bytes, _LAST_LEVEL.format(without_ids=without_ids.sql), parents)
        if texts is None:
            return None
        return Batch([*levels, self._linked(without_ids.parse(texts[0][0]), above)]).merged().under(prefix)

    def _alone(self, siblings: NodeRows) -> Batch:
        return Batch([Level(np.zeros(len(siblings.id), np.int64), self._word_indexes(siblings), siblings.counts)])

    def _linked(self, rows: NodeRows, above: NodeIndex) -> Level:
        return Level(above.positions(rows.parent_id), self._word_indexes(rows), rows.counts)

    def _word_indexes(self, rows: NodeRows) -> Array:
        indexes: Array = self._index_by_id.take(rows.word_id, mode="clip")
        if len(indexes) and indexes.min() < 0:
            raise DamagedError("a node's word is missing")
        return indexes


def _ranges_of_ids(level: str) -> str:
    return id_ranges(np.sort(parse_integers(RowFormat.ids_in(level))))


def _sound_id(node: NodeRows) -> int:
    """The node's id. A node that is its own parent is refused, as it would be walked again at every order."""
    if node.id[0] in (ROOT, node.parent_id[0]):
        raise DamagedError("a node is its own parent")
    return int(node.id[0])


def _sibling_runs(counts: Array, total: float, target: int) -> list[tuple[slice, float]]:
    """Cuts siblings into runs of about `target` of the `total` nodes, with their sizes. A larger one stands alone."""
    # A subtrie grows with its count, but more slowly.
    sizes = counts.astype(np.float32) ** 0.8 if counts.any() else np.ones(len(counts), np.float32)
    sizes *= max(total - len(counts), 0) / (sizes.sum() or 1)
    sizes += 1
    bounds = np.zeros(len(sizes) + 1)
    np.cumsum(sizes, out=bounds[1:], dtype=np.float64)
    large = np.flatnonzero(sizes > target)
    cuts = {0, len(sizes), *np.searchsorted(bounds, np.arange(0, bounds[-1], target)), *large, *(large + 1)}
    return [(slice(start, end), bounds[end] - bounds[start]) for start, end in pairwise(sorted(cuts))]
