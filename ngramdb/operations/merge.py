"""Other stores into the store, or out of it: their counts, added up as they are read, and then upserts."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from ngramdb.base.errors import InputError, RefusedError
from ngramdb.base.resources import Resources
from ngramdb.base.results import Added, Removed
from ngramdb.base.settings import Name
from ngramdb.counts.merging import added_up
from ngramdb.db.removal import TextRemoval, require_unpruned
from ngramdb.db.store import Database
from ngramdb.db.tables import ledger, source_records, totals
from ngramdb.db.trie.store_counts import stored_counts
from ngramdb.files.opening import is_same_file
from ngramdb.operations.applying import upsert, warn_if_pruned
from ngramdb.operations.handle import Handle, Write
from ngramdb.operations.other_store import OtherStore
from ngramdb.operations.uncount import retire

_STORES_AT_ONCE = 32


def merge_stores(store: Handle, paths: list[Name], *, again: bool) -> Added:
    """The lock is taken first: two stores that read each other before they lock would wait for each other."""
    _require_some(paths)
    with closing(Database(paths[0], store.resources)) as first:
        settings = store.settings_for_run(first.look_up(ledger.load_settings))
    added = Added()
    with store.writing(settings) as write:
        for start in range(0, len(paths), _STORES_AT_ONCE):
            added += _merge_some(store, write, paths[start : start + _STORES_AT_ONCE], again)
        warn_if_pruned(write)
    return added


def subtract_stores(store: Handle, paths: list[Name], *, force: bool) -> Removed:
    _require_some(paths)
    with store.writing() as write:
        ours = write.connection
        require_unpruned(ours.name, ledger.load_state(ours).lowest_pruned_order, force=force)
        taking_out = TextRemoval(store, write, force=force)
        for path in paths:
            with _opened(store, write, path, store.resources) as shard:
                require_unpruned(shard.name, shard.snapshots.state.lowest_pruned_order, force=force)
                known = source_records.load_known(ours)
                portions, are_all = shard.our_equal_portions(known, force=force)
                among = {portion.id for portion in portions} if are_all else None
                taking_out.counts(stored_counts(shard.snapshots), shard.wanted_text(), among)
                retire(write, known, portions)
                ledger.forget_runs(ours, shard.runs)
                ledger.record(ours, "subtract", shard.name)
        return taking_out.finish()


def _require_some(paths: list[Name]) -> None:
    if not paths:
        raise InputError("name at least one store to merge")


def _merge_some(store: Handle, write: Write, paths: list[Name], again: bool) -> Added:
    with ExitStack() as stack:
        whole, merged_before = list[OtherStore](), list[OtherStore]()
        for path in paths:
            shard = stack.enter_context(_opened(store, write, path, _share(store.resources, len(paths))))
            if not again and shard.was_merged_before():
                merged_before.append(shard)
            else:
                _take_over_records(write, shard)
                whole.append(shard)
        added = _add_whole(store, write, whole) if whole else Added()
        return sum((shard.add_its_gains() for shard in merged_before), added)


def _add_whole(store: Handle, write: Write, shards: list[OtherStore]) -> Added:
    snapshots = [shard.snapshots for shard in shards]
    each = list(store.resources.map(stored_counts, snapshots))
    # They are read in step, so any one shows the progress.
    largest = max(range(len(each)), key=lambda at: snapshots[at].ngrams())
    each[largest] = each[largest].with_progress(snapshots[largest].ngrams(), store.resources.progress)
    added = upsert(store, write, added_up(each, store.resources))
    for shard in shards:
        shard.copy_text()
    return added


@contextmanager
def _opened(store: Handle, write: Write, path: Name, resources: Resources) -> Iterator[OtherStore]:
    if any(is_same_file(path, own) for own in store.database.files):
        raise RefusedError(f"{path} is the store itself; name only the other stores")
    with closing(Database(path, resources)) as other, other.snapshots() as snapshots:
        # A store that keeps no text can take the counts of one that does.
        theirs = replace(snapshots.settings, keep_text=snapshots.settings.keep_text and write.settings.keep_text)
        write.settings.require_same(theirs, ours=write.connection.name, theirs=other.name)
        yield OtherStore(store, write, snapshots, other.name)


def _share(resources: Resources, stores: int) -> Resources:
    """For each of several stores that are read side by side."""
    return resources if stores == 1 else Resources(resources.for_one_of(stores).memory, 1)


def _take_over_records(write: Write, shard: OtherStore) -> None:
    ours = write.connection
    shard.copy_sources()
    with shard.snapshot.connection() as theirs:
        ledger.copy_history(theirs, ours)
        totals.note_losses(ours, totals.load_pruned(theirs))
    ledger.note_pruned(ours, shard.snapshot.state.lowest_pruned_order)
    ledger.record(ours, "merge", shard.name)
