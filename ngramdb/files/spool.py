"""Arrays that wait for a later pass: in memory while there is room, and then on disk."""

import io
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from threading import Lock
from typing import IO, Any, BinaryIO, NamedTuple
lazy from tempfile import TemporaryFile, gettempdir

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.errors import explaining_os_errors

_PIECE = 2**22


class Ticket(NamedTuple):
    """Where an array waits."""

    place: int
    """Its index among those in memory; or, below 0, the complement of its offset in the file."""
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


class TemporaryBytes(AbstractContextManager["TemporaryBytes"]):
    """A file in TMPDIR, for any thread. It has no name, so even a killed process leaves no data behind."""

    def __init__(self) -> None:
        self.size = 0
        self._file: IO[bytes] | None = None
        self._lock = Lock()

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if self._file:
            self._file.close()

    def append(self, data: bytes | memoryview | Array) -> int:
        """Appends the data, and returns its offset."""
        with self._lock:
            offset = self.size
            self._write(offset, data)
        return offset

    def write_at(self, offset: int, data: Array) -> None:
        with self._lock:
            self._write(offset, data)

    def _write(self, offset: int, data: bytes | memoryview | Array) -> None:
        unwritten = np.frombuffer(data, np.uint8).data
        end = offset + len(unwritten)
        with explaining_os_errors(f"write a temporary file in {gettempdir()} (TMPDIR)"):
            self._file = self._file or TemporaryFile(buffering=0)  # noqa: SIM115
            self._file.seek(offset)
            while unwritten:
                unwritten = unwritten[self._file.write(unwritten) :]
        self.size = max(self.size, end)

    def read_into(self, offset: int, array: Array) -> Array:
        """Fills a new array from the file. What was never written is zeros."""
        unread = np.frombuffer(array, np.uint8)
        while len(unread) and offset < self.size and (filled := self._read(offset, unread.data)):
            unread, offset = unread[filled:], offset + filled
        unread[:] = 0
        return array

    def _read(self, offset: int, into: memoryview) -> int:
        assert self._file
        if sys.platform != "win32":  # Forked processes share the file's position, so this does without it.
            return os.preadv(self._file.fileno(), [into], offset)
        with self._lock:
            self._file.seek(offset)
            return self._file.readinto(into)

    def copy(self, chunks: Iterable[bytes]) -> Copy:
        start = self.size
        for chunk in chunks:
            self.append(chunk)
        return Copy(self, start, self.size - start)

    def pieces(self, start: int, end: int, size: int = _PIECE) -> Iterator[bytes]:
        for offset in range(start, min(end, self.size), size):
            assert self._file
            with self._lock:
                self._file.seek(offset)
                piece = self._file.read(min(size, end - offset))
            yield piece


class Copy(NamedTuple):
    """The bytes of one input among temporary bytes, to be read in any order."""

    file: TemporaryBytes
    start: int
    size: int

    def read(self, offset: int, size: int) -> bytes:
        return b"".join(self.pieces(offset, offset + size))

    def as_file(self) -> BinaryIO:
        return io.BufferedReader(_CopyReader(self))

    def pieces(self, start: int = 0, end: int | None = None) -> Iterator[bytes]:
        return self.file.pieces(self.start + start, self.start + (self.size if end is None else min(end, self.size)))


class _CopyReader(io.RawIOBase):
    def __init__(self, copy: Copy) -> None:
        self._copy, self._position = copy, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = (0, self._position, self._copy.size)[whence] + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._copy.read(self._position, len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


class Spool(AbstractContextManager["Spool"]):
    """Keeps arrays for later: in memory up to a limit, and then on disk. An array must not change once it is put."""

    def __init__(self, memory: int) -> None:
        self._room = memory
        self._in_memory: list[Array] = []
        self._on_disk = TemporaryBytes()
        self._lock = Lock()

    def __exit__(self, *exception: object) -> None:
        self._in_memory.clear()
        self._on_disk.__exit__()

    def __getstate__(self) -> list[Array]:
        """Pickles the arrays. The spool must have stayed in memory, and its copy may only be read."""
        assert not self._on_disk.size
        return self._in_memory

    def __setstate__(self, arrays: list[Array]) -> None:
        Spool.__init__(self, 0)
        self._in_memory = arrays

    @property
    def bytes_in_memory(self) -> int:
        return sum(array.nbytes for array in self._in_memory)

    def put(self, array: Array) -> Ticket:
        with self._lock:
            if array.nbytes <= self._room or not array.size:
                self._room -= array.nbytes
                self._in_memory.append(array if array.flags.owndata else array.copy())  # A view keeps its whole base.
                return Ticket(len(self._in_memory) - 1, array.shape, array.dtype)
        return Ticket(~self._on_disk.append(np.ascontiguousarray(array)), array.shape, array.dtype)

    def get(self, ticket: Ticket, start: int = 0, end: int | None = None) -> Array:
        """The array, or its rows from `start` to `end`."""
        if ticket.place >= 0:
            return self._in_memory[ticket.place][start:end]
        row = np.dtype((ticket.dtype, ticket.shape[1:]))
        rows = np.empty((ticket.shape[0] if end is None else end) - start, row)
        return self._on_disk.read_into(~ticket.place + start * row.itemsize, rows)
