"""Questions about one n-gram. These need no NumPy, so that `ngramdb get` starts quickly."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

from sqlalchemy import func, select

from ngramdb.base.errors import DamagedError, InputError
from ngramdb.base.numbers import COUNT_LIMIT, Count
from ngramdb.base.results import Pruned
from ngramdb.db.access.connection import Connection
from ngramdb.db.access.parts import Parts
from ngramdb.db.tables import schema, totals
from ngramdb.db.tables.schema import ROOT

_MOST_FREQUENT = "SELECT word_id, count FROM nodes WHERE parent_id = ? AND count > 0 ORDER BY count DESC LIMIT ?"
_AT_LEAST = "SELECT word_id, count FROM nodes WHERE parent_id = ? AND count >= ?"
_SPELLED = "SELECT word, count FROM ({}) CROSS JOIN vocab ON vocab.id = word_id ORDER BY count DESC, word LIMIT ?"
_BAD_COUNT = "a count is out of range"
_NODES, _VOCAB = schema.nodes.c, schema.vocab.c
VOCABULARY = (
    select(_VOCAB.word, func.coalesce(_NODES["count"], 0).label("count"), _VOCAB.id)
    .outerjoin(schema.nodes, (_NODES.parent_id == ROOT) & (_NODES.word_id == _VOCAB.id))
    .order_by(_VOCAB.word)
)


def find_node(connection: Connection, words: Sequence[str]) -> tuple[int, Count] | None:
    """The n-gram's node id and count, or None if it is not stored."""
    if not words:
        return None
    rows = connection.rows(_node_sql(len(words)), words)
    if not rows:
        return None
    node: tuple[int, Count] = rows[0]
    if node[1] is None:
        raise DamagedError(_BAD_COUNT)
    return node


def word_id(connection: Connection, word: str) -> int | None:
    rows = connection.rows("SELECT id FROM vocab WHERE word = ?", (word,))
    return rows[0][0] if rows else None


def word_of(connection: Connection, word_id: int) -> str:
    rows = connection.rows("SELECT word FROM vocab WHERE id = ?", (word_id,)) if 0 <= word_id < 2**63 else []
    if not rows:
        raise InputError(f"no word has the id {word_id}")
    return str(rows[0][0])


def find_in_parts(parts: Parts, words: Sequence[str]) -> Count | None:
    """The n-gram's count, from whichever part has it; None if it is not stored."""
    if parts.is_one_file:  # Each look-up comes here, so the usual cases take the shortest way.
        node = find_node(parts.records, words)
    elif len(words) > 1:
        node = find_node(parts[parts.cuts.part_of(words)], words)
    else:  # A divided word may stand only in a later part.
        node = next(filter(None, (find_node(parts[part], words) for part in parts.cuts.parts_under(words))), None)
    return node[1] if node else None


def continuations(parts: Parts, context: Sequence[str], n: int) -> tuple[list[tuple[str, Count]], Count]:
    """The most frequent next words, with ties going by word, and the total that they are shares of."""
    best: list[tuple[str, Count]] = []
    total: Count = 0
    of_children = 0.0
    for part in parts.cuts.parts_under(context):
        connection = parts[part]
        node = find_node(connection, context) if context else (ROOT, 0)
        if node:
            best += _best_children(connection, node[0], n)
            total += node[1]
            of_children += connection.value("SELECT total(count) FROM nodes WHERE parent_id = ?", (node[0],))
    if not context:
        total = of_children + totals.load_pruned(parts.records).get(1, Pruned()).tokens
    # A context may have been counted less than its children, or never.
    return sorted(best, key=lambda child: (-child[1], child[0]))[:n], max(total, of_children)


def words_by_count(parts: Parts) -> list[tuple[Count, int]]:
    """Each count that some unigram has, from the highest down, and how many have it."""
    count, words = _NODES["count"], Counter[Count]()
    unigrams = select(count, func.count()).where(_NODES.parent_id == ROOT, count > 0).group_by(count)
    for connection in parts:
        words.update(dict(connection.execute(unigrams)))
    return sorted(words.items(), reverse=True)


def _best_children(connection: Connection, node_id: int, n: int) -> list[tuple[str, Count]]:
    best = connection.rows(_SPELLED.format(_MOST_FREQUENT), (node_id, n + 1, n + 1))
    if best and not (isinstance(best[0][1], int | float) and best[0][1] < COUNT_LIMIT):
        raise DamagedError(_BAD_COUNT)
    if len(best) > n and best[n][1] == best[n - 1][1]:
        best = connection.rows(_SPELLED.format(_AT_LEAST), (node_id, best[n][1], n))
    return best


@cache
def _node_sql(length: int) -> str:
    steps = [
        f"v{i}.word = ? AND n{i}.parent_id = {f'n{i - 1}.id' if i else ROOT} AND n{i}.word_id = v{i}.id"
        for i in range(length)
    ]
    tables = " CROSS JOIN ".join(f"vocab v{i} CROSS JOIN nodes n{i}" for i in range(length))
    last = f"n{length - 1}"
    count = f"CASE WHEN {last}.count >= 0 AND {last}.count < {COUNT_LIMIT} THEN {last}.count END"
    return f"SELECT {last}.id, {count} FROM {tables} WHERE {' AND '.join(steps)}"
