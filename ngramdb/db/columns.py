"""Whole columns into and out of SQLite. Fetching rows one by one would cost several times the query itself."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from ngramdb.base.arrays import Array, as_text, joined, string
from ngramdb.base.errors import DamagedError, StoreError
from ngramdb.db.connection import Connection
from ngramdb.db.ledger import State

# Text rounds doubles, so a fractional count travels as its whole part and its fraction in units of 2^-62.
# That is exact from 2^-10 up. The rare smaller ones are marked, and come as bytes.
_IS_TINY = f"count > 0 AND count < {2**-10}"
_FRACTIONAL_COUNTS = f"""
    group_concat(CAST(count AS INTEGER)),
    group_concat(CASE WHEN {_IS_TINY} THEN -1 ELSE CAST((count - CAST(count AS INTEGER)) * {2**62} AS INTEGER) END),
    doubles(count) FILTER (WHERE {_IS_TINY})
"""


class Keys(NamedTuple):
    """A node's primary key as one integer: the parent's id above the word's. Half as much to bind or to parse."""

    word_bits: int

    @classmethod
    def of(cls, state: State) -> "Keys":
        return cls(state.next_word_id.bit_length())

    def pack(self, parent_ids: Array, word_ids: Array) -> Array:
        if int(parent_ids.max(initial=0)).bit_length() + self.word_bits > 63:
            raise StoreError("the store has run out of node ids; merge it into a new store")
        keys: Array = parent_ids << self.word_bits | word_ids
        return keys

    def unpack(self, keys: Array) -> tuple[Array, Array]:
        return keys >> self.word_bits, keys & self._mask

    def pack_sql(self, parent_id: str) -> str:
        return f"({parent_id}) << {self.word_bits} | word_id"

    def unpack_sql(self, key: str) -> tuple[str, str]:
        return f"({key} >> {self.word_bits})", f"({key} & {self._mask})"

    @property
    def _mask(self) -> int:
        return (1 << self.word_bits) - 1


def fetch_columns(
    connection: Connection,
    rows_sql: str,
    parameters: Mapping[str, Any],
    integers: Sequence[str],
    count_type: type[int] | type[float] | None = None,
) -> list[Array]:
    """The integer expressions over a query's rows, and then its `count` column if a type is given."""
    aggregates = [f"group_concat({expression})" for expression in integers]
    if count_type:
        aggregates.append(_FRACTIONAL_COUNTS if count_type is float else "group_concat(count)")
    with connection:
        (row,) = connection.rows(f"SELECT {', '.join(aggregates)} FROM ({rows_sql})", parameters)
    if count_type is not float:
        return [parse_integers(text) for text in row]
    *columns, whole, fraction = map(parse_integers, row[:-1])
    counts = whole + fraction * 2.0**-62
    counts[fraction < 0] = np.frombuffer(row[-1] or b"")
    return [*columns, counts]


def parse_integers(text: str | None) -> Array:
    if text is None:
        return np.zeros(0, np.int64)
    try:
        return np.fromstring(text, np.int64, sep=",")
    except ValueError:
        raise DamagedError("an id or count is not an integer") from None


def json_array(numbers: Array) -> str:
    return f"[{joined(as_text(numbers), ',')}]"


def json_ranges(first: Array, last: Array) -> str:
    """`{"first": last, ...}`, for `json_each`."""
    pairs = pc.binary_join_element_wise(string(""), as_text(first), string('"'))
    return "{" + joined(pc.binary_join_element_wise(pairs, as_text(last), string('":')), ",") + "}"
