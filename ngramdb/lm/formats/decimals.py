"""Logarithms as text with seven significant digits, from tables of digits: several times faster than a cast.

A number's text is a head, such as `-3.` or `-0.00`, and up to eight more digits. Each half is one 64-bit integer, and a
shift joins them.
"""

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.slots import SLOT

LOG_ZERO = -99
_MOST_PLACES = 11

# A number's magnitude is 0 below 1e-4, 1 below 1e-3, and so on up to 6 from 10 on.
_PLACES = np.arange(_MOST_PLACES, 4, -1)
_UPPER_BOUNDS = 10.0 ** (7 - _PLACES) * (1 - 5e-8)
_TO_DIGITS = 10.0**_PLACES
_TO_EIGHT_DIGITS = 10.0 ** (8 - np.minimum(_PLACES, 7))
_MAGNITUDE_BY_EXPONENT = np.searchsorted(_UPPER_BOUNDS[:-1], 2.0 ** (np.arange(256) - 127))

_HEADS = [f"{whole}." for whole in range(1 - LOG_ZERO)] + ["0." + "0" * (places - 7) for places in _PLACES]
_SIGNED_HEADS = [sign + head for head in _HEADS for sign in ("-", "")]
_HEAD_BYTES = np.array([int.from_bytes(head.encode(), "little") for head in _SIGNED_HEADS], np.uint64)
_HEAD_BITS = np.array([8 * len(head) for head in _SIGNED_HEADS], np.uint64)
_FIRST_HEAD = np.where(_PLACES > 7, 1 - LOG_ZERO + np.arange(len(_PLACES)), 0)

_GROUPS = [b"%04d" % group for group in range(10_000)]
_GROUP_BYTES = np.frombuffer(b"".join(_GROUPS), "<u4").astype(np.uint64)
_FIRST_GROUP_LENGTHS = np.array([len(group.rstrip(b"0")) or -1 for group in _GROUPS], np.int8)  # -1 drops the point.
_SECOND_GROUP_LENGTHS = np.where(_FIRST_GROUP_LENGTHS > 0, _FIRST_GROUP_LENGTHS + 4, -1).astype(np.int8)


def with_zeros(logs: Array) -> Array:
    """Takes a logarithm of -99 or less for that of zero."""
    return np.where(logs <= LOG_ZERO, np.float32(-np.inf), logs)


def decimals(logs: Array) -> Array:
    """Formats each 32-bit float into a slot, with room for one more byte."""
    small = np.minimum(np.abs(logs), np.float32(-LOG_ZERO))
    size = small.astype(np.float64)
    magnitude = _MAGNITUDE_BY_EXPONENT.take(small.view(np.int32) >> 23)
    magnitude += size >= _UPPER_BOUNDS.take(magnitude)
    digits = np.rint(size * _TO_DIGITS.take(magnitude)) * _TO_EIGHT_DIGITS.take(magnitude)

    upper = np.floor(digits / 1e4)
    whole = np.floor(upper / 1e4)
    first, second = (upper - whole * 1e4).astype(np.intp), (digits - upper * 1e4).astype(np.intp)
    head = 2 * (whole.astype(np.intp) + _FIRST_HEAD.take(magnitude)) + (logs >= 0)
    head[digits == 0] = 1

    shift, rest = _HEAD_BITS.take(head), _GROUP_BYTES.take(first) | _GROUP_BYTES.take(second) << np.uint64(32)
    halves = np.empty((len(logs), 2), "<u8")
    halves[:, 0] = _HEAD_BYTES.take(head) | rest << shift
    halves[:, 1] = rest >> (np.uint64(64) - shift)
    length = np.maximum(_FIRST_GROUP_LENGTHS.take(first), _SECOND_GROUP_LENGTHS.take(second))
    halves.view(np.int8)[:, -1] = length + (shift >> np.uint64(3)).astype(np.int8) + np.int8(1)
    return halves.view(SLOT).ravel()
