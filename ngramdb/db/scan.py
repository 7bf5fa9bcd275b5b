"""All nodes of one order, by range scans. For jobs that need a whole order at once."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from ngramdb.base.arrays import Array, bounds_of, ranges, sort_order
from ngramdb.base.errors import DamagedError
from ngramdb.counts.batch import Batch, Level
from ngramdb.db.columns import fetch_columns
from ngramdb.db.rows import Parents, Rows, fetch_children
from ngramdb.db.snapshot import Snapshot


def parents_of_order(snapshot: Snapshot, order: int) -> list[Parents]:
    """The ids above this order's nodes, in parts of about equal size."""
    with snapshot.connection() as connection:
        sql = "SELECT first_id, last_id FROM spans WHERE n = :n - 1 ORDER BY first_id"
        first, last = fetch_columns(connection, sql, {"n": order}, ["first_id", "last_id"])
    step = max(1, snapshot.budget.batch_nodes // 2)
    pieces = (last - first) // step + 1
    first, last = np.repeat(first, pieces) + ranges(np.zeros_like(pieces), pieces) * step, np.repeat(last, pieces)
    last = np.minimum(last, first + step - 1)
    starts = np.flatnonzero(np.diff(bounds_of(last - first + 1)[:-1] // step, prepend=-1))
    return [Parents.of(first[start:end], last[start:end]) for start, end in pairwise([*starts, len(first)])]


def scan(
    snapshot: Snapshot, order: int, *, with_ids: bool, where: str = "true", **parameters: object
) -> Iterator[Rows]:
    def fetch(parents: Parents) -> Rows:
        return fetch_children(snapshot, parents, with_ids=with_ids, where=where, limit=-1, **parameters)

    return snapshot.map(fetch, parents_of_order(snapshot, order))


def stacked(pieces: list[Rows]) -> Rows:
    return Rows(*(np.concatenate(columns) for columns in zip(*pieces, strict=True)))


def load_trie(snapshot: Snapshot, index_by_id: Array, unigrams: Rows, depth: int) -> Batch:
    """The whole trie as one batch, with counts as doubles and siblings in the order of `index_by_id`."""
    levels = []
    row_by_id = np.zeros(snapshot.state.next_node_id, np.int32)  # Only the pages that are written take memory.

    def linked(rows: Rows) -> tuple[Level, Array]:
        return Level(row_by_id.take(rows.parent_id), index_by_id.take(rows.word_id), rows.counts), rows.id

    def read(parents: Parents) -> tuple[Level, Array]:
        return linked(fetch_children(snapshot, parents, with_ids=order < depth))

    for order, size, _ in snapshot.totals[:depth]:
        if not size:
            break
        level = Level(np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size))
        done = 0
        ids = []
        pieces = [linked(unigrams)] if order == 1 else snapshot.map(read, parents_of_order(snapshot, order))
        for piece, own_ids in pieces:
            for column, values in zip(level, piece, strict=True):
                column[done : done + piece.size] = values[: max(size - done, 0)]
            done += piece.size
            ids.append(own_ids)
        if done != size:
            raise DamagedError("its totals do not match its nodes")
        keys = level.parent.astype(np.int64)
        keys <<= int(index_by_id.max()).bit_length()
        keys |= level.word
        by_key = sort_order(keys)
        levels.append(Level(*snapshot.map(partial(np.take, indices=by_key), level)))
        if order < depth:
            row_by_id[np.concatenate(ids).take(by_key)] = np.arange(size, dtype=np.int32)
    return Batch(levels)
