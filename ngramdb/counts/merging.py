"""Adds sorted streams of batches into one sorted stream."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from ngramdb.base.arrays import inverse
from ngramdb.base.resources import Resources
from ngramdb.base.results import Statistics
from ngramdb.base.threads import Pool
from ngramdb.counts.batch import Batch
from ngramdb.counts.lexicon import merge_word_lists
from ngramdb.counts.value import Counts, whole_trie
from ngramdb.files.spool import Spool

_FEWEST_NODES_A_PIECE = 256


def added_up(addends: Sequence[Counts], resources: Resources) -> Counts:
    """The sum of sorted counts that have the same settings."""
    return _combined(addends, partial(merge_streams, resources=resources), resources)


def end_to_end(ranges: Sequence[Counts], resources: Resources) -> Counts:
    """Joins consecutive ranges of one trie, which takes no merging."""
    return _combined(ranges, chain.from_iterable, resources)


def _combined(
    addends: Sequence[Counts], combine: Callable[[list[Iterable[Batch]]], Iterable[Batch]], resources: Resources
) -> Counts:
    if len(addends) == 1:
        return addends[0]
    words, ranks = merge_word_lists([counts.words for counts in addends], resources)
    streams = [counts.renamed(words, new_ids).batches for counts, new_ids in zip(addends, ranks, strict=True)]
    statistics = sum((counts.statistics for counts in addends), Statistics())
    return replace(addends[0], words=words, batches=combine(streams), statistics=statistics)


def merge_streams(streams: Sequence[Iterable[Batch]], resources: Resources) -> Generator[Batch]:
    with closing(Pool(resources.threads)) as pool:
        yield from pool.map(lambda group: Batch.joining(group).merged(), in_step(streams, pool))


def merge_runs(runs: Iterable[Batch], resources: Resources) -> Generator[Batch]:
    """Adds up merged batches that do not all fit in memory. They wait in a spool, and come back in pieces."""
    with Spool(resources.spool_bytes // 4) as spool:
        waiting = []
        for run in runs:
            ones = [np.ones(level.size, np.int64) for level in run.levels]
            pieces = run.pieces(ones, max(resources.batch_nodes // 32, _FEWEST_NODES_A_PIECE))
            waiting.append([piece.into_spool(spool) for piece in pieces])
        streams = [(Batch.from_spool(spool, piece) for piece in spooled_run) for spooled_run in waiting]
        yield from merge_streams(streams, resources)


def sorted_by(key: Callable[[str], Any], counts: Counts, resources: Resources) -> Counts:
    """Sorts siblings by `key(word)`, and not by their bytes."""
    keys = list(map(key, counts.words.to_pylist()))
    order = np.array(sorted(range(len(keys)), key=keys.__getitem__), np.int64)
    renamed = counts.renamed(counts.words.take(order), inverse(order).astype(np.int32))
    return replace(renamed, batches=merge_runs(map(Batch.merged, filter(None, renamed.batches)), resources))


def in_step(streams: Sequence[Iterable[Batch]], pool: Pool) -> Iterator[list[Batch]]:
    """Yields a batch from each stream, all of one range of the trie: up to where the first stream must read on."""
    sources = [filter(None, stream) for stream in streams]
    upcoming = {at: pool.submit(next, source, None) for at, source in enumerate(sources)}
    held = [Batch([]) for _ in sources]
    low_water = [0] * len(sources)
    while True:
        for at in list(upcoming):
            # Reading on before a stream runs dry makes each step take a good share of every stream.
            if len(held[at]) <= low_water[at] and (batch := upcoming.pop(at).result()) is not None:
                upcoming[at] = pool.submit(next, sources[at], None)
                held[at] = Batch(whole_trie([held[at], batch], batch.levels[0].counts.dtype.type))
                low_water[at] = len(batch) // 2
        if not any(held):
            return
        if not upcoming:
            yield held
            return
        cut = min(held[at].last_path for at in upcoming)
        taken, held = map(list, zip(*(batch.split_after(cut) for batch in held), strict=True))
        yield taken
