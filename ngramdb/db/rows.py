"""The children of ranges of nodes, as columns. The walk and the scans both read through here."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ngramdb.base.arrays import Array, Growing, search, sort_order
from ngramdb.base.errors import DamagedError
from ngramdb.db.columns import Keys, fetch_columns, json_ranges
from ngramdb.db.snapshot import Snapshot

_SIBLINGS_A_PAGE = 2**17

CHILDREN = """
json_each(:parents) AS parents
CROSS JOIN nodes ON nodes.parent_id BETWEEN CAST(parents.key AS INTEGER) AND parents.value
"""
"""In a FROM clause: the children of the ranges of ids in `:parents`."""


class Parents(NamedTuple):
    """Ascending ranges of node ids."""

    json: str
    lowest: int

    @classmethod
    def of(cls, first_ids: Array, last_ids: Array) -> "Parents":
        return cls(json_ranges(first_ids, last_ids), int(first_ids[0]) if len(first_ids) else 0)


class Rows(NamedTuple):
    parent_id: Array
    word_id: Array
    id: Array
    """Zeros where ids were not asked for."""
    counts: Array

    def select(self, rows: Array | slice) -> "Rows":
        return Rows(*(column[rows] for column in self))


class NodeIndex:
    """Where each of some nodes stands among them."""

    def __init__(self, ids: Array) -> None:
        self._order = sort_order(ids)
        self._ascending = ids.take(self._order)

    def positions(self, ids: Array) -> Array:
        """Siblings come together, so each parent is looked up once."""
        firsts = np.flatnonzero(np.append(True, ids[1:] != ids[:-1])[: len(ids)])
        found = search(self._ascending, ids.take(firsts))
        if len(found) and found.min() < 0:
            raise DamagedError("a node's parent is missing")
        return np.repeat(self._order.take(found), np.diff(firsts, append=len(ids)))

    def ranges(self) -> Parents:
        """Nodes that were written together have neighbouring ids, and are read in one sweep."""
        steps = np.diff(self._ascending)
        if not steps.all():
            raise DamagedError("two nodes have one id")
        breaks = np.flatnonzero(steps > 1)
        first, last = np.append(self._ascending[:1], self._ascending[breaks + 1]), self._ascending[breaks]
        return Parents.of(first, np.append(last, self._ascending[-1:]))


def fetch_rows(snapshot: Snapshot, sql: str, parameters: Mapping[str, Any], id_sql: str | None, base: int = 0) -> Rows:
    """`sql` selects `parent_id`, `word_id` and `count`; `id_sql` is the expression to fetch as the id.

    Numbers cross as text, so ids are sent as their distance from a nearby `base`, which has fewer digits.
    """
    keys = Keys.of(snapshot.state)
    integers = [keys.pack_sql("parent_id - :base"), *([f"({id_sql}) - :base"] if id_sql else [])]
    with snapshot.connection() as connection:
        count_type = snapshot.settings.count_type
        packed, *ids, counts = fetch_columns(connection, sql, {**parameters, "base": base}, integers, count_type)
    parent_ids, word_ids = keys.unpack(packed)
    return Rows(parent_ids + base, word_ids, ids[0] + base if ids else np.broadcast_to(0, len(packed)), counts)


def fetch_children(
    snapshot: Snapshot, parents: Parents, *, with_ids: bool, where: str = "true", limit: int = -1, **parameters: Any
) -> Rows:
    sql = f"SELECT nodes.* FROM {CHILDREN} WHERE {where}" + (" LIMIT :limit" if limit >= 0 else "")
    parameters |= {"parents": parents.json, "limit": limit}
    return fetch_rows(snapshot, sql, parameters, "id" if with_ids else None, parents.lowest)


def fetch_siblings(snapshot: Snapshot, parent_id: int) -> Rows:
    """All children of one node. There may be one for each word, so they are fetched in pages and kept small."""
    sql = "SELECT * FROM nodes WHERE parent_id = :parent_id AND word_id >= :first AND word_id < :first + :size"
    word_ids, ids, counts = Growing(), Growing(), Growing()
    for first in range(0, snapshot.state.next_word_id, _SIBLINGS_A_PAGE):
        page = fetch_rows(snapshot, sql, {"parent_id": parent_id, "first": first, "size": _SIBLINGS_A_PAGE}, "id")
        word_ids.extend(page.word_id.astype(np.int32))
        ids.extend(page.id)
        counts.extend(page.counts)
    return Rows(np.broadcast_to(parent_id, len(ids.done())), word_ids.done(), ids.done(), counts.done())
