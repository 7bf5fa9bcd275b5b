"""Whole columns into and out of SQLite. Fetching rows one by one would cost several times the query itself."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.errors import DamagedError, StoreError
from ngramdb.base.strings import as_text, joined
from ngramdb.db.access.connection import Connection
from ngramdb.db.tables.ledger import State

# Text rounds doubles, so a fractional count travels as its whole part and its fraction in units of 2^-62.
# That is exact from 2^-10 up. The rare smaller ones are marked, and come as their bytes in hexadecimal.
_IS_TINY = f"count > 0 AND count < {2**-10}"
_FRACTIONAL_COUNT = [
    "CAST(count AS INTEGER)",
    f"CASE WHEN {_IS_TINY} THEN -1 ELSE CAST((count - CAST(count AS INTEGER)) * {2**62} AS INTEGER) END",
]
_TINY_COUNTS = f"hex(doubles(count) FILTER (WHERE {_IS_TINY}))"
# `CAST` would hide that a count is no number, or is just below 0.
_BAD_COUNTS = "count(*) FILTER (WHERE NOT count BETWEEN 0 AND 1e19)"


class Keys(NamedTuple):
    """A node's primary key as one integer: the parent's id above the word's. Half as much to bind or to parse."""

    word_bits: int

    @classmethod
    def of(cls, state: State) -> Keys:
        return cls(state.next_word_id.bit_length())

    def pack(self, parent_ids: Array, word_ids: Array) -> Array:
        if int(parent_ids.max(initial=0)).bit_length() + self.word_bits > 63:
            raise StoreError("the store has run out of node ids; merge it into a new store")
        keys: Array = np.left_shift(parent_ids, self.word_bits, dtype=np.int64) | word_ids
        return keys

    def unpack(self, keys: Array) -> tuple[Array, Array]:
        return keys >> self.word_bits, keys & self._mask

    @property
    def pack_sql(self) -> str:
        return f"parent_id << {self.word_bits} | word_id"

    def unpack_sql(self, key: str) -> tuple[str, str]:
        return f"({key} >> {self.word_bits})", f"({key} & {self._mask})"

    @property
    def _mask(self) -> int:
        return (1 << self.word_bits) - 1


class ColumnFormat:
    """Integer expressions, and the `count` column if its type is given, as one text: `1,2,3 7,7,9`.

    `sql` is the aggregate that writes the text; it is NULL for no rows. A strict one lets no value of another type
    pass for a number.
    """

    def __init__(
        self, integers: Sequence[str], count_type: type[int] | type[float] | None = None, *, is_strict: bool = False
    ) -> None:
        self._is_fractional = count_type is float
        counts = {float: _FRACTIONAL_COUNT, int: ["count"], None: []}[count_type]
        self._width = len(integers) + len(counts)
        aggregate = "trim(json_group_array({}), '[]')" if is_strict else "group_concat({})"
        fields = [aggregate.format(expression) for expression in [*integers, *counts]]
        if self._is_fractional:
            fields.append(f"iif({_BAD_COUNTS}, 'bad', {_TINY_COUNTS})" if is_strict else _TINY_COUNTS)
        self.sql = " || ' ' || ".join(fields)

    def parse(self, text: str | None) -> list[Array]:
        expected = self._width + 1 if self._is_fractional else self._width  # The tiny counts come last.
        fields = text.split(" ") if text else [""] * expected
        try:
            columns = list(map(parse_integers, fields[: self._width]))
            if len(fields) != expected or len(set(map(len, columns))) > 1:
                raise ValueError
            if self._is_fractional:
                *columns, whole, fraction = columns
                columns.append(whole + fraction * 2.0**-62)
                columns[-1][fraction < 0] = np.frombuffer(bytes.fromhex(fields[-1]))
        except ValueError:
            raise DamagedError("an id or count is not a number of its kind") from None
        return columns


def fetch_columns(
    connection: Connection,
    rows_sql: str,
    parameters: Mapping[str, Any],
    integers: Sequence[str],
    count_type: type[int] | type[float] | None = None,
) -> list[Array]:
    columns = ColumnFormat(integers, count_type)
    return columns.parse(connection.value(f"SELECT {columns.sql} FROM ({rows_sql})", parameters))


def parse_integers(text: str) -> Array:
    return np.fromstring(text, np.int64, sep=",")


def json_array(numbers: Array) -> str:
    return f"[{joined(as_text(numbers), ',')}]"


def json_ranges(first: Array, last: Array) -> str:
    """`{"first": last, ...}`, for `json_each`."""
    pairs = ",".join(['"%d":%d'] * len(first)) % tuple(np.column_stack([first, last]).ravel().tolist())
    return f"{{{pairs}}}"
