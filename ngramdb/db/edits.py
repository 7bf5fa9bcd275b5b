"""Edits of many nodes, each as a few SQL statements."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from sqlalchemy import Connection

from ngramdb.db import ledger
from ngramdb.db.connection import driver
from ngramdb.db.ledger import of_order
from ngramdb.errors import CountOverflowError, RefusedError
from ngramdb.settings import COUNT_LIMIT, Count, Settings

_FLOAT_TOLERANCE = 1e-9
"""Sums of fractional counts differ by this share with the order in which they were added."""

_CHANGED_SUMS = f"""
INSERT INTO temp.sums
SELECT * FROM (
    SELECT id, parent_id, word_id, count, (SELECT sum(count) FROM nodes child WHERE child.parent_id = nodes.id) AS total
    FROM {of_order(":n")} LIMIT -1 OFFSET 0
) WHERE abs(total - count) > count * :tolerance
"""
_APPLY_SUMS = "INSERT OR REPLACE INTO nodes SELECT id, parent_id, word_id, new FROM temp.sums"  # Faster than UPDATE.

# With the very columns of `nodes`, SQLite copies the rows back without decoding them.
_KEPT_TABLE = """(
    id INTEGER NOT NULL, parent_id INTEGER NOT NULL, word_id INTEGER NOT NULL, count NUMERIC NOT NULL,
    PRIMARY KEY (parent_id, word_id)
) WITHOUT ROWID"""
_KEEP = """
INSERT OR FAIL INTO temp.kept
SELECT nodes.*
FROM (SELECT *, CASE n {thresholds} END AS threshold FROM spans WHERE n < ? ORDER BY first_id LIMIT -1) AS spans
CROSS JOIN nodes ON nodes.parent_id BETWEEN spans.first_id AND spans.last_id
WHERE nodes.count >= spans.threshold
"""
_DROP_STRANDED = f"""
DELETE FROM temp.kept WHERE parent_id IN (
    SELECT parent_id FROM {of_order(":n", "temp.kept")}
    AND +parent_id NOT IN (SELECT id FROM {of_order(":n - 1", "temp.kept")})
)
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
        with _temporary(connection, "sums", "(id, parent_id, word_id, old, new)") as raw:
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
    """Returns how many n-grams go. As a rule most do, so the others are copied out and back."""
    with _temporary(connection, "kept", _KEPT_TABLE) as raw:
        cases = " ".join(f"WHEN {above} THEN ?" for above in range(settings.order))
        raw.execute(_KEEP.format(thresholds=cases), [*thresholds, settings.order])
        losses: dict[int, tuple[int, tuple[int, Count]]] = {}
        for n, types, _ in ledger.load_totals(connection, settings):
            stranded = raw.execute(_DROP_STRANDED, {"n": n}).rowcount if losses else 0
            if stranded and not force:
                raise RefusedError(
                    f"{stranded:,} of the {n}-grams meet the threshold, but would go with a prefix that does not;"
                    " run 'ngramdb sum' first if the prefixes lack counts, or use --force"
                )
            kept = ledger.size_and_sum(connection, f"SELECT count FROM {of_order(':n', 'temp.kept')}", {"n": n})
            if kept[0] < types:
                losses[n] = types - kept[0], kept
        if losses and not dry_run:
            raw.execute("DELETE FROM nodes")
            raw.execute("INSERT INTO nodes SELECT * FROM temp.kept")
            for n, (_, kept) in losses.items():
                ledger.set_totals(connection, n, *kept)
            ledger.note_pruned(connection, min(losses))
            _drop_unused_words(connection)
    return sum(lost for lost, _ in losses.values())


def set_count(connection: Connection, order: int, parent_id: int, word_id: int, old: Count, new: Count) -> None:
    sql = "UPDATE nodes SET count = ? WHERE parent_id = ? AND word_id = ?"
    driver(connection).execute(sql, (new, parent_id, word_id))
    ledger.add_to_totals(connection, order, 0, new - old)


def set_all_counts(connection: Connection, settings: Settings, count: Count) -> None:
    driver(connection).execute("UPDATE nodes SET count = ?", (count,))
    ledger.recount_totals(connection, range(1, settings.order + 1))


def remove_subtrie(connection: Connection, settings: Settings, order: int, parent_id: int, word_id: int) -> int:
    """Returns how many n-grams went."""
    with _temporary(connection, "doomed", "(n, parent_id INTEGER, word_id INTEGER, count)") as raw:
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
    from ngramdb.db import vocab  # Not at the top: it needs NumPy, and other edits do not.

    vocab.remove_words(connection, vocab.unused_ids(connection))


@contextmanager
def _temporary(connection: Connection, name: str, columns: str) -> Iterator[sqlite3.Connection]:
    raw = driver(connection)
    raw.execute("PRAGMA temp.secure_delete = OFF").fetchall()
    raw.execute(f"CREATE TEMP TABLE {name} {columns}")
    try:
        yield raw
    finally:
        with suppress(sqlite3.Error):  # After a failure, the rollback removes it.
            raw.execute(f"DROP TABLE temp.{name}")
