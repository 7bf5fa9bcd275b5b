"""Holders: each knows the bytes of one type of value. A table knows only keys and streams."""

import re
import struct
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import BinaryIO, ClassVar, Generic, TypeVar

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.errors import Advice, InputError, quoted
from ngramdb.base.settings import FIELD
from ngramdb.kaldi.objects import InputStream

Value = TypeVar("Value")
Number = TypeVar("Number", int, float)

_TOKEN = re.compile(r"[^\x00-\x20\x7f\ud800-\udfff]+")
_RANGE = re.compile(r"([0-9]{1,10}):([0-9]{1,10})")
_SIZED_INT32 = np.dtype([("size", "u1"), ("value", "<i4")])


class Holder(ABC, Generic[Value]):
    """A value that reads and writes itself. Subclass this to put a new type in tables."""

    marks_binary: ClassVar[bool] = True
    takes_whole_stream: ClassVar[bool] = False
    value: Value

    def __init__(self, value: Value | None = None) -> None:
        if value is not None:
            self.value = value

    @abstractmethod
    def read(self, stream: InputStream, binary: bool) -> None: ...

    @abstractmethod
    def write(self, stream: BinaryIO, binary: bool) -> None: ...

    def select(self, ranges: str) -> None:
        """Narrows the value to the `[...]` that ends a filename in a script."""
        raise InputError(f"only a matrix takes a range such as [{ranges}]")


class TokenVectorHolder(Holder[Sequence[str]]):
    marks_binary = False

    def read(self, stream: InputStream, binary: bool) -> None:
        if binary:
            raise stream.error(f"the record is binary, not words; {Advice.SYMBOLS}")
        self.value = FIELD.findall(stream.read_line())

    def write(self, stream: BinaryIO, binary: bool) -> None:
        if isinstance(self.value, str):
            raise InputError(f"a token vector is a list of words, not the string {quoted(self.value)}")
        stream.write(_line([check_token(token) for token in self.value]))


class Int32VectorHolder(Holder[Sequence[int]]):
    def read(self, stream: InputStream, binary: bool) -> None:
        if binary:
            items = np.frombuffer(stream.read_exactly(_read_size(stream) * _SIZED_INT32.itemsize), _SIZED_INT32)
            if (items["size"] != 4).any():
                raise stream.error("the vector does not hold 32-bit integers")
            self.value = items["value"].tolist()
        else:
            self.value = [_parse(stream, field, _int32) for field in FIELD.findall(stream.read_line())]

    def write(self, stream: BinaryIO, binary: bool) -> None:
        stream.write(_int32_bytes([len(self.value), *self.value] if binary else self.value, binary))


class Int32Holder(Holder[int]):
    def read(self, stream: InputStream, binary: bool) -> None:
        self.value = _read_int32(stream) if binary else _read_lone(stream, _int32)

    def write(self, stream: BinaryIO, binary: bool) -> None:
        stream.write(_int32_bytes([self.value], binary))


class FloatHolder(Holder[float]):
    def read(self, stream: InputStream, binary: bool) -> None:
        if not binary:
            self.value = _read_lone(stream, float)
        elif (size := stream.read_exactly(1)[0]) in (4, 8):
            (self.value,) = struct.unpack("<f" if size == 4 else "<d", stream.read_exactly(size))
        else:
            raise stream.error("a float was expected")

    def write(self, stream: BinaryIO, binary: bool) -> None:
        value = np.float32(self.value)
        stream.write(struct.pack("<Bf", 4, value) if binary else _line([_float_text(value)]))


class MatrixHolder(Holder[Array]):
    """A matrix of float32, or of float64 where the bytes or the array are."""

    def read(self, stream: InputStream, binary: bool) -> None:
        self.value = self._read_binary(stream) if binary else self._read_text(stream)

    def write(self, stream: BinaryIO, binary: bool) -> None:
        is_double = getattr(self.value, "dtype", None) == np.float64
        matrix = np.asarray(self.value, "<f8" if is_double else "<f4")
        if matrix.ndim != 2:
            raise InputError(f"a matrix has two dimensions, not {matrix.ndim}")
        if binary:
            stream.write((b"DM " if is_double else b"FM ") + _int32_bytes(matrix.shape, binary) + matrix.tobytes())
        else:
            rows = "".join(f"\n  {' '.join(map(_float_text, row))} " for row in matrix) if matrix.size else " "
            stream.write(f" [{rows}]\n".encode())

    def select(self, ranges: str) -> None:
        axes = []
        for part, size in zip(ranges.split(","), self.value.shape, strict=False):
            if part == ":":
                axes.append(slice(None))
            elif (ends := _RANGE.fullmatch(part)) and int(ends[1]) <= int(ends[2]) < size:
                axes.append(slice(int(ends[1]), int(ends[2]) + 1))
        if len(axes) != ranges.count(",") + 1:
            raise InputError(f"the range [{ranges}] does not fit a matrix of shape {self.value.shape}")
        self.value = self.value[tuple(axes)]

    @staticmethod
    def _read_binary(stream: InputStream) -> Array:
        kind = stream.read_exactly(3)
        if kind.startswith(b"CM"):
            raise stream.error("compressed matrices (CM) are not supported; use copy-feats --compress=false")
        if kind not in (b"FM ", b"DM "):
            raise stream.error("a matrix was expected")
        dtype = np.dtype("<f4" if kind == b"FM " else "<f8")
        rows, columns = _read_size(stream), _read_size(stream)
        data = stream.read_exactly(rows * columns * dtype.itemsize)
        return np.frombuffer(data, dtype).reshape(rows, columns).copy()

    @staticmethod
    def _read_text(stream: InputStream) -> Array:
        opening = stream.read_token()
        if not opening.startswith("["):
            raise stream.error("a matrix starts with '['")
        lines = [opening[1:] + stream.read_line()]
        while not lines[-1].rstrip().endswith("]"):
            if not stream.peek(1):
                raise stream.error("the matrix is cut short: it has no ']'")
            lines.append(stream.read_line())
        lines[-1] = lines[-1].rstrip()[:-1]
        rows = [[_parse(stream, field, float) for field in line.split()] for line in lines if line.strip()]
        if len({len(row) for row in rows}) > 1:
            raise stream.error("the matrix has rows of different lengths")
        with np.errstate(over="ignore"):
            return np.array(rows, np.float32) if rows else np.zeros((0, 0), np.float32)


def check_token(token: str) -> str:
    if not _TOKEN.fullmatch(token):
        raise InputError(f"{quoted(token)} cannot stand in a table: it is empty, or has a space or control character")
    return token


def _line(fields: Sequence[str]) -> bytes:
    return " ".join([*fields, "\n"]).encode()


def _float_text(value: np.floating) -> str:
    return str(value).removesuffix(".0")


def _int32(value: str | int) -> int:
    number = int(value)
    if not -(2**31) <= number < 2**31 or (not isinstance(value, str) and number != value):
        raise ValueError(value)
    return number


def _int32_bytes(values: Sequence[int], binary: bool) -> bytes:
    try:
        numbers = [_int32(value) for value in values]
    except ValueError as error:
        raise InputError(f"{error} is not a 32-bit integer") from None
    return b"".join(struct.pack("<Bi", 4, n) for n in numbers) if binary else _line([str(n) for n in numbers])


def _parse(stream: InputStream, field: str, convert: Callable[[str], Number]) -> Number:
    try:
        return convert(field)
    except ValueError:
        raise stream.error(f"{quoted(field)} is not a {'number' if convert is float else '32-bit integer'}") from None


def _read_lone(stream: InputStream, convert: Callable[[str], Number]) -> Number:
    return _parse(stream, stream.read_line().strip(), convert)


def _read_int32(stream: InputStream) -> int:
    size, value = struct.unpack("<Bi", stream.read_exactly(5))
    if size != 4:
        raise stream.error("a 32-bit integer was expected")
    return int(value)


def _read_size(stream: InputStream) -> int:
    size = _read_int32(stream)
    if size < 0:
        raise stream.error(f"the size {size} is negative")
    return size
