"""All nodes of one order, by range scans. For jobs that need a whole order at once."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ngramdb.arrays import Array, bounds_of, ranges, sort_order
from ngramdb.batch import Batch, Level
from ngramdb.db.columns import fetch_columns, json_array, json_ranges
from ngramdb.db.rows import NodeIndex, Rows, fetch_children
from ngramdb.db.snapshot import Snapshot
from ngramdb.db.vocab import Vocabulary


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


def load_trie(snapshot: Snapshot, vocabulary: Vocabulary, depth: int) -> Batch:
    """The whole trie as one merged batch."""
    levels = []
    above, size = NodeIndex(np.zeros(1, np.int64)), len(vocabulary.words)
    for order in range(1, depth + 1):
        if not snapshot.totals[order - 1].types:
            break
        keys, ids, counts = [], [], []
        for rows in scan(snapshot, order, with_ids=order < depth):
            keys.append(above.positions(rows.parent_id) * size + vocabulary.index_by_id.take(rows.word_id))
            counts.append(rows.counts)
            ids += [rows.id] * (order < depth)
        key = np.concatenate(keys)
        by_key = sort_order(key)
        parent, word = np.divmod(key[by_key], size)
        levels.append(Level(parent.astype(np.int32), word.astype(np.int32), np.concatenate(counts)[by_key]))
        if ids:
            above = NodeIndex(np.concatenate(ids)[by_key])
    return Batch(levels)


def used_words(snapshot: Snapshot, vocabulary: Vocabulary) -> Array:
    """Which words stand in some n-gram. As a rule all have a unigram, and no more is read."""
    is_used = np.zeros(len(vocabulary.words), bool)
    with snapshot.connection() as connection:
        if snapshot.totals[0].types == len(is_used):
            return ~is_used
        (ids,) = fetch_columns(connection, "SELECT word_id FROM nodes WHERE parent_id = 0", {}, ["word_id"])
        is_used[vocabulary.index_by_id[ids]] = True
        doubtful = np.flatnonzero(~np.append(is_used, True)[vocabulary.index_by_id])
        sql = "SELECT DISTINCT word_id FROM nodes WHERE +word_id IN (SELECT value FROM json_each(:ids))"
        (ids,) = fetch_columns(connection, sql, {"ids": json_array(doubtful)}, ["word_id"])
    is_used[vocabulary.index_by_id[ids]] = True
    return is_used
