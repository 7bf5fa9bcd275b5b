"""Other stores into the store, or out of it: their counts, added up as they are read, and then upserts."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import batched

from ngramdb.base.errors import InputError, RefusedError
from ngramdb.base.resources import Resources
from ngramdb.base.results import Added, Removed
from ngramdb.base.settings import Name
from ngramdb.counts.merging import added_up
from ngramdb.counts.value import Counts
from ngramdb.db.snapshot import Snapshot
from ngramdb.db.store import Store
from ngramdb.db.transaction import Transaction
from ngramdb.files.opening import is_same_file
from ngramdb.operations.other_store import OtherStore
from ngramdb.operations.uncount import require_unpruned

_STORES_AT_ONCE = 32


def merge_stores(store: Store, paths: list[Name], *, again: bool) -> Added:
    """Takes the lock first: two stores that read each other before they lock would wait for each other."""
    _require_some(paths)
    with closing(Store(paths[0], store.resources)) as first:
        settings = store.settings_for_run(first.settings)
    added = Added()
    with store.write(settings) as transaction:
        for group in batched(paths, _STORES_AT_ONCE, strict=False):
            with ExitStack() as stack:
                whole, merged_before = list[OtherStore](), list[OtherStore]()
                for path in group:
                    other = stack.enter_context(_opened(transaction, path, _share(store.resources, len(group))))
                    if not again and other.was_merged_before():
                        merged_before.append(other)
                    else:
                        other.copy_records()
                        whole.append(other)
                if whole:
                    added += transaction.add(_all_counts([other.snapshot for other in whole], store.resources))
                for other in whole:
                    other.copy_text()
                for other in merged_before:
                    added += other.add_its_gains()
        transaction.warn_if_pruned()
    return added


def subtract_stores(store: Store, paths: list[Name], *, force: bool) -> Removed:
    _require_some(paths)
    with store.write() as transaction:
        require_unpruned(transaction, force=force)
        removal = transaction.begin_removal(force=force)
        for path in paths:
            with _opened(transaction, path, store.resources) as other:
                require_unpruned(other.snapshot, force=force)
                known = transaction.sources.known()
                portions, are_all = other.our_equal_portions(known, force=force)
                among = {portion.id for portion in portions} if are_all else None
                removal.subtract_store(other.snapshot.counts(), other.wanted_text(), among)
                transaction.sources.retire(portions, known)
                transaction.forget_runs(other.snapshot.runs)
                transaction.record("subtract", other.name)
        return removal.finish()


def _require_some(paths: list[Name]) -> None:
    if not paths:
        raise InputError("name at least one store to merge")


@contextmanager
def _opened(ours: Transaction, path: Name, resources: Resources) -> Iterator[OtherStore]:
    if any(is_same_file(path, file) for file in ours.store.files):
        raise RefusedError(f"{path} is the store itself; name only the other stores")
    with closing(Store(path, resources)) as other, other.read(in_bulk=True) as snapshot:
        # A store that keeps no text can take the counts of one that does.
        theirs = replace(snapshot.settings, keep_text=snapshot.settings.keep_text and ours.settings.keep_text)
        ours.settings.require_same(theirs, ours=ours.store.name, theirs=other.name)
        yield OtherStore(ours, snapshot)


def _share(resources: Resources, stores: int) -> Resources:
    """Returns what each of several stores may use, when they are read side by side."""
    return resources if stores == 1 else Resources(resources.for_one_of(stores).memory, 1)


def _all_counts(snapshots: list[Snapshot], resources: Resources) -> Counts:
    each, sizes = list(resources.map(Snapshot.counts, snapshots)), [snapshot.ngrams() for snapshot in snapshots]
    largest = sizes.index(max(sizes))  # They are read in step, so any one shows the progress.
    each[largest] = each[largest].with_progress(sizes[largest], resources.progress)
    return added_up(each, resources)
