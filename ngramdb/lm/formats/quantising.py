"""KenLM's quantising: an order's values are cut into bins of equal size, and each is replaced by the nearest centre."""

import numpy as np

from ngramdb.base.arrays import Array

_ZEROS = np.array([-0.0, 0.0], np.float32)
"""The first two back-offs. Their signs are a flag, so they stay as they are."""


def centres_for(values: Array, bins: int) -> Array:
    """The mean of each bin. An empty one repeats the one before, or is minus infinity. It sorts the values in place."""
    values.sort()
    bounds = len(values) * np.arange(bins + 1) // bins
    filled = np.flatnonzero(np.diff(bounds))
    sums = [
        values[start:end].sum(dtype=np.float64) for start, end in zip(bounds[filled], bounds[filled + 1], strict=True)
    ]
    means = np.append(-np.inf, np.array(sums) / np.diff(bounds)[filled].astype(np.float32)).astype(np.float32)
    centres: Array = means.take(np.cumsum(np.diff(bounds) > 0))
    return centres


def codes_of(values: Array, centres: Array) -> Array:
    """The number of the nearest centre to each value; in a tie, of the higher."""
    above = np.minimum(centres.searchsorted(values), len(centres) - 1)
    with np.errstate(invalid="ignore"):
        is_nearer_below = values - centres.take(above - 1) < centres.take(above) - values
    codes: Array = above - (is_nearer_below & (above > 0))
    return codes


def backoff_centres(backoffs: Array, bins: int) -> Array:
    return np.concatenate([_ZEROS, centres_for(backoffs[backoffs != 0], bins - len(_ZEROS))])


def backoff_codes(backoffs: Array, centres: Array) -> Array:
    return np.where(backoffs, codes_of(backoffs, centres[len(_ZEROS) :]) + len(_ZEROS), ~np.signbit(backoffs))
