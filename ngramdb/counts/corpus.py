"""A text of any size as 4-byte word ids in a temporary file."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ngramdb.base.arrays import Array, Strings, strings, sums_by
from ngramdb.base.settings import Budget
from ngramdb.counts.lexicon import Lexicon, sorted_distinct
from ngramdb.files.spool import Spool, Ticket
from ngramdb.text.sentences import Sentences


class _Stored(NamedTuple):
    ids: Ticket
    lengths: Ticket
    weights: Ticket | None
    unfinished: bool


class Corpus:
    """Takes sentences that each have their own word list and, once settled, gives them back over one sorted list.

    Sorted ids make every later step an append: to the vocabulary's index, and to the trie.
    """

    def __init__(self, spool: Spool, budget: Budget) -> None:
        self.words = strings([])
        self.frequency = np.zeros(0, np.int64)
        self.rows = 0
        self.longest_row = 0
        self._spool = spool
        self._lexicon = Lexicon(spool, budget)
        self._stored: list[_Stored] = []
        self._renaming: Array | None = None

    def add(self, sentences: Sentences) -> None:
        put = self._spool.put
        weights = None if sentences.weights is None else put(sentences.weights)
        lengths = put(sentences.lengths.astype(np.int32))
        self._stored.append(_Stored(put(sentences.ids), lengths, weights, sentences.unfinished))
        self.rows += int(np.count_nonzero(sentences.lengths))
        self.longest_row = max(self.longest_row, int(sentences.lengths.max(initial=0)))
        self._lexicon.add(sentences.words, np.bincount(sentences.ids, minlength=len(sentences.words)))

    def settle(self, extra_words: tuple[str, ...] = ()) -> None:
        """After the last `add`: works out `words` and their `frequency`."""
        self._lexicon.add(strings(extra_words), np.zeros(len(extra_words), np.int64))
        self.words, self.frequency = self._lexicon.finish()

    def rename(self, words: Strings) -> None:
        """Replaces each word of a settled corpus, which may join several into one."""
        if not words.equals(self.words):
            self.words, self._renaming = sorted_distinct(words)
            self.frequency = sums_by(self._renaming, self.frequency, len(self.words))

    def __iter__(self) -> Iterator[Sentences]:
        get = self._spool.get
        for stored, ranks in zip(self._stored, self._lexicon.ranks(), strict=False):
            ids = (ranks if self._renaming is None else self._renaming.take(ranks)).take(get(stored.ids))
            weights = None if stored.weights is None else get(stored.weights)
            yield Sentences(self.words, ids, get(stored.lengths).astype(np.int64), weights, None, stored.unfinished)
