"""Text into the store: plan, read, open a transaction, add, record, and take out what was replaced."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ngramdb.base.errors import InputError, RefusedError, SettingsError, how_many, listed
from ngramdb.base.numbers import Count, for_each_order
from ngramdb.base.results import Added
from ngramdb.base.settings import DEFAULTS, Name, ReadOptions
from ngramdb.counts.buffered import buffered
from ngramdb.counts.filters import CutOff
from ngramdb.counts.from_text import count_blocks
from ngramdb.counts.value import Counts
from ngramdb.db.snapshot import Snapshot
from ngramdb.db.store import Store
from ngramdb.db.transaction import Transaction
from ngramdb.operations.planning import Planner
from ngramdb.operations.recording import add_put_off_units, names_in, record_sources, take_out_superseded
from ngramdb.sources.plan import Plan, RunOptions
from ngramdb.sources.records import Fingerprint, layout_of, new_source_name
from ngramdb.text.inputs.python_input import blocks_from_python
from ngramdb.text.pipeline import default_settings, read_sentences
from ngramdb.text.sentences import Sentence

_PROGRAM = "a program"


def count_files(
    store: Store, names: list[Name], options: RunOptions, min_count: Count | Sequence[Count] | None
) -> Added:
    planner = Planner(store, names, options, default_settings(names))
    reading, resources = options.reading, store.resources

    def count(plan: Plan) -> Added:
        cut_off = cut_off_for(store, plan, min_count)
        sentences = read_sentences(plan.new_text.opened(resources), plan.settings, reading, resources, cut_lines=True)
        with count_blocks(sentences, plan.settings, resources) as counts:
            if plan.options.dry_run:
                return plan.report(Added(*counts.statistics), plan.portions(counts.by_input))
            with planner.transaction(plan) as transaction:
                portions = plan.portions(counts.by_input, transaction.sources.next_portion_id())
                if cut_off:
                    added = _add_frequent(transaction, counts, cut_off)
                else:
                    added = transaction.add(counts, np.array([portion.id for portion in portions], np.int64))
                added += add_put_off_units(transaction, plan, portions)
                record_sources(transaction, plan, portions)
                take_out_superseded(transaction, plan, portions)
                record_count(transaction, added, names_in(transaction, plan), cut_off)
        return plan.report(added, portions)

    return planner.until_done(count)


def count_sentences(
    store: Store, sentences: Iterable[Sentence], weights: Iterable[Count] | None, options: RunOptions
) -> Added:
    settings = store.settings_for_run(DEFAULTS)
    blocks = blocks_from_python(sentences, weights, settings, partial(_spell, store), store.resources)
    with count_blocks(blocks, settings, store.resources) as counts, store.write(settings) as transaction:
        transaction.settings.require_same(settings, ours=store.name, theirs="this run")
        portion = options.new_portion(transaction.sources.next_portion_id(), _PROGRAM, Fingerprint(0, b"", b""))
        added = transaction.add(counts, np.array([portion.id]))
        if added.sentences:
            layout = layout_of(ReadOptions(weights=None if weights is None else "first"))
            portion = portion._replace(source=new_source_name(), is_file=False, layout=layout)
            transaction.sources.add_portions([portion._replace(**counts.statistics._asdict())])
            record_count(transaction, added, [_PROGRAM])
        return added


def record_count(transaction: Transaction, added: Added, names: list[str], cut_off: CutOff | None = None) -> None:
    """Writes the run into the history, if it has read anything; and notes what its cut-off left out."""
    if names:
        size = f"{how_many(added.sentences, 'sentence')}, {how_many(added.words, 'word')}"
        transaction.record("count", f"{size} from {listed(names)}", adds_counts=True)
        transaction.warn_if_pruned()
    if cut_off:
        transaction.note_losses(cut_off.losses)


def cut_off_for(store: Store, plan: Plan, min_count: Count | Sequence[Count] | None) -> CutOff | None:
    """Checks `--min-count` before the text is read. A run that is repeated has no new text, and so nothing to cut."""
    if min_count is None or not plan.new_text.additions:
        return None
    if plan.settings.keep_text:
        raise SettingsError("--min-count does not go with --keep-text; count everything, and then prune")
    if not store.is_new:
        store.look_up(require_first_count)
    return CutOff(for_each_order(min_count, plan.settings.order))


def require_first_count(snapshot: Snapshot) -> None:
    if snapshot.ngrams() or snapshot.state.lowest_pruned_order:
        raise RefusedError(
            f"--min-count is for a first count, and {snapshot.store.name} has had one; count without it, and then prune"
        )


def _add_frequent(transaction: Transaction, counts: Counts, cut_off: CutOff) -> Added:
    require_first_count(transaction)
    # By way of a buffer, so that the words which are left in no n-gram are never written.
    with buffered(cut_off.applied_to(counts), transaction.store.resources) as buffer:
        return transaction.add(replace(buffer.counts(), statistics=counts.statistics))


def _spell(store: Store, word_ids: list[int]) -> list[str]:
    if store.is_new:
        raise InputError(f"no word has the id {word_ids[0]}")
    return store.look_up(Snapshot.spell, word_ids)
