"""A text of any size as 4-byte word ids in a spool."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ngramdb.base.arrays import Array, bounds_of, run_starts, sums_by
from ngramdb.base.resources import Resources
from ngramdb.base.results import Statistics
from ngramdb.base.strings import Strings, strings
from ngramdb.counts.lexicon import Lexicon, merge_word_lists
from ngramdb.files.spool import Spool, Ticket
from ngramdb.text.sentences import Sentences


class _InputRuns(NamedTuple):
    """For each run of a block's rows that come from one input: that input's number, and the run's size."""

    number: Array
    rows: Array
    lines: Array
    """How many of the rows start a sentence."""
    words: Array


class _StoredBlock(NamedTuple):
    ids: Ticket
    lengths: Ticket
    weights: Ticket | None
    unfinished: bool
    runs: _InputRuns


class Corpus:
    """Takes blocks that each have their own word list and, after `sort_words`, gives them back over one sorted list.

    Sorted ids make every later step an append: to the vocabulary's index, and to the trie.
    """

    def __init__(self, spool: Spool, resources: Resources) -> None:
        self.words = strings([])
        self.frequency = np.zeros(0, np.int64)
        self.lines = 0
        """The number of lines that are not blank."""
        self.longest_line = 0
        self._spool = spool
        self._resources = resources
        self._lexicon = Lexicon(spool, resources)
        self._stored: list[_StoredBlock] = []
        self._renaming: Array | None = None
        self._is_within_a_line = False

    def add(self, block: Sentences, tallied: Array | None = None) -> None:
        """Spools a block. `frequency` will count all of its words, or only the `tallied` ones."""
        put, lengths = self._spool.put, block.lengths
        weights = None if block.weights is None else put(block.weights)
        runs, ids = self._runs(block), put(block.ids)
        self._stored.append(_StoredBlock(ids, put(lengths.astype(np.int32)), weights, block.unfinished, runs))
        self._lexicon.add(block.words, np.bincount(block.ids if tallied is None else tallied, None, len(block.words)))
        if len(lengths):
            self.lines += int(runs.lines.sum())
            self.longest_line = max(self.longest_line, int(lengths.max()))
            has_begun = bool(lengths[-1]) or (self._is_within_a_line and len(lengths) == 1)
            self._is_within_a_line = block.unfinished and has_begun

    def sort_words(self, extra_words: tuple[str, ...] = ()) -> None:
        """Works out `words` and their `frequency`, after the last `add`."""
        self._lexicon.add(strings(extra_words), np.zeros(len(extra_words), np.int64))
        self.words, self.frequency = self._lexicon.finish()

    def rename(self, words: Strings) -> None:
        """Replaces each of the sorted words, which may join several into one."""
        if not words.equals(self.words):
            self.words, (self._renaming,) = merge_word_lists([words], self._resources)
            self.frequency = sums_by(self._renaming, self.frequency, len(self.words))

    def statistics(self, is_mark: Array, is_oov: Array) -> dict[int, Statistics]:
        """The statistics of each input. The two masks are over the words as they were before `rename`."""
        by_input: dict[int, Statistics] = defaultdict(Statistics)
        for stored, ranks in zip(self._stored, self._lexicon.ranks(), strict=False):
            runs = stored.runs
            marks, oovs = (self._tally(stored, mask.take(ranks)) for mask in (is_mark, is_oov))
            for number, *figures in np.column_stack([runs.number, runs.lines, runs.words - marks, oovs]).tolist():
                by_input[number] += Statistics(*figures)
        return dict(by_input)

    def __iter__(self) -> Iterator[Sentences]:
        get = self._spool.get
        for stored, ranks in zip(self._stored, self._lexicon.ranks(), strict=False):
            ids = (ranks if self._renaming is None else self._renaming.take(ranks)).take(get(stored.ids))
            weights = None if stored.weights is None else get(stored.weights)
            lengths = get(stored.lengths).astype(np.int64)
            inputs = np.repeat(stored.runs.number, stored.runs.rows)
            yield Sentences(self.words, ids, lengths, weights, inputs=inputs, unfinished=stored.unfinished)

    def _runs(self, block: Sentences) -> _InputRuns:
        numbers = np.zeros(len(block.lengths), np.int32) if block.inputs is None else block.inputs
        starts, starts_sentence = run_starts(numbers), block.lengths > 0
        starts_sentence[:1] &= not self._is_within_a_line
        lines, words = (np.add.reduceat(column, starts, dtype=np.int64) for column in (starts_sentence, block.lengths))
        return _InputRuns(numbers.take(starts), np.diff(starts, append=len(numbers)), lines, words)

    def _tally(self, stored: _StoredBlock, is_wanted: Array) -> Array:
        """How many of each run's words are wanted."""
        places = np.flatnonzero(is_wanted.take(self._spool.get(stored.ids)) if is_wanted.any() else False)
        return np.diff(np.searchsorted(places, bounds_of(stored.runs.words)))
