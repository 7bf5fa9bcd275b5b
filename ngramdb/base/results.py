"""What the store's methods give back."""

from dataclasses import astuple, dataclass
from operator import add
from typing import NamedTuple

from ngramdb.base.numbers import Count
from ngramdb.base.settings import Settings


@dataclass
class Added:
    """What one run added. Sentences and words are not weighted, and words leave out the two marks."""

    sentences: int = 0
    words: int = 0
    oovs: int = 0
    new_ngrams: int = 0
    skipped_ngrams: int = 0

    def __add__(self, other: "Added") -> "Added":
        return Added(*map(add, astuple(self), astuple(other)))


@dataclass(frozen=True)
class Statistics:
    """Of the text behind some counts. Imported counts have none."""

    sentences: int = 0
    words: int = 0
    oovs: int = 0

    def __add__(self, other: "Statistics") -> "Statistics":
        return Statistics(*map(add, astuple(self), astuple(other)))


class Continuation(NamedTuple):
    word: str
    count: Count  # type: ignore[assignment]
    share: float


class Ranked(NamedTuple):
    words: tuple[str, ...]
    count: Count  # type: ignore[assignment]
    score: float


class Totals(NamedTuple):
    """The number of n-grams of one order, and the sum of their counts."""

    order: int
    types: int
    tokens: Count


class Event(NamedTuple):
    time: str
    action: str
    detail: str


class Fingerprint(NamedTuple):
    """What is remembered of a file, so that it is not added twice."""

    path: str
    kind: str
    size: int
    digest: bytes
    checkpoints: bytes
    """Short digests of its first 1, 2, 4, 8, ... bytes."""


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

    @property
    def ngrams(self) -> int:
        return sum(totals.types for totals in self.totals)
