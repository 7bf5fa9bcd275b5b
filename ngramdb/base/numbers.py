"""Checks of the counts, thresholds and orders that a caller gives."""

from collections.abc import Iterable, Sequence
from numbers import Integral, Number

from ngramdb.base.errors import Advice, InputError, SettingsError, quoted

type Count = int | float

MAX_ORDER = 30
MAX_PARTS = 512
COUNT_LIMIT = 2**62
SUMMING_TOLERANCE = 1e-9
"""Sums of fractional counts differ by this share with the order in which they were added."""
WRITTEN_COUNT_TOLERANCE = 2e-5
"""Other tools write fractional counts with six digits, so sums of them may be off by this share."""


def check_order(order: int, highest: int = MAX_ORDER) -> int:
    if not isinstance(order, Integral) or not 1 <= order <= highest:
        raise SettingsError(f"the order must be a whole number from 1 to {highest}, not {order!r}")
    return int(order)


def count_text(count: Count) -> str:
    """The shortest text that reads back the same; a whole count has no point."""
    return str(int(count)) if abs(count) < COUNT_LIMIT and count == int(count) else repr(count)


def check_count(count: Count, fractional: bool) -> Count:
    """Checks a count, and returns it in the type that the store holds."""
    if not isinstance(count, Number) or not 0 <= count < COUNT_LIMIT:
        raise InputError(f"a count must be a number from 0 to below 2^62, not {quoted(count)}")
    if not fractional and count != int(count):
        raise InputError(f"{count} is not a whole number; {Advice.FRACTIONAL}")
    return float(count) if fractional else int(count)


def check_threshold(count: Count) -> Count:
    """Checks a minimum count, and makes it a plain number: `sqlite3` binds NumPy's as bytes, which no count reaches."""
    as_float = check_count(count, fractional=True)
    return int(count) if count == int(count) else as_float


def for_each_order(min_count: Count | Sequence[Count], order: int) -> list[Count]:
    thresholds = list(min_count) if isinstance(min_count, Iterable) else [min_count]
    if len(thresholds) not in (1, order):
        raise SettingsError(f"give one minimum count, or one for each of the {order} orders, not {len(thresholds)}")
    checked = list(map(check_threshold, thresholds))
    return checked * order if len(checked) == 1 else checked


def check_positive(n: int) -> int:
    """Checks how many results are wanted."""
    if n < 1:
        raise SettingsError(f"n must be at least 1, not {n}")
    return int(min(n, 2**62))
