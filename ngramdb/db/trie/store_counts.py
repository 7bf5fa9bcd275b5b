"""A store as a maker of `Counts`."""

from itertools import chain

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.resources import Resources
from ngramdb.base.results import Statistics
from ngramdb.base.strings import Strings, strings
from ngramdb.counts.formats.binary_writer import numbered_for_binary
from ngramdb.counts.lexicon import merge_word_lists
from ngramdb.counts.merging import end_to_end, merge_streams
from ngramdb.counts.value import Counts
from ngramdb.db.access.readers import FileReader, StoreReader
from ngramdb.db.tables.vocab import Vocabulary, load_vocabulary, unused_ids
from ngramdb.db.trie import lookup
from ngramdb.db.trie.traversal import Walk, load_top


def stored_counts(store_reader: StoreReader, order: int | None = None, *, for_binary: bool = False) -> Counts:
    """A store's counts up to an order, sorted by the words' bytes or as a binary count file numbers them."""
    settings, resources, state = store_reader.settings, store_reader.resources, store_reader.state
    tops = list((resources.map if len(store_reader.each) > 1 else map)(load_top, store_reader.each))
    words, indexes = one_vocabulary([vocabulary for vocabulary, _ in tops], resources)
    if for_binary:
        is_used = np.zeros(len(words) + 1, bool)
        for reader, index_by_id in zip(store_reader.each, indexes, strict=True):
            with reader.connection() as connection:
                is_used[np.delete(index_by_id, unused_ids(connection))] = True
        words, index = numbered_for_binary(words, is_used[:-1], settings)
        indexes = [_renumbered(index_by_id, index) for index_by_id in indexes]
    walks = [
        Walk(reader, index_by_id, order or settings.order).whole(unigrams)
        for reader, index_by_id, (_, unigrams) in zip(store_reader.each, indexes, tops, strict=True)
    ]
    # A binary file has the special words first, and so its order is not that of the parts.
    batches = merge_streams(walks, resources) if for_binary and len(walks) > 1 else chain.from_iterable(walks)
    return Counts(settings, words, batches, Statistics(state.sentences, state.words, state.oovs))


def counts_under(store_reader: StoreReader, prefix: list[str], order: int) -> Counts:
    """The counts of an n-gram, and of the longer ones that start with it."""
    readers = (store_reader.each[part] for part in store_reader.cuts.parts_under(prefix))
    return end_to_end([_subtrie(reader, prefix, order) for reader in readers], store_reader.resources)


def one_vocabulary(each: list[Vocabulary], resources: Resources) -> tuple[Strings, list[Array]]:
    """The words of all parts, and where each part's ids stand among them."""
    if len(each) == 1:
        return each[0].words, [each[0].index_by_id]
    words, ranks = merge_word_lists([vocabulary.words for vocabulary in each], resources)
    return words, [_renumbered(vocabulary.index_by_id, new) for vocabulary, new in zip(each, ranks, strict=True)]


def _renumbered(index_by_id: Array, new_indexes: Array) -> Array:
    """Maps each index to its new one. An id of no word keeps its -1."""
    return np.append(new_indexes, np.int32(-1)).take(index_by_id)


def _subtrie(reader: FileReader, prefix: list[str], order: int) -> Counts:
    """Reads one file's subtrie. A first walk finds its words, so that a small one loads no large vocabulary."""
    with reader.connection() as connection:
        word_ids = [word_id for word in prefix if (word_id := lookup.word_id(connection, word)) is not None]
    if len(word_ids) < len(prefix):
        return Counts(reader.settings, strings([]), [])
    is_used = np.zeros(reader.state.next_word_id, bool)
    for batch in Walk(reader, np.arange(len(is_used), dtype=np.int32), order).subtrie(word_ids):
        for level in batch.levels:
            is_used[level.word] = True
    with reader.connection() as connection:
        words, index_by_id = load_vocabulary(connection, np.flatnonzero(is_used))
    return Counts(reader.settings, words, Walk(reader, index_by_id, order).subtrie(word_ids))
