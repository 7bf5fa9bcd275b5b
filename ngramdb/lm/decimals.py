"""Logarithms as text with seven significant digits, from tables of digits: several times faster than a cast."""

from functools import cache

import numpy as np

from ngramdb.base.arrays import Array, Strings, slices_of

LOG_ZERO = -99
_DIGITS = 7
_PLACES = 12
_POWERS_OF_TEN = 10.0 ** np.arange(_PLACES + 1)

# A number is laid out in a row of 24 bytes: the sign, whole part and point end at byte 8; twelve places follow.
_ROW_BYTES, _POINT_ENDS = 24, 8
_GROUPS = [b"%04d" % group for group in range(10_000)]
_GROUP_BYTES = np.frombuffer(b"".join(_GROUPS), np.uint32)
_GROUP_LENGTHS = np.array([len(group.rstrip(b"0")) or -_ROW_BYTES for group in _GROUPS], np.int8)


def decimals(logs: Array, before: str, after: str) -> tuple[Strings, Array]:
    """Some texts, and which of them is each value's, between `before` and the one character `after`."""
    size = np.minimum(np.abs(logs), -LOG_ZERO)
    places = np.minimum(_DIGITS - 1 - np.floor(np.log10(np.maximum(size, 1e-9))), _PLACES).astype(np.intp)
    rounded = np.rint(size * _POWERS_OF_TEN.take(places)) * _POWERS_OF_TEN[::-1].take(places)
    rest = rounded.astype(np.int64)

    rows = np.empty((len(logs), _ROW_BYTES // 4), np.uint32)
    length = np.full(len(logs), -1, np.int8)  # Of the places up to the last that is not 0; -1 drops the point too.
    for group in 2, 1, 0:
        higher = rest // 10_000
        digits, rest = rest - higher * 10_000, higher
        rows[:, _POINT_ENDS // 4 + group] = _GROUP_BYTES.take(digits)
        np.maximum(length, _GROUP_LENGTHS.take(digits) + np.int8(4 * group), out=length)
    head = 2 * rest + ((logs < 0) & (rounded > 0))
    head_bytes, head_lengths = _heads(before)
    rows.view(np.uint64)[:, 0] = head_bytes.take(head)

    points = np.arange(_POINT_ENDS, rows.nbytes, _ROW_BYTES)
    ends = points + length
    text = rows.view(np.uint8).ravel()
    text[ends] = ord(after)
    edges = np.append(np.column_stack([points - head_lengths.take(head), ends + 1]), len(text))
    return slices_of(text, edges), np.arange(0, 2 * len(logs), 2)


@cache
def _heads(before: str) -> tuple[Array, Array]:
    heads = [f"{before}{sign}{whole}.".encode() for whole in range(1 - LOG_ZERO) for sign in ("", "-")]
    padded = b"".join(head.rjust(_POINT_ENDS) for head in heads)
    return np.frombuffer(padded, np.uint64), np.array(list(map(len, heads)))
