"""What the store's methods give back."""

import time
from dataclasses import dataclass, field
from operator import add, neg
from typing import Literal, NamedTuple

from ngramdb.base.numbers import Count
from ngramdb.base.settings import Settings


class FileReport(NamedTuple):
    """What became of one input."""

    name: str
    outcome: Literal["added", "grown", "replaced", "skipped", "failed"]
    sentences: int = 0
    words: int = 0
    note: str = ""


@dataclass
class Added:
    """What one run added. Sentences and words are not weighted, and words leave out the two marks."""

    sentences: int = 0
    words: int = 0
    oovs: int = 0
    new_ngrams: int = 0
    skipped_ngrams: int = 0
    files: list[FileReport] = field(default_factory=list, repr=False, compare=False)

    def __add__(self, other: Added) -> Added:
        return Added(**{name: value + getattr(other, name) for name, value in vars(self).items()})

    @property
    def failed(self) -> list[FileReport]:
        return [file for file in self.files if file.outcome == "failed"]


class Statistics(NamedTuple):
    """The size of the text behind some counts. Imported counts have none."""

    sentences: int = 0
    words: int = 0
    oovs: int = 0

    def __add__(self, other: Statistics) -> Statistics:  # type: ignore[override]
        return Statistics(*map(add, self, other, strict=True))

    def __neg__(self) -> Statistics:
        return Statistics(*map(neg, self))


class Removed(NamedTuple):
    """What was taken out of a store, and how many n-grams are gone with it."""

    sentences: int = 0
    words: int = 0
    oovs: int = 0
    ngrams: int = 0


class SourceInfo(NamedTuple):
    """A file or stream that the store holds. Release 0.1.0 recorded no dates and statistics."""

    name: str
    kind: str
    label: str | None
    date: str | None
    sentences: int | None
    words: int | None
    bytes: int


class Occurrences(NamedTuple):
    """How often a phrase stands in a source, under a label or in a month."""

    group: str | None
    count: Count  # type: ignore[assignment]
    words: Count
    per_million: float


class InContext(NamedTuple):
    """One occurrence of a phrase, with the words before and after it."""

    group: str | None
    before: str
    phrase: str
    after: str


class Continuation(NamedTuple):
    word: str
    count: Count  # type: ignore[assignment]
    share: float


class Ranked(NamedTuple):
    words: tuple[str, ...]
    count: Count  # type: ignore[assignment]
    score: float


class Suggestion(NamedTuple):
    word: str
    score: float
    """About how likely it is to come next."""


class Collocate(NamedTuple):
    word: str
    count: Count  # type: ignore[assignment]
    """How often it stands within the window."""
    score: float


class Keyword(NamedTuple):
    """An n-gram that is typical of one of two stores: of the first if `log_ratio` is above 0."""

    words: tuple[str, ...]
    count: Count  # type: ignore[assignment]
    other_count: Count
    score: float
    """The log-likelihood."""
    log_ratio: float


class Totals(NamedTuple):
    """The number of n-grams of one order, and the sum of their counts."""

    order: int
    types: int
    tokens: Count


class Pruned(NamedTuple):
    """The sum of one order's counts that were pruned, and how much of it the unigrams `<s>` and `</s>` had."""

    tokens: Count = 0
    marks: Count = 0


class Event(NamedTuple):
    time: str
    action: str
    detail: str


class PartInfo(NamedTuple):
    """One file of a store in parts."""

    file: str
    start: str
    """The first words of its range of n-grams."""
    ngrams: int
    bytes: int


@dataclass(frozen=True)
class Info:
    path: str
    file_size: int
    settings: Settings
    sentences: int
    words: int
    oovs: int
    pruned: bool
    totals: list[Totals]
    history: list[Event]
    parts: list[PartInfo] = field(default_factory=list)
    """Empty for a store that is one file."""

    @property
    def ngrams(self) -> int:
        return sum(totals.types for totals in self.totals)


def utc_now() -> str:
    """Returns the time as an `Event` has it."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
