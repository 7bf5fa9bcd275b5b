"""A model's *plan*: where in memory its numbers lie. It makes our tables and KenLM's files look alike to a kernel."""

from typing import Any, cast

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.numbers import MAX_ORDER

type Record = Any
"""One item of an array with named fields."""

TABLES, PROBING, TRIE = range(3)
NEGATIVE = 2**31
"""The sign bit of a 32-bit float."""

FIELD = np.dtype(
    [
        ("size", "i8"),  # How many values there are.
        ("start", "i8"),  # The first one's address, in bits.
        ("stride", "i8"),  # The bits from each to the next.
        ("bits", "i8"),
        ("mask", "u8"),
        ("lowest", "i8"),  # Eight bytes may be read from any address between these two.
        ("highest", "i8"),
    ]
)
"""A column of unsigned numbers, each of up to 57 bits, or of 64 if they start at whole bytes."""

ORDER = np.dtype(
    [
        ("key", FIELD),  # In a hash table the n-gram's hash, and otherwise the word that tells it from its siblings.
        ("prob", FIELD),  # A float's bits, or the number of a bin.
        ("backoff", FIELD),
        ("prob_bins", FIELD),
        ("backoff_bins", FIELD),
        ("sign", "u8"),  # `NEGATIVE`, if a probability's own sign is missing or means something else.
        ("first_child", FIELD),  # The row in the next order, or only its low bits.
        ("carries", FIELD),  # The rows at which the high bits of `first_child` reach 0, 1, 2, ...
        ("signposts", FIELD),  # Those high bits at every `ROWS_A_SIGNPOST` rows, which shortens the search.
    ]
)

VOCABULARY = np.dtype([("key", FIELD), ("id", FIELD), ("size", "i8")])
"""A hash table from a word's hash to its id, which is below `size`."""

PLAN = np.dtype(
    [
        ("kind", "i8"),
        ("order", "i8"),
        ("orders", ORDER, MAX_ORDER),
        ("vocabulary", VOCABULARY),
        ("unk", "i8"),  # The id of <unk> and <UNK>, which KenLM keeps out of the hash table; or -1.
        ("unknown", "i8"),  # The id that any other word is scored as; or -1.
        ("is_literal", "i8"),  # Whether to score as KenLM does: no word is special, and -99 is no zero.
    ]
)

LOOKUP = np.dtype(
    [
        ("key", "u8"),  # What is looked for.
        ("row", "i8"),  # Where to start, and then where it was found; or -1.
        ("size", "i8"),  # Among how many rows; 0 if there is nothing to look for.
        ("pending", "u4"),  # Room for a list of the look-ups that are not done yet.
        ("place", "i4"),  # Of a token that is scored: among the words, or one of those in `sentences.py`.
    ]
)
"""One search. Kernels run hundreds side by side, so that the processor waits for all their memory at once."""

LOOKUPS_AT_ONCE = 256
ROWS_A_SIGNPOST = 256

_ZEROS = np.zeros(8, np.uint8)


class DamageError(Exception):
    """A kernel has met a number that no sound model has."""


class Plan:
    """A plan, and the arrays that it points into."""

    def __init__(self, kind: int) -> None:
        self.array = np.zeros(1, PLAN)
        """What kernels are given."""
        self.record: Record = self.array[0]
        self.record["kind"], self.record["unk"], self.record["unknown"] = kind, -1, -1
        self._pointed_into: list[Array] = []
        for name in ORDER.names or ():
            if ORDER[name] == FIELD:
                self.record["orders"][name] = self.field(_ZEROS, 0, 0, 0, 0)

    def with_rules(self, unknown: int, *, is_literal: bool) -> Plan:
        copy = Plan(self.record["kind"])
        copy.array[:], copy._pointed_into = self.array, self._pointed_into
        copy.record["unknown"], copy.record["is_literal"] = unknown, is_literal
        return copy

    def field(self, data: Array, size: int, start: int, stride: int, bits: int) -> tuple[int, ...]:
        """A `FIELD` within an array. `start` is counted in bits from its first byte."""
        octets = np.ascontiguousarray(data).view(np.uint8)
        if len(octets) < len(_ZEROS):
            octets = np.concatenate([octets, _ZEROS])
        self._pointed_into.append(octets)
        address = octets.ctypes.data
        return size, 8 * address + start, stride, bits, 2**bits - 1, address, address + len(octets) - 8

    def column(self, data: Array, name: str | None = None) -> tuple[int, ...]:
        """The `FIELD` of an array of numbers, or of one name in an array of records."""
        kind, offset = (data.dtype, 0) if name is None else cast(Any, data.dtype).fields[name]
        return self.field(data, len(data), 8 * offset, 8 * data.itemsize, 8 * kind.itemsize)
