"""What fixes how a store counts, and the limits that every part shares."""

import os
import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypedDict, get_args

from ngramdb.base.errors import SettingsError, quoted
from ngramdb.base.numbers import check_order

BOS = "<s>"
EOS = "</s>"
UNK = "<unk>"
PAUSE = "-pau-"

CAPITAL_UNK = UNK.upper()
"""KenLM takes this for the unknown word too."""
SURROGATE = re.compile("[\ud800-\udfff]")
FIELD = re.compile(r"\S+", re.ASCII)
"""What stands between ASCII white space."""

MAX_WORD_BYTES = 2**20

type Name = str | os.PathLike[str]
"""A string is an extended filename; a path object is always a file."""
type Permission = bool | Literal["named"]
"""Whether commands may run. With "named", as on the command line, those in names may, but not those in a script."""
Association = Literal["llr", "pmi", "logdice"]
Side = Literal["both", "left", "right"]
CountFormat = Literal["text", "binary", "csv", "parquet"]
ErrorHandler = Literal["strict", "replace", "ignore", "backslashreplace"]
IfChanged = Literal["refuse", "add", "replace", "skip"]
"""What becomes of bytes that do not decode, as in Python's `open`."""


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
    prose: bool = False
    unk: str = UNK
    vocab: tuple[str, ...] | None = None
    aliases: Mapping[str, str] = field(default_factory=dict)
    tokens: tuple[str, ...] = ()
    keep_text: bool = False

    def __post_init__(self) -> None:
        check_order(self.order)
        if self.prose and self.verbatim:
            raise SettingsError("text is either prose or verbatim, and cannot be both")
        if self.unk.split() != [self.unk] or not self.unk.isprintable() or self.unk in (BOS, EOS):
            raise SettingsError(f"the unknown word must be one word, and not a sentence mark: {quoted(self.unk)}")

    @property
    def special_words(self) -> tuple[str, str, str]:
        return (self.unk, BOS, EOS)

    @property
    def count_type(self) -> type[int] | type[float]:
        return float if self.fractional else int

    def has_in_vocabulary(self, word: str) -> bool:
        if self.vocab is None or word in self.special_words:
            return True
        at = bisect_left(self.vocab, word)
        return self.vocab[at : at + 1] == (word,)

    def describe(self, name: str) -> str:
        """One setting's value, short enough for a message."""
        value = getattr(self, name)
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, int | str):
            return str(value)
        return "none" if value is None or (name != "vocab" and not value) else f"a list of {len(value):,}"

    def require_kept_text(self, store: str, job: str) -> None:
        if not self.keep_text:
            raise SettingsError(
                f"{job} needs the text, which {store} does not keep; count into a new store with --keep-text"
            )

    def require_same(self, other: Settings, *, ours: str, theirs: str) -> None:
        for name in SETTING_NAMES:
            if getattr(self, name) != getattr(other, name):
                stored, asked = self.describe(name), other.describe(name)
                raise SettingsError(
                    f"{ours} has {name} = {stored}, but {theirs} has {'another list' if asked == stored else asked}; "
                    "settings are fixed when a store is created, so keep to them or use a new store"
                )


SETTING_NAMES = tuple(setting.name for setting in fields(Settings))


class SettingsKeywords(TypedDict, total=False):
    """Settings as a caller gives them. None leaves one to the store or the default; a list may be a file's name."""

    order: int | None
    fractional: bool | None
    sos: bool | None
    eos: bool | None
    lower: bool | None
    chars: bool | None
    verbatim: bool | None
    prose: bool | None
    unk: str | None
    vocab: Name | Iterable[str] | None
    aliases: Name | Mapping[str, str] | None
    tokens: Name | Iterable[str] | None
    keep_text: bool | None


class LayoutKeywords(TypedDict, total=False):
    """How to read text, as a caller says it; but for `weights`, which to a mixture are those of its models."""

    encoding: str
    errors: ErrorHandler
    field: str | Sequence[str] | None
    symbols: Name | None
    as_is: bool
    allow_commands: Permission


class ReadKeywords(LayoutKeywords, total=False):
    weights: Literal["first", "last"] | None


def require_known_keywords(keywords: Iterable[str], known: Collection[str]) -> None:
    """Does for `**options` what Python does for named keywords."""
    for keyword in keywords:
        if keyword not in known:
            raise TypeError(f"unexpected keyword argument {keyword!r}")


@dataclass(frozen=True)
class ReadOptions:
    """How one run's files are laid out. Unlike settings, this may differ from run to run."""

    encoding: str = "utf-8"
    weights: Literal["first", "last"] | None = None
    fields: tuple[str, ...] = ()
    symbols: Name | None = None
    as_is: bool = False
    allow_commands: Permission = False
    errors: ErrorHandler = "strict"
    columns: str | None = None
    """The layout of a count table."""
    is_of_counts: bool = False
    """Whether the files have counts, and not text."""

    def __post_init__(self) -> None:
        if self.errors not in get_args(ErrorHandler):
            raise SettingsError(f"errors is one of {', '.join(get_args(ErrorHandler))}, not {quoted(self.errors)}")
        if self.weights not in (None, "first", "last"):
            raise SettingsError(f"weights stand 'first' or 'last' in a line, not {quoted(self.weights)}")
        if len({name.casefold() for name in self.fields}) < len(self.fields):
            raise SettingsError("a field is named twice")
        if self.fields and self.as_is:
            raise SettingsError("--as-is reads a table as plain text, and so does not go with --field")

    @classmethod
    def of(cls, options: ReadKeywords) -> ReadOptions:
        require_known_keywords(options, ReadKeywords.__annotations__)
        others: dict[str, Any] = dict(options)
        named = others.pop("field", None)
        return cls(fields=(named,) if isinstance(named, str) else tuple(named or ()), **others)


DEFAULTS = Settings()
PLAIN_READING = ReadOptions()


def as_names(names: Name | Iterable[Name]) -> list[Name]:
    return [names] if isinstance(names, str | os.PathLike) else list(names)
