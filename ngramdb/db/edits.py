"""Edits of many nodes, each as a few SQL statements."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from sqlalchemy import Connection

from ngramdb.db import ledger
from ngramdb.db.connection import driver
from ngramdb.db.ledger import OF_ORDER
from ngramdb.errors import CountOverflowError, RefusedError
from ngramdb.settings import COUNT_LIMIT, Count, Settings

_FLOAT_TOLERANCE = 1e-9
"""Sums of fractional counts differ by this share with the order in which they were added."""

_CHANGED_SUMS = f"""
INSERT INTO temp.sums
SELECT * FROM (
    SELECT parent_id, word_id, count, (SELECT sum(count) FROM nodes child WHERE child.parent_id = nodes.id) AS total
    FROM {OF_ORDER} LIMIT -1 OFFSET 0
) WHERE abs(total - count) > count * :tolerance
"""
_APPLY_SUMS = """
UPDATE nodes SET count = sums.new FROM temp.sums WHERE nodes.parent_id = sums.parent_id AND nodes.word_id = sums.word_id
"""

_KEEP = f"INSERT INTO temp.kept SELECT nodes.* FROM {OF_ORDER} WHERE count >= :threshold"
_DROP_STRANDED = """
DELETE FROM temp.kept WHERE rowid > :above_end
AND parent_id NOT IN (SELECT id FROM temp.kept WHERE rowid > :above_start AND rowid <= :above_end)
"""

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


def sum_counts(connection: Connection, settings: Settings, order: int, *, force: bool) -> int:
    """From the bottom up, each node shorter than `order` takes its children's sum. Returns how many changed."""
    changed = 0
    for n in range(order - 1, 0, -1):
        with _temporary(connection, "sums", "parent_id INTEGER, word_id INTEGER, old, new") as raw:
            try:
                raw.execute(_CHANGED_SUMS, {"n": n, "tolerance": _FLOAT_TOLERANCE if settings.fractional else 0})
            except sqlite3.OperationalError as error:
                if str(error) == "integer overflow":
                    raise CountOverflowError from None
                raise
            ((size, lowered, highest),) = raw.execute("SELECT count(*), total(new < old), max(new) FROM temp.sums")
            if lowered and not force:
                raise RefusedError(
                    f"summing would lower {lowered:,.0f} of the {n}-gram counts, as it does after a prune or without"
                    " </s>; use --force to do it all the same"
                )
            if size:
                if highest >= COUNT_LIMIT:
                    raise CountOverflowError
                raw.execute(_APPLY_SUMS)
                ledger.recount_totals(connection, [n])
            changed += size
    return changed


def prune(
    connection: Connection, settings: Settings, thresholds: Sequence[Count], *, force: bool, dry_run: bool
) -> int:
    """Returns how many n-grams go. Most do, as a rule, so the rest are copied out and back rather than these deleted."""
    totals = ledger.load_totals(connection, settings)
    with _temporary(connection, "kept", "id INTEGER, parent_id INTEGER, word_id INTEGER, count") as raw:
        removed: list[int] = []
        above_start = above_end = 0
        for (n, types, _), threshold in zip(totals, thresholds, strict=True):
            kept = raw.execute(_KEEP, {"n": n, "threshold": threshold}).rowcount
            if any(removed):
                stranded = raw.execute(_DROP_STRANDED, {"above_start": above_start, "above_end": above_end}).rowcount
                if stranded and not force:
                    raise RefusedError(
                        f"{stranded:,} of the {n}-grams meet the threshold, but would go with a prefix that does not;"
                        " run 'ngramdb sum' first if the prefixes lack counts, or use --force"
                    )
                kept -= stranded
            removed.append(types - kept)
            above_start, ((above_end,),) = above_end, raw.execute("SELECT coalesce(max(rowid), 0) FROM temp.kept")
        if any(removed) and not dry_run:
            raw.execute("DELETE FROM nodes")
            raw.execute("INSERT OR FAIL INTO nodes SELECT * FROM temp.kept ORDER BY parent_id, word_id")
            _drop_unused_words(connection)
            ledger.recount_totals(connection, [n for n, gone in enumerate(removed, 1) if gone])
            ledger.note_pruned(connection, next(n for n, gone in enumerate(removed, 1) if gone))
    return sum(removed)


def set_count(connection: Connection, order: int, parent_id: int, word_id: int, old: Count, new: Count) -> None:
    sql = "UPDATE nodes SET count = ? WHERE parent_id = ? AND word_id = ?"
    driver(connection).execute(sql, (new, parent_id, word_id))
    ledger.add_to_totals(connection, order, 0, new - old)


def set_all_counts(connection: Connection, settings: Settings, count: Count) -> None:
    driver(connection).execute("UPDATE nodes SET count = ?", (count,))
    ledger.recount_totals(connection, range(1, settings.order + 1))


def remove_subtrie(connection: Connection, settings: Settings, order: int, parent_id: int, word_id: int) -> int:
    """Returns how many n-grams went."""
    with _temporary(connection, "doomed", "n, parent_id INTEGER, word_id INTEGER, count") as raw:
        raw.execute(_SUBTRIE, {"n": order, "parent_id": parent_id, "word_id": word_id, "order": settings.order})
        for n in range(order, settings.order + 1):
            types, tokens = ledger.size_and_sum(connection, "SELECT count FROM temp.doomed WHERE n = ?", (n,))
            ledger.add_to_totals(connection, n, -types, -tokens)
        sql = "DELETE FROM nodes WHERE (parent_id, word_id) IN (SELECT parent_id, word_id FROM temp.doomed)"
        return raw.execute(sql).rowcount


def clear(connection: Connection) -> None:
    driver(connection).execute("DELETE FROM nodes")
    driver(connection).execute("DELETE FROM vocab")
    ledger.forget_counts(connection)


def _drop_unused_words(connection: Connection) -> None:
    with _temporary(connection, "used", "id INTEGER PRIMARY KEY, word") as raw:
        raw.execute("INSERT INTO temp.used SELECT id, word FROM vocab WHERE id IN (SELECT word_id FROM nodes)")
        raw.execute("DELETE FROM vocab")
        raw.execute("INSERT OR FAIL INTO vocab SELECT * FROM temp.used")


@contextmanager
def _temporary(connection: Connection, name: str, columns: str) -> Iterator[sqlite3.Connection]:
    raw = driver(connection)
    raw.execute(f"CREATE TEMP TABLE {name} ({columns})")
    try:
        yield raw
    finally:
        with suppress(sqlite3.Error):  # After a failure, the rollback removes it.
            raw.execute(f"DROP TABLE temp.{name}")
