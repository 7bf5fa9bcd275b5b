"""Lines cut at ASCII white space, as columns."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.base.arrays import Array, bounds_of
from ngramdb.base.errors import InputError, quoted
from ngramdb.base.numbers import COUNT_LIMIT, Count, check_count
from ngramdb.base.strings import Strings, as_numpy, slices_of
from ngramdb.files.blocks import Block

_NUMBER = re.compile(r"[-+]?(\d{1,400}\.?\d{0,400}|\.\d{1,400})([eE][-+]?\d{1,4})?", re.ASCII)


@dataclass(frozen=True)
class Fields:
    """The fields of all rows, end to end. They are copied out of `pool` only when they are asked for."""

    pool: Strings
    at: Array
    lengths: Array
    line: Array
    """Each row's line, as `blame` counts lines."""
    blame: Callable[[int, str], InputError]

    @classmethod
    def of(cls, block: Block) -> Fields:
        return cls(*split_lines(block.data), np.arange(block.lines), block.error)

    @property
    def values(self) -> Strings:
        return pc.take(self.pool, self.at, boundscheck=False)

    def error(self, row: int, problem: str) -> InputError:
        return self.blame(int(self.line[row]), problem)

    def error_at_value(self, index: int, problem: str) -> InputError:
        return self.error(int(np.searchsorted(bounds_of(self.lengths), index, "right")) - 1, problem)

    def require(self, valid_rows: Array, problem: str) -> None:
        if not valid_rows.all():
            raise self.error(int(valid_rows.argmin()), problem)

    def select(self, rows: Array) -> Fields:
        """Keeps the rows that a mask marks."""
        if rows.all():
            return self
        return replace(
            self, at=self.at[np.repeat(rows, self.lengths)], lengths=self.lengths[rows], line=self.line[rows]
        )

    def without_blanks(self) -> Fields:
        return self.select(self.lengths > 0)

    def pop(self, *, first: bool, rows: Array | None = None) -> tuple[Strings, Fields]:
        """Takes the first or last field off each row, or off those in a mask. None of them may be blank."""
        bounds = bounds_of(self.lengths)
        taken = bounds[:-1] if first else bounds[1:] - 1
        taken = taken if rows is None else taken[rows]
        stays = np.ones(len(self.at), bool)
        stays[taken] = False
        rest = replace(self, at=self.at.compress(stays), lengths=self.lengths - (1 if rows is None else rows))
        return replace(self, at=self.at.take(taken)).values, rest

    def pop_counts(self, *, first: bool, fractional: bool) -> tuple[Array, Fields]:
        texts, rest = self.pop(first=first)
        return self.as_counts(texts, fractional=fractional), rest

    def as_counts(self, texts: Strings, *, fractional: bool) -> Array:
        """Parses a text for each row as its count, and blames the row of a bad one."""
        dtype = np.float64 if fractional else np.int64
        with suppress(pa.ArrowInvalid):
            if fractional or pc.all(pc.ascii_is_decimal(texts)).as_py():
                counts = as_numpy(texts.cast(pa.from_numpy_dtype(dtype)))
                if ((counts >= 0) & (counts < COUNT_LIMIT)).all():
                    return counts
        # Either a count is bad, or a whole one is spelled like 2.0 or 1e3.
        distinct = texts.dictionary_encode()
        parsed: list[Count] = []
        for text in distinct.dictionary.to_pylist():
            try:
                parsed.append(parse_count(text, fractional))
            except InputError as error:
                raise self.error(texts.index(text).as_py(), str(error)) from None
        return np.array(parsed, dtype)[as_numpy(distinct.indices)]


def parse_count(text: str, fractional: bool) -> Count:
    if not _NUMBER.fullmatch(text):
        raise InputError(f"{quoted(text)} stands where a count or weight should be")
    return check_count(Decimal(text), fractional)  # type: ignore[arg-type]


def split_lines(data: bytes, *, at_form_feeds: bool = True) -> tuple[Strings, Array, Array]:
    """Splits newline-ended lines at white space, of which form feeds and vertical tabs may be a part.

    Returns a pool in which fields and gaps take turns, each field's index there, and how many each line has.
    """
    octets = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(octets <= ord(" "))
    kinds = octets.take(ends)
    is_space = (kinds == ord(" ")) | (kinds - np.uint8(ord("\t")) <= ord("\r") - ord("\t"))
    if not at_form_feeds:
        is_space &= (kinds != ord("\f")) & (kinds != ord("\v"))
    if not is_space.all():  # The other control characters belong to words.
        ends, kinds = ends[is_space], kinds[is_space]
    # Each space ends a field, which is empty if another space comes before it.
    offsets = np.zeros(2 * len(ends) + 1, np.int64)
    offsets[1::2] = ends
    np.add(ends, 1, out=offsets[2::2])
    is_field, line_ends = ends > offsets[:-1:2], np.flatnonzero(kinds == ord("\n"))
    if is_field.all():
        return slices_of(data, offsets), np.arange(0, 2 * len(ends), 2), np.diff(line_ends, prepend=-1)
    lengths = np.diff(np.cumsum(is_field, dtype=np.int32).take(line_ends).astype(np.int64), prepend=0)
    return slices_of(data, offsets), np.flatnonzero(is_field) * 2, lengths
