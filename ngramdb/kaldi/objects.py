"""Objects that read and write themselves on a stream, as text or binary."""

import io
import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, Protocol, cast

from ngramdb.base.errors import InputError, how_many
from ngramdb.base.settings import MAX_WORD_BYTES, Name, Permission
from ngramdb.files.decoding import Decoder, Undecodable
from ngramdb.files.names import Target, parse_filename, split_off_range
from ngramdb.files.opening import naming_failures, open_input, open_output, seek

BINARY_MARKER = b"\0B"
NEWLINE_WITHIN_BYTES = 2**16
_BOM = "\ufeff".encode()
_SPACES = re.compile(rb"\s*")
_TOKEN = re.compile(rb"\S*")
_LINE = re.compile(rb"[^\r\n]*")


def cr_ends_records(head: bytes) -> bool:
    """Whether a CR ends a record: only in a file that has no newline. Otherwise it is white space, as to Kaldi."""
    return b"\n" not in head[:NEWLINE_WITHIN_BYTES]


class InputStream:
    """Bytes with look-ahead, and the reads that Kaldi's formats are made of."""

    def __init__(self, source: BinaryIO, name: str = "the stream", encoding: str = "utf-8", offset: int = 0) -> None:
        self.name = name
        self.encoding = encoding
        self._decoder = Decoder(encoding)
        self._source = source
        self._buffer = b""
        self._at = 0
        self._buffer_offset = offset
        self._has_newlines = False

    @property
    def offset(self) -> int:
        return self._buffer_offset + self._at

    def seek(self, offset: int) -> None:
        if not 0 <= offset - self._buffer_offset < len(self._buffer):
            with naming_failures(self.name):
                seek(self._source, offset)
            self._buffer, self._buffer_offset = b"", offset
        self._at = offset - self._buffer_offset

    def peek(self, size: int) -> bytes:
        while len(self._buffer) - self._at < size and self._read_more():
            pass
        return self._buffer[self._at : self._at + size]

    def read(self, size: int) -> bytes:
        """Reads up to `size` bytes. Memory grows with the bytes that come, not with a size that a file declares."""
        data = self.peek(size)
        self._at += len(data)
        return data

    def chunks(self, size: int) -> Generator[bytes]:
        """Yields the rest of the stream."""
        while chunk := self.read(size):
            yield chunk

    def read_exactly(self, size: int) -> bytes:
        data = self.read(size)
        if len(data) != size:
            raise self.error(f"the data is cut short: it lacks {how_many(size - len(data), 'byte')}")
        return data

    def skip(self, expected: bytes) -> bool:
        """Steps over these bytes if they come next."""
        return self.peek(len(expected)) == expected and bool(self.read(len(expected)))

    def read_token(self) -> str:
        """The next run of bytes without white space; empty at the end."""
        self._read_run(_SPACES)
        return self._decode(self._read_run(_TOKEN, MAX_WORD_BYTES))

    def read_line(self) -> str:
        pieces = [self._decode(self._read_run(_LINE))]
        while not self.skip(b"\r\n") and self.read(1) == b"\r":
            if not self._has_newlines and cr_ends_records(self.peek(NEWLINE_WITHIN_BYTES)):
                return " ".join(pieces)
            pieces.append(self._decode(self._read_run(_LINE)))
        self._has_newlines = True
        return " ".join(pieces)

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.name}, byte {self.offset}: {problem}")

    def _read_run(self, pattern: re.Pattern[bytes], longest: float = float("inf")) -> bytes:
        while True:
            match = pattern.match(self._buffer, self._at)
            run = match[0] if match else b""
            if len(run) > longest:
                raise self.error("a token is longer than 1 MiB")
            if self._at + len(run) < len(self._buffer) or not self._read_more():
                self._at += len(run)
                return run

    def _decode(self, data: bytes) -> str:
        try:
            return self._decoder.as_utf8(data, final=True).decode()
        except Undecodable as error:
            raise self.error(error.problem) from None

    def _read_more(self) -> bool:
        unread = self._buffer[self._at :]
        # read1 does not wait for a pipe to fill the buffer; a growing size keeps long runs linear.
        size = max(io.DEFAULT_BUFFER_SIZE, len(unread))
        eager = len(unread) < io.DEFAULT_BUFFER_SIZE and isinstance(self._source, io.BufferedIOBase)
        with naming_failures(self.name):
            more = self._source.read1(size) if eager else self._source.read(size)  # type: ignore[attr-defined]
        self._buffer_offset, self._buffer, self._at = self.offset, unread + more, 0
        return bool(more)


class KaldiObject(Protocol):
    """An object that reads and writes itself. It may also have two attributes.

    If `marks_binary` is False, its binary form does not start with `00 42`. If `takes_whole_stream` is True, nothing
    can follow it.
    """

    def read(self, stream: InputStream, binary: bool) -> None: ...

    def write(self, stream: BinaryIO, binary: bool) -> None: ...


@contextmanager
def open_stream(
    name: Name | Target, *, allow_commands: Permission = False, encoding: str = "utf-8"
) -> Iterator[InputStream]:
    target = parse_filename(name)
    with open_input(target, allow_commands=allow_commands) as source:
        stream = InputStream(source, target.name, encoding, source.tell() if source.seekable() else 0)
        stream.skip(_BOM)
        yield stream


def takes_no_range(ranges: str) -> InputError:
    return InputError(f"only a matrix or a float vector takes a range such as [{ranges}]")


def read_object(name: Name, *objects: KaldiObject, allow_commands: Permission = False) -> None:
    """Fills the objects, in turn, from one stream. The name of a matrix may end in a range, such as `[10:20]`."""
    _refuse_sharing(objects)
    name, ranges = split_off_range(name)
    if ranges is not None and not all(hasattr(target, "select") for target in objects):
        raise takes_no_range(ranges)
    with open_stream(name, allow_commands=allow_commands) as stream:
        binary = stream.skip(BINARY_MARKER)
        for target in objects:
            target.read(stream, binary)
            if ranges is not None:
                cast(Any, target).select(ranges)


def write_object(name: Name, *objects: KaldiObject, binary: bool = True, allow_commands: Permission = False) -> None:
    """Writes the objects, in turn, to one stream."""
    _refuse_sharing(objects)
    with open_output(name, allow_commands=allow_commands) as stream:
        if binary and any(getattr(source, "marks_binary", True) for source in objects):
            stream.write(BINARY_MARKER)
        for source in objects:
            source.write(stream, binary)


def _refuse_sharing(objects: tuple[KaldiObject, ...]) -> None:
    if len(objects) > 1 and any(getattr(each, "takes_whole_stream", False) for each in objects):
        raise InputError("a set of counts takes a whole stream, so it cannot share one with other objects")
