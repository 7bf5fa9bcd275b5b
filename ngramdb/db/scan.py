"""All nodes of one order, by range scans. For jobs that need a whole order at once."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ngramdb.arrays import Array, Growing, bounds_of, ranges, sort_order
from ngramdb.batch import Batch, Level
from ngramdb.db.columns import fetch_columns, json_ranges
from ngramdb.db.rows import NodeIndex, Rows, fetch_children
from ngramdb.db.schema import ROOT
from ngramdb.db.snapshot import Snapshot


def parents_of_order(snapshot: Snapshot, order: int) -> list[str]:
    """The ids above this order's nodes, as several values for `:parents`."""
    with snapshot.connection() as connection:
        sql = "SELECT first_id, last_id FROM spans WHERE n = :n - 1"
        first, last = fetch_columns(connection, sql, {"n": order}, ["first_id", "last_id"])
    step = max(1, snapshot.budget.batch_nodes // 2)
    pieces = (last - first) // step + 1
    first, last = np.repeat(first, pieces) + ranges(np.zeros_like(pieces), pieces) * step, np.repeat(last, pieces)
    last = np.minimum(last, first + step - 1)
    starts = np.flatnonzero(np.diff(bounds_of(last - first + 1)[:-1] // step, prepend=-1))
    return [json_ranges(first[start:end], last[start:end]) for start, end in pairwise([*starts, len(first)])]


def scan(
    snapshot: Snapshot, order: int, *, with_ids: bool, where: str = "true", **parameters: object
) -> Iterator[Rows]:
    def fetch(parents: str) -> Rows:
        return fetch_children(snapshot, parents, with_ids=with_ids, where=where, limit=-1, **parameters)

    return snapshot.map(fetch, parents_of_order(snapshot, order))


def stacked(pieces: list[Rows]) -> Rows:
    return Rows(*(np.concatenate(columns) for columns in zip(*pieces, strict=True)))


def load_trie(snapshot: Snapshot, index_by_id: Array, unigrams: Rows, depth: int) -> Batch:
    """The whole trie as one batch, with siblings in the order of `index_by_id`."""
    levels = []
    above, size = NodeIndex(np.array([ROOT])), int(index_by_id.max()) + 1

    def linked(rows: Rows) -> tuple[Array, Array, Array]:
        return above.positions(rows.parent_id) * size + index_by_id.take(rows.word_id), rows.counts, rows.id

    def read(parents: str) -> tuple[Array, Array, Array]:
        return linked(fetch_children(snapshot, parents, with_ids=order < depth))

    for order in range(1, depth + 1):
        if not snapshot.totals[order - 1].types:
            break
        columns = Growing(), Growing(), Growing()
        for piece in [linked(unigrams)] if order == 1 else snapshot.map(read, parents_of_order(snapshot, order)):
            for column, values in zip(columns, piece[: 2 + (order < depth)], strict=False):
                column.extend(values)
        keys, counts, ids = (column.done() for column in columns)
        by_key = sort_order(keys)
        keys = keys.take(by_key)
        parent = keys // size
        levels.append(Level(parent.astype(np.int32), (keys - parent * size).astype(np.int32), counts.take(by_key)))
        if order < depth:
            above = NodeIndex(ids.take(by_key))
    return Batch(levels)
