"""The numbers of SRILM's binary count files.

They are big-endian and take one, two or four 16-bit units, as their top bits say: `0`, `10` or `11`.
A fractional count is a plain double.
"""

import numpy as np

from ngramdb.base.arrays import Array

MAGIC = b"SRILM_BINARY_COUNTS_001"
UNIT = np.dtype(">u2")
WIDEST = 4

_UNITS_BY_TOP_BITS = np.array([1, 1, 2, 4], np.int32)
_MASK_BY_UNITS = np.array([0, 2**15 - 1, 2**30 - 1, 0, 2**62 - 1], np.uint64)
_TAG_BY_UNITS = np.array([0, 0, 0b10 << 30, 0, 0b11 << 62], np.uint64)


def units_for(values: Array) -> Array:
    if values.dtype.kind == "f":
        return np.full(len(values), WIDEST)
    units: Array = 1 + (values >= 2**15) + 2 * (values >= 2**30)
    return units


def with_own_length(content_units: Array, levels_below: int) -> tuple[Array, Array]:
    """A subtrie's length in bytes, which includes the length itself, and the units that the length takes."""
    units = np.full(len(content_units), 1 if levels_below == 0 else 2 if levels_below <= 3 else WIDEST)
    for _ in range(2):
        units = np.maximum(units, units_for(2 * (content_units + units)))
    return 2 * (content_units + units), units


def put(buffer: Array, at: Array, values: Array, units: Array) -> None:
    bits = values.view(np.uint64) if values.dtype.kind == "f" else values.astype(np.uint64) | _TAG_BY_UNITS[units]
    # From the last unit backwards; most numbers are done after one or two.
    at = at + units
    for done in range(1, WIDEST + 1):
        buffer[at - done] = bits.astype(np.uint16)
        more = np.flatnonzero(units > done)
        at, bits, units = at[more], bits[more] >> np.uint64(16), units[more]


def encode(value: int | float, units: int | None = None) -> bytes:
    values = np.array([value], np.float64 if isinstance(value, float) else np.int64)
    size = units_for(values) if units is None else np.array([units])
    buffer = np.empty(size[0], UNIT)
    put(buffer, np.zeros(1, int), values, size)
    return buffer.tobytes()


class Numbers:
    """Bytes, read as if a number started at every unit."""

    def __init__(self, data: bytes) -> None:
        padded = data + bytes(2 * WIDEST)
        self.units: Array = _UNITS_BY_TOP_BITS.take(np.frombuffer(data, np.uint8)[::2] >> 6)
        self._eight_bytes: Array = np.ndarray(len(self.units), ">u8", padded, strides=(2,))

    def integers(self, at: Array | slice) -> Array:
        units = self.units[at]
        bits = self._eight_bytes[at] >> (64 - 16 * units).astype(np.uint64)
        values: Array = (bits & _MASK_BY_UNITS.take(units)).view(np.int64)
        return values

    def doubles(self, at: Array) -> Array:
        return self._eight_bytes[at].astype(np.uint64).view(np.float64)
