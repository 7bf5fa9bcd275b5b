"""Count files into the store, by the same stages as text."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ngramdb.base.errors import listed
from ngramdb.base.numbers import MAX_ORDER
from ngramdb.base.results import Added
from ngramdb.base.settings import DEFAULTS, Name, Settings
from ngramdb.counts.from_files import CountFiles
from ngramdb.db.store import Store
from ngramdb.operations.planning import Planner
from ngramdb.operations.recording import add_put_off_units, names_in, record_sources, take_out_superseded
from ngramdb.sources.plan import Plan, RunOptions
from ngramdb.text.inputs.input import Input

_FOR_A_NEW_STORE = Settings(order=MAX_ORDER, verbatim=True)


def import_files(
    store: Store,
    names: Sequence[Name | Input],
    options: RunOptions,
    *,
    cut: bool = False,
    limit_vocab: bool = False,
    intersect: bool = False,
) -> Added:
    options = replace(options, filter="--intersect" if intersect else "--limit-vocab" if limit_vocab else None)
    planner = Planner(store, names, options, _FOR_A_NEW_STORE)

    def import_(plan: Plan) -> Added:
        files = CountFiles(plan.settings, store.resources, options.reading, cut, limit_vocab)
        note_unstored = partial(files.note_skipped, "they are not in the store") if intersect else None
        with files.read(plan.new_text.opened(store.resources)) as all_counts:
            if plan.options.dry_run:
                for counts in all_counts:
                    if not counts.is_sorted:  # A binary file is read only as its batches are taken.
                        deque(counts.batches, 0)
                return plan.report(Added(), [])
            if plan.is_for_a_new_store and "order" not in store.overrides:
                plan.settings = replace(plan.settings, order=files.highest_order or DEFAULTS.order)
            with planner.transaction(plan) as transaction:
                added = sum((transaction.add(counts, note_unstored=note_unstored) for counts in all_counts), Added())
                files.report_skipped()
                if read := names_in(transaction, plan):
                    transaction.record("import", listed(read), adds_counts=True)
                    transaction.warn_if_pruned()
                skipped = files.skipped.total()
                portions = plan.portions({}, transaction.sources.next_portion_id(), was_filtered=skipped > 0)
                added += add_put_off_units(transaction, plan, portions)
                record_sources(transaction, plan, portions)
                take_out_superseded(transaction, plan, portions)
        return plan.report(replace(added, skipped_ngrams=skipped), portions)

    return planner.until_done(import_)
