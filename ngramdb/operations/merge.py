"""Other stores into the store: their counts, added up as they are read, and then upserts."""

from contextlib import ExitStack, closing

from ngramdb.base.errors import InputError, RefusedError
from ngramdb.base.resources import Resources
from ngramdb.base.results import Added
from ngramdb.base.settings import Name
from ngramdb.counts.merging import added_up
from ngramdb.db import ledger, totals
from ngramdb.db.connection import Connection
from ngramdb.db.database import Database
from ngramdb.db.snapshot import Snapshot
from ngramdb.db.store_counts import stored_counts
from ngramdb.files.opening import is_same_file
from ngramdb.operations.adding import upsert, warn_if_pruned
from ngramdb.operations.handle import Handle, Write
from ngramdb.sources.guard import first_shared_file

_STORES_AT_ONCE = 32


def merge_stores(store: Handle, paths: list[Name], *, again: bool) -> Added:
    """The lock is taken first: two stores that read each other before they lock would wait for each other."""
    if not paths:
        raise InputError("name at least one store to merge")
    with closing(Database(paths[0], store.resources)) as first:
        settings = store.settings_for_run(first.look_up(ledger.load_settings))
    added = Added()
    with store.writing(settings) as write:
        for start in range(0, len(paths), _STORES_AT_ONCE):
            added += _merge_some(store, write, paths[start : start + _STORES_AT_ONCE], again)
        warn_if_pruned(write)
    return added


def _merge_some(store: Handle, write: Write, paths: list[Name], again: bool) -> Added:
    with ExitStack() as stack:
        snapshots = []
        for path in paths:
            if is_same_file(path, store.database.path):
                raise RefusedError(f"{path} is the store itself; name only the stores to add to it")
            other = stack.enter_context(closing(Database(path, _share(store.resources, len(paths)))))
            snapshots.append(stack.enter_context(other.snapshot()))
            _take_over_records(write, snapshots[-1], other.name, again)
        parts = list(store.resources.map(stored_counts, snapshots))
        # They are read in step, so any one shows the progress.
        largest = max(range(len(parts)), key=lambda at: snapshots[at].ngrams())
        parts[largest] = parts[largest].with_progress(snapshots[largest].ngrams(), store.resources.progress)
        return upsert(store, write, [added_up(parts, store.resources)])


def _share(resources: Resources, stores: int) -> Resources:
    """For each of several stores that are read side by side."""
    return resources if stores == 1 else Resources(min(resources.memory, resources.memory * 8 // stores), 1)


def _take_over_records(write: Write, snapshot: Snapshot, name: str, again: bool) -> None:
    ours = write.connection
    write.settings.require_same(snapshot.settings, ours=ours.name, theirs=name)
    with snapshot.connection() as theirs:
        if not again and (shared := _shared_text(ours, theirs)):
            raise RefusedError(
                f"{name} holds counts that are already in the store ({shared}); --again adds them once more"
            )
        ledger.copy_history(theirs, ours)
        for order, pruned in totals.load_pruned(theirs).items():
            totals.add_pruned(ours, order, pruned)
    ledger.note_pruned(ours, snapshot.state.lowest_pruned_order)
    ledger.record(ours, "merge", name)


def _shared_text(ours: Connection, theirs: Connection) -> str | None:
    if file := first_shared_file(ledger.load_fingerprints(ours), ledger.load_fingerprints(theirs)):
        return file.path
    our_runs = ledger.load_runs(ours)
    shared = (event for run, event in ledger.load_runs(theirs).items() if run in our_runs)
    return next((f"the {event.action} of {event.time}" for event in shared), None)
