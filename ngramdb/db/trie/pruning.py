"""`prune`, as a few SQL statements for each part."""

from collections.abc import Sequence
from typing import NamedTuple

from ngramdb.base.errors import RefusedError
from ngramdb.base.numbers import Count
from ngramdb.base.resources import Resources
from ngramdb.base.results import Pruned, Totals
from ngramdb.base.settings import BOS, EOS
from ngramdb.db.access.connection import Connection
from ngramdb.db.access.parts import Parts
from ngramdb.db.tables import ledger, totals
from ngramdb.db.tables.totals import of_order
from ngramdb.db.trie import lookup
from ngramdb.db.trie.edits import temporary_table
lazy from ngramdb.db.tables import kept_text, vocab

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
_KEEP_PREFIX = """
INSERT OR IGNORE INTO temp.kept
SELECT nodes.* FROM vocab CROSS JOIN nodes ON parent_id = 0 AND word_id = vocab.id WHERE word = ?
"""
_DROP_BARE_PREFIX = """
DELETE FROM temp.kept WHERE parent_id = 0 AND word_id = (SELECT id FROM vocab WHERE word = ?)
AND NOT EXISTS (SELECT 1 FROM temp.kept AS child WHERE child.parent_id = kept.id)
"""
_KEPT_COUNTS = f"SELECT count FROM {of_order(':n', 'temp.kept')}"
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


def prune(parts: Parts, thresholds: Sequence[Count], resources: Resources, *, force: bool, dry_run: bool) -> int:
    """Removes rare n-grams, and returns how many. As a rule most go, so the others are copied out and back."""
    settings, before = ledger.load_settings(parts.records), totals.of_store(parts)
    staying = [word for word in parts.cuts.divided_words if (lookup.find_in_parts(parts, [word]) or 0) >= thresholds[0]]
    if not dry_run:
        parts.map(parts.to_write, resources)

    def choose(part: int) -> _Kept:
        prefixes = [word for word in staying if part in parts.cuts.parts_under([word])[1:]]
        return _choose_what_stays(parts[part], thresholds, prefixes)

    with temporary_table(parts, "kept", _KEPT_TABLE):
        kept = parts.map(choose, resources)
        for n, stranded in enumerate(map(sum, zip(*(in_part.stranded for in_part in kept), strict=True)), 1):
            if stranded and not force:
                raise RefusedError(
                    f"{stranded:,} of the {n}-grams meet the threshold, but would go with a prefix that does not;"
                    " run 'ngramdb sum' first if the prefixes lack counts, or use --force"
                )
        repeated = totals.repeated_unigrams(parts, "temp.kept")
        after = totals.added([in_part.totals for in_part in kept], settings, repeated)
        losses = [(old, new) for old, new in zip(before, after, strict=True) if new.types < old.types]
        if losses and not dry_run:
            marks = sum(connection.value(_MARKS_BELOW, (BOS, EOS, thresholds[0])) for connection in parts)
            lost = {
                old.order: Pruned(max(old.tokens - new.tokens, 0), marks if old.order == 1 else 0.0)
                for old, new in losses
            }
            totals.note_losses(parts.records, lost)
            parts.map(lambda part: _keep_only(parts[part], kept[part].totals), resources)
    return sum(old.types - new.types for old, new in losses)


class _Kept(NamedTuple):
    """What stays in one part. Each list has an entry for each order."""

    totals: list[Totals]
    stranded: list[int]
    """How many n-grams meet their threshold, but go with a prefix that does not."""


def _choose_what_stays(connection: Connection, thresholds: Sequence[Count], prefixes: list[str]) -> _Kept:
    """Copies the nodes that stay to `temp.kept`. `prefixes` are divided words that stay by a count in another part."""
    cases = " ".join(f"WHEN {above} THEN ?" for above in range(len(thresholds)))
    connection.rows(_KEEP.format(thresholds=cases), [*thresholds, len(thresholds)])
    for word in prefixes:
        connection.rows(_KEEP_PREFIX, (word,))
        connection.rows(_DROP_BARE_PREFIX, (word,))
    kept, has_lost = _Kept([], []), False
    for before in totals.load(connection, ledger.load_settings(connection)):
        n = {"n": before.order}
        kept.stranded.append(connection.change(_DROP_STRANDED, n) if has_lost else 0)
        kept.totals.append(Totals(before.order, *totals.size_and_sum(connection, _KEPT_COUNTS, n)))
        has_lost |= kept.totals[-1].types < before.types
    return kept


def _keep_only(connection: Connection, kept: list[Totals]) -> None:
    connection.rows("DELETE FROM nodes")
    connection.rows("INSERT INTO nodes SELECT * FROM temp.kept")
    for order, types, tokens in kept:
        totals.replace(connection, order, types, tokens)
    vocab.remove_words(connection, kept_text.unused_word_ids(connection, ledger.load_settings(connection)))
