"""Edits of one n-gram. A program may make thousands in a row, so they take few statements and no NumPy."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from ngramdb.base.errors import CountOverflowError
from ngramdb.base.numbers import COUNT_LIMIT, Count
from ngramdb.base.settings import Settings
from ngramdb.db.access.connection import Connection
from ngramdb.db.tables import totals
from ngramdb.db.tables.schema import ROOT

_UPSERT = "INSERT OR FAIL INTO nodes VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET count = excluded.count"


class NodePath(NamedTuple):
    """The word ids and node ids along an n-gram, from its first word on. What is not stored is None."""

    words: Sequence[str]
    word_ids: Sequence[int | None]
    node_ids: Sequence[int | None]
    old_count: Count | None
    next_node_id: int
    next_word_id: int

    @property
    def key(self) -> tuple[int, int]:
        """The parent's id and the word's id of an n-gram that is stored."""
        return ([ROOT, *self.node_ids][-2] or ROOT), self.word_ids[-1] or 0


def locate(connection: Connection, words: Sequence[str]) -> NodePath:
    (row,) = connection.rows(_path_sql(len(words)), words)
    return NodePath(words, row[:-3:2], row[1:-3:2], *row[-3:])


def put(connection: Connection, settings: Settings, path: NodePath, count: Count) -> None:
    """Gives the n-gram this count, and creates its missing words and prefixes."""
    if count >= COUNT_LIMIT:
        raise CountOverflowError
    new_words: dict[str, int] = {}
    parent_id, next_node_id = ROOT, path.next_node_id
    for order, (word, word_id, node_id) in enumerate(zip(path.words, path.word_ids, path.node_ids, strict=True), 1):
        if word_id is None and (word_id := new_words.get(word)) is None:
            word_id = new_words[word] = path.next_word_id + len(new_words)
            connection.rows("INSERT INTO vocab VALUES (?, ?)", (word_id, word))
        new_count, old_count = (count, path.old_count or 0) if order == len(path.words) else (0, 0)
        is_new = node_id is None
        if is_new:
            node_id, next_node_id = next_node_id, next_node_id + 1
            connection.rows("INSERT INTO spans VALUES (?, ?, ?)", (order, node_id, node_id))
        if is_new or new_count != old_count:
            connection.rows(_UPSERT, (node_id, parent_id, word_id, new_count))
            totals.adjust(connection, settings, order, is_new, new_count - old_count)
        parent_id = node_id or ROOT
    if next_node_id > path.next_node_id:
        next_ids = (next_node_id, path.next_word_id + len(new_words))
        connection.rows("UPDATE state SET next_node_id = ?, next_word_id = ?", next_ids)


def add_word(connection: Connection, word: str) -> int:
    """Adds the word if it is new, and returns its id."""
    path = locate(connection, [word])
    if path.word_ids[0] is not None:
        return path.word_ids[0]
    connection.rows("INSERT INTO vocab VALUES (?, ?)", (path.next_word_id, word))
    connection.rows("UPDATE state SET next_word_id = next_word_id + 1")
    return path.next_word_id


@cache
def _path_sql(length: int) -> str:
    ids = "".join(f"v{i}.id, n{i}.id, " for i in range(length))
    steps = "".join(
        f" LEFT JOIN vocab v{i} ON v{i}.word = ?"
        f" LEFT JOIN nodes n{i} ON n{i}.parent_id = {f'n{i - 1}.id' if i else ROOT} AND n{i}.word_id = v{i}.id"
        for i in range(length)
    )
    return f"SELECT {ids} n{length - 1}.count, next_node_id, next_word_id FROM state {steps}"
