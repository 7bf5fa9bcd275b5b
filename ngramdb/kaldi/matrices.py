"""Holders of matrices and vectors: of float32, or of float64 where the bytes or the array are."""

import math
import re
import struct
from typing import Any, BinaryIO, ClassVar

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.errors import InputError
from ngramdb.kaldi.basic_types import float_text, int32_bytes, parse_field, read_size
from ngramdb.kaldi.holders import Holder
from ngramdb.kaldi.objects import InputStream

_RANGE = re.compile(r"([0-9]{1,10}):([0-9]{1,10})")
_ROWS_PAST_THE_END = 3
"""Kaldi allows so many, since the frames of a segment are worked out from rounded times."""
_BYTES_OF_THE_QUARTILES = [0, 64, 192, 255]


class _ArrayHolder(Holder[Array]):
    _dimensions: ClassVar[int]
    _noun: ClassVar[str]

    def read(self, stream: InputStream, binary: bool) -> None:
        if binary:
            self.value = self._read_binary(stream)
            return
        rows = _read_text(stream)
        if self._dimensions == 1 and len(rows) > 1:
            raise stream.error("a vector was expected, and this is a matrix")
        self.value = rows if self._dimensions == 2 else rows.ravel()

    def write(self, stream: BinaryIO, binary: bool) -> None:
        is_double = getattr(self.value, "dtype", None) == np.float64
        array = np.asarray(self.value, "<f8" if is_double else "<f4")
        if array.ndim != self._dimensions:
            raise InputError(f"an array of shape {array.shape} is no {self._noun}")
        if binary:
            shape = array.shape if array.size else [0] * array.ndim  # Kaldi has no matrix of 0 rows and 3 columns.
            stream.write(self._kind("D" if is_double else "F") + int32_bytes(shape, binary) + array.tobytes())
        else:
            start = "\n  " if array.ndim == 2 else " "
            rows = "".join(f"{start}{' '.join(map(float_text, row))} " for row in np.atleast_2d(array))
            stream.write(f" [{rows if array.size else ' '}]\n".encode())

    def select(self, ranges: str) -> None:
        axes = []
        for text, size, spare in zip(ranges.split(","), self.value.shape, (_ROWS_PAST_THE_END, 0), strict=False):
            if text == ":":
                axes.append(slice(None))
            elif ends := _RANGE.fullmatch(text):
                first, last = int(ends[1]), int(ends[2])
                if first < size and first <= last < size + spare:
                    axes.append(slice(first, last + 1))
        if len(axes) != ranges.count(",") + 1:
            raise InputError(f"the range [{ranges}] does not fit a {self._noun} of shape {self.value.shape}")
        self.value = self.value[tuple(axes)]

    def _kind(self, precision: str) -> bytes:
        return f"{precision}{self._noun[0].upper()} ".encode()

    def _read_binary(self, stream: InputStream) -> Array:
        for kind, dtype in (self._kind("F"), np.dtype("<f4")), (self._kind("D"), np.dtype("<f8")):
            if stream.skip(kind):
                return _read_array(stream, dtype, *(read_size(stream) for _ in range(self._dimensions))).copy()
        for kind in b"CM ", b"CM2 ", b"CM3 ":
            if self._dimensions == 2 and stream.skip(kind):
                return _read_compressed(stream, kind)
        raise stream.error(f"a {self._noun} was expected")


class MatrixHolder(_ArrayHolder):
    _dimensions, _noun = 2, "matrix"


class FloatVectorHolder(_ArrayHolder):
    _dimensions, _noun = 1, "vector"


def _read_array(stream: InputStream, dtype: np.dtype[Any], *shape: int) -> Array:
    return np.frombuffer(stream.read_exactly(math.prod(shape) * dtype.itemsize), dtype).reshape(shape)


def _read_compressed(stream: InputStream, kind: bytes) -> Array:
    """Reads a compressed matrix.

    CM2 and CM3 have each value as 16 or 8 bits, on a scale from the lowest to the highest.
    CM has each column's lowest value, quartiles and highest value in that way. Then, column by column, a byte says
    where each value lies among those four.
    """
    lowest, span, rows, columns = struct.unpack("<ffii", stream.read_exactly(16))
    if min(rows, columns) < 0 or not math.isfinite(lowest + span):
        raise stream.error("the header of the compressed matrix is damaged")

    def read_scaled(dtype: np.dtype[Any], *shape: int) -> Array:
        values: Array = _read_array(stream, dtype, *shape) * (span / np.iinfo(dtype).max) + lowest
        return values

    if kind == b"CM ":
        quartiles, places = read_scaled(np.dtype("<u2"), columns, 4), _read_array(stream, np.dtype("u1"), columns, rows)
        matrix = np.empty((rows, columns))
        for column in range(columns):
            matrix[:, column] = np.interp(places[column], _BYTES_OF_THE_QUARTILES, quartiles[column])
    else:
        matrix = read_scaled(np.dtype("<u2" if kind == b"CM2 " else "u1"), rows, columns)
    with np.errstate(over="ignore"):
        return matrix.astype(np.float32)


def _read_text(stream: InputStream) -> Array:
    """Reads a matrix such as `[ 1 2 ; 3 4 ]`. A newline or a `;` ends a row."""
    opening = stream.read_token()
    if not opening.startswith("["):
        raise stream.error("a matrix or a vector starts with '['")
    lines = [opening[1:] + stream.read_line()]
    while not lines[-1].rstrip().endswith("]"):
        if not stream.peek(1):
            raise stream.error("the data is cut short: it has no ']'")
        lines.append(stream.read_line())
    fields = map(str.split, ";".join(lines).rstrip()[:-1].split(";"))
    rows = [[parse_field(stream, field, float) for field in row] for row in fields if row]
    if len({len(row) for row in rows}) > 1:
        raise stream.error("the matrix has rows of different lengths")
    with np.errstate(over="ignore"):
        return np.array(rows, np.float32) if rows else np.zeros((0, 0), np.float32)
