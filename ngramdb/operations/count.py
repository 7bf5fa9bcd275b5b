"""Text into the store: sentences, counts, upserts."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from ngramdb.base.errors import InputError
from ngramdb.base.numbers import Count
from ngramdb.base.results import Added
from ngramdb.base.settings import DEFAULTS, Name, Reading, Settings
from ngramdb.counts.from_text import count_blocks
from ngramdb.counts.value import Counts
from ngramdb.db import vocab
from ngramdb.operations.adding import Made, add_inputs, listed, record_run, upsert
from ngramdb.operations.handle import Handle, Write
from ngramdb.text.inputs import Opened
from ngramdb.text.pipeline import default_settings, read_sentences, text_inputs
from ngramdb.text.python_input import blocks_from_python
from ngramdb.text.sentences import Sentence


def count_files(store: Handle, names: list[Name], reading: Reading, *, again: bool) -> Added:
    @contextmanager
    def make(unread: Generator[Opened, None, None], settings: Settings) -> Iterator[Made]:
        sentences = read_sentences(unread, settings, reading, store.resources, cut_lines=True)
        with count_blocks(sentences, settings, store.resources) as counts:
            yield Made(settings, partial(_apply, store, counts))

    inputs = text_inputs(names, reading, store.database.files)
    kind = "text" if reading.field is None else f"text in field {reading.field}"
    return add_inputs(store, inputs, make, default_settings(names), reading, kind, again=again)


def count_sentences(store: Handle, sentences: Iterable[Sentence], weights: Iterable[Count] | None) -> Added:
    settings = store.settings_for_run(DEFAULTS)
    spell = partial(_spell, store)
    blocks = blocks_from_python(sentences, weights, settings, spell, store.resources)
    with count_blocks(blocks, settings, store.resources) as counts, store.writing(settings) as write:
        write.settings.require_same(settings, ours=store.database.name, theirs="this run")
        return _apply(store, counts, write, ["a program"])


def _spell(store: Handle, word_ids: list[int]) -> list[str]:
    if store.is_new:
        raise InputError(f"no word has the id {word_ids[0]}")
    return store.database.look_up(vocab.spell, word_ids)


def _apply(store: Handle, counts: Counts, write: Write, names: list[str]) -> Added:
    added = upsert(store, write, [counts])
    if added.sentences:
        record_run(write, "count", f"{added.sentences:,} sentences, {added.words:,} words from {listed(names)}")
    return added
