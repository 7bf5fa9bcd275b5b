"""The last stages of every job that adds counts: taking the lock, the upserts, and the records."""

import logging
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, replace
from typing import NamedTuple

from ngramdb.base.results import Added, Statistics
from ngramdb.base.settings import Reading, Settings
from ngramdb.base.threads import closing_generator, running_ahead
from ngramdb.counts.value import Counts
from ngramdb.db import ledger
from ngramdb.db.upsert import add_counts
from ngramdb.files.spool import TemporaryBytes
from ngramdb.operations.handle import Handle, Write
from ngramdb.sources.guard import Guard
from ngramdb.text.inputs import Input, Opened, repeatable

log = logging.getLogger(__name__)


class Made(NamedTuple):
    """What has been read outside the lock."""

    settings: Settings
    """By which a new store is to be made."""
    apply: Callable[[Write, list[str]], Added]
    """Adds it to the store, given the names of the inputs that were read."""


Maker = Callable[[Generator[Opened, None, None], Settings], AbstractContextManager[Made]]


def add_inputs(
    store: Handle, inputs: list[Input], make: Maker, defaults: Settings, reading: Reading, kind: str, *, again: bool
) -> Added:
    """Reads what is new in the inputs, and takes the lock only to apply it.

    Meanwhile another writer may add the same files, or make the store with other settings. The inputs are then read
    once more, under the lock.
    """
    is_new = store.is_new
    settings = store.settings_for_run(defaults, reading)
    guard = Guard([] if is_new else store.database.look_up(ledger.load_fingerprints), kind, again=again)

    def apply(write: Write, made: Made, guard: Guard) -> Added:
        guard.report()
        ledger.add_fingerprints(write.connection, guard.fingerprints)
        return made.apply(write, guard.read_names)

    with TemporaryBytes() as copies:
        if is_new or any(own.path for own in inputs):
            inputs = [repeatable(own, copies) for own in inputs]
        with (
            make(guard.unread(inputs, store.resources), settings) as made,
            store.writing(made.settings, reading) as write,
        ):
            known = ledger.load_fingerprints(write.connection)
            if write.settings == made.settings and not guard.is_outdated_by(known):
                return apply(write, made, guard)
            guard = Guard(known, kind, again=again)
            with make(guard.unread(inputs, store.resources), write.settings) as remade:
                return apply(write, remade, guard)


def upsert(store: Handle, write: Write, parts: Iterable[Counts], *, on_one_thread: bool = False) -> Added:
    """While the words are written, other threads already prepare the batches."""
    statistics, new_ngrams = Statistics(), 0
    has_threads = store.resources.threads > 1 and not on_one_thread
    for counts in parts:
        with running_ahead(counts.batches) if has_threads else closing_generator(counts.batches) as batches:
            new_ngrams += add_counts(write.connection, replace(counts, batches=batches))
        statistics += counts.statistics
    ledger.add_statistics(write.connection, statistics)
    return Added(**asdict(statistics), new_ngrams=new_ngrams)


def record_run(write: Write, action: str, detail: str) -> None:
    ledger.record(write.connection, action, detail, adds_counts=True)
    warn_if_pruned(write)


def warn_if_pruned(write: Write) -> None:
    if ledger.load_state(write.connection).lowest_pruned_order:
        log.warning("%s was pruned, so its counts are lower bounds", write.connection.name)


def listed(names: Sequence[str], most: int = 3) -> str:
    """Names for the history."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
