"""The one way in: batches become batched upserts."""

import sqlite3
from collections.abc import Iterable
from functools import cache
from itertools import chain, repeat

import numpy as np

from ngramdb.base.arrays import Array, exact_sum, inverse, sort_order
from ngramdb.base.errors import CountOverflowError
from ngramdb.base.numbers import COUNT_LIMIT, Count
from ngramdb.counts.batch import Batch
from ngramdb.counts.value import Counts
from ngramdb.db.access.columns import Keys
from ngramdb.db.access.connection import Connection
from ngramdb.db.tables import ledger, totals, vocab
from ngramdb.db.tables.schema import ROOT

# Few sizes, so that each statement is prepared once.
_ROWS_A_STATEMENT = (1024, 32, 1)

# Every row proposes a fresh id.
_UPSERT = """
INSERT OR FAIL INTO nodes (id, parent_id, word_id, count)
SELECT ? + column1, ? + (column2 >> ?), column2 >> ? & ?, {count} FROM (VALUES {rows}) WHERE true
ON CONFLICT (parent_id, word_id) DO UPDATE {change}
"""
# A row that is stored already reports its real id through `note_stored`, so new nodes cost no look-up at all. A count
# past the limit becomes NULL, which the table refuses.
_ADD_THE_COUNT = f"""
SET count = CASE WHEN count + excluded.count < {COUNT_LIMIT} THEN count + excluded.count END
WHERE note_stored(excluded.id, id)
"""
SET_THE_COUNT = "SET count = excluded.count"


def add_counts(connection: Connection, counts: Counts) -> Array:
    """Adds the counts to a store's file, and returns the ids of their words."""
    first_new_word = ledger.load_state(connection).next_word_id
    word_ids = vocab.add_words(connection, counts.words)
    is_used = np.zeros(len(word_ids), bool)

    def by_word_ids(batch: Batch) -> Batch:
        for level in batch.levels:
            is_used[level.word] = True
        return batch.renamed(word_ids)

    add_batches(connection, map(by_word_ids, counts.batches))
    vocab.remove_words(connection, word_ids[~is_used & (word_ids >= first_new_word)])
    return word_ids


def add_batches(connection: Connection, batches: Iterable[Batch]) -> None:
    """Adds batches whose words are the store's ids."""
    writer = _Writer(connection)
    for batch in batches:
        writer.write(batch)
    ledger.update_state(connection, next_node_id=writer.next_id)


class _Writer:
    def __init__(self, connection: Connection) -> None:
        state = ledger.load_state(connection)
        self.next_id = state.next_node_id
        self._connection = connection
        self._keys = Keys.of(state)
        self._stored_ids = connection.stored_ids

    def write(self, batch: Batch) -> None:
        ids = np.array([ROOT])
        for order, level in enumerate(batch.levels, 1):
            ids = self._write_level(order, self._keys.pack(ids.take(level.parent), level.word), level.counts)

    def _write_level(self, order: int, keys: Array, counts: Array) -> Array:
        """Upserts a level, and returns its nodes' ids. New ids ascend with the keys, so the next level is an append."""
        if (keys[1:] < keys[:-1]).any():
            by_key = sort_order(keys)
            return self._write_level(order, keys.take(by_key), counts.take(by_key)).take(inverse(by_key))
        first_id = self.next_id
        self._stored_ids.clear()
        upsert_rows(self._connection, self._keys, keys, counts, _ADD_THE_COUNT, first_id)

        ids = np.arange(first_id, first_id + len(keys), dtype=np.int64)
        ids[_integers(self._stored_ids.keys()) - first_id] = _integers(self._stored_ids.values())
        new = len(keys) - len(self._stored_ids)
        if new:
            self.next_id = int(ids.max()) + 1
            totals.add_spans(self._connection, [(order, first_id, self.next_id - 1)])
        totals.add(self._connection, order, new, exact_sum(counts))
        return ids


def upsert_rows(
    connection: Connection, packing: Keys, keys: Array, counts: Array, change: str, first_id: int = 0
) -> None:
    """Upserts rows whose keys ascend. `change` is the SET clause for those that are stored already.

    Binding a value costs a tenth of a row's time, so where there is room the count is packed into the key's low bits.
    """
    if not len(keys):
        return
    base, word_bits = int(keys[0]) >> packing.word_bits, packing.word_bits
    keys = keys - (base << word_bits)
    count_bits = int(counts.max()).bit_length()
    is_packed = counts.dtype.kind == "i" and int(keys[-1]).bit_length() + count_bits < 64
    packed = keys << count_bits | counts if is_packed else keys
    shift = count_bits if is_packed else 0
    layout = [base, shift + word_bits, shift, (1 << word_bits) - 1]  # The values by which `_UPSERT` unpacks a row.
    if is_packed:
        layout.append((1 << count_bits) - 1)

    def parameters(start: int, size: int) -> list[Count]:
        if is_packed:
            return [first_id + start, *layout, *packed[start : start + size].tolist()]
        pairs = zip(keys[start : start + size].tolist(), counts[start : start + size].tolist(), strict=True)
        return [first_id + start, *layout, *chain.from_iterable(pairs)]

    done = 0
    with connection as driver:
        try:
            for size in _ROWS_A_STATEMENT:
                if starts := range(done, len(keys) - size + 1, size):
                    driver.executemany(_statement(size, is_packed, change), map(parameters, starts, repeat(size)))
                    done = starts[-1] + size
        except sqlite3.IntegrityError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_CONSTRAINT_NOTNULL:
                raise CountOverflowError from None
            raise


@cache
def _statement(size: int, is_packed: bool, change: str) -> str:
    rows = ",".join(f"({row},?)" if is_packed else f"({row},?,?)" for row in range(size))
    return _UPSERT.format(count="column2 & ?" if is_packed else "column3", rows=rows, change=change)


def _integers(values: Iterable[int]) -> Array:
    return np.fromiter(values, np.int64)
