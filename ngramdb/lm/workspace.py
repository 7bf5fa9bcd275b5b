"""Room for the columns of a model of any size, and passes over them a piece at a time."""

import sys
import weakref
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
lazy from humanfriendly import format_size

from ngramdb.base.arrays import Array, Growing, equal_slices
from ngramdb.base.errors import NoRoomError
from ngramdb.base.resources import Resources
from ngramdb.files.columns import Column, DiskColumn

_DISK_BYTES_AN_NGRAM = 60

type Values = Callable[[slice], Array]
"""A column that is worked out on demand: it gives the values of some rows."""


class Workspace:
    """Hands out columns: arrays while there is room, and then files. A column's room is free once it is dropped."""

    def __init__(self, resources: Resources) -> None:
        self.resources = resources
        self.most_ngrams: int | None = None
        """How many n-grams the model can have, as far as that is known."""
        self._bytes_by_owner: dict[int, int] = {}
        self._on_disk: list[Callable[[], object]] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Workspace, (self.resources,)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """After a failure, frees the disk: the traceback would keep the columns alive. Otherwise they stay."""
        if error is not None:
            for close in self._on_disk:
                close()
        if isinstance(error, NoRoomError):
            error.args = (f"{error}; {self._room_needed()}",)

    def _room_needed(self) -> str:
        if self.most_ngrams is None:
            return f"a model needs up to {_DISK_BYTES_AN_NGRAM} bytes there for each word of the text, times the order"
        return f"this model needs up to {format_size(self.most_ngrams * _DISK_BYTES_AN_NGRAM)} there"

    def reserve(self, owner: object, size: int) -> bool:
        """Sets that many bytes aside in all for the owner, as long as it lives. Returns whether there was room."""
        if id(owner) not in self._bytes_by_owner:
            weakref.finalize(owner, self._bytes_by_owner.pop, id(owner))
        self._bytes_by_owner[id(owner)] = 0
        has_room = sum(self._bytes_by_owner.copy().values()) + size <= self.resources.column_bytes
        self._bytes_by_owner[id(owner)] = size * has_room
        return has_room

    def on_disk(self, size: int, dtype: DTypeLike) -> DiskColumn:
        column = DiskColumn(size, dtype)
        self._on_disk.append(column.close)
        return column

    def zeros(self, size: int, dtype: DTypeLike) -> Column:
        if size * np.dtype(dtype).itemsize <= self.resources.column_bytes:
            array = np.zeros(size, dtype)  # It takes no memory until it is written.
            if self.reserve(array, array.nbytes):
                return array
        return self.on_disk(size, dtype)

    def computed(self, values: Values, size: int, dtype: DTypeLike, pieces: Sequence[slice] | None = None) -> Column:
        column = self.zeros(size, dtype)
        self.fill(column, values, pieces)
        return column

    def fill(self, column: Column, values: Values, pieces: Sequence[slice] | None = None) -> None:
        def fill_piece(rows: slice) -> None:
            column[rows] = values(rows)

        self.for_each(fill_piece, self.pieces(len(column)) if pieces is None else pieces)

    def count(self, is_true: Values, size: int) -> int:
        """For how many of the first `size` rows something holds."""
        return sum(self.map(lambda rows: int(np.count_nonzero(is_true(rows))), self.pieces(size)))

    def pieces(self, size: int, most: int = sys.maxsize) -> list[slice]:
        return equal_slices(size, min(self.resources.piece_rows, most))

    def for_each(self, function: Callable[[slice], None], pieces: Sequence[slice], stage: str | None = None) -> None:
        deque(self.map(function, pieces, stage), maxlen=0)

    def map[Result](
        self, function: Callable[[slice], Result], pieces: Sequence[slice], stage: str | None = None
    ) -> Generator[Result]:
        """Maps pieces on threads, in order. With a `stage`, it reports progress."""
        is_worth_threads = len(pieces) > 1
        results = self.resources.map(function, pieces) if is_worth_threads else (function(rows) for rows in pieces)
        with closing(results):
            for rows, result in zip(pieces, results, strict=True):
                if stage:
                    self.resources.progress(stage, rows.stop, pieces[-1].stop)
                yield result


class GrowingColumn:
    """A column whose size is not known ahead. It moves to a file once the workspace has no room for it.

    With a `wide` type, it changes to that as soon as the first type cannot hold a value.
    """

    def __init__(self, workspace: Workspace, dtype: DTypeLike, wide: DTypeLike | None = None) -> None:
        self._workspace = workspace
        self._dtype, self._wide = np.dtype(dtype), np.dtype(wide or dtype)
        # Growing in steps would leave holes in the heap.
        expected = min(workspace.most_ngrams or 0, workspace.resources.column_bytes // self._dtype.itemsize)
        self._column: Growing | DiskColumn = Growing(dtype, expected)

    @property
    def size(self) -> int:
        return self._column.size

    def extend(self, values: Array) -> None:
        with np.errstate(invalid="ignore"):
            narrowed = values.astype(self._dtype, copy=False)
        if self._dtype != self._wide and narrowed is not values and (narrowed != values).any():
            self._dtype, narrowed = self._wide, values
            self._move(Growing(self._wide) if isinstance(self._column, Growing) else None)
        size = (self.size + len(values)) * self._dtype.itemsize
        if isinstance(self._column, Growing) and not self._workspace.reserve(self._column, size):
            self._move(None)
        self._column.extend(narrowed)

    def done(self) -> Column:
        if isinstance(self._column, DiskColumn):
            return self._column
        array = self._column.done()
        self._workspace.reserve(self._column, 0)
        self._workspace.reserve(array, array.nbytes)
        return array

    def _move(self, target: Growing | None) -> None:
        """Moves the values to `target`, or to a new file."""
        old = self._column.done() if isinstance(self._column, Growing) else self._column
        self._column = target or self._workspace.on_disk(0, self._dtype)
        for rows in self._workspace.pieces(len(old)):
            self._column.extend(old[rows])


def row_type(rows: int) -> DTypeLike:
    """The type for the numbers of that many rows."""
    return np.int32 if rows < 2**31 else np.int64
