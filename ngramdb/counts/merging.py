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
    """The same for ranges of one trie, in their order. That takes no merging."""
    return _combined(ranges, chain.from_iterable, resources)


def _combined(
    each: Sequence[Counts], combine: Callable[[list[Iterable[Batch]]], Iterable[Batch]], resources: Resources
) -> Counts:
    if len(each) == 1:
        return each[0]
    words, ranks = merge_word_lists([counts.words for counts in each], resources)
    streams = [counts.renamed(words, own).batches for counts, own in zip(each, ranks, strict=True)]
    statistics = sum((counts.statistics for counts in each), Statistics())
    return replace(each[0], words=words, batches=combine(streams), statistics=statistics)


def merge_streams(streams: Sequence[Iterable[Batch]], resources: Resources) -> Generator[Batch]:
    with closing(Pool(resources.threads)) as pool:
        yield from pool.map(lambda group: Batch.joining(group).merged(), in_step(streams, pool))


def merge_runs(runs: Iterable[Batch], resources: Resources) -> Generator[Batch]:
    """For merged batches that do not all fit in memory: they wait in a spool, and come back a little at a time."""
    with Spool(resources.spool_bytes // 4) as spool:
        waiting = []
        for run in runs:
            ones = [np.ones(level.size, np.int64) for level in run.levels]
            pieces = run.pieces(ones, max(resources.batch_nodes // 32, _FEWEST_NODES_A_PIECE))
            waiting.append([piece.into_spool(spool) for piece in pieces])
        streams = [(Batch.from_spool(spool, piece) for piece in own) for own in waiting]
        yield from merge_streams(streams, resources)


def sorted_by(key: Callable[[str], Any], counts: Counts, resources: Resources) -> Counts:
    """With siblings in the order of `key(word)`, and not of their bytes."""
    keys = list(map(key, counts.words.to_pylist()))
    order = np.array(sorted(range(len(keys)), key=keys.__getitem__), np.int64)
    renamed = counts.renamed(counts.words.take(order), inverse(order).astype(np.int32))
    return replace(renamed, batches=merge_runs(map(Batch.merged, filter(None, renamed.batches)), resources))


def in_step(streams: Sequence[Iterable[Batch]], pool: Pool) -> Iterator[list[Batch]]:
    """A batch from each stream, all of the same range of the trie: up to where the first stream has to read on."""
    sources = [filter(None, stream) for stream in streams]
    upcoming = {at: pool.submit(next, source, None) for at, source in enumerate(sources)}
    held = [Batch([]) for _ in sources]
    low_water = [0] * len(sources)
    while True:
        for at in list(upcoming):
            # Reading on before a stream runs dry makes each step take a good part of every stream.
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
