"""Holders: each knows the bytes of one type of value. A table knows only keys and streams."""

import struct
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import BinaryIO, ClassVar

import numpy as np

from ngramdb.base.errors import Advice, InputError, quoted
from ngramdb.base.settings import FIELD
from ngramdb.kaldi.basic_types import (
    as_int32,
    check_token,
    float_text,
    int32_bytes,
    parse_field,
    read_int32,
    read_lone,
    read_size,
    text_line,
)
from ngramdb.kaldi.objects import InputStream, KaldiObject, takes_no_range

_SIZED_INT32 = np.dtype([("size", "u1"), ("value", "<i4")])


class Holder[Value](ABC):
    """A value that reads and writes itself. Subclass this to put a new type in tables."""

    marks_binary: ClassVar[bool] = True
    value: Value

    def __init__(self, value: Value | None = None) -> None:
        if value is not None:
            self.value = value

    @abstractmethod
    def read(self, stream: InputStream, binary: bool) -> None: ...

    @abstractmethod
    def write(self, stream: BinaryIO, binary: bool) -> None: ...

    def select(self, ranges: str) -> None:
        """Narrows the value to the `[...]` that ends a filename."""
        raise takes_no_range(ranges)


class TokenVectorHolder(Holder[Sequence[str]]):
    marks_binary = False

    def read(self, stream: InputStream, binary: bool) -> None:
        if binary:
            raise stream.error(f"the record is binary, not words; {Advice.SYMBOLS}")
        self.value = FIELD.findall(stream.read_line())

    def write(self, stream: BinaryIO, binary: bool) -> None:
        if isinstance(self.value, str):
            raise InputError(f"a token vector is a list of words, not the string {quoted(self.value)}")
        stream.write(text_line([check_token(token) for token in self.value]))


class Int32VectorHolder(Holder[Sequence[int]]):
    def read(self, stream: InputStream, binary: bool) -> None:
        self.value = _read_int32_vector(stream) if binary else _parse_int32_vector(stream, stream.read_line())

    def write(self, stream: BinaryIO, binary: bool) -> None:
        stream.write(int32_bytes([len(self.value), *self.value] if binary else self.value, binary))


class Int32VectorVectorHolder(Holder[Sequence[Sequence[int]]]):
    """Holds a list of integer vectors. As text, a `;` ends each vector."""

    def read(self, stream: InputStream, binary: bool) -> None:
        if binary:
            self.value = [_read_int32_vector(stream) for _ in range(read_size(stream))]
            return
        *vectors, rest = stream.read_line().split(";")
        if rest.strip():
            raise stream.error("each vector ends with ';'")
        self.value = [_parse_int32_vector(stream, text) for text in vectors]

    def write(self, stream: BinaryIO, binary: bool) -> None:
        if binary:
            sized = (number for vector in self.value for number in (len(vector), *vector))
            stream.write(int32_bytes([len(self.value), *sized], binary))
        else:
            stream.write(b"".join(int32_bytes(vector, binary)[:-1] + b"; " for vector in self.value) + b"\n")


class Int32Holder(Holder[int]):
    def read(self, stream: InputStream, binary: bool) -> None:
        self.value = read_int32(stream) if binary else read_lone(stream, as_int32)

    def write(self, stream: BinaryIO, binary: bool) -> None:
        stream.write(int32_bytes([self.value], binary))


class FloatHolder(Holder[float]):
    def read(self, stream: InputStream, binary: bool) -> None:
        if not binary:
            self.value = read_lone(stream, float)
        elif (size := stream.read_exactly(1)[0]) in (4, 8):
            (self.value,) = struct.unpack("<f" if size == 4 else "<d", stream.read_exactly(size))
        else:
            raise stream.error("a float was expected")

    def write(self, stream: BinaryIO, binary: bool) -> None:
        value = np.float32(float(self.value))
        stream.write(struct.pack("<Bf", 4, value) if binary else text_line([float_text(value)]))


class BoolHolder(Holder[bool]):
    def read(self, stream: InputStream, binary: bool) -> None:
        letter = stream.read_exactly(1).decode("latin-1") if binary else stream.read_line().strip()
        if letter not in ("T", "F"):
            raise stream.error(f"a boolean is T or F, not {quoted(letter)}")
        self.value = letter == "T"

    def write(self, stream: BinaryIO, binary: bool) -> None:
        letter = "T" if self.value else "F"
        stream.write(letter.encode() if binary else text_line([letter]))


def object_holder[Object: KaldiObject](new_object: Callable[[], Object]) -> type[Holder[Object]]:
    """A holder for any object that has `read` and `write`. It is given the class, or whatever makes an empty one."""
    if getattr(new_object, "takes_whole_stream", False):
        raise InputError("a set of counts takes a whole stream, so it cannot be a table's value")

    class ObjectHolder(Holder[Object]):
        def read(self, stream: InputStream, binary: bool) -> None:
            self.value = new_object()
            self.value.read(stream, binary)

        def write(self, stream: BinaryIO, binary: bool) -> None:
            self.value.write(stream, binary)

    return ObjectHolder


def _read_int32_vector(stream: InputStream) -> list[int]:
    items = np.frombuffer(stream.read_exactly(read_size(stream) * _SIZED_INT32.itemsize), _SIZED_INT32)
    if (items["size"] != 4).any():
        raise stream.error("the vector does not hold 32-bit integers")
    return list(items["value"].tolist())


def _parse_int32_vector(stream: InputStream, text: str) -> list[int]:
    return [parse_field(stream, field, as_int32) for field in FIELD.findall(text)]
