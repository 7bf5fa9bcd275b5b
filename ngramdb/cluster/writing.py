"""Finished ranges into the parts of a store.

A task copies a part to its worker's own disk, adds to the copy, and delivers that to the store's folder under a new
name. It changes nothing that exists, so it may die or run twice. Only the client's manifest makes a file count.
"""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from distributed import get_worker

from ngramdb.base.arrays import slices_within
from ngramdb.base.cuts import SAMPLES_A_RANGE, Cuts, Range, Sample
from ngramdb.base.errors import ClusterError
from ngramdb.base.resources import Resources
from ngramdb.base.settings import Settings
from ngramdb.cluster.shuffle import Finished, Summed
from ngramdb.cluster.workers import Pending, Workers
from ngramdb.counts.buffered import BufferedCounts, buffered
from ngramdb.counts.merging import end_to_end
from ngramdb.counts.value import Counts
from ngramdb.db.access.store_file import StoreFile
from ngramdb.db.folder import manifest
from ngramdb.db.folder.draft import Draft
from ngramdb.db.folder.rewrite import Rewrite
from ngramdb.db.store import Database
from ngramdb.db.tables import ledger, totals
from ngramdb.db.trie.store_counts import stored_counts
from ngramdb.db.trie.upsert import add_counts


@dataclass(frozen=True)
class _Store:
    """As a worker reaches it."""

    folder: Path
    name: str
    settings: Settings
    resources: Resources
    beacon: Path
    """A file that exists for as long as the client waits for the parts."""

    def add(self, base: str, addends: Iterable[Counts]) -> str:
        """Returns the name of the new file."""
        scratch, cache_bytes = Path(get_worker().local_directory), self.resources.cache_bytes
        base_path = self.folder / base if base else None
        draft = Draft(StoreFile.at(self.folder), self.name, base_path, scratch, cache_bytes, self.settings)
        with closing(draft):
            for counts in addends:
                add_counts(draft.connection, counts)
            file = draft.deliver(self.folder)
        if not self.beacon.exists():  # Dask cannot stop a task that runs, and the client has tidied up by now.
            (self.folder / file).unlink(missing_ok=True)
            raise ClusterError("the run has ended")
        return file

    @contextmanager
    def buffer_of(self, file: str) -> Iterator[BufferedCounts]:
        with (
            closing(Database(self.folder / file, self.resources)) as part,
            part.snapshots() as snapshots,
            buffered(stored_counts(snapshots), self.resources) as buffer,
        ):
            yield buffer


def write_on(workers: Workers, parts: Rewrite, ranges: list[Finished]) -> None:
    beacon = manifest.new_draft(parts.folder)
    try:
        beacon.touch()
        settings = ledger.load_settings(parts.records)
        _write(workers, parts, ranges, _Store(parts.folder, parts.name, settings, workers.for_a_task, beacon))
    finally:
        beacon.unlink(missing_ok=True)


def _write(workers: Workers, parts: Rewrite, ranges: list[Finished], store: _Store) -> None:
    """The first counts choose the cuts, and later ones may make new cuts necessary."""
    if not totals.ngrams_in(parts):
        with parts.cut_anew(Cuts.even((sample for own in ranges for sample in own.samples), len(parts))):
            _add(workers, parts, ranges, store)
        return
    _add(workers, parts, ranges, store)
    if parts.needs_new_cuts:
        _even_out(workers, parts, store)


def _add(workers: Workers, parts: Rewrite, ranges: list[Finished], store: _Store) -> None:
    """A task's inputs are all in memory at once, so a part that gets more than fits is written in several turns."""
    files: dict[int, Pending] = {}
    for part, wanted in enumerate(parts.cuts.ranges):
        own = [finished for finished in ranges if finished.samples and finished.range.overlaps(wanted)]
        for turn in slices_within(np.array([finished.bytes for finished in own]), store.resources.memory // 2):
            base = files.get(part) or parts.file_of(part)
            sums = (finished.pending for finished in own[turn])
            files[part] = workers.submit_long(write_part, base, *sums, wanted=wanted, store=store)
    _replace(workers, parts, files)


def _even_out(workers: Workers, parts: Rewrite, store: _Store) -> None:
    old = [(file, own) for part, own in enumerate(parts.cuts.ranges) if (file := parts.file_of(part))]
    tasks = [workers.submit(sample_part, file=file, how_many=SAMPLES_A_RANGE * 4, store=store) for file, _ in old]
    with parts.cut_anew(Cuts.even((own for some in workers.gather("sampling", tasks) for own in some), len(parts))):
        files = {}
        for part, wanted in enumerate(parts.cuts.ranges):
            sources = [file for file, own in old if own.overlaps(wanted)]
            files[part] = workers.submit(recut_part, files=sources, wanted=wanted, store=store)
        _replace(workers, parts, files)


def _replace(workers: Workers, parts: Rewrite, files: dict[int, Pending]) -> None:
    for part, file in zip(files, workers.gather("writing", list(files.values())), strict=True):
        parts.replace(part, file)


# These run on the workers.


def write_part(base: str, *sums: Summed, wanted: Range, store: _Store) -> str:
    counts = end_to_end([summed.buffer.counts(wanted) for summed in sums], store.resources)
    return store.add(base, [counts]) if len(counts.words) else base


def sample_part(file: str, how_many: int, store: _Store) -> list[Sample]:
    with store.buffer_of(file) as buffer:
        return buffer.samples(how_many)


def recut_part(files: list[str], wanted: Range, store: _Store) -> str:
    def addends() -> Iterator[Counts]:
        for file in files:
            with store.buffer_of(file) as buffer:
                yield buffer.counts(wanted)

    return store.add("", addends())
