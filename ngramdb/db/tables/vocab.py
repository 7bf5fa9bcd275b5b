"""The table `vocab`: turns words into ids and back, many at a time."""

import json
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ngramdb.base.arrays import Array, slices_within
from ngramdb.base.errors import DamagedError, InputError
from ngramdb.base.strings import GrowingStrings, Strings, byte_lengths, joined, split_text
from ngramdb.db.access.columns import fetch_columns, json_array, parse_integers
from ngramdb.db.access.connection import Connection
from ngramdb.db.tables import ledger

_WORDS_A_QUERY = 2**15
_WORDS_A_STATEMENT = 512
_PAGE_BYTES = 2**22
_PARENTS_A_QUERY = 2**16
_IN_ORDER = """
SELECT group_concat(id), group_concat(word, ' ')
FROM (SELECT id, word FROM vocab WHERE {where} AND word > :after ORDER BY word LIMIT :size)
"""


class Vocabulary(NamedTuple):
    """Some of a store's words in a chosen order, and where each id stands among them (or -1)."""

    words: Strings
    index_by_id: Array


def find_ids(connection: Connection, words: Strings) -> Array:
    """Each word's id, or -1. Sorted words are found faster."""
    ids = np.full(len(words), -1, np.int32)
    if not connection.rows("SELECT 1 FROM vocab LIMIT 1"):
        return ids
    for start, page in _in_lists(words):
        sql = "SELECT wanted.key, vocab.id FROM json_each(:words) wanted CROSS JOIN vocab ON vocab.word = wanted.value"
        positions, found = fetch_columns(
            connection, sql, {"words": json.dumps(page, ensure_ascii=False)}, ["key", "id"]
        )
        ids[start + positions] = found
    return ids


def add_words(connection: Connection, words: Strings) -> Array:
    """Adds those of some distinct words that are new, and returns the ids of all."""
    ids = find_ids(connection, words)
    is_new = ids < 0
    first_id, added = ledger.load_state(connection).next_word_id, int(is_new.sum())
    if not added:
        return ids
    ids[is_new] = np.arange(first_id, first_id + added, dtype=np.int32)
    for start, page in _in_lists(words if added == len(words) else words.filter(is_new)):
        # SQLite numbers a row one past the highest, so only the first needs its id: an id is never used again.
        connection.rows("INSERT INTO vocab VALUES (?, ?)", (first_id + start, page[0]))
        for at in range(1, len(page), _WORDS_A_STATEMENT):
            values = page[at : at + _WORDS_A_STATEMENT]
            connection.rows(f"INSERT OR FAIL INTO vocab (word) VALUES (?){',(?)' * (len(values) - 1)}", values)
    ledger.update_state(connection, next_word_id=first_id + added)
    return ids


def unused_ids(connection: Connection) -> Array:
    """The ids of the words that stand in no n-gram. As a rule each word has a unigram, and then no node is read."""
    sql = "SELECT (SELECT count(*) FROM vocab) = (SELECT total(types) FROM totals WHERE n = 1)"
    if connection.rows(sql) == [(1,)]:
        return np.zeros(0, np.int64)
    state = ledger.load_state(connection)
    is_unused = np.zeros(state.next_word_id, bool)
    is_unused[fetch_columns(connection, "SELECT id FROM vocab", {}, ["id"])[0]] = True
    sql = "SELECT word_id FROM nodes WHERE parent_id >= :first AND parent_id < :first + :size"
    size = max(_PARENTS_A_QUERY, state.next_node_id >> 16)
    for first in range(0, state.next_node_id, size):
        is_unused[fetch_columns(connection, sql, {"first": first, "size": size}, ["word_id"])[0]] = False
    return np.flatnonzero(is_unused)


def remove_words(connection: Connection, ids: Array) -> None:
    for start in range(0, len(ids), _WORDS_A_QUERY):
        page = json_array(ids[start : start + _WORDS_A_QUERY])
        connection.rows("DELETE FROM vocab WHERE id IN (SELECT value FROM json_each(?))", (page,))


def spell(connection: Connection, ids: list[int]) -> list[str]:
    sql = "SELECT word FROM json_each(?) wanted LEFT JOIN vocab ON vocab.id = wanted.value ORDER BY wanted.key"
    words = [word for (word,) in connection.rows(sql, (json.dumps(ids),))]
    if None in words:
        raise InputError(f"no word has the id {ids[words.index(None)]}")
    return words


def load_vocabulary(connection: Connection, only_ids: Array | None = None) -> Vocabulary:
    """Loads all words, or those with `only_ids`, in the order of their bytes."""
    index_by_id = np.full(ledger.load_state(connection).next_word_id, -1, np.int32)
    words = GrowingStrings()
    for ids, text in _pages(connection, only_ids):
        page = split_text(text, " ")
        index_by_id[parse_integers(ids)] = words.size + np.arange(len(page))
        words.extend(page)
    return Vocabulary(words.done(), index_by_id)


def _pages(connection: Connection, only_ids: Array | None) -> Iterator[tuple[str, str]]:
    """Yields pages of sorted words: their ids as one text, and the words as another. Long words make shorter pages."""
    sql = _IN_ORDER.format(where="true" if only_ids is None else "id IN (SELECT value FROM json_each(:ids))")
    ids, most = ("", _WORDS_A_QUERY) if only_ids is None else (json_array(only_ids), len(only_ids))
    after, size = "", most
    while True:
        found = connection.rows_within(_PAGE_BYTES + 4 * len(ids), sql, {"after": after, "size": size, "ids": ids})
        page = found and found[0]
        if not page and size == 1:
            raise DamagedError("a word is too long")
        if not page:
            size = max(size // 8, 1)
        elif page[0] is None:
            return
        else:
            yield page
            after = page[1].rpartition(" ")[2]
            size = min(2 * size, most) if len(page[1]) < _PAGE_BYTES // 8 else size


def _in_lists(words: Strings) -> Iterator[tuple[int, list[str]]]:
    """Yields the words a page at a time, each page with the index of its first word."""
    for start in range(0, len(words), _WORDS_A_QUERY):
        some = words[start : start + _WORDS_A_QUERY]
        for rows in slices_within(byte_lengths(some), _PAGE_BYTES):
            yield start + rows.start, joined(some[rows], " ").split(" ")  # Faster than `to_pylist`.
