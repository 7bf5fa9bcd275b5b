"""Counts to the parts of a store, all parts at once; and cutting the trie, so that the parts are of about one size."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from pathlib import Path

from ngramdb.base.cuts import SAMPLES_A_RANGE, Cuts
from ngramdb.base.resources import Resources
from ngramdb.base.threads import closing_generator, running_ahead
from ngramdb.counts.batch import Batch
from ngramdb.counts.buffered import BufferedCounts, buffered
from ngramdb.counts.value import Counts
from ngramdb.db.access.connection import Connection
from ngramdb.db.access.parts import Parts
from ngramdb.db.access.readers import StoreReader
from ngramdb.db.folder.rewrite import Rewrite
from ngramdb.db.tables import totals
from ngramdb.db.trie.store_counts import stored_counts
from ngramdb.db.trie.upsert import add_counts
from ngramdb.files.disk import syncing_ahead

type Taker = Callable[[Connection, Counts], object]


def spread(parts: Parts, counts: Counts, resources: Resources, take: Taker) -> None:
    """`take` is given each part that the counts reach, to write, and the counts that belong there."""
    if parts.is_one_file:
        with prepared(counts.batches, resources) as batches:
            take(parts.to_write(0), replace(counts, batches=batches))
    else:
        with buffered(counts, resources) as buffer:
            _from_buffer(parts, buffer, resources, take)


def spread_evenly(parts: Parts, counts: Counts, resources: Resources, add: Taker) -> None:
    """For counts that are added. The first ones choose the cuts, and later ones may make new cuts necessary."""
    if not isinstance(parts, Rewrite):
        spread(parts, counts, resources, add)
    elif not totals.ngrams_in(parts):
        _cut_and_fill(parts, counts, resources, add)
    else:
        spread(parts, counts, resources, add)
        if parts.needs_new_cuts:
            with closing(StoreReader([parts], resources)) as snapshots:
                _cut_and_fill(parts, stored_counts(snapshots), resources, add_counts)


def prepared(batches: Iterable[Batch], resources: Resources) -> AbstractContextManager[Iterable[Batch]]:
    """While this thread is in SQLite, others make the next batches."""
    return running_ahead(batches) if resources.threads > 1 else closing_generator(batches)


def _cut_and_fill(parts: Rewrite, counts: Counts, resources: Resources, add: Taker) -> None:
    with buffered(counts, resources) as buffer:
        cuts = Cuts.even(buffer.samples(SAMPLES_A_RANGE * len(parts)), len(parts))
        with parts.cut_anew(cuts):
            _from_buffer(parts, buffer, resources, add)


def _from_buffer(parts: Parts, buffer: BufferedCounts, resources: Resources, take: Taker) -> None:
    ranges, done = parts.cuts.ranges, [0] * len(parts)

    def reported(part: int, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            yield batch
            done[part] += len(batch)
            resources.progress("writing", min(sum(done), buffer.nodes), buffer.nodes)

    def give(part: int) -> None:
        counts = buffer.counts(ranges[part])
        if len(counts.words):
            connection = parts.to_write(part)
            with syncing_ahead(Path(connection.path)):
                take(connection, replace(counts, batches=reported(part, counts.batches)))

    parts.map(give, resources)
