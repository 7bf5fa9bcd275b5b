"""A text of any size as 4-byte word ids in a temporary file."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ngramdb.arrays import Array, Strings, inverse, strings, sums_by
from ngramdb.counting.lexicon import sorted_distinct
from ngramdb.settings import Budget
from ngramdb.spool import Spool, Ticket
from ngramdb.text.sentences import Sentences


class _Stored(NamedTuple):
    ids: Ticket
    lengths: Ticket
    weights: Ticket | None
    unfinished: bool


class Corpus:
    """Takes sentences that each have their own word list, and gives them back over one sorted list.

    Sorted ids make every later step an append: to the vocabulary's index, and to the trie.
    """

    def __init__(self, spool: Spool, budget: Budget) -> None:
        self.words = strings([])
        self.frequency = np.zeros(0, np.int64)
        self.rows = 0
        self.longest_row = 0
        self._spool = spool
        self._budget = budget
        self._stored: list[_Stored] = []
        self._pending: list[tuple[Strings, Array]] = []
        self._pending_words = 0
        # A word's rank changes as words arrive, so stored blocks refer to it by its number of arrival.
        self._rank_by_arrival = np.zeros(0, np.int32)
        self._arrival_by_block_id: list[Ticket] = []

    def add(self, sentences: Sentences) -> None:
        put = self._spool.put
        weights = None if sentences.weights is None else put(sentences.weights)
        lengths = put(sentences.lengths.astype(np.int32))
        self._stored.append(_Stored(put(sentences.ids), lengths, weights, sentences.unfinished))
        self.rows += int(np.count_nonzero(sentences.lengths))
        self.longest_row = max(self.longest_row, int(sentences.lengths.max(initial=0)))
        self._pending.append((sentences.words, np.bincount(sentences.ids, minlength=len(sentences.words))))
        self._pending_words += len(sentences.words)
        if self._pending_words > max(self._budget.pending_words, len(self.words) // 2):
            self.settle()

    def settle(self, extra_words: tuple[str, ...] = ()) -> None:
        """Brings `words` and `frequency` up to date with all that was added."""
        lists = [self.words, *(words for words, _ in self._pending), strings(extra_words)]
        frequencies = [self.frequency, *(frequency for _, frequency in self._pending), np.zeros(len(extra_words), int)]
        sizes = [len(words) for words in lists]
        words, frequency = pa.concat_arrays(lists), np.concatenate(frequencies)
        self._pending, self._pending_words, self.words = [], 0, strings([])
        del lists, frequencies
        self.words, ranks = sorted_distinct(words)
        self.frequency = sums_by(ranks, frequency, len(self.words))

        known, *of_blocks, _ = np.split(ranks, np.cumsum(sizes)[:-1])
        is_new = np.ones(len(self.words), bool)
        is_new[known] = False
        self._rank_by_arrival = np.concatenate([known[self._rank_by_arrival], np.flatnonzero(is_new)], dtype=np.int32)
        arrival_by_rank = inverse(self._rank_by_arrival)
        self._arrival_by_block_id += [self._spool.put(arrival_by_rank[block]) for block in of_blocks]

    def rename(self, words: Strings) -> None:
        """Replaces each word of a settled corpus, which may join several into one."""
        if not words.equals(self.words):
            self.words, ranks = sorted_distinct(words)
            self.frequency = sums_by(ranks, self.frequency, len(self.words))
            self._rank_by_arrival = ranks[self._rank_by_arrival]

    def __iter__(self) -> Iterator[Sentences]:
        get = self._spool.get
        for stored, arrivals in zip(self._stored, self._arrival_by_block_id, strict=True):
            ids = self._rank_by_arrival.take(get(arrivals)).take(get(stored.ids))
            weights = None if stored.weights is None else get(stored.weights)
            yield Sentences(self.words, ids, get(stored.lengths).astype(np.int64), weights, None, stored.unfinished)
