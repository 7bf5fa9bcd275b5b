"""A column of numbers in TMPDIR, which is read and written by slices just as an array is."""

import weakref
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ngramdb.base.arrays import Array
from ngramdb.files.spool import TemporaryBytes

_LONGEST_STRETCH = 2**20


class DiskColumn:
    """It starts as zeros. Its file goes when it does. Threads may write slices that do not overlap."""

    def __init__(self, size: int, dtype: DTypeLike) -> None:
        self.size = size
        self.dtype = np.dtype(dtype)
        self._file = TemporaryBytes()
        self.close = weakref.finalize(self, self._file.close)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self[:],)

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, rows: slice) -> Array:
        start, stop, _ = rows.indices(self.size)
        return self._file.read_into(start * self.dtype.itemsize, np.empty(stop - start, self.dtype))

    def __setitem__(self, rows: slice, values: Array) -> None:
        start, _, _ = rows.indices(self.size)
        self._file.write_at(start * self.dtype.itemsize, np.ascontiguousarray(values, self.dtype))

    def extend(self, values: Array) -> None:
        self.size += len(values)
        self[self.size - len(values) :] = values

    def take(self, rows: Array) -> Array:
        """The values of some rows, which must ascend."""
        if not len(rows):
            return np.zeros(0, self.dtype)
        first, last = int(rows[0]), int(rows[-1])
        if last - first > _LONGEST_STRETCH:
            return np.concatenate(list(map(self.take, np.array_split(rows, 2))))
        return self[first : last + 1].take(np.subtract(rows, first, dtype=np.intp))


type Column = Array | DiskColumn
