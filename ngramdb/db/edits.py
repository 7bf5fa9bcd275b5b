"""Edits of many nodes, each as a few SQL statements."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from ngramdb.base.errors import CountOverflowError, RefusedError, StoreError
from ngramdb.base.numbers import COUNT_LIMIT, SUMMING_TOLERANCE, WRITTEN_COUNT_TOLERANCE, Count
from ngramdb.base.results import Totals
from ngramdb.base.settings import BOS, EOS, Settings
from ngramdb.db import ledger, totals
from ngramdb.db.connection import Connection
from ngramdb.db.totals import of_order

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

_MARKS_BELOW = """
SELECT total(count) FROM vocab CROSS JOIN nodes ON parent_id = 0 AND word_id = vocab.id
WHERE word IN (?, ?) AND count < ?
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
        with _temporary(connection, "sums", "(id, parent_id, word_id, old, new)"):
            _find_changed_sums(connection, n, SUMMING_TOLERANCE * settings.fractional)
            ((size, lowered, highest),) = connection.rows(
                "SELECT count(*), total(old - new > old * ?), max(new) FROM temp.sums",
                (WRITTEN_COUNT_TOLERANCE * settings.fractional,),
            )
            if lowered and not force:
                raise RefusedError(
                    f"summing would lower {lowered:,.0f} of the {n}-gram counts, as it does after a prune or without"
                    " </s>; use --force to do it all the same"
                )
            if size:
                if highest >= COUNT_LIMIT:
                    raise CountOverflowError
                connection.rows(_APPLY_SUMS)
                totals.recount(connection, [n])
                totals.forget_pruned(connection, [n])
            changed += size
    return changed


def _find_changed_sums(connection: Connection, order: int, tolerance: float) -> None:
    with connection as driver:
        try:
            driver.execute(_CHANGED_SUMS, {"n": order, "tolerance": tolerance})
        except sqlite3.OperationalError as error:
            if str(error) == "integer overflow":
                raise CountOverflowError from None
            raise


def prune(
    connection: Connection, settings: Settings, thresholds: Sequence[Count], *, force: bool, dry_run: bool
) -> int:
    """Returns how many n-grams go. As a rule most do, so the others are copied out and back."""
    with _temporary(connection, "kept", _KEPT_TABLE):
        cases = " ".join(f"WHEN {above} THEN ?" for above in range(settings.order))
        connection.rows(_KEEP.format(thresholds=cases), [*thresholds, settings.order])
        losses: list[tuple[Totals, Totals]] = []
        for before in totals.load(connection, settings):
            n = before.order
            stranded = connection.change(_DROP_STRANDED, {"n": n}) if losses else 0
            if stranded and not force:
                raise RefusedError(
                    f"{stranded:,} of the {n}-grams meet the threshold, but would go with a prefix that does not;"
                    " run 'ngramdb sum' first if the prefixes lack counts, or use --force"
                )
            kept = totals.size_and_sum(connection, f"SELECT count FROM {of_order(':n', 'temp.kept')}", {"n": n})
            if kept[0] < before.types:
                losses.append((before, Totals(n, *kept)))
        if losses and not dry_run:
            lost_marks = connection.value(_MARKS_BELOW, (BOS, EOS, thresholds[0]))
            connection.rows("DELETE FROM nodes")
            connection.rows("INSERT INTO nodes SELECT * FROM temp.kept")
            for before, after in losses:
                totals.replace(connection, *after)
                pruned = totals.Pruned(max(before.tokens - after.tokens, 0), lost_marks * (before.order == 1))
                totals.add_pruned(connection, before.order, pruned)
            ledger.note_pruned(connection, losses[0][0].order)
            _drop_unused_words(connection, settings)
    return sum(before.types - after.types for before, after in losses)


def set_all_counts(connection: Connection, settings: Settings, count: Count) -> None:
    connection.rows("UPDATE nodes SET count = ?", (count,))
    totals.recount(connection, range(1, settings.order + 1))
    totals.forget_pruned(connection, range(1, settings.order + 1))


def remove_subtrie(connection: Connection, settings: Settings, order: int, parent_id: int, word_id: int) -> int:
    """Returns how many n-grams went."""
    with _temporary(connection, "doomed", "(n, parent_id INTEGER, word_id INTEGER, count)"):
        connection.rows(_SUBTRIE, {"n": order, "parent_id": parent_id, "word_id": word_id, "order": settings.order})
        sql = "DELETE FROM nodes WHERE (parent_id, word_id) IN (SELECT parent_id, word_id FROM temp.doomed)"
        removed = connection.change(sql)
        for n in range(order, settings.order + 1):
            types, tokens = totals.size_and_sum(connection, "SELECT count FROM temp.doomed WHERE n = ?", (n,))
            totals.adjust(connection, settings, n, -types, -tokens)
    return removed


def clear(connection: Connection) -> None:
    connection.rows("DELETE FROM nodes")
    connection.rows("DELETE FROM vocab")
    ledger.forget_counts(connection)


def drop_text(connection: Connection) -> None:
    connection.rows("DELETE FROM kept_text")
    ledger.change_settings(connection, keep_text=False)


def _drop_unused_words(connection: Connection, settings: Settings) -> None:
    from ngramdb.db import kept_text, vocab  # Not at the top: they need NumPy, and other edits do not.

    vocab.remove_words(connection, kept_text.unused_word_ids(connection, settings))


@contextmanager
def _temporary(connection: Connection, name: str, columns: str) -> Iterator[None]:
    connection.rows("PRAGMA temp.secure_delete = OFF")
    connection.rows(f"CREATE TEMP TABLE {name} {columns}")
    try:
        yield
    finally:
        with suppress(StoreError):  # After a failure, the rollback removes it.
            connection.rows(f"DROP TABLE temp.{name}")
