"""A store as a maker of `Counts`."""

import numpy as np

from ngramdb.base.results import Statistics
from ngramdb.counts.binary_writer import numbered_for_binary
from ngramdb.counts.value import Counts
from ngramdb.db.snapshot import Snapshot
from ngramdb.db.traversal import Walk, load_top
from ngramdb.db.vocab import load_vocabulary, unused_ids


def stored_counts(snapshot: Snapshot, order: int | None = None, *, for_binary: bool = False) -> Counts:
    """Up to an order. They are sorted, by the words' bytes or as a binary count file numbers them."""
    (words, index_by_id), unigrams = load_top(snapshot)
    if for_binary:
        is_used = np.ones(len(words), bool)
        with snapshot.connection() as connection:
            is_used[index_by_id[unused_ids(connection)]] = False
        words, index = numbered_for_binary(words, is_used, snapshot.settings)
        index_by_id = np.append(index, np.int32(-1))[index_by_id]
    batches = Walk(snapshot, index_by_id, order or snapshot.settings.order).whole(unigrams)
    state = snapshot.state
    return Counts(snapshot.settings, words, batches, Statistics(state.sentences, state.words, state.oovs))


def counts_under(snapshot: Snapshot, word_ids: list[int], order: int) -> Counts:
    """The subtrie of one n-gram. A first walk finds its words, so that a small one loads no large vocabulary."""
    is_met = np.zeros(snapshot.state.next_word_id, bool)
    for batch in Walk(snapshot, np.arange(len(is_met), dtype=np.int32), order).subtrie(word_ids):
        for level in batch.levels:
            is_met[level.word] = True
    with snapshot.connection() as connection:
        words, index_by_id = load_vocabulary(connection, np.flatnonzero(is_met))
    return Counts(snapshot.settings, words, Walk(snapshot, index_by_id, order).subtrie(word_ids))
