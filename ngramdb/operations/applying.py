"""The last stages of every job that adds counts, under the lock: the upserts, and the line in the history."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from ngramdb.base.arrays import Array
from ngramdb.base.results import Added
from ngramdb.base.threads import closing_generator, running_ahead
from ngramdb.counts.batch import Batch
from ngramdb.counts.value import Counts
from ngramdb.db import kept_text, ledger
from ngramdb.db.upsert import add_counts
from ngramdb.operations.handle import Handle, Write
from ngramdb.sources.kept import as_kept

log = logging.getLogger(__name__)


def upsert(
    store: Handle, write: Write, counts: Counts, portion_ids: Array | None = None, *, on_one_thread: bool = False
) -> Added:
    """With the ids of its inputs' portions, the text is kept, if the store keeps text."""
    with closing_generator(counts.batches) if on_one_thread else prepared(store, counts.batches) as batches:
        new_ngrams, word_ids = add_counts(write.connection, replace(counts, batches=batches))
    if portion_ids is not None and write.settings.keep_text:
        kept_text.add(write.connection, as_kept(counts.text, word_ids, portion_ids), store.resources)
    ledger.add_statistics(write.connection, counts.statistics)
    return Added(*counts.statistics, new_ngrams=new_ngrams)


def prepared(store: Handle, batches: Iterable[Batch]) -> AbstractContextManager[Iterable[Batch]]:
    """While this thread is in SQLite, others make the next batches."""
    return running_ahead(batches) if store.resources.threads > 1 else closing_generator(batches)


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
