"""Questions about one n-gram. These need no NumPy, so that `ngramdb get` starts quickly."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from ngramdb.db.database import Database
from ngramdb.db.schema import ROOT
from ngramdb.errors import DamagedError, InputError
from ngramdb.settings import COUNT_LIMIT, MAX_ORDER, Count

# Only the children that reach the n-th count are spelled, so that ties can go by word.
_CONTINUATIONS = """
SELECT word, count FROM nodes CROSS JOIN vocab ON vocab.id = word_id
WHERE parent_id = :parent AND count > 0 AND count >= coalesce(
    (SELECT count FROM nodes WHERE parent_id = :parent ORDER BY count DESC LIMIT 1 OFFSET :n - 1), 0)
ORDER BY count DESC, word LIMIT :n
"""

VOCABULARY = """
SELECT word, coalesce(count, 0) AS count, vocab.id
FROM vocab LEFT JOIN nodes ON parent_id = 0 AND word_id = vocab.id ORDER BY word
"""


def find_node(database: Database, words: Sequence[str]) -> tuple[int, Count] | None:
    """Its id and count."""
    if not 0 < len(words) <= MAX_ORDER:
        return None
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


def continuations(database: Database, context: Sequence[str], n: int) -> tuple[list[tuple[str, Count]], float]:
    """The most frequent next words, and the total of all next words."""
    node = find_node(database, context) if context else (ROOT, 0)
    if node is None:
        return [], 0
    ((total,),) = database.fetch("SELECT total(count) FROM nodes WHERE parent_id = ?", node[:1])
    return _with_good_counts(database.fetch(_CONTINUATIONS, {"parent": node[0], "n": n})), total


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
