"""The tokens, integers and floats that Kaldi's objects are made of, as text and as bytes."""

import re
import struct
from collections.abc import Callable, Sequence

import numpy as np

from ngramdb.base.errors import InputError, quoted
from ngramdb.kaldi.objects import InputStream

_TOKEN = re.compile(r"[^\x00-\x20\x7f\ud800-\udfff]+")


def check_token(token: str) -> str:
    if not _TOKEN.fullmatch(token):
        raise InputError(f"{quoted(token)} cannot stand in a table: it is empty, or has a space or control character")
    return token


def text_line(fields: Sequence[str]) -> bytes:
    return " ".join([*fields, "\n"]).encode()


def float_text(value: np.floating) -> str:
    return str(value).removesuffix(".0")


def as_int32(value: str | int) -> int:
    number = int(value)
    if not -(2**31) <= number < 2**31 or (not isinstance(value, str) and number != value):
        raise ValueError(value)
    return number


def int32_bytes(values: Sequence[int], binary: bool) -> bytes:
    try:
        numbers = [as_int32(value) for value in values]
    except ValueError as error:
        raise InputError(f"{error} is not a 32-bit integer") from None
    return b"".join(struct.pack("<Bi", 4, n) for n in numbers) if binary else text_line([str(n) for n in numbers])


def parse_field[Number: (int, float)](stream: InputStream, field: str, convert: Callable[[str], Number]) -> Number:
    try:
        return convert(field)
    except ValueError:
        raise stream.error(f"{quoted(field)} is not a {'number' if convert is float else '32-bit integer'}") from None


def read_lone[Number: (int, float)](stream: InputStream, convert: Callable[[str], Number]) -> Number:
    return parse_field(stream, stream.read_line().strip(), convert)


def read_int32(stream: InputStream) -> int:
    size, value = struct.unpack("<Bi", stream.read_exactly(5))
    if size != 4:
        raise stream.error("a 32-bit integer was expected")
    return int(value)


def read_size(stream: InputStream) -> int:
    size = read_int32(stream)
    if size < 0:
        raise stream.error(f"the size {size} is negative")
    return size
