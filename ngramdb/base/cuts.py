"""Where the trie of a store in parts is cut, and so which part has which n-gram."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

type Cut = tuple[str, ...]
"""The first one or two words of a range. Python orders such tuples as a sorted count file orders its lines."""
type Sample = tuple[Cut, float]
"""The first words of an n-gram that was picked, and how many n-grams it stands for."""

SAMPLES_A_RANGE = 256
_SHARE_THAT_STAYS_WHOLE = 1 / 16
"""A first word whose n-grams would fill less of a range is not divided."""


class Range(NamedTuple):
    """The n-grams from `start` on and before `end`. By default, all."""

    start: Cut = ()
    end: Cut | None = None

    def overlaps(self, other: Range) -> bool:
        ends = [end for end in (self.end, other.end) if end is not None]
        return not ends or max(self.start, other.start) < min(ends)


@dataclass(frozen=True)
class Cuts:
    """The ranges of n-grams that the parts hold. A word is *divided* if a cut runs between its second words.

    Its own count is in the first part that it reaches. The later ones have it only as a prefix, with a count of 0.
    """

    starts: tuple[Cut, ...] = ()
    """Where each range but the first starts. Two may be equal, and the range between them is empty."""

    @classmethod
    def even(cls, samples: Iterable[Sample], ranges: int) -> Cuts:
        """Chooses ranges with about as many n-grams each. Without samples, the last range is everything."""
        ordered = sorted(samples) or [(("",), 1.0)]
        passed = list(accumulate(weight for _, weight in ordered))
        size, by_first_word = passed[-1] / ranges, Counter[str]()
        for (word, *_), weight in ordered:
            by_first_word[word] += weight  # type: ignore[assignment]
        starts = (ordered[bisect_right(passed, size * before)][0] for before in range(1, ranges))
        most_undivided = size * _SHARE_THAT_STAYS_WHOLE
        return cls(tuple(start if by_first_word[start[0]] > most_undivided else start[:1] for start in starts))

    @property
    def ranges(self) -> list[Range]:
        return list(map(Range, [(), *self.starts], [*self.starts, None], strict=True))

    @property
    def divided_words(self) -> list[str]:
        return sorted({start[0] for start in self.starts if len(start) > 1})

    def part_of(self, words: Sequence[str]) -> int:
        return bisect_right(self.starts, tuple(words[:2]))

    def parts_under(self, words: Sequence[str]) -> range:
        """The parts that may have this n-gram, or a longer one that starts with it."""
        first = self.part_of(words)
        if len(words) > 1:
            return range(first, first + 1)
        return range(first, 1 + (bisect_left(self.starts, (words[0] + "\0",)) if words else len(self.starts)))
