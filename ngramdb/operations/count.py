"""Text into the store: sentences, counts, upserts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

import numpy as np

from ngramdb.base.errors import InputError, RefusedError, SettingsError, how_many
from ngramdb.base.numbers import Count, for_each_order
from ngramdb.base.results import Added, Statistics
from ngramdb.base.settings import DEFAULTS, Name, ReadOptions, Settings
from ngramdb.counts.buffered import buffered
from ngramdb.counts.filters import CutOff
from ngramdb.counts.from_text import count_blocks
from ngramdb.counts.value import Counts
from ngramdb.db.access.parts import Parts
from ngramdb.db.tables import ledger, source_records, totals, vocab
from ngramdb.operations.adding import Job, Made, add_inputs
from ngramdb.operations.applying import listed, record_run, upsert
from ngramdb.operations.handle import Handle, Write
from ngramdb.operations.recording import Labels, Recording
from ngramdb.sources.reading import NewText
from ngramdb.sources.records import TEXT, Fingerprint, layout_of, new_source_name
from ngramdb.text.inputs.python_input import blocks_from_python
from ngramdb.text.pipeline import default_settings, read_sentences
from ngramdb.text.sentences import Sentence

_PROGRAM = "a program"


def count_files(
    store: Handle,
    names: list[Name],
    reading: ReadOptions,
    label: str | None,
    moment: str | date | None,
    min_count: Count | Sequence[Count] | None,
    **options: Any,
) -> Added:
    """The options are those of a `Job`."""

    @contextmanager
    def make(new: NewText, settings: Settings) -> Iterator[Made]:
        cut_off = cut_off_for(store, settings, min_count, new)
        sentences = read_sentences(new.opened(store.resources), settings, reading, store.resources, cut_lines=True)
        with count_blocks(sentences, settings, store.resources) as counts:
            yield Made(settings, [counts], counts.by_input, partial(apply, counts, cut_off))

    def apply(counts: Counts, cut_off: CutOff | None, write: Write, recording: Recording) -> Added:
        if cut_off:
            require_first_count(write.parts)
            # By way of a shelf, so that the words which are left in no n-gram are never written.
            with buffered(cut_off.applied_to(counts), store.resources) as buffer:
                added = upsert(store, write, replace(buffer.counts(), statistics=counts.statistics))
        else:
            added = upsert(store, write, counts, recording.portion_ids)
        return finish_counting(write, recording, added, counts.by_input, cut_off)

    labels = Labels.of(TEXT, label, moment)
    job = Job(lambda listing: listing.inputs(names), make, default_settings(names), reading, labels, **options)
    return add_inputs(store, job)


def cut_off_for(
    store: Handle, settings: Settings, min_count: Count | Sequence[Count] | None, new: NewText
) -> CutOff | None:
    """A run that is repeated has no new text, and so nothing to cut or to be refused for."""
    if min_count is None or not new.additions:
        return None
    if settings.keep_text:
        raise SettingsError("--min-count does not go with --keep-text; count everything, and then prune")
    if not store.is_new:
        store.database.look_up_in_parts(require_first_count)
    return CutOff(for_each_order(min_count, settings.order))


def require_first_count(parts: Parts) -> None:
    if totals.ngrams_in(parts) or ledger.load_state(parts.records).lowest_pruned_order:
        raise RefusedError(
            f"--min-count is for a first count, and {parts.records.name} has had one; count without it, and then prune"
        )


def finish_counting(
    write: Write, recording: Recording, added: Added, by_input: Mapping[int, Statistics], cut_off: CutOff | None
) -> Added:
    """Records a run whose counts are in."""
    added += recording.finish(by_input)
    if recording.has_text:
        _record(write, added, recording.names)
    if cut_off:
        totals.note_losses(write.connection, cut_off.losses)
    return added


def count_sentences(
    store: Handle,
    sentences: Iterable[Sentence],
    weights: Iterable[Count] | None,
    label: str | None,
    moment: str | date | None,
) -> Added:
    labels, settings = Labels.of(TEXT, label, moment), store.settings_for_run(DEFAULTS)
    blocks = blocks_from_python(sentences, weights, settings, partial(_spell, store), store.resources)
    with count_blocks(blocks, settings, store.resources) as counts, store.writing(settings) as write:
        write.settings.require_same(settings, ours=store.database.name, theirs="this run")
        portion = labels.portion(source_records.next_portion_id(write.connection), _PROGRAM, Fingerprint(0, b"", b""))
        added = upsert(store, write, counts, np.array([portion.id]))
        if added.sentences:
            layout = layout_of(ReadOptions(weights=None if weights is None else "first"))
            portion = portion._replace(
                source=new_source_name(), is_file=False, layout=layout, **counts.statistics._asdict()
            )
            source_records.add_portions(write.connection, [portion])
            _record(write, added, [_PROGRAM])
        return added


def _spell(store: Handle, word_ids: list[int]) -> list[str]:
    if store.is_new:
        raise InputError(f"no word has the id {word_ids[0]}")
    return store.database.look_up(vocab.spell, word_ids)


def _record(write: Write, added: Added, names: list[str]) -> None:
    record_run(
        write, "count", f"{how_many(added.sentences, 'sentence')}, {how_many(added.words, 'word')} from {listed(names)}"
    )
