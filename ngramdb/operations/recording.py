"""The stages that follow the upserts in every run that adds files. Each addition of the plan has a portion."""

import json
from collections.abc import Iterator

import numpy as np

from ngramdb.base.errors import listed
from ngramdb.base.results import Added
from ngramdb.db.transaction import Transaction
from ngramdb.operations.rereading import Rereading, take_out_passages
from ngramdb.sources.plan import Plan
from ngramdb.sources.reading import passages_of
from ngramdb.sources.records import Place, Portion

_FIRST_WORD_ID = 1


def add_put_off_units(transaction: Transaction, plan: Plan, portions: list[Portion]) -> Added:
    """Adds the finished units from whose beginning words were erased, and updates their portions. Those stay erased."""
    rereading, added = Rereading(transaction, plan.options.reading), Added()
    for number, addition in enumerate(plan.new_text.additions):
        if not addition.is_put_off:
            continue
        unfinished, portion, unit = addition.unfinished_unit, portions[number], Added()
        are_erased = rereading.erased_words_of(unfinished, addition.cut_word)
        finished = unfinished._replace(portion=portion)
        with rereading.counts_of([finished], are_erased) as all_counts:
            for counts in all_counts:
                unit += transaction.add(counts, np.array([portion.id]))
        if are_erased:
            # All words that stay are listed: one that was erased half written may have ended as a word with an old id.
            words = rereading.words_of(finished)
            ids = transaction.word_ids(words.filter(~are_erased(words)))
            portion = portion._replace(erased_below=_FIRST_WORD_ID, later_words=json.dumps(ids.tolist()))
        portions[number] = portion._replace(sentences=unit.sentences, words=unit.words, oovs=unit.oovs)
        added += unit
    return added


def record_sources(transaction: Transaction, plan: Plan, portions: list[Portion]) -> None:
    """Records what was added, and where each file that was looked at now stands."""
    transaction.sources.add_portions(portion for portion in portions if portion.size)
    places = list(_places(plan))
    # Another writer may have put a new source at a path that ours has left.
    kind_of = plan.options.kind_of
    left = [(path, kind_of(verdict.input.fields), verdict.source) for verdict in plan.verdicts for path in verdict.left]
    transaction.sources.vacate([*left, *((place.path, place.kind, None) for place in places)])
    transaction.sources.add_places(place for place in places if place.size)


def take_out_superseded(transaction: Transaction, plan: Plan, portions: list[Portion]) -> None:
    """Takes out the versions that are replaced, the units that are now finished, and what was counted twice."""
    replaced = [portion for verdict in plan.verdicts for source in verdict.replaces for portion in source.portions]
    unfinished = {
        portion.id: addition.unfinished_unit
        for portion, addition in zip(portions, plan.new_text.additions, strict=True)
        if addition.finishes and not addition.finishes.is_last_unit_out
    }
    copies = {verdict.absorbs: verdict.input for verdict in plan.verdicts if verdict.absorbs}
    if not (replaced or unfinished or copies):
        return
    reading, sources = plan.options.reading, transaction.sources
    # After an edit of the counts, the store may have less of that text.
    removal = transaction.begin_removal(force=True)
    removal.subtract_kept(replaced)
    take_out_passages(removal, list(unfinished.values()), reading)
    for source, input_ in copies.items():
        if plan.settings.keep_text:
            removal.subtract_kept(source.portions)
        else:
            take_out_passages(removal, list(passages_of(input_, source, plan.settings, reading)), reading)
    removal.finish(leaves_no_trace=any(not portion.removal for portion in replaced))
    sources.note_takeovers({new: removal.by_portion[unit.portion.id].sentences for new, unit in unfinished.items()})
    sources.forget(replaced + [portion for source in copies for portion in source.portions])
    if copies:
        names = map(sources.hidden_names().blanked, (input_.name for input_ in copies.values()))
        transaction.record("uncount", f"the starts of copies: {listed(list(names))}")
    elif replaced and not any(portion.size for portion in portions):  # Or the run would leave no event.
        transaction.record("uncount", "the earlier versions of files that are now empty")


def names_in(transaction: Transaction, plan: Plan) -> list[str]:
    """Returns the names of the inputs that were read, for the history; or none, if all were empty."""
    if not any(text.size for text in plan.new_text.fingerprints):
        return []
    hidden = transaction.sources.hidden_names()
    return list(dict.fromkeys(hidden.blanked(addition.verdict.input.name) for addition in plan.new_text.additions))


def _places(plan: Plan) -> Iterator[Place]:
    """An empty file has no source, and only takes an older place away."""
    inputs = (addition.verdict.input for addition in plan.new_text.additions)
    as_read = dict(zip(inputs, plan.new_text.fingerprints, strict=True))
    for verdict in plan.verdicts:
        input_, text = verdict.input, as_read.get(verdict.input, verdict.seen)
        if input_.path and input_.status and verdict.source and text:
            _, inode, modified, stamp = input_.status
            stamp = None if verdict.is_unlisted else stamp  # It may have more, which a later run must find.
            kind = plan.options.kind_of(input_.fields)
            yield Place(input_.path, kind, verdict.source, text.size, stamp, str(inode), str(modified))
