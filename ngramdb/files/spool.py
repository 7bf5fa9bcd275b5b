"""Bytes that wait on disk for a later pass."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from tempfile import SpooledTemporaryFile, gettempdir
from typing import Any, NamedTuple

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.errors import explaining_os_errors

_PIECE = 2**22


class Ticket(NamedTuple):
    """Where an array waits."""

    offset: int
    length: int
    dtype: np.dtype[Any]


class Spool(AbstractContextManager["Spool"]):
    """An append-only file in TMPDIR. It has no name, so even a killed process leaves no data behind."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_PIECE, buffering=0)  # noqa: SIM115
        self.size = 0

    def __exit__(self, *exception: object) -> None:
        self._file.close()

    def append(self, data: bytes | memoryview | Array) -> int:
        """Returns the offset of the data."""
        offset = self.size
        unwritten = np.frombuffer(data, np.uint8).data
        with explaining_os_errors(f"write a temporary file in {gettempdir()} (TMPDIR)"):
            self._file.seek(offset)
            while unwritten:
                written = self._file.write(unwritten)
                self.size += written
                unwritten = unwritten[written:]
        return offset

    def read(self, offset: int, size: int) -> bytes:
        return b"".join(self.pieces(offset, offset + size))

    def pieces(self, start: int, end: int) -> Iterator[bytes]:
        for offset in range(start, min(end, self.size), _PIECE):
            self._file.seek(offset)
            yield self._file.read(min(_PIECE, end - offset))

    def put(self, array: Array) -> Ticket:
        return Ticket(self.append(np.ascontiguousarray(array)), len(array), array.dtype)

    def get(self, ticket: Ticket) -> Array:
        return np.frombuffer(self.read(ticket.offset, ticket.length * ticket.dtype.itemsize), ticket.dtype)
