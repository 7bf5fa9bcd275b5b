"""Gives each part of a store its share of some counts, all parts at once. A single file gets them as they come."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ngramdb.base.cuts import SAMPLES_A_RANGE, Sample
from ngramdb.base.resources import Resources
from ngramdb.base.threads import closing_generator, running_ahead
from ngramdb.counts.batch import Batch
from ngramdb.counts.buffered import BufferedCounts, buffered
from ngramdb.counts.value import Counts
from ngramdb.db.access.connection import Connection
from ngramdb.db.access.parts import Parts
from ngramdb.db.access.readers import StoreReader
from ngramdb.db.folder.rewrite import Addend, Rewrite
from ngramdb.db.trie.store_counts import stored_counts
from ngramdb.db.trie.upsert import add_counts
from ngramdb.files.disk import syncing_ahead

type Taker = Callable[[Connection, Counts], object]
"""It is given a part to write, and the counts that belong there."""


def spread(parts: Parts, counts: Counts, resources: Resources, take: Taker) -> None:
    """Calls `take` for each part that the counts reach."""
    if parts.is_one_file:
        with prepared(counts.batches, resources) as batches:
            take(parts.to_write(0), replace(counts, batches=batches))
    else:
        with buffered(counts, resources) as buffer:
            _LocalAddend(buffer, resources, take).write_to(parts)


def spread_evenly(parts: Parts, counts: Counts, resources: Resources, add: Taker) -> None:
    """Spreads counts that are added, which may make new cuts necessary."""
    if isinstance(parts, Rewrite):
        with buffered(counts, resources) as buffer:
            parts.add_evenly(_LocalAddend(buffer, resources, add))
    else:
        spread(parts, counts, resources, add)


def prepared(batches: Iterable[Batch], resources: Resources) -> AbstractContextManager[Iterable[Batch]]:
    """Has other threads make the next batches, while this one is in SQLite."""
    return running_ahead(batches) if resources.threads > 1 else closing_generator(batches)


@dataclass
class _LocalAddend:
    """Counts that this process writes, with a thread for each part."""

    buffer: BufferedCounts
    resources: Resources
    take: Taker

    def samples(self, parts: int) -> list[Sample]:
        return self.buffer.samples(SAMPLES_A_RANGE * parts)

    def write_to(self, parts: Parts) -> None:
        ranges, done, total = parts.cuts.ranges, [0] * len(parts), self.buffer.nodes

        def reported(part: int, batches: Iterable[Batch]) -> Iterator[Batch]:
            for batch in batches:
                yield batch
                done[part] += len(batch)
                self.resources.progress("writing", min(sum(done), total), total)

        def write(part: int) -> None:
            counts = self.buffer.counts(ranges[part])
            if len(counts.words):
                connection = parts.to_write(part)
                with syncing_ahead(Path(connection.path)):
                    self.take(connection, replace(counts, batches=reported(part, counts.batches)))

        parts.map(write, self.resources)

    @contextmanager
    def all_in(self, parts: Rewrite) -> Iterator[Addend]:
        with (
            closing(StoreReader([parts], self.resources)) as reader,
            buffered(stored_counts(reader), self.resources) as buffer,
        ):
            yield _LocalAddend(buffer, self.resources, add_counts)
