"""Looks many n-grams up at once."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from ngramdb.base.arrays import Array, Groups, bounds_of
from ngramdb.base.cuts import Cuts
from ngramdb.base.settings import Settings
from ngramdb.counts.batch import Batch
from ngramdb.counts.buffered import last_path_before
from ngramdb.counts.filters import limited
from ngramdb.counts.value import Counts
from ngramdb.db.access.columns import Keys, fetch_columns, json_array
from ngramdb.db.access.connection import Connection
from ngramdb.db.access.parts import Parts
from ngramdb.db.tables import ledger, vocab
from ngramdb.db.tables.schema import ROOT
from ngramdb.text.sentences import Sentences

_FIND = """
SELECT wanted.key, nodes.id, nodes.count
FROM json_each(:keys) AS wanted CROSS JOIN nodes ON nodes.parent_id = {} AND nodes.word_id = {}
"""


def counts_of(parts: Parts, ngrams: Sentences, settings: Settings) -> Array:
    """Returns the count of each n-gram. Their list of words must be sorted."""
    counts, part_of_row = np.zeros(len(ngrams.lengths), settings.count_type), _parts_of(ngrams, parts.cuts)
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
        return [found for found, _ in _find_levels(part, levels, counts.settings.count_type)]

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
    counts = np.zeros(len(ngrams.lengths), settings.count_type)
    for rows, (_, found) in zip(reaching[1:], _find_levels(connection, levels, settings.count_type), strict=True):
        counts[rows] = found
    return counts


def _find_levels(
    connection: Connection, levels: Iterable[tuple[Array, Array]], count_type: type[int] | type[float]
) -> Iterator[tuple[Array, Array]]:
    """Yields which nodes of each level are stored, and their counts. A level is parents and word ids (-1: unknown)."""
    keys = Keys.of(ledger.load_state(connection))
    sql = _FIND.format(*keys.unpack_sql("wanted.value"))
    ids = np.array([ROOT])
    for parent, word_ids in levels:
        parent_ids = ids[parent]
        possible = np.flatnonzero((parent_ids >= 0) & (word_ids >= 0))
        packed = keys.pack(parent_ids[possible], word_ids[possible])
        groups = Groups.by(packed)
        wanted = {"keys": json_array(packed[groups.first_rows])}
        at, found_ids, found_counts = fetch_columns(connection, sql, wanted, ["key", "id"], count_type)
        hit = np.full(len(groups.starts), -1)
        hit[at] = np.arange(len(at))
        row_hit = np.full(len(parent), -1)
        row_hit[possible] = hit[groups.of_row]
        ids = np.append(found_ids, -1)[row_hit]
        yield row_hit >= 0, np.append(found_counts, 0)[row_hit]
