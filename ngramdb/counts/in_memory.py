"""Counts as one trie in memory, for what SRILM's `ngram-count` does to counts that are in no store."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ngramdb.base.arrays import Array, search
from ngramdb.base.resources import Resources
from ngramdb.base.results import Statistics
from ngramdb.base.strings import positions_in
from ngramdb.counts.batch import Batch, add_counts, used_words
from ngramdb.counts.filters import limited
from ngramdb.counts.formats.binary_writer import numbered_for_binary
from ngramdb.counts.lexicon import merge_word_lists
from ngramdb.counts.value import Counts, whole_trie


class Trie:
    """The sum of any counts, sorted or not. Unlike `Counts`, it can be read again and again."""

    def __init__(self, addends: Sequence[Counts], resources: Resources) -> None:
        self._resources = resources
        self._settings = addends[0].settings
        self._statistics = sum((counts.statistics for counts in addends), Statistics())
        self.words, ranks = merge_word_lists([counts.words for counts in addends], resources)
        batches = [Batch([])]
        for counts, new_ids in zip(addends, ranks, strict=True):
            if counts.is_sorted:
                batches.append(Batch(whole_trie(counts.batches, counts.settings.count_type)).renamed(new_ids))
            else:
                batches += (batch.renamed(new_ids) for batch in counts.batches)
        self._batch = Batch.joining(batches).merged()

    def counts(self) -> Counts:
        ones = [np.ones(level.size, np.int8) for level in self._batch.levels]
        batches = self._batch.pieces(ones, self._resources.batch_nodes) if self._batch else ()
        return Counts(self._settings, self.words, batches, self._statistics)

    def counts_for_binary(self) -> Counts:
        words, index = numbered_for_binary(self.words, used_words([self._batch], len(self.words)), self._settings)
        return replace(self.counts(), words=words, batches=[self._batch.renamed(index).merged()])

    def zeroed(self) -> Counts:
        """The same n-grams, each with a count of 0."""
        return replace(self.counts(), batches=[self._batch.zeroed()])

    def sum_from_the_top_order(self) -> None:
        """Sets the count of each n-gram that has children to the sum of theirs."""
        levels = self._batch.levels
        for above, level in reversed(list(pairwise(levels))):
            above.counts[level.parent] = add_counts(level.counts, level.parent, above.size)[level.parent]

    def intersected(self, counts: Counts, note_skipped: Callable[[int], None]) -> Counts:
        """Keeps only those n-grams of `counts` that this trie has."""
        ids = positions_in(counts.words, self.words)
        keys = [level.parent.astype(np.int64) * len(self.words) + level.word for level in self._batch.levels]

        def is_listed(batch: Batch) -> list[Array]:
            rows = [np.zeros(1, np.int64)]
            for depth, level in enumerate(batch.levels):
                parent, word = rows[-1].take(level.parent).astype(np.int64), ids.take(level.word)
                wanted = np.where((parent >= 0) & (word >= 0), parent * len(self.words) + word, -1)
                rows.append(search(keys[depth] if depth < len(keys) else wanted[:0], wanted))
            return [found >= 0 for found in rows[1:]]

        return limited(counts, ids >= 0, note_skipped, is_listed)
