"""Count files into the store: files, counts, an optional filter, upserts."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from ngramdb.base.arrays import Array
from ngramdb.base.numbers import MAX_ORDER
from ngramdb.base.results import Added
from ngramdb.base.settings import DEFAULTS, ReadOptions, Settings
from ngramdb.counts.batch import Batch
from ngramdb.counts.filters import limited
from ngramdb.counts.from_files import CountFiles
from ngramdb.counts.value import Counts
from ngramdb.db.access.connection import Connection
from ngramdb.db.tables import vocab
from ngramdb.db.trie.bulk_lookup import find_levels
from ngramdb.operations.adding import Job, Made, add_inputs
from ngramdb.operations.applying import listed, record_run, upsert
from ngramdb.operations.handle import Handle, Write
from ngramdb.operations.recording import Labels, Recording
from ngramdb.sources.reading import NewText
from ngramdb.sources.records import COUNTS
from ngramdb.text.inputs.input import Input
from ngramdb.text.inputs.listing import Listing

_FOR_A_NEW_STORE = Settings(order=MAX_ORDER, verbatim=True)


def import_files(
    store: Handle,
    list_inputs: Callable[[Listing], list[Input]],
    reading: ReadOptions,
    *,
    cut: bool = False,
    limit_vocab: bool = False,
    intersect: bool = False,
    **options: Any,
) -> Added:
    """The other options are those of a `Job`."""
    takes_order = store.is_new and "order" not in store.choices

    @contextmanager
    def make(new: NewText, settings: Settings) -> Iterator[Made]:
        files = CountFiles(settings, store.resources, reading, cut, limit_vocab)
        with files.read(new.opened(store.resources)) as addends:
            if takes_order:
                settings = replace(settings, order=files.highest_order or DEFAULTS.order)
            yield Made(settings, addends, {}, partial(apply, files, addends))

    def apply(files: CountFiles, addends: Iterable[Counts], write: Write, recording: Recording) -> Added:
        chosen = partial(_only_stored, files) if intersect else None
        added = sum((upsert(store, write, counts, chosen=chosen) for counts in addends), Added())
        files.report_skipped()
        if recording.names:
            record_run(write, "import", listed(recording.names))
        added += recording.finish({}, was_filtered=files.skipped.total() > 0)
        return replace(added, skipped_ngrams=files.skipped.total())

    labels = Labels(COUNTS, filter="--intersect" if intersect else "--limit-vocab" if limit_vocab else None)
    return add_inputs(store, Job(list_inputs, make, _FOR_A_NEW_STORE, reading, labels, **options))


def _only_stored(files: CountFiles, part: Connection, counts: Counts) -> Counts:
    word_ids = vocab.find_ids(part, counts.words)

    def is_stored(batch: Batch) -> list[Array]:
        levels = [(level.parent, word_ids[level.word]) for level in batch.levels]
        return [found for found, _ in find_levels(part, levels, counts.settings.count_type)]

    return limited(counts, word_ids >= 0, partial(files.note_skipped, "they are not in the store"), is_stored)
