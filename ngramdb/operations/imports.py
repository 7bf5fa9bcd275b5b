"""Count files into the store."""

import logging
from collections import Counter
from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice

import numpy as np

from ngramdb.base.arrays import Array, Strings
from ngramdb.base.errors import InputError, SettingsError
from ngramdb.base.results import Added
from ngramdb.base.settings import Settings
from ngramdb.base.threads import ordered_map, running_ahead
from ngramdb.counts.batch import Batch, Counts
from ngramdb.counts.binary_reader import BinaryReader
from ngramdb.counts.buckets import Aggregation
from ngramdb.counts.corpus import Corpus
from ngramdb.counts.lexicon import sorted_distinct
from ngramdb.counts.text_reader import fault_in_long_line, parse_lines, refuse_other_tables
from ngramdb.counts.varints import MAGIC
from ngramdb.counts.windows import line_windows
from ngramdb.db import ledger, vocab
from ngramdb.db.bulk_lookup import find_levels
from ngramdb.db.upsert import add_counts
from ngramdb.files.blocks import Block, gathered, read_blocks
from ngramdb.files.spool import Spool
from ngramdb.operations.count import warn_if_pruned
from ngramdb.operations.job import Job, listed
from ngramdb.sources.guard import Guard
from ngramdb.text.inputs import Source
from ngramdb.text.sentences import respelled
from ngramdb.text.tokenizer import Tokenizer
from ngramdb.text.vocabulary import restricted

log = logging.getLogger(__name__)
_HEAD_BYTES = 2**16
"""A file's kind is told from this much, whatever the size of a block."""


@dataclass(frozen=True)
class ImportOptions:
    encoding: str = "utf-8"
    cut: bool = False
    limit_vocab: bool = False
    intersect: bool = False
    again: bool = False
    takes_order: bool = False
    """Whether a new store takes the highest order among the files."""


def import_sources(job: Job, sources: list[Source], options: ImportOptions) -> Added:
    if options.limit_vocab and job.settings.vocab is None:
        raise SettingsError("--limit-vocab needs a store with a closed vocabulary; create one with --vocab")
    if tables := [source.name for source in sources if source.is_table]:
        raise InputError(f"{tables[0]} is a table, and counts are not kept in tables; to count its text, use 'count'")
    guard = Guard(ledger.load_fingerprints(job.connection), "counts", again=options.again)
    importer = _Importer(job, options)
    importer.run(guard, sources)
    if job.is_first and options.takes_order:
        job.settings = replace(job.settings, order=importer.highest_order or Settings().order)
    for reason, size in (+importer.skipped).items():
        log.warning("skipped %s n-grams: %s", f"{size:,}", reason)
    if guard.read_names:
        ledger.add_fingerprints(job.connection, guard.fingerprints)
        ledger.record(job.connection, "import", listed(guard.read_names), adds_counts=True)
        warn_if_pruned(job)
    return Added(new_ngrams=importer.new_ngrams, skipped_ngrams=importer.skipped.total())


class _Importer:
    def __init__(self, job: Job, options: ImportOptions) -> None:
        self.highest_order = 0
        self.new_ngrams = 0
        self.skipped: Counter[str] = Counter()
        self._job = job
        self._options = options
        order = job.settings.order
        self._longer = f"longer than the order, {order}"
        self._too_long = None if options.cut else f"an n-gram is {self._longer}; skip such n-grams with --order {order}"

    def run(self, guard: Guard, sources: list[Source]) -> None:
        """Binary files are tries, and go straight in. Lines of text may come in any order, and are added up first."""
        job, settings = self._job, self._job.settings
        parse = partial(parse_lines, order=settings.order, fractional=settings.fractional, too_long=self._too_long)
        with Spool() as spool:
            corpus = Corpus(spool, job.budget)
            with closing(self._text_blocks(guard, sources)) as blocks:
                for ngrams, too_long in ordered_map(parse, gathered(blocks, job.budget.block_bytes)):
                    corpus.add(ngrams)
                    self.skipped[self._longer] += too_long
            if corpus.rows:
                corpus.settle()
                self.highest_order = max(self.highest_order, corpus.longest_row)
                aggregation = Aggregation(corpus.longest_row, settings.count_type, False, job.budget, job.progress)
                self._add(corpus.words, aggregation.batches(map(line_windows, corpus), corpus.frequency, corpus.rows))

    def _text_blocks(self, guard: Guard, sources: list[Source]) -> Generator[Block, None, None]:
        with closing(guard.unread(sources, self._job.budget.block_bytes, self._job.progress)) as inputs:
            for source, chunks, skip in inputs:
                head = b""
                while len(head) < _HEAD_BYTES and (chunk := next(chunks, b"")):
                    head += chunk
                if head.startswith((MAGIC + b"\n", MAGIC + b"\r")) or head == MAGIC:
                    self._add_binary(source.name, chain([head], chunks))
                else:
                    encoding, text = self._options.encoding, chain([head], chunks)
                    blocks = read_blocks(text, source.name, encoding, skip=skip, fault_in=fault_in_long_line)
                    for first in islice(blocks, 1):
                        refuse_other_tables(first)
                        yield first
                    yield from blocks

    def _add_binary(self, name: str, chunks: Iterable[bytes]) -> None:
        job = self._job
        with Spool() as spool:
            for chunk in chunks:
                spool.append(chunk)
            reader = BinaryReader(spool, name, self._options.encoding, job.settings.fractional)
            self.highest_order = max(self.highest_order, reader.order)

            def within_order(batch: Batch) -> Batch:
                if longer := batch.levels[job.settings.order :]:
                    if self._too_long:
                        raise InputError(f"{name}: {self._too_long}")
                    self.skipped[self._longer] += sum(int(np.count_nonzero(level.counts)) for level in longer)
                return Batch(batch.levels[: job.settings.order])

            self._add(reader.words, map(within_order, reader.batches(job.budget, job.progress)), is_sorted=False)

    def _add(self, words: Strings, batches: Iterable[Batch], *, is_sorted: bool = True) -> None:
        job = self._job
        stored, is_oov = restricted(respelled(words, Tokenizer(job.settings)), job.settings)
        if self._options.limit_vocab:
            reason = "they hold a word outside the vocabulary"
            batches = (self._only(batch, _free_of(batch, is_oov), reason) for batch in batches)
        if not (is_sorted and stored.equals(words)):
            stored, ranks = sorted_distinct(stored)
            batches = (batch.renamed(ranks) for batch in batches)
        with running_ahead(batches) as ahead:
            counts = self._intersected(Counts(stored, ahead)) if self._options.intersect else Counts(stored, ahead)
            self.new_ngrams += add_counts(job.connection, counts)

    def _intersected(self, counts: Counts) -> Counts:
        job = self._job
        word_ids = vocab.find_ids(job.connection, counts.words)
        place_among_known = np.cumsum(word_ids >= 0) - 1

        def only_stored(batch: Batch) -> Batch:
            levels = [(level.parent, word_ids[level.word]) for level in batch.levels]
            is_stored = [found for found, _ in find_levels(job.connection, levels, job.settings.count_type)]
            return self._only(batch, is_stored, "they are not in the store").renamed(place_among_known)

        return Counts(counts.words.filter(word_ids >= 0), map(only_stored, counts.batches))

    def _only(self, batch: Batch, allowed: list[Array], reason: str) -> Batch:
        """A node that stood only as the prefix of skipped n-grams goes with them."""
        wanted = []
        for depth, (level, is_allowed) in enumerate(zip(batch.levels, allowed, strict=True)):
            is_given = np.ones(level.size, bool)
            for below in batch.levels[depth + 1 : depth + 2]:
                is_given[below.parent] = level.counts[below.parent] > 0
            self.skipped[reason] += int((is_given & ~is_allowed).sum())
            wanted.append(is_given & is_allowed)
        return batch.keeping(wanted)


def _free_of(batch: Batch, is_banned: Array) -> list[Array]:
    """For each level, which n-grams hold no banned word."""
    masks = [np.ones(1, bool)]
    for level in batch.levels:
        masks.append(masks[-1][level.parent] & ~is_banned[level.word])
    return masks[1:]
