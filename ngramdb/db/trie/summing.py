"""`sum`, as a few SQL statements for each order."""

import sqlite3

from ngramdb.base.errors import CountOverflowError, RefusedError
from ngramdb.base.numbers import COUNT_LIMIT, SUMMING_TOLERANCE, WRITTEN_COUNT_TOLERANCE
from ngramdb.base.resources import Resources
from ngramdb.db.access.connection import Connection
from ngramdb.db.access.parts import Parts
from ngramdb.db.tables import ledger, totals
from ngramdb.db.tables.totals import of_order
from ngramdb.db.trie import lookup, one_ngram
from ngramdb.db.trie.edits import temporary_table

_CHANGED_SUMS = f"""
INSERT INTO temp.sums
SELECT * FROM (
    SELECT id, parent_id, word_id, count, (SELECT sum(count) FROM nodes child WHERE child.parent_id = nodes.id) AS total
    FROM {of_order(":n")} LIMIT -1 OFFSET 0
) WHERE abs(total - count) > count * :tolerance
"""
_SUMS_FOUND = "SELECT count(*), total(old - new > old * ?), coalesce(max(new), 0) FROM temp.sums"
_APPLY_SUMS = "INSERT OR REPLACE INTO nodes SELECT id, parent_id, word_id, new FROM temp.sums"  # Faster than UPDATE.


def sum_counts(parts: Parts, order: int, resources: Resources, *, force: bool) -> int:
    """From the bottom up, each node shorter than `order` takes its children's sum. Returns how many changed."""
    parts.map(parts.to_write, resources)
    return sum(_sum_one_order(parts, n, resources, force) for n in range(order - 1, 0, -1))


def _sum_one_order(parts: Parts, n: int, resources: Resources, force: bool) -> int:
    is_fractional = ledger.load_settings(parts.records).fractional
    tolerance = SUMMING_TOLERANCE if is_fractional else 0.0
    allowed_drop = WRITTEN_COUNT_TOLERANCE if is_fractional else 0.0

    def apply(part: int) -> None:
        if sizes[part]:
            parts[part].rows(_APPLY_SUMS)
            totals.recount(parts[part], [n])

    with temporary_table(parts, "sums", "(id, parent_id, word_id, old, new)"):
        parts.map(lambda part: _find_changed_sums(parts[part], n, tolerance), resources)
        if n == 1:
            for word in parts.cuts.divided_words:
                _sum_across_parts(parts, word, tolerance)
        found = (connection.rows(_SUMS_FOUND, (allowed_drop,))[0] for connection in parts)
        sizes, lowered, highest = zip(*found, strict=True)
        if sum(lowered) and not force:
            raise RefusedError(
                f"summing would lower {sum(lowered):,.0f} of the {n}-gram counts, as it does after a prune or without"
                " </s>; use --force to do it all the same"
            )
        if max(highest) >= COUNT_LIMIT:
            raise CountOverflowError
        parts.map(apply, resources)
    if any(sizes):
        totals.forget_pruned(parts.records, [n])
    return int(sum(sizes))


def _sum_across_parts(parts: Parts, word: str, tolerance: float) -> None:
    """Replaces the sums that each part has found for a divided word by one, in the part that has its count."""
    connections, sums = [parts[part] for part in parts.cuts.parts_under([word])], []
    for connection in connections:
        if node := lookup.find_node(connection, [word]):
            connection.rows("DELETE FROM temp.sums WHERE id = ?", node[:1])
            sums += connection.rows("SELECT sum(count) FROM nodes WHERE parent_id = ? GROUP BY parent_id", node[:1])
    owner, total = connections[0], sum(in_part for (in_part,) in sums)
    path = one_ngram.locate(owner, [word])
    old = path.old_count or 0
    if sums and abs(total - old) > old * tolerance:
        one_ngram.put(owner, ledger.load_settings(owner), path, old)  # It may have stood only in the later parts.
        path = one_ngram.locate(owner, [word])
        row = (*path.node_ids, *path.key, old, min(total, COUNT_LIMIT))
        owner.rows("INSERT INTO temp.sums VALUES (?, ?, ?, ?, ?)", row)


def _find_changed_sums(connection: Connection, order: int, tolerance: float) -> None:
    with connection as driver:
        try:
            driver.execute(_CHANGED_SUMS, {"n": order, "tolerance": tolerance})
        except sqlite3.OperationalError as error:
            if str(error) == "integer overflow":
                raise CountOverflowError from None
            raise
