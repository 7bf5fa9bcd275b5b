"""Each word's own count, for the measures of association. Words have one index here, whichever part they are in."""

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.errors import RefusedError
from ngramdb.base.settings import BOS, EOS
from ngramdb.db.access.readers import StoreReader
from ngramdb.db.tables import vocab
from ngramdb.db.trie import lookup
from ngramdb.db.trie.store_counts import one_vocabulary
from ngramdb.db.trie.traversal import all_unigrams, all_words


class WordCounts:
    def __init__(self, store_reader: StoreReader) -> None:
        self._store_reader, self._words = store_reader, None
        self.unigrams = list(map(all_unigrams, store_reader.each))
        if len(store_reader.each) == 1:  # Its ids will do, and the words need not be loaded.
            self.indexes = [np.arange(store_reader.each[0].state.next_word_id)]
        else:
            each = list(store_reader.resources.map(all_words, store_reader.each))
            self._words, self.indexes = one_vocabulary(each, store_reader.resources)
        # The last is for a word that the store lacks.
        self.counts = np.zeros(max(index_by_id.max(initial=0) for index_by_id in self.indexes) + 2)
        for rows, index_by_id in zip(self.unigrams, self.indexes, strict=True):
            self.counts[index_by_id[rows.word_id]] += rows.counts
        self.is_word = np.ones(len(self.counts), bool)
        """False for the sentence marks."""
        self.is_word[[self.index_of(BOS), self.index_of(EOS)]] = False
        pruned = store_reader.pruned(1)
        self.total = float(self.counts[self.is_word].sum() + pruned.tokens - pruned.marks)

    def of(self, indexes: Array) -> Array:
        counts = self.counts.take(indexes)
        if not counts.all():
            raise RefusedError("collocations need each word's own count, and some are missing; count the text itself")
        return counts

    def index_of(self, word: str) -> int:
        for reader, index_by_id in zip(self._store_reader.each, self.indexes, strict=True):
            with reader.connection() as connection:
                if (word_id := lookup.word_id(connection, word)) is not None:
                    return int(index_by_id[word_id])
        return -1

    def spell(self, indexes: Array) -> list[str]:
        if self._words is not None:
            return list(self._words.take(indexes).to_pylist())
        with self._store_reader.each[0].connection() as connection:
            return vocab.spell(connection, indexes.tolist())
