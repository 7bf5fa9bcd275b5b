"""Edits of many nodes, each as a few SQL statements."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from ngramdb.base.errors import StoreError
from ngramdb.base.numbers import Count
from ngramdb.base.settings import Settings
from ngramdb.db.access.connection import Connection
from ngramdb.db.tables import totals

_SUBTRIE = """
INSERT INTO temp.doomed
WITH RECURSIVE below (n, id, parent_id, word_id, count) AS (
    SELECT :n, id, parent_id, word_id, count FROM nodes WHERE parent_id = :parent_id AND word_id = :word_id
    UNION ALL
    SELECT n + 1, nodes.id, nodes.parent_id, nodes.word_id, nodes.count
    FROM below CROSS JOIN nodes ON nodes.parent_id = below.id WHERE n < :order
)
SELECT n, parent_id, word_id, count FROM below
"""


def set_all_counts(connection: Connection, settings: Settings, count: Count) -> None:
    connection.rows("UPDATE nodes SET count = ?", (count,))
    totals.recount(connection, range(1, settings.order + 1))
    totals.forget_pruned(connection, range(1, settings.order + 1))


def remove_subtrie(connection: Connection, settings: Settings, order: int, parent_id: int, word_id: int) -> int:
    """Removes a node and all below it, and returns how many n-grams went."""
    with temporary_table([connection], "doomed", "(n, parent_id INTEGER, word_id INTEGER, count)"):
        connection.rows(_SUBTRIE, {"n": order, "parent_id": parent_id, "word_id": word_id, "order": settings.order})
        sql = "DELETE FROM nodes WHERE (parent_id, word_id) IN (SELECT parent_id, word_id FROM temp.doomed)"
        removed = connection.change(sql)
        for n in range(order, settings.order + 1):
            types, tokens = totals.size_and_sum(connection, "SELECT count FROM temp.doomed WHERE n = ?", (n,))
            totals.adjust(connection, settings, n, -types, -tokens)
    return removed


@contextmanager
def temporary_table(connections: Iterable[Connection], name: str, columns: str) -> Iterator[None]:
    def drop(connection: Connection) -> None:
        with suppress(StoreError):  # After a failure, the rollback removes it.
            connection.rows(f"DROP TABLE temp.{name}")

    with ExitStack() as cleanup:
        for connection in connections:
            connection.rows("PRAGMA temp.secure_delete = OFF")
            connection.rows(f"CREATE TEMP TABLE {name} {columns}")
            cleanup.callback(drop, connection)
        yield
