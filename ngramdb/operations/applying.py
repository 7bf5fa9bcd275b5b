"""The last stages of every job that adds counts, under the lock: the upserts, and the line in the history."""

import logging
from collections.abc import Callable, Sequence

from ngramdb.base.arrays import Array
from ngramdb.base.results import Added
from ngramdb.counts.value import Counts
from ngramdb.db.access.connection import Connection
from ngramdb.db.folder.spreading import spread_evenly
from ngramdb.db.tables import kept_text, ledger, totals
from ngramdb.db.trie.upsert import add_counts
from ngramdb.operations.handle import Handle, Write
from ngramdb.sources.kept import as_kept

log = logging.getLogger(__name__)


def upsert(
    store: Handle,
    write: Write,
    counts: Counts,
    portion_ids: Array | None = None,
    *,
    chosen: Callable[[Connection, Counts], Counts] | None = None,
) -> Added:
    """With the ids of its inputs' portions, the text is kept, if the store keeps text.

    `chosen` may leave some of a part's counts out, by what that part has.
    """

    def add(part: Connection, own: Counts) -> None:
        word_ids = add_counts(part, chosen(part, own) if chosen else own)
        if portion_ids is not None and write.settings.keep_text:
            kept_text.add(part, as_kept(counts.text, word_ids, portion_ids), store.resources)

    before = totals.ngrams_in(write.parts)
    spread_evenly(write.parts, counts, store.resources, add)
    ledger.add_statistics(write.connection, counts.statistics)
    return Added(*counts.statistics, new_ngrams=totals.ngrams_in(write.parts) - before)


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
