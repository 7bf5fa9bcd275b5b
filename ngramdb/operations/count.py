"""Text into the store."""

import logging
from collections.abc import Generator, Iterable
from contextlib import closing
from functools import partial

import pyarrow.compute as pc

from ngramdb.base.errors import InputError
from ngramdb.base.results import Added
from ngramdb.base.settings import BOS, EOS, Count, Name, Reading
from ngramdb.base.threads import running_ahead
from ngramdb.counts.batch import Counts
from ngramdb.counts.buckets import Aggregation
from ngramdb.counts.corpus import Corpus
from ngramdb.counts.windows import SentenceMarker
from ngramdb.db import ledger, vocab
from ngramdb.db.paths import store_files
from ngramdb.db.upsert import add_counts
from ngramdb.files.spool import Spool
from ngramdb.operations.job import Job, listed
from ngramdb.sources.guard import Guard
from ngramdb.text.pipeline import read_sentences, text_sources
from ngramdb.text.python_input import blocks_from_python
from ngramdb.text.sentences import Sentence, Sentences
from ngramdb.text.vocabulary import restricted

log = logging.getLogger(__name__)


def count_files(job: Job, names: list[Name], layout: Reading, *, again: bool) -> Added:
    sources = text_sources(names, layout, store_files(job.database.path))
    kind = "text" if layout.field is None else f"text in field {layout.field}"
    guard = Guard(ledger.load_fingerprints(job.connection), kind, again=again)
    unread = guard.unread(sources, job.budget.block_bytes, job.progress)
    added = _count(job, read_sentences(unread, job.settings, layout, job.budget, cut_lines=True), guard.read_names)
    ledger.add_fingerprints(job.connection, guard.fingerprints)
    return added


def count_sentences(job: Job, sentences: Iterable[Sentence], weights: Iterable[Count] | None) -> Added:
    if isinstance(sentences, str):
        raise InputError("count_sentences takes a list of sentences, not one string")
    spell = partial(vocab.spell, job.connection)
    return _count(job, blocks_from_python(sentences, weights, job.settings, spell, job.budget), ["a program"])


def _count(job: Job, blocks: Generator[Sentences, None, None], names: list[str]) -> Added:
    settings = job.settings
    with Spool() as spool:
        corpus = Corpus(spool, job.budget)
        with closing(blocks):
            for block in blocks:
                corpus.add(block)
        corpus.settle(extra_words=(BOS, EOS))
        words, is_oov = restricted(corpus.words, settings)
        oovs = int(corpus.frequency[is_oov].sum())
        corpus.rename(words)

        bos, eos = (pc.index(corpus.words, mark).as_py() for mark in (BOS, EOS))
        marker = SentenceMarker(bos if settings.sos else None, eos if settings.eos else None)
        frequency = corpus.frequency
        word_count = int(frequency.sum() - frequency[[bos, eos]].sum())
        frequency[[bos, eos]] += [corpus.rows * settings.sos, corpus.rows * settings.eos]
        aggregation = Aggregation(settings.order, settings.count_type, True, job.budget, job.progress)
        batches = aggregation.batches(marker.windows(corpus, settings.order), frequency, int(frequency.sum()))
        with running_ahead(batches) as ahead:
            new_ngrams = add_counts(job.connection, Counts(corpus.words, ahead))

    added = Added(marker.sentences, word_count, oovs, new_ngrams)
    if added.sentences:
        ledger.add_statistics(job.connection, added)
        detail = f"{added.sentences:,} sentences, {added.words:,} words from {listed(names)}"
        ledger.record(job.connection, "count", detail, adds_counts=True)
        warn_if_pruned(job)
    return added


def warn_if_pruned(job: Job) -> None:
    if ledger.load_state(job.connection).lowest_pruned_order:
        log.warning("%s was pruned, so its counts are lower bounds", job.database.name)
