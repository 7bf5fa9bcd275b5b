"""Other stores into the store."""

from contextlib import closing

from ngramdb.base.errors import RefusedError
from ngramdb.base.results import Added
from ngramdb.base.settings import Name
from ngramdb.base.threads import running_ahead
from ngramdb.counts.batch import Counts
from ngramdb.db import ledger, totals
from ngramdb.db.database import Database
from ngramdb.db.snapshot import Snapshot
from ngramdb.db.traversal import Walk, load_top
from ngramdb.db.upsert import add_counts
from ngramdb.files.opening import is_same_file
from ngramdb.operations.count import warn_if_pruned
from ngramdb.operations.export import with_progress
from ngramdb.operations.job import Job
from ngramdb.sources.guard import first_shared_file


def merge_stores(job: Job, paths: list[Name], *, again: bool) -> Added:
    added = Added()
    for path in paths:
        if is_same_file(path, job.database.path):
            raise RefusedError(f"{path} is the store itself; name only the stores to add to it")
        with closing(Database(path, job.budget)) as other, other.snapshot() as snapshot:
            job.settings.require_same(snapshot.settings, ours=job.database.name, theirs=other.name)
            if not again:
                _refuse_shared_text(job, snapshot, other.name)
            with snapshot.connection() as source:
                ledger.copy_history(source, job.connection)
                for order, pruned in totals.load_pruned(source).items():
                    totals.add_pruned(job.connection, order, pruned)
            (words, index_by_id), unigrams = load_top(snapshot)
            batches = Walk(snapshot, index_by_id, job.settings.order).whole(unigrams)
            with running_ahead(with_progress(batches, snapshot, job.settings.order, job.progress)) as ahead:
                added.new_ngrams += add_counts(job.connection, Counts(words, ahead))
            added.sentences += snapshot.state.sentences
            added.words += snapshot.state.words
            added.oovs += snapshot.state.oovs
            ledger.note_pruned(job.connection, snapshot.state.lowest_pruned_order)
            ledger.record(job.connection, "merge", other.name)
    ledger.add_statistics(job.connection, added)
    warn_if_pruned(job)
    return added


def _refuse_shared_text(job: Job, snapshot: Snapshot, name: str) -> None:
    with snapshot.connection() as source:
        their_files, their_runs = ledger.load_fingerprints(source), ledger.load_runs(source)
    our_runs = ledger.load_runs(job.connection)
    file = first_shared_file(ledger.load_fingerprints(job.connection), their_files)
    run = next((event for run, event in their_runs.items() if run in our_runs), None)
    if shared := (file and file.path) or (run and f"the {run.action} of {run.time}"):
        raise RefusedError(f"{name} holds counts that are already in the store ({shared}); --again adds them once more")
