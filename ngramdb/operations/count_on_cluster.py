"""Text into a store in parts, with each stage on Dask's workers. The client keeps the records, and commits."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ngramdb.base.errors import Advice, ClusterError, RefusedError
from ngramdb.base.numbers import MAX_PARTS, Count
from ngramdb.base.results import Added, Statistics
from ngramdb.base.settings import Name, ReadOptions, Settings
from ngramdb.counts.filters import CutOff
from ngramdb.db.access import paths
from ngramdb.db.folder.rewrite import Rewrite
from ngramdb.db.store import Database
from ngramdb.db.tables import ledger, totals
from ngramdb.operations.adding import Job, Made, add_inputs
from ngramdb.operations.count import cut_off_for, finish_counting, require_first_count
from ngramdb.operations.handle import Handle, Write
from ngramdb.operations.recording import Labels, Recording
from ngramdb.sources.reading import NewText
from ngramdb.sources.records import TEXT
from ngramdb.text.inputs.input import Input
from ngramdb.text.inputs.listing import Listing
from ngramdb.text.pipeline import default_settings

try:
    from ngramdb.cluster.judging import recognise_on, require_readable_by_workers
    from ngramdb.cluster.shuffle import Finished, shuffle
    from ngramdb.cluster.splitting import count_on
    from ngramdb.cluster.workers import Workers, connected
    from ngramdb.cluster.writing import write_on
except ModuleNotFoundError as error:
    raise ClusterError(f"counting on a cluster needs Dask; {Advice.INSTALL_CLUSTER}") from error


def count_on_cluster(
    store: Handle,
    cluster: Any,
    names: list[Name],
    reading: ReadOptions,
    label: str | None,
    moment: str | date | None,
    min_count: Count | Sequence[Count] | None,
    **options: Any,
) -> Added:
    """The options are those of a `Job`."""
    if reading.symbols is not None and os.path.exists(reading.symbols):
        reading = replace(reading, symbols=Path(reading.symbols).resolve())
    labels = Labels.of(TEXT, label, moment)
    with connected(cluster, store.resources) as workers, _in_parts(store, workers) as in_parts:
        return _count(in_parts, workers, names, reading, labels, min_count, options)


def _count(
    store: Handle,
    workers: Workers,
    names: list[Name],
    reading: ReadOptions,
    labels: Labels,
    min_count: Count | Sequence[Count] | None,
    options: dict[str, Any],
) -> Added:
    def list_inputs(listing: Listing) -> list[Input]:
        inputs, path = listing.inputs(names), store.database.path
        for given in inputs:
            require_readable_by_workers(given)
        on_disk = [given.target.text for given in inputs[:1] + inputs[-1:] if given.target and not given.target.url]
        workers.require_shared(path if path.is_dir() else path.parent, on_disk)
        return inputs

    @contextmanager
    def make(new: NewText, settings: Settings) -> Iterator[Made]:
        cut_off = cut_off_for(store, settings, min_count, new)
        buffers, by_input = count_on(workers, new, settings, reading)
        parts = store.database.wanted_parts or store.database.look_up_in_parts(len)
        ranges = shuffle(workers, buffers, cut_off.thresholds if cut_off else None, parts)
        yield Made(settings, [], by_input, partial(apply, ranges, by_input, cut_off))

    def apply(
        ranges: list[Finished],
        by_input: dict[int, Statistics],
        cut_off: CutOff | None,
        write: Write,
        recording: Recording,
    ) -> Added:
        assert isinstance(write.parts, Rewrite)
        if cut_off:
            require_first_count(write.parts)
            for order, lost in (loss for own in ranges for loss in own.losses.items()):
                cut_off.note_loss(order, lost)
        before, statistics = totals.ngrams_in(write.parts), sum(by_input.values(), Statistics())
        write_on(workers, write.parts, ranges)
        ledger.add_statistics(write.connection, statistics)
        added = Added(*statistics, new_ngrams=totals.ngrams_in(write.parts) - before)
        return finish_counting(write, recording, added, by_input, cut_off)

    recognise = partial(recognise_on, workers)
    job = Job(list_inputs, make, default_settings(names), reading, labels, recognise=recognise, **options)
    return add_inputs(store, job)


@contextmanager
def _in_parts(store: Handle, workers: Workers) -> Iterator[Handle]:
    """A new store gets a part for each thread, unless the caller has chosen. SQLite writes the records in TMPDIR."""
    ours = store.database
    if paths.exists(ours.path) and not ours.is_in_parts:
        raise RefusedError(
            f"a cluster counts into a store in parts, and {ours.name} is one file;"
            f" make one with 'ngramdb merge {ours.name} --parts N --db FOLDER'"
        )
    parts = ours.wanted_parts or (min(workers.threads, MAX_PARTS) if store.is_new else None)
    with TemporaryDirectory(prefix="ngramdb-") as scratch:
        database = Database(ours.path, replace(ours.resources, scratch=Path(scratch)), ours.name, parts)
        yield Handle(database, store.choices, store.may_create)
