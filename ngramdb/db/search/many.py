"""Looks many n-grams up at once."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ngramdb.base.arrays import Array, bounds_of
from ngramdb.base.cuts import Cuts
from ngramdb.base.settings import Settings
from ngramdb.counts.batch import Batch
from ngramdb.counts.buffered import last_path_before
from ngramdb.counts.filters import limited
from ngramdb.counts.value import Counts
from ngramdb.db.access.connection import Connection
from ngramdb.db.access.parts import Parts
from ngramdb.db.tables import vocab
from ngramdb.db.trie.bulk_lookup import find_levels
from ngramdb.text.sentences import Sentences


def counts_of(parts: Parts, ngrams: Sentences, settings: Settings) -> Array:
    """Returns the count of each n-gram. Their list of words must be sorted."""
    counts, part_of_row = np.zeros(len(ngrams.lengths), settings.count_dtype), _parts_of(ngrams, parts.cuts)
    for part in np.unique(part_of_row).tolist():
        rows = part_of_row == part
        share = replace(ngrams, ids=ngrams.ids[np.repeat(rows, ngrams.lengths)], lengths=ngrams.lengths[rows])
        counts[rows] = _in_one_part(parts[part], share, settings)
    return counts


def only_stored(part: Connection, counts: Counts, note_unstored: Callable[[int], None]) -> Counts:
    """Leaves out the n-grams that the part lacks."""
    word_ids = vocab.find_ids(part, counts.words)

    def is_stored(batch: Batch) -> list[Array]:
        levels = [(level.parent, word_ids[level.word]) for level in batch.levels]
        return [found for found, _ in find_levels(part, levels, counts.settings.count_type)]

    return limited(counts, word_ids >= 0, note_unstored, is_stored)


def _parts_of(ngrams: Sentences, cuts: Cuts) -> Array:
    """Returns `Cuts.part_of` for each n-gram. Paths are compared as pairs of ids in one number."""
    if not cuts.starts:
        return np.zeros(len(ngrams.lengths), np.int64)
    starts, ids = bounds_of(ngrams.lengths)[:-1], np.append(ngrams.ids, [0, 0])
    second = np.where(ngrams.lengths > 1, ids.take(starts + 1), -1)
    before_cuts = [last_path_before(ngrams.words, start) for start in cuts.starts]
    paths: Array = (ids.take(starts).astype(np.int64) << 32) + second
    return np.searchsorted(np.array([(path[0] << 32) + path[1] for path in before_cuts], np.int64), paths)


def _in_one_part(connection: Connection, ngrams: Sentences, settings: Settings) -> Array:
    used = np.flatnonzero(np.bincount(ngrams.ids))
    word_ids = np.empty(len(ngrams.words), np.int64)
    word_ids[used] = vocab.find_ids(connection, ngrams.words.take(used))

    # Each n-gram is a chain of nodes: level by level, those that reach it, with their places in the level above.
    starts, reaching, levels = bounds_of(ngrams.lengths), [np.arange(len(ngrams.lengths))], []
    for depth in range(ngrams.lengths.max(initial=0)):
        going_on = np.flatnonzero(ngrams.lengths[reaching[-1]] > depth)
        reaching.append(reaching[-1][going_on])
        levels.append((going_on * bool(depth), word_ids[ngrams.ids[starts[reaching[-1]] + depth]]))
    counts = np.zeros(len(ngrams.lengths), settings.count_dtype)
    for rows, (_, found) in zip(reaching[1:], find_levels(connection, levels, settings.count_type), strict=True):
        counts[rows] = found
    return counts
