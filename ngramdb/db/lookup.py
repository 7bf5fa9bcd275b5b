"""Questions about one n-gram. These need no NumPy, so that `ngramdb get` starts quickly."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from ngramdb.db.database import Database
from ngramdb.db.schema import ROOT
from ngramdb.errors import DamagedError, InputError
from ngramdb.settings import COUNT_LIMIT, MAX_ORDER, Count

_MOST_FREQUENT = "SELECT word_id, count FROM nodes WHERE parent_id = ? AND count > 0 ORDER BY count DESC LIMIT ?"
_AT_LEAST = "SELECT word_id, count FROM nodes WHERE parent_id = ? AND count >= ?"
_SPELLED = "SELECT word, count FROM ({}) CROSS JOIN vocab ON vocab.id = word_id ORDER BY count DESC, word LIMIT ?"
VOCABULARY = """
SELECT word, coalesce(count, 0) AS count, vocab.id
FROM vocab LEFT JOIN nodes ON parent_id = 0 AND word_id = vocab.id ORDER BY word
"""


def find_node(database: Database, words: Sequence[str]) -> tuple[int, Count] | None:
    """Its id and count."""
    if not 0 < len(words) <= MAX_ORDER:
        return None
    database.map_for_look_ups()
    rows = database.fetch(_node_sql(len(words)), words)
    return _with_good_counts(rows)[0] if rows else None


def word_id(database: Database, word: str) -> int | None:
    rows = database.fetch("SELECT id FROM vocab WHERE word = ?", (word,))
    return rows[0][0] if rows else None


def word_of(database: Database, word_id: int) -> str:
    rows = database.fetch("SELECT word FROM vocab WHERE id = ?", (word_id,)) if 0 <= word_id < 2**63 else []
    if not rows:
        raise InputError(f"no word has the id {word_id}")
    return str(rows[0][0])


def continuations(database: Database, context: Sequence[str], n: int) -> tuple[list[tuple[str, Count]], Count]:
    """The most frequent next words, with ties going by word, and the total that they are shares of."""
    node = find_node(database, context) if context else (ROOT, 0)
    if node is None:
        return [], 0
    node_id, total = node
    best = _with_good_counts(database.fetch(_SPELLED.format(_MOST_FREQUENT), (node_id, n + 1, n + 1)))
    if len(best) > n and best[n][1] == best[n - 1][1]:
        best = database.fetch(_SPELLED.format(_AT_LEAST), (node_id, best[n][1], n))
    if total < sum(count for _, count in best):  # The root, or a prefix that was never counted itself.
        ((total,),) = database.fetch("SELECT total(count) FROM nodes WHERE parent_id = ?", (node_id,))
    return best[:n], total


def _with_good_counts(rows: list[Any]) -> list[Any]:
    for _, count in rows:
        if not isinstance(count, int | float) or not 0 <= count < COUNT_LIMIT:
            raise DamagedError("a count is out of range")
    return rows


@cache
def _node_sql(length: int) -> str:
    steps = [
        f"n{i}.parent_id = {f'n{i - 1}.id' if i else ROOT} AND n{i}.word_id = (SELECT id FROM vocab WHERE word = ?)"
        for i in range(length)
    ]
    tables = " CROSS JOIN ".join(f"nodes n{i}" for i in range(length))
    return f"SELECT n{length - 1}.id, n{length - 1}.count FROM {tables} WHERE {' AND '.join(steps)}"
