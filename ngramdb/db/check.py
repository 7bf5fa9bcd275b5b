"""Whether a store is sound, and putting its books right after the trie was edited in SQL."""

from typing import NamedTuple

import numpy as np

from ngramdb.base.arrays import Array, exact_sum, search
from ngramdb.base.results import Totals
from ngramdb.base.settings import COUNT_LIMIT, MAX_WORD_BYTES, Settings
from ngramdb.db import ledger, totals
from ngramdb.db.columns import fetch_columns
from ngramdb.db.connection import Connection
from ngramdb.db.schema import ROOT

_ROWS_A_PAGE = 2**18
_HAS_GOOD_IDS = f"""
    typeof(id) = 'integer' AND typeof(parent_id) = 'integer' AND typeof(word_id) = 'integer'
    AND id BETWEEN 1 AND {2**40} AND parent_id >= 0"""
_HAS_GOOD_COUNT = f"typeof(count) IN ('integer', :kind) AND count >= 0 AND count < {COUNT_LIMIT}"
_IS_GOOD_WORD = f"""
    id BETWEEN 0 AND :highest_word_id AND typeof(word) = 'text'
    AND length(CAST(word AS BLOB)) BETWEEN 1 AND {MAX_WORD_BYTES}
    AND word NOT GLOB '*[' || char(9) || '-' || char(13) || ' ]*' AND NOT instr(CAST(word AS BLOB), x'00')
    AND (word NOT GLOB '*[^!-~]*' OR repaired_utf8(CAST(word AS BLOB)) = word)"""
_PAGE = f"""
SELECT id, parent_id, word_id, CASE WHEN {_HAS_GOOD_COUNT} THEN count ELSE 0 END AS count FROM nodes
WHERE (parent_id, word_id) > (:parent_id, :word_id) AND {_HAS_GOOD_IDS}
ORDER BY parent_id, word_id LIMIT {_ROWS_A_PAGE}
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


class _Survey(NamedTuple):
    problems: list[str]
    ids: Array
    """Ascending."""
    depths: Array
    totals: list[Totals]
    highest_word_id: int


def check(connection: Connection) -> list[str]:
    """The problems found, one line each."""
    faults = [f"SQLite: {text}" for (text,) in connection.rows("PRAGMA integrity_check") if text != "ok"]
    if faults:
        return faults
    settings, state = ledger.load_settings(connection), ledger.load_state(connection)
    survey = _survey(connection, settings)
    if survey.problems or state.stale:
        return survey.problems
    sql = "SELECT * FROM spans ORDER BY first_id"
    orders, first_ids, last_ids = fetch_columns(connection, sql, {}, ["n", "first_id", "last_id"])
    span = np.searchsorted(first_ids, survey.ids, "right") - 1
    books_agree = (
        len(orders) > 0
        and (orders[span] == survey.depths).all()
        and (survey.ids <= last_ids[span]).all()
        and state.next_node_id > survey.ids.max(initial=ROOT)
        and state.next_word_id > survey.highest_word_id
        and all(
            stored.types == found.types and np.isclose(float(stored.tokens), float(found.tokens), 1e-9, 1e-6)
            for stored, found in zip(totals.load(connection, settings), survey.totals, strict=True)
        )
    )
    return [] if books_agree else ["the totals, spans or next ids do not match the nodes"]


def reconcile(connection: Connection) -> list[str]:
    """Works the books out again. If the trie is damaged, returns its problems instead, and the books stay stale."""
    survey = _survey(connection, ledger.load_settings(connection))
    if survey.problems:
        return survey.problems
    state = ledger.load_state(connection)
    connection.change("DELETE FROM spans")
    firsts = np.flatnonzero(np.diff(survey.depths, prepend=0))
    lasts = np.flatnonzero(np.diff(survey.depths, append=0))
    spans = np.column_stack([survey.depths[firsts], survey.ids[firsts], survey.ids[lasts]])
    totals.add_spans(connection, [(0, ROOT, ROOT), *spans.tolist()])
    for found in survey.totals:
        totals.replace(connection, *found)
    ledger.update_state(
        connection,
        next_node_id=max(state.next_node_id, int(survey.ids.max(initial=ROOT)) + 1),
        next_word_id=max(state.next_word_id, survey.highest_word_id + 1),
        stale=0,
    )
    return []


def delete_unreachable(connection: Connection) -> int:
    """Removes the nodes that spell no n-gram of the store's order. Returns how many."""
    return connection.change(_DELETE_UNREACHABLE, {"order": ledger.load_settings(connection).order})


def _survey(connection: Connection, settings: Settings) -> _Survey:
    kind = {"kind": "real" if settings.fractional else "integer"}
    # Readers keep an array as long as the highest word id, so new ids may not leap far ahead.
    ((words,),) = connection.rows("SELECT count(*) FROM vocab")
    limits = kind | {"highest_word_id": ledger.load_state(connection).next_word_id + words + _ROWS_A_PAGE}
    problems = []
    for what, table, is_good in (
        ("bad ids", "nodes", _HAS_GOOD_IDS),
        ("bad counts", "nodes", _HAS_GOOD_COUNT),
        ("bad words or word ids", "vocab", _IS_GOOD_WORD),
    ):
        ((found, example),) = connection.rows(f"SELECT count(*), min(id) FROM {table} WHERE NOT ({is_good})", limits)
        problems += [_problem(what, found, example)] * bool(found)

    ids, parent_ids, word_ids, counts = _load_nodes(connection, settings, kind)
    (known_words,) = fetch_columns(connection, "SELECT id FROM vocab", {}, ["id"])
    parent = search(ids, parent_ids)
    depths = (parent_ids == ROOT).astype(np.int8)
    for depth in range(2, settings.order + 2):
        depths[(parent >= 0) & (depths[parent] == depth - 1)] = depth
    for what, found_ids in (
        ("duplicate ids", ids[1:][ids[1:] == ids[:-1]]),
        ("orphans", ids[(parent < 0) & (parent_ids != ROOT)]),
        ("nodes in or under a cycle", ids[_under_a_cycle(parent, np.flatnonzero(depths == 0))]),
        ("unknown words", ids[search(np.sort(known_words), word_ids) < 0]),
        ("nodes deeper than the order", ids[depths > settings.order]),
    ):
        problems += [_problem(what, len(found_ids), first) for first in found_ids[:1]]
    of_orders = (counts[depths == n] for n in range(1, settings.order + 1))
    sums = [Totals(n, len(own), exact_sum(own)) for n, own in enumerate(of_orders, 1)]
    return _Survey(problems, ids, depths, sums, int(known_words.max(initial=0)))


def _problem(what: str, found: int, example: object) -> str:
    return f"{what}: {found:,}, such as id {example}"


def _load_nodes(connection: Connection, settings: Settings, kind: dict[str, str]) -> list[Array]:
    """The four columns, in the order of the ids."""
    pages, after = [], {"parent_id": -1, "word_id": 0}
    while True:
        page = fetch_columns(connection, _PAGE, kind | after, ["id", "parent_id", "word_id"], settings.count_type)
        pages.append(page)
        if len(page[0]) < _ROWS_A_PAGE:
            break
        after = {"parent_id": int(page[1][-1]), "word_id": int(page[2][-1])}
    by_id = np.argsort(np.concatenate([page[0] for page in pages]), kind="stable")
    return [np.concatenate(column)[by_id] for column in zip(*pages, strict=True)]


def _under_a_cycle(parent: Array, suspects: Array) -> Array:
    """Climbs in doubling steps: a node that never runs out of ancestors is going round."""
    above = np.append(search(suspects, parent[suspects]), -1)
    for _ in range(len(suspects).bit_length()):
        above = above[above]
    looping: Array = suspects[above[:-1] >= 0]
    return looping
