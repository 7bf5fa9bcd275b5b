"""All nodes of one order, by range scans. For jobs that need a whole order at once."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ngramdb.base.arrays import bounds_of, ranges
from ngramdb.db.access.columns import fetch_columns, json_ranges
from ngramdb.db.access.readers import FileReader
from ngramdb.db.trie.rows import NodeRows, fetch_rows, within_ranges


def parents_of_order(reader: FileReader, order: int) -> list[str]:
    """The id ranges of the parents of this order's nodes, as JSON, in pieces of about equal size."""
    with reader.connection() as connection:
        sql = "SELECT first_id, last_id FROM spans WHERE n = :n - 1 ORDER BY first_id"
        first, last = fetch_columns(connection, sql, {"n": order}, ["first_id", "last_id"])
    step = max(1, reader.resources.batch_nodes // 2)
    pieces = (last - first) // step + 1
    first, last = np.repeat(first, pieces) + ranges(np.zeros_like(pieces), pieces) * step, np.repeat(last, pieces)
    last = np.minimum(last, first + step - 1)
    starts = np.flatnonzero(np.diff(bounds_of(last - first + 1)[:-1] // step, prepend=-1))
    return [json_ranges(first[start:end], last[start:end]) for start, end in pairwise([*starts, len(first)])]


def fetch_children(reader: FileReader, parents: str, *, with_ids: bool, where: str, **parameters: object) -> NodeRows:
    source = f"{within_ranges('parent_id', ':parents')} WHERE {where}"
    return fetch_rows(reader, source, parameters | {"parents": parents}, with_ids=with_ids)


def scan(reader: FileReader, order: int, *, with_ids: bool, where: str, **parameters: object) -> Iterator[NodeRows]:
    def fetch(parents: str) -> NodeRows:
        return fetch_children(reader, parents, with_ids=with_ids, where=where, **parameters)

    return reader.map(fetch, parents_of_order(reader, order))


def stacked(pieces: list[NodeRows]) -> NodeRows:
    return NodeRows(*(np.concatenate(columns) for columns in zip(*pieces, strict=True)))
