"""What fixes how a store counts, and the limits that every part shares."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Number
from typing import Literal, TypeAlias, TypedDict

from ngramdb.base.errors import Advice, InputError, SettingsError, quoted

BOS = "<s>"
EOS = "</s>"
UNK = "<unk>"
PAUSE = "-pau-"

FIELD = re.compile(r"\S+", re.ASCII)
"""What stands between ASCII white space."""

MAX_ORDER = 30
COUNT_LIMIT = 2**62
MAX_WORD_BYTES = 2**20
DEFAULT_MEMORY = 2**30
WRITTEN_COUNT_TOLERANCE = 2e-5
"""Other tools write fractional counts with six digits, so sums of them may be off by this share."""

Count: TypeAlias = int | float
Name: TypeAlias = str | os.PathLike[str]
"""A string is an extended filename; a path object is always a file."""
Progress: TypeAlias = Callable[[str, float, float | None], None]
"""Called with a stage, the work done, and the stage's total where that is known."""


def no_progress(stage: str, done: float, total: float | None) -> None:
    pass


@dataclass(frozen=True)
class Settings:
    """Fixed by a store's first write, so that every later run counts the same way."""

    order: int = 3
    fractional: bool = False
    sos: bool = True
    eos: bool = True
    lower: bool = False
    chars: bool = False
    verbatim: bool = False
    unk: str = UNK
    vocab: tuple[str, ...] | None = None
    aliases: Mapping[str, str] = field(default_factory=dict)
    tokens: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_order(self.order)
        if self.unk.split() != [self.unk] or not self.unk.isprintable() or self.unk in (BOS, EOS):
            raise SettingsError(f"the unknown word must be one word, and not a sentence mark: {quoted(self.unk)}")

    @property
    def special_words(self) -> tuple[str, str, str]:
        return (self.unk, BOS, EOS)

    @property
    def count_type(self) -> type[int] | type[float]:
        return float if self.fractional else int

    def describe(self, name: str) -> str:
        """One setting's value, short enough for a message."""
        value = getattr(self, name)
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, int | str):
            return str(value)
        return "none" if value is None or (name != "vocab" and not value) else f"a list of {len(value):,}"

    def require_same(self, other: "Settings", *, ours: str, theirs: str) -> None:
        for name in SETTING_NAMES:
            if getattr(self, name) != getattr(other, name):
                stored, given = self.describe(name), other.describe(name)
                raise SettingsError(
                    f"{ours} has {name} = {stored}, but {theirs} has {'another list' if given == stored else given}; "
                    "settings are fixed when a store is created, so keep to them or use a new store"
                )


SETTING_NAMES = tuple(setting.name for setting in fields(Settings))


class SettingsOptions(TypedDict, total=False):
    """Settings as a caller gives them. None leaves one to the store or the default; a list may be a file's name."""

    order: int | None
    fractional: bool | None
    sos: bool | None
    eos: bool | None
    lower: bool | None
    chars: bool | None
    verbatim: bool | None
    unk: str | None
    vocab: Name | Iterable[str] | None
    aliases: Name | Mapping[str, str] | None
    tokens: Name | Iterable[str] | None


class ReadingOptions(TypedDict, total=False):
    """The fields of `Reading`, as keyword arguments."""

    encoding: str
    weights: Literal["first", "last"] | None
    field: str | None
    symbols: Name | None
    as_is: bool
    allow_commands: bool


@dataclass(frozen=True)
class Reading:
    """How one run's files are laid out. Unlike settings, this may differ from run to run."""

    encoding: str = "utf-8"
    weights: Literal["first", "last"] | None = None
    field: str | None = None
    symbols: Name | None = None
    as_is: bool = False
    allow_commands: bool = False

    def __post_init__(self) -> None:
        if self.weights not in (None, "first", "last"):
            raise SettingsError(f"weights stand 'first' or 'last' in a line, not {quoted(self.weights)}")


@dataclass(frozen=True)
class Budget:
    """Buffer sizes that keep a job within `memory` bytes. The caps are where larger stops being faster."""

    memory: int = DEFAULT_MEMORY

    @property
    def block_bytes(self) -> int:
        """Text that is split at once."""
        return self._share(256, cap=2**21)

    @property
    def pending_words(self) -> int:
        """Entries of blocks' word lists that wait to be merged into one."""
        return self._share(200, cap=2**24)

    @property
    def output_bytes(self) -> int:
        """Words of the lines that are put together at once."""
        return self._share(64, cap=2**24)

    @property
    def cache_bytes(self) -> int:
        """SQLite's page cache, for each connection."""
        return self._share(32, cap=2**28)

    def run_rows(self, order: int) -> int:
        """Windows that are dealt into buckets at once."""
        return self._share(400 + 64 * order, cap=2**19)

    def batch_rows(self, order: int) -> int:
        """Windows that are added up into one batch."""
        return self._share(1024 + 256 * order, cap=2**18)

    @property
    def batch_nodes(self) -> int:
        """Nodes that are read from a store at once."""
        return self._share(8192, cap=2**17)

    def _share(self, divisor: int, cap: int) -> int:
        return max(1, min(self.memory // divisor, cap))


def as_names(names: Name | Iterable[Name]) -> list[Name]:
    return [names] if isinstance(names, str | os.PathLike) else list(names)


def check_order(order: int, highest: int = MAX_ORDER) -> int:
    if not isinstance(order, Integral) or not 1 <= order <= highest:
        raise SettingsError(f"the order must be a whole number from 1 to {highest}, not {order!r}")
    return int(order)


def count_text(count: Count) -> str:
    """The shortest text that reads back the same; a whole count has no point."""
    return str(int(count)) if abs(count) < COUNT_LIMIT and count == int(count) else repr(count)


def check_count(count: Count, fractional: bool) -> Count:
    """The count as the store holds it."""
    if not isinstance(count, Number) or not 0 <= count < COUNT_LIMIT:
        raise InputError(f"a count must be a number from 0 to below 2^62, not {quoted(count)}")
    if not fractional and count != int(count):
        raise InputError(f"{count} is not a whole number; {Advice.FRACTIONAL}")
    return float(count) if fractional else int(count)


def check_threshold(count: Count) -> Count:
    """As a plain number: `sqlite3` would bind one of NumPy's as bytes, which every count is below."""
    as_float = check_count(count, fractional=True)
    return int(count) if count == int(count) else as_float


def for_each_order(min_count: Count | Sequence[Count], order: int) -> list[Count]:
    given = list(min_count) if isinstance(min_count, Iterable) else [min_count]
    if len(given) not in (1, order):
        raise SettingsError(f"give one minimum count, or one for each of the {order} orders, not {len(given)}")
    return list(map(check_threshold, given)) * (order // len(given))
