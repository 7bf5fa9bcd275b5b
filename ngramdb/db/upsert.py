"""The one way in: batches become batched upserts."""

import sqlite3
from collections.abc import Iterable
from functools import cache

import numpy as np
from sqlalchemy import Connection

from ngramdb.arrays import Array, exact_sum, sort_order
from ngramdb.batch import Batch, Counts
from ngramdb.db import ledger, vocab
from ngramdb.db.columns import Keys
from ngramdb.db.connection import driver
from ngramdb.db.schema import ROOT
from ngramdb.errors import CountOverflowError
from ngramdb.settings import COUNT_LIMIT

# Few sizes, so that each statement is prepared once.
_ROWS_A_STATEMENT = (1024, 32, 1)

# Every row proposes a fresh id. One that meets a stored node reports that node's id through `met`, so new nodes
# cost no look-up at all. A count past the limit becomes NULL, which the table refuses.
_UPSERT = """
INSERT OR FAIL INTO nodes (id, parent_id, word_id, count)
SELECT ? + column1, {parent_id}, {word_id}, column3 FROM (VALUES {rows}) WHERE true
ON CONFLICT (parent_id, word_id) DO UPDATE
SET count = CASE WHEN count + excluded.count < {limit} THEN count + excluded.count END
WHERE met(excluded.id, id)
"""


def add_counts(connection: Connection, counts: Counts) -> int:
    """Returns how many n-grams are new."""
    first_new_word = ledger.load_state(connection).next_word_id
    word_ids = vocab.add_words(connection, counts.words)
    is_used = np.zeros(len(word_ids), bool)
    writer = _Writer(connection)
    for batch in counts.batches:
        batch = batch.rooted()
        for level in batch.levels:
            is_used[level.word] = True
        writer.write(batch.renamed(word_ids))
    ledger.update_state(connection, next_node_id=writer.next_id)
    vocab.remove_words(connection, word_ids[~is_used & (word_ids >= first_new_word)])
    return writer.new_nodes


class _Writer:
    def __init__(self, connection: Connection) -> None:
        state = ledger.load_state(connection)
        self.next_id = state.next_node_id
        self.new_nodes = 0
        self._connection = connection
        self._keys = Keys.of(state)
        if "met" not in connection.info:
            met: dict[int, int] = connection.info.setdefault("met", {})
            driver(connection).create_function("met", 2, met.setdefault)
        self._met: dict[int, int] = connection.info["met"]

    def write(self, batch: Batch) -> None:
        ids = np.array([ROOT])
        for order, level in batch.numbered():
            if level.size:
                ids = self._write_level(order, self._keys.pack(ids[level.parent], level.word), level.counts)

    def _write_level(self, order: int, keys: Array, counts: Array) -> Array:
        """Returns the nodes' ids. New ids ascend with the keys, so the next level is an append to the table."""
        by_key = sort_order(keys)
        first_id = self.next_id
        self._met.clear()
        self._execute(keys[by_key], counts[by_key])

        ids = first_id + np.arange(len(keys))
        ids[_integers(self._met.keys()) - first_id] = _integers(self._met.values())
        new = len(keys) - len(self._met)
        if new:
            self.next_id = int(ids.max()) + 1
            ledger.add_spans(self._connection, [(order, first_id, self.next_id - 1)])
        ledger.add_to_totals(self._connection, order, new, exact_sum(counts))
        self.new_nodes += new
        unsorted = np.empty_like(ids)
        unsorted[by_key] = ids
        return unsorted

    def _execute(self, keys: Array, counts: Array) -> None:
        execute = driver(self._connection).execute
        done = 0
        try:
            for size in _ROWS_A_STATEMENT:
                while done + size <= len(keys):
                    values = [self.next_id + done] * (2 * size + 1)
                    values[1::2], values[2::2] = keys[done : done + size].tolist(), counts[done : done + size].tolist()
                    execute(_statement(size, self._keys), values)
                    done += size
        except sqlite3.IntegrityError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_CONSTRAINT_NOTNULL:
                raise CountOverflowError from None
            raise


@cache
def _statement(size: int, keys: Keys) -> str:
    parent_id, word_id = keys.unpack_sql("column2")
    rows = ",".join(f"({row},?,?)" for row in range(size))
    return _UPSERT.format(parent_id=parent_id, word_id=word_id, rows=rows, limit=COUNT_LIMIT)


def _integers(values: Iterable[int]) -> Array:
    return np.fromiter(values, np.int64)
