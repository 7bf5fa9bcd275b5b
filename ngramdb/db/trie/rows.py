"""Many nodes at once, as columns. The walk and the scans both read through here."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ngramdb.base.arrays import Array, Growing, run_starts, search, sort_order
from ngramdb.base.errors import DamagedError
from ngramdb.db.access.columns import ColumnFormat, Keys, json_ranges
from ngramdb.db.access.readers import FileReader

_SIBLINGS_A_PAGE = 2**17


class NodeRows(NamedTuple):
    parent_id: Array
    word_id: Array
    id: Array
    """Zeros where ids were not asked for."""
    counts: Array

    def select(self, rows: Array | slice) -> NodeRows:
        return NodeRows(*(column[rows] for column in self))


class RowFormat:
    """The format of many rows of `nodes` as one text. `sql` is the aggregate that writes it, and `parse` reads it."""

    def __init__(self, reader: FileReader, *, with_ids: bool) -> None:
        self._keys = Keys.of(reader.state)
        integers = ["nodes.id", self._keys.pack_sql] if with_ids else [self._keys.pack_sql]
        self._columns = ColumnFormat(integers, reader.settings.count_type)
        self.sql = self._columns.sql

    @staticmethod
    def ids_in(text: str) -> str:
        return text[: text.index(" ")]

    def parse(self, text: str | None) -> NodeRows:
        *ids, packed, counts = self._columns.parse(text)
        return NodeRows(*self._keys.unpack(packed), ids[0] if ids else np.broadcast_to(0, len(packed)), counts)


class NodeIndex:
    """Finds node ids in an array of them."""

    def __init__(self, ids: Array) -> None:
        self._order = sort_order(ids)
        self.ascending = ids.take(self._order)

    def positions(self, ids: Array) -> Array:
        """Where each id stands in the array. The ids are parents and siblings come together, so a run is one search."""
        if len(ids) and self.ascending[-1] - self.ascending[0] + 1 == len(self.ascending):  # As in a new store.
            found, repeats = ids - self.ascending[0], None
        else:
            firsts = run_starts(ids)
            found, repeats = search(self.ascending, ids.take(firsts)), np.diff(firsts, append=len(ids))
        if len(found) and not 0 <= found.min() <= found.max() < len(self.ascending):
            raise DamagedError("a node's parent is missing")
        return self._order.take(found) if repeats is None else np.repeat(self._order.take(found), repeats)


def within_ranges(column: str, ranges: str) -> str:
    """For a FROM clause: the nodes whose column lies in the ranges, which an SQL expression gives as JSON."""
    return (
        f"json_each({ranges}) AS ranges"
        f" CROSS JOIN nodes ON nodes.{column} BETWEEN CAST(ranges.key AS INTEGER) AND ranges.value"
    )


def id_ranges(ascending: Array) -> str:
    """The runs of neighbouring ids, for `within_ranges`."""
    if (ascending[1:] == ascending[:-1]).any():
        raise DamagedError("two nodes have one id")
    return json_ranges(*ends_of_runs(ascending))


def ends_of_runs(ascending: Array, widest_step: int = 1) -> tuple[Array, Array]:
    """The first and the last id of each run."""
    breaks = np.flatnonzero(np.diff(ascending) > widest_step)
    return np.append(ascending[:1], ascending[breaks + 1]), np.append(ascending[breaks], ascending[-1:])


def fetch_rows(reader: FileReader, source: str, parameters: Mapping[str, Any], *, with_ids: bool) -> NodeRows:
    """Fetches rows of `nodes` as columns. `source` is what follows FROM in the query."""
    row_format = RowFormat(reader, with_ids=with_ids)
    with reader.connection() as connection, connection:
        text = connection.value(f"SELECT {row_format.sql} FROM {source}", parameters)
    return row_format.parse(text)


def fetch_siblings(reader: FileReader, parent_id: int) -> NodeRows:
    """All children of one node. There may be one for each word, so they are fetched in pages and kept small."""
    source = "nodes WHERE parent_id = :parent_id AND word_id >= :first AND word_id < :first + :size"
    word_ids, ids, counts = Growing(np.int32), Growing(), Growing(reader.settings.count_type)
    for first in range(0, reader.state.next_word_id, _SIBLINGS_A_PAGE):
        parameters = {"parent_id": parent_id, "first": first, "size": _SIBLINGS_A_PAGE}
        page = fetch_rows(reader, source, parameters, with_ids=True)
        word_ids.extend(page.word_id)
        ids.extend(page.id)
        counts.extend(page.counts)
    return NodeRows(np.broadcast_to(parent_id, len(ids.done())), word_ids.done(), ids.done(), counts.done())
