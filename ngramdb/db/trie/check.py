"""Whether a store is sound; and recomputing its totals, spans and next ids after the trie was edited in SQL."""

from contextlib import ExitStack, closing

import numpy as np
from sqlalchemy import delete, func, select

from ngramdb.base.cuts import Range
from ngramdb.base.errors import StoreError, quoted
from ngramdb.base.resources import Resources
from ngramdb.base.settings import MAX_WORD_BYTES
from ngramdb.db.access.columns import fetch_columns
from ngramdb.db.access.connection import Connection
from ngramdb.db.access.readers import FileReader, StoreReader
from ngramdb.db.tables import ledger, schema, totals
from ngramdb.db.trie.survey import Survey

_WORD_IDS_TO_SPARE = 2**18
_BAD_WORDS = f"""
SELECT count(*), min(id) FROM vocab WHERE NOT (
    id BETWEEN 0 AND :highest_id AND typeof(word) = 'text'
    AND length(CAST(word AS BLOB)) BETWEEN 1 AND {MAX_WORD_BYTES} AND NOT instr(CAST(word AS BLOB), x'00')
    AND (
        word NOT GLOB '*[^!-~]*'
        OR word NOT GLOB '*[' || char(9) || '-' || char(13) || ' ]*' AND repaired_utf8(CAST(word AS BLOB)) = word
    )
)
"""
_STRAYS = """
WITH firsts AS (SELECT word, nodes.* FROM nodes CROSS JOIN vocab ON vocab.id = word_id WHERE parent_id = 0),
starts (w1, w2) AS (
    SELECT word, '' FROM firsts WHERE NOT (word = :start_1 AND count = 0)
    UNION ALL
    SELECT firsts.word, vocab.word
    FROM firsts CROSS JOIN nodes ON nodes.parent_id = firsts.id CROSS JOIN vocab ON vocab.id = nodes.word_id
    WHERE firsts.word IN (:start_1, :end_1)
)
SELECT count(*), min(trim(w1 || ' ' || w2)) FROM starts
WHERE (w1, w2) < (:start_1, :start_2) OR NOT :is_last AND (w1, w2) >= (:end_1, :end_2)
"""
_DELETE_UNREACHABLE = """
DELETE FROM nodes WHERE (parent_id, word_id) NOT IN (
    WITH RECURSIVE reached (n, id, parent_id, word_id) AS (
        SELECT 0, 0, -1, -1
        UNION
        SELECT n + 1, nodes.id, nodes.parent_id, nodes.word_id
        FROM reached CROSS JOIN nodes ON nodes.parent_id = reached.id
        WHERE n < :order AND +nodes.word_id IN (SELECT id FROM vocab)
    )
    SELECT parent_id, word_id FROM reached
)
"""


def check(store_reader: StoreReader) -> list[str]:
    """Checks a store, and returns its problems, one line each."""
    if store_reader.is_one_file:
        return _check_file(store_reader.records)
    problems = [f"{problem} (in the records)" for problem in _check_file(store_reader.records)]
    if store_reader.records.ngrams():
        problems.append("n-grams stand in the records, and not in a part")
    for part, (reader, part_range) in enumerate(zip(store_reader.each, store_reader.cuts.ranges, strict=True)):
        problems += [f"{problem} (in part {part})" for problem in _check_file(reader) or _strays(reader, part_range)]
    return problems


def _strays(reader: FileReader, part_range: Range) -> list[str]:
    """Reports n-grams that are outside their part's range, where no look-up would find them."""
    start, end = part_range
    (start_1, start_2), (end_1, end_2) = ((*cut, "", "")[:2] for cut in (start, end or ()))
    bounds = {"start_1": start_1, "start_2": start_2, "end_1": end_1, "end_2": end_2, "is_last": end is None}
    with reader.connection() as connection:
        ((found, example),) = connection.rows(_STRAYS, bounds)
    return [f"n-grams that belong in another part: {found:,}, such as {quoted(example)}"] if found else []


def _check_file(reader: FileReader) -> list[str]:
    """Returns one file's problems. SQLite checks the file on one thread while the others survey the trie."""
    with ExitStack() as cleanup:
        faults_in_file = reader.beside(_faults_in_file, reader)
        try:
            survey, highest_word_id, problems = _examine(reader, cleanup)
        except StoreError:
            if faults := faults_in_file():
                return faults
            raise
        problems = faults_in_file() or problems
        if problems or reader.state.stale:
            return problems
        agree = _records_agree(reader, survey, highest_word_id)
    return [] if agree else ["the totals, spans or next ids do not match the nodes"]


def recompute_records(connection: Connection, resources: Resources) -> list[str]:
    """Recomputes the totals, spans and next ids. A damaged trie stays marked as edited; its problems are returned."""
    with closing(FileReader([connection], resources)) as reader, ExitStack() as cleanup:
        survey, highest_word_id, problems = _examine(reader, cleanup)
        if problems:
            return problems
        connection.execute(delete(schema.spans).where(schema.spans.c.n > 0))
        for run in survey.runs():
            totals.add_spans(connection, np.column_stack(run).tolist())
    for found in survey.totals:
        totals.replace(connection, *found)
    ledger.update_state(
        connection,
        next_node_id=max(reader.state.next_node_id, survey.highest_id + 1),
        next_word_id=max(reader.state.next_word_id, highest_word_id + 1),
        stale=0,
    )
    return []


def repair(connection: Connection, resources: Resources) -> int:
    """Removes the nodes that spell no n-gram of the store's order. Returns how many."""
    removed = connection.change(_DELETE_UNREACHABLE, {"order": ledger.load_settings(connection).order})
    ledger.update_state(connection, stale=1)
    recompute_records(connection, resources)
    return removed


def _faults_in_file(reader: FileReader) -> list[str]:
    with reader.connection() as connection:
        return [f"SQLite: {text}" for (text,) in connection.rows("PRAGMA integrity_check") if text != "ok"]


def _examine(reader: FileReader, cleanup: ExitStack) -> tuple[Survey, int, list[str]]:
    """Checks the words and the nodes. Returns the survey, the highest word id, and all problems."""
    with reader.connection() as connection:
        # Readers keep an array as long as the highest word id, so new ids may not leap far ahead.
        ((words,),) = connection.execute(select(func.count()).select_from(schema.vocab))
        limit = {"highest_id": reader.state.next_word_id + words + _WORD_IDS_TO_SPARE}
        ((bad_words, example),) = connection.rows(_BAD_WORDS, limit)
        (word_ids,) = fetch_columns(
            connection, "SELECT id FROM vocab WHERE id BETWEEN 0 AND :highest_id", limit, ["id"]
        )
    survey = Survey(reader, np.bincount(word_ids).astype(bool), cleanup)
    problems = [f"bad words or word ids: {bad_words:,}, such as id {example}"] if bad_words else []
    return survey, int(word_ids.max(initial=0)), problems + survey.problems


def _records_agree(reader: FileReader, survey: Survey, highest_word_id: int) -> bool:
    with reader.connection() as connection:
        spans = fetch_columns(connection, "SELECT * FROM spans ORDER BY first_id", {}, ["n", "first_id", "last_id"])
    return (
        len(spans[0]) > 0
        and survey.lies_within(*spans)
        and reader.state.next_node_id > survey.highest_id
        and reader.state.next_word_id > highest_word_id
        and all(
            stored.types == found.types and np.isclose(float(stored.tokens), float(found.tokens), 1e-9, 1e-6)
            for stored, found in zip(reader.totals, survey.totals, strict=True)
        )
    )
