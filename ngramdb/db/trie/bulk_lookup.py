"""Finds many nodes at once, a level at a time and in the order of the table."""

from collections.abc import Iterable, Iterator

import numpy as np

from ngramdb.base.arrays import Array, Groups
from ngramdb.db.access.columns import Keys, fetch_columns, json_array
from ngramdb.db.access.connection import Connection
from ngramdb.db.tables import ledger
from ngramdb.db.tables.schema import ROOT

_FIND = """
SELECT wanted.key, nodes.id, nodes.count
FROM json_each(:keys) AS wanted CROSS JOIN nodes ON nodes.parent_id = {} AND nodes.word_id = {}
"""


def find_levels(
    connection: Connection, levels: Iterable[tuple[Array, Array]], count_type: type[int] | type[float]
) -> Iterator[tuple[Array, Array]]:
    """Yields which nodes of each level are stored, and their counts. A level is parents and word ids (-1: unknown)."""
    keys = Keys.of(ledger.load_state(connection))
    sql = _FIND.format(*keys.unpack_sql("wanted.value"))
    ids = np.array([ROOT])
    for parent, word_ids in levels:
        parent_ids = ids[parent]
        possible = np.flatnonzero((parent_ids >= 0) & (word_ids >= 0))
        packed = keys.pack(parent_ids[possible], word_ids[possible])
        groups = Groups.by(packed)
        wanted = {"keys": json_array(packed[groups.first_rows])}
        at, found_ids, found_counts = fetch_columns(connection, sql, wanted, ["key", "id"], count_type)
        hit = np.full(len(groups.starts), -1)
        hit[at] = np.arange(len(at))
        row_hit = np.full(len(parent), -1)
        row_hit[possible] = hit[groups.of_row]
        ids = np.append(found_ids, -1)[row_hit]
        yield row_hit >= 0, np.append(found_counts, 0)[row_hit]
