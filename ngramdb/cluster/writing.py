"""Finished ranges into the parts of a store.

A task copies a part to its worker's own disk, adds to the copy, and delivers that to the store's folder under a new
name. It changes nothing that exists, so it may die or run twice. Only the client's manifest makes a file count.
"""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from distributed import get_worker

from ngramdb.base.arrays import slices_within
from ngramdb.base.cuts import SAMPLES_A_RANGE, Range, Sample
from ngramdb.base.errors import ClusterError, RefusedError
from ngramdb.base.numbers import MAX_PARTS
from ngramdb.base.resources import Resources
from ngramdb.base.results import Added, Statistics
from ngramdb.base.settings import Settings
from ngramdb.cluster.shuffle import Finished, Summed
from ngramdb.cluster.workers import Pending, Workers
from ngramdb.counts.buffered import BufferedCounts, buffered
from ngramdb.counts.merging import end_to_end
from ngramdb.counts.value import Counts
from ngramdb.db.access import paths
from ngramdb.db.access.store_file import StoreFile
from ngramdb.db.folder import manifest
from ngramdb.db.folder.draft import Draft
from ngramdb.db.folder.rewrite import Addend, Rewrite
from ngramdb.db.store import Store
from ngramdb.db.transaction import Transaction
from ngramdb.db.trie.upsert import add_counts


@contextmanager
def in_parts(store: Store, workers: Workers) -> Iterator[Store]:
    """Yields the store as the client writes it: with its records drafted in TMPDIR, and by default a part a thread."""
    if paths.exists(store.path) and not store.is_in_parts:
        raise RefusedError(
            f"a cluster counts into a store in parts, and {store.name} is one file;"
            f" make one with 'ngramdb merge {store.name} --parts N --db FOLDER'"
        )
    parts = store.wanted_parts or (min(workers.threads, MAX_PARTS) if store.is_new else None)
    with TemporaryDirectory(prefix="ngramdb-") as scratch:
        resources = replace(store.resources, scratch=Path(scratch))
        yield Store(store.path, resources, store.overrides, store.may_create, parts, store.name)


def parts_of(store: Store) -> int:
    return store.wanted_parts or store.look_up(lambda snapshot: len(snapshot.parts))


def write_on(workers: Workers, transaction: Transaction, ranges: list[Finished], statistics: Statistics) -> Added:
    store = transaction.store
    beacon = manifest.new_draft(store.path)
    try:
        beacon.touch()
        folder = _Folder(store.path, store.name, transaction.settings, workers.for_a_task, beacon)
        return transaction.add_from_workers(_NewRanges(workers, folder, ranges), statistics)
    finally:
        beacon.unlink(missing_ok=True)


@dataclass(frozen=True)
class _Folder:
    """The store, as a worker reaches it."""

    path: Path
    name: str
    settings: Settings
    resources: Resources
    beacon: Path
    """A file that exists for as long as the client waits for the parts."""

    def add(self, base: str, all_counts: Iterable[Counts]) -> str:
        """Adds to a copy of a part, and returns the name of the new file."""
        scratch, cache_bytes = Path(get_worker().local_directory), self.resources.cache_bytes
        base_path = self.path / base if base else None
        draft = Draft(StoreFile.at(self.path), self.name, base_path, scratch, cache_bytes, self.settings)
        with closing(draft):
            for counts in all_counts:
                add_counts(draft.connection, counts)
            file = draft.deliver(self.path)
        if not self.beacon.exists():  # Dask cannot stop a task that runs, and the client has tidied up by now.
            (self.path / file).unlink(missing_ok=True)
            raise ClusterError("the run has ended")
        return file

    @contextmanager
    def buffer_of(self, file: str) -> Iterator[BufferedCounts]:
        with (
            closing(Store(self.path / file, self.resources)) as part,
            part.read(in_bulk=True) as snapshot,
            buffered(snapshot.counts(), self.resources) as buffer,
        ):
            yield buffer


@dataclass
class _OnWorkers:
    workers: Workers
    folder: _Folder

    def all_in(self, parts: Rewrite) -> AbstractContextManager[Addend]:
        files = [(file, range_) for part, range_ in enumerate(parts.cuts.ranges) if (file := parts.file_of(part))]
        return nullcontext(_OldParts(self.workers, self.folder, files))

    def _replace(self, parts: Rewrite, files: dict[int, Pending]) -> None:
        for part, file in zip(files, self.workers.gather("writing", list(files.values())), strict=True):
            parts.replace(part, file)


@dataclass
class _NewRanges(_OnWorkers):
    ranges: list[Finished]

    def samples(self, parts: int) -> list[Sample]:
        return [sample for finished in self.ranges for sample in finished.samples]

    def write_to(self, parts: Rewrite) -> None:
        """A task's inputs are all in memory at once, so a part that gets more than fits is written in turns."""
        files: dict[int, Pending] = {}
        for part, wanted in enumerate(parts.cuts.ranges):
            share = [finished for finished in self.ranges if finished.samples and finished.range.overlaps(wanted)]
            sizes = np.array([finished.bytes for finished in share])
            for turn in slices_within(sizes, self.folder.resources.memory // 2):
                base = files.get(part) or parts.file_of(part)
                sums = (finished.pending for finished in share[turn])
                files[part] = self.workers.submit_long(write_part, base, *sums, wanted=wanted, folder=self.folder)
        self._replace(parts, files)


@dataclass
class _OldParts(_OnWorkers):
    files: list[tuple[str, Range]]

    def samples(self, parts: int) -> list[Sample]:
        tasks = [self.workers.submit(sample_part, file=file, folder=self.folder) for file, _ in self.files]
        return [sample for samples in self.workers.gather("sampling", tasks) for sample in samples]

    def write_to(self, parts: Rewrite) -> None:
        files = {}
        for part, wanted in enumerate(parts.cuts.ranges):
            overlapping = [file for file, range_ in self.files if range_.overlaps(wanted)]
            files[part] = self.workers.submit(recut_part, files=overlapping, wanted=wanted, folder=self.folder)
        self._replace(parts, files)


# These run on the workers.


def write_part(base: str, *sums: Summed, wanted: Range, folder: _Folder) -> str:
    counts = end_to_end([summed.buffer.counts(wanted) for summed in sums], folder.resources)
    return folder.add(base, [counts]) if len(counts.words) else base


def sample_part(file: str, folder: _Folder) -> list[Sample]:
    with folder.buffer_of(file) as buffer:
        return buffer.samples(4 * SAMPLES_A_RANGE)


def recut_part(files: list[str], wanted: Range, folder: _Folder) -> str:
    def all_counts() -> Iterator[Counts]:
        for file in files:
            with folder.buffer_of(file) as buffer:
                yield buffer.counts(wanted)

    return folder.add("", all_counts())
