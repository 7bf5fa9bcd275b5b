"""Keeps users' words from being taken for control codes by a terminal, or for a byte order mark by a reader."""

import io
import re
from codecs import BOM_UTF8
from collections.abc import Iterable
from typing import TYPE_CHECKING, BinaryIO, cast

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

# Control characters other than tab and newline, and the marks that reorder text.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escaped(text: str) -> str:
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def made_safe(stream: BinaryIO) -> BinaryIO:
    return cast(BinaryIO, _Terminal(stream)) if stream.isatty() else stream


def write_text(stream: BinaryIO, pieces: Iterable[bytes | memoryview]) -> None:
    """Writes the pieces. A leading U+FEFF gets a space before it, or readers would drop it as a byte order mark."""
    is_start = True
    for piece in filter(None, pieces):
        if is_start and bytes(piece[:3]) == BOM_UTF8:
            stream.write(b" ")
        stream.write(piece)
        is_start = False


class _Terminal(io.RawIOBase):
    """Passes whole characters of UTF-8 on, with control characters spelled out."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def write(self, data: ReadableBuffer) -> int:
        self._stream.write(escaped(str(data, "utf-8", "backslashreplace")).encode())
        self._stream.flush()
        return memoryview(data).nbytes

    def isatty(self) -> bool:
        return True
