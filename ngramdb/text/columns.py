"""Columns of text from Arrow, pandas and Polars."""

from collections.abc import Iterator

import pyarrow as pa

from ngramdb.base.arrays import Strings, byte_lengths, slices_within
from ngramdb.base.errors import InputError

_BYTES_A_ROW = 8


def is_column(given: object) -> bool:
    return hasattr(given, "__arrow_c_stream__") or hasattr(given, "__arrow_c_array__")


def pieces_of_text(column: object, most_bytes: int) -> Iterator[Strings]:
    """A whole column or list, nulls included, about that many bytes at a time."""
    try:
        if hasattr(column, "__arrow_c_stream__"):
            chunks = pa.chunked_array(column)
        else:
            chunks = pa.chunked_array(
                [pa.array(column, None if is_column(column) else pa.large_string(), from_pandas=True)]
            )
    except (pa.ArrowException, TypeError, UnicodeError) as error:
        raise InputError(f"the sentences are not all text ({error})") from None
    kind = chunks.type.value_type if pa.types.is_dictionary(chunks.type) else chunks.type
    if kind not in (pa.string(), pa.large_string(), pa.string_view(), pa.null()) and chunks.null_count < len(chunks):
        raise InputError(f"give one column of text, not of {kind}")
    for chunk in chunks.chunks:
        if pa.types.is_dictionary(chunk.type):
            chunk = chunk.dictionary.cast(pa.large_string()).take(chunk.indices)
        texts = chunk.cast(pa.large_string())
        yield from (texts[rows] for rows in slices_within(byte_lengths(texts) + _BYTES_A_ROW, most_bytes))
