"""Columns of text: from Arrow, pandas and Polars, and as the rows that are split into words."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.base.arrays import Array, slices_within
from ngramdb.base.errors import InputError
from ngramdb.base.strings import TEXT_TYPES, Strings, as_numpy, byte_lengths, joined
from ngramdb.text.fields import Fields, split_lines
from ngramdb.text.prose import SentenceSplitter

_BYTES_A_ROW = 8
_ROWS_AT_ONCE = 2**12


def is_column(value: object) -> bool:
    return hasattr(value, "__arrow_c_stream__") or hasattr(value, "__arrow_c_array__")


def items_of(column: Any) -> Iterable[Any]:
    """Iterates over a column of strings or lists, with "" for each null. Any other iterable is returned as it is."""
    if not is_column(column):
        return cast(Iterable[Any], column)
    if hasattr(column, "columns"):
        raise InputError("give one column of a table, and not the whole table")
    try:
        chunks = _as_chunks(column)
    except pa.ArrowException, TypeError:  # A pandas column may mix strings and lists.
        return cast(Iterable[Any], column)
    pieces = (chunks[start : start + _ROWS_AT_ONCE].to_pylist() for start in range(0, len(chunks), _ROWS_AT_ONCE))
    return ("" if item is None else item for item in chain.from_iterable(pieces))


def pieces_of_text(column: object, most_bytes: int) -> Iterator[Strings]:
    """Cuts a column or list of texts, nulls included, into pieces of about that many bytes."""
    try:
        chunks = _as_chunks(column, None if is_column(column) else pa.large_string())
    except (pa.ArrowException, TypeError, UnicodeError) as error:
        raise InputError(f"the sentences are not all text ({error})") from None
    for texts in map(as_text_column, chunks.chunks):
        yield from (texts[rows] for rows in slices_within(byte_lengths(texts) + _BYTES_A_ROW, most_bytes))


def _as_chunks(column: object, kind: pa.DataType | None = None) -> pa.ChunkedArray:
    is_stream = hasattr(column, "__arrow_c_stream__")
    return pa.chunked_array(column if is_stream else [pa.array(column, kind, from_pandas=True)])


def as_text_column(values: pa.Array) -> Strings:
    if values.null_count == len(values):
        return pa.nulls(len(values), pa.large_string())
    if pa.types.is_dictionary(values.type):
        return as_text_column(values.dictionary).take(values.indices)
    if values.type not in TEXT_TYPES:
        raise InputError(f"one column of text is needed, and this is of {values.type}")
    return values.cast(pa.large_string())


def fields_of_records(
    texts: Strings, places: Array, blame: Callable[[int, str], InputError], splitter: SentenceSplitter | None
) -> Fields:
    """Splits texts into a row for each line or, in prose, each sentence. `blame` is given the text's place."""
    data = joined(texts, "\n\n").encode() + b"\n\n" if len(texts) else b""
    if b"\0" in data:
        raise blame(int(places[pc.index(pc.match_substring(texts, "\0"), True).as_py()]), "the text has a NUL")
    if b"\r" in data:
        plain = pc.replace_substring(pc.replace_substring(texts, "\r\n", "\n"), "\r", "\n")
        return fields_of_records(plain, places, blame, splitter)
    place_of_line = np.repeat(places, as_numpy(pc.count_substring(texts, "\n")) + 2)
    if splitter:
        return splitter.sentences(data, place_of_line, blame)
    return Fields(*split_lines(data), place_of_line, blame).without_blanks()
