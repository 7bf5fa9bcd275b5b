"""Columns of strings in Arrow: making them, reading their bytes, joining and searching."""

from bisect import bisect_left
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.base.arrays import Array, Growing, bounds_of

type Strings = pa.Array
"""Always of type large_string, so that no column is limited to 2 GB."""
TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())


def strings(words: Iterable[str]) -> Strings:
    return pa.array(words, pa.large_string())


def string(text: str) -> pa.Scalar:
    return pa.scalar(text, pa.large_string())


def as_text(numbers: Array) -> Strings:
    return pa.array(numbers).cast(pa.large_string())


def as_numpy(values: pa.Array) -> Array:
    array: Array = values.to_numpy(zero_copy_only=False)
    return array


def take(texts: Strings, rows: Array) -> Strings:
    return pc.take(texts, rows, boundscheck=False)


def place_among_sorted(texts: Strings, text: str) -> int:
    """Where the text stands, or would be put, among texts in the order of their bytes."""
    return bisect_left(texts, text, key=lambda scalar: scalar.as_py())


def find_among_sorted(texts: Strings, wanted: Iterable[str]) -> list[int]:
    """Where each of a few texts stands, or -1."""
    places = [(place_among_sorted(texts, text), text) for text in wanted]
    return [place if texts[place : place + 1].to_pylist() == [text] else -1 for place, text in places]


def byte_lengths(texts: Strings) -> Array:
    if not len(texts):
        return np.zeros(0, np.int64)
    return np.diff(_offsets(texts))


def _offsets(texts: Strings) -> Array:
    """Where each text starts in Arrow's buffer of bytes, and then where the last one ends."""
    return np.frombuffer(texts.buffers()[1], np.int64, len(texts) + 1, texts.offset * 8)


def text_and_offsets(texts: Strings) -> tuple[Array, Array]:
    """The bytes that all the texts share, and their offsets in them. Neither array can be written."""
    text = np.frombuffer(texts.buffers()[2] or b"", np.uint8)
    offsets = _offsets(texts) if len(texts) else np.zeros(1, np.int64)
    text.flags.writeable = offsets.flags.writeable = False
    return text, offsets


def are_blank(texts: Strings) -> Array:
    is_blank: Array = byte_lengths(pc.ascii_trim_whitespace(texts)) == 0
    return is_blank


def spans_of(texts: Strings, rows: Array) -> tuple[Array, Array]:
    """Where these texts start in the bytes that all share, and their lengths."""
    offsets = _offsets(texts)
    starts = offsets.take(rows)
    return starts, offsets[1:].take(rows) - starts


def slices_of(data: bytes | Array, offsets: Array) -> Strings:
    """The UTF-8 text between neighbouring offsets, without a copy."""
    bounds = pa.py_buffer(np.ascontiguousarray(offsets, np.int64))
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, bounds, pa.py_buffer(data))


def is_utf8(texts: Strings) -> bool:
    try:
        texts.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def concatenated(texts: Strings) -> memoryview:
    """The bytes of all the strings, which Arrow already holds end to end."""
    if not len(texts):
        return memoryview(b"")
    offsets, data = _offsets(texts), texts.buffers()[2]
    return memoryview(data or b"")[offsets[0] : offsets[-1]]


class GrowingStrings:
    def __init__(self) -> None:
        self.size = 0
        self._text = bytearray()
        self._offsets = Growing()
        self._offsets.extend(np.zeros(1, np.int64))

    def extend(self, piece: Strings) -> None:
        self._offsets.extend(len(self._text) + np.cumsum(byte_lengths(piece)))
        self._text += concatenated(piece)
        self.size += len(piece)

    def done(self) -> Strings:
        return slices_of(np.frombuffer(self._text, np.uint8), self._offsets.done())


def joined(texts: Strings, separator: str) -> str:
    return str(join_each(texts, np.array([len(texts)]), separator)[0].as_py())


def as_lines(texts: Strings) -> bytes:
    """Joins the texts as one line each. Newlines within a text become spaces."""
    if b"\n" in bytes(concatenated(texts)):
        texts = pc.replace_substring(texts, "\n", " ")
    return bytes(concatenated(pc.binary_join_element_wise(texts, string(""), string("\n"))))


def join_each(texts: Strings, lengths: Array, separator: str) -> Strings:
    """One string for each run of `lengths` texts."""
    return pc.binary_join(pa.LargeListArray.from_arrays(bounds_of(lengths), texts), string(separator))


def split_text(text: str, separator: str) -> Strings:
    return pc.split_pattern(strings([text]), separator).values


def positions_in(wanted: Strings, known: Strings) -> Array:
    """Where each wanted string stands among the known ones, or -1."""
    return as_numpy(pc.index_in(wanted, value_set=known).fill_null(-1))
