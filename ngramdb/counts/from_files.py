"""Counts from SRILM's count files, and from count tables."""

import logging
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice
from threading import Lock
from typing import cast

import numpy as np

from ngramdb.base.arrays import bounds_of
from ngramdb.base.errors import InputError, SettingsError
from ngramdb.base.resources import Resources
from ngramdb.base.settings import PLAIN_READING, ReadOptions, Settings
from ngramdb.base.strings import Strings
from ngramdb.counts.batch import Batch
from ngramdb.counts.buckets import Tally
from ngramdb.counts.corpus import Corpus
from ngramdb.counts.filters import limited
from ngramdb.counts.formats.binary_reader import BinaryReader, is_binary
from ngramdb.counts.formats.table_reader import table_lines
from ngramdb.counts.formats.text_reader import fault_in_long_line, parse_lines, refuse_other_tables
from ngramdb.counts.lexicon import merge_word_lists
from ngramdb.counts.value import Counts
from ngramdb.counts.windows import line_windows
from ngramdb.files.blocks import Block, gathered
from ngramdb.files.opening import peeked
from ngramdb.files.spool import Spool, TemporaryBytes
from ngramdb.text.inputs.input import Opened
from ngramdb.text.sentences import respelled
from ngramdb.text.tables.table import Rows
from ngramdb.text.tokenizer import Tokenizer
from ngramdb.text.vocabulary import in_vocabulary

log = logging.getLogger(__name__)
_HEAD_BYTES = 2**16
"""A file's kind is told from this much, whatever the size of a block."""


@dataclass
class CountFiles:
    """Reads count files, and keeps a tally of the n-grams that it skips."""

    settings: Settings
    resources: Resources
    reading: ReadOptions = PLAIN_READING
    cut: bool = False
    """Whether n-grams that are longer than the order are skipped. Otherwise they are an error."""
    limit_vocab: bool = False
    """Whether n-grams with a word outside the vocabulary are skipped. Otherwise it becomes the unknown word."""
    respell: Callable[[Strings], Strings] | None = None
    """A last change to the words, once they are in the store's spelling."""
    highest_order: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    """How many n-grams were skipped for each reason. It is complete once the batches have been taken."""
    _lock: Lock = field(default_factory=Lock)

    @contextmanager
    def read(self, inputs: Generator[Opened]) -> Iterator[Iterator[Counts]]:
        """Gives the counts of each binary file, unsorted; and then those of all text files, added up."""
        if self.limit_vocab and self.settings.vocab is None:
            raise SettingsError("--limit-vocab needs a store with a closed vocabulary; create one with --vocab")
        with Spool(self.resources.spool_bytes) as spool, TemporaryBytes() as copies, ExitStack() as cleanup:
            corpus, binary_files = Corpus(spool, self.resources), list[BinaryReader]()
            with closing(inputs):
                self._read_lines(self._text_blocks(inputs, binary_files, copies), corpus)
            self.highest_order = max([corpus.longest_line, *(reader.order for reader in binary_files)])
            of_lines = [self._of_lines(corpus, cleanup)] if corpus.lines else []
            yield map(self._in_vocabulary, chain(map(self._of_binary, binary_files), of_lines))

    def note_skipped(self, reason: str, ngrams: int) -> None:
        with self._lock:  # Each part of a store has its own thread.
            self.skipped[reason] += ngrams

    def report_skipped(self) -> None:
        for reason, ngrams in (+self.skipped).items():
            log.warning("skipped %s n-grams: %s", f"{ngrams:,}", reason)

    def _text_blocks(
        self, inputs: Iterable[Opened], binary: list[BinaryReader], copies: TemporaryBytes
    ) -> Iterator[Block | Rows]:
        """Yields the lines of text files and tables. Binary files go into `binary`, as they are not read in order."""
        for opened in inputs:
            file = opened.input
            if file.is_kaldi_table:
                raise InputError(f"{file.name} is a table, and counts are not kept in tables; count its text instead")
            if self.reading.columns is not None:
                yield from table_lines(opened, self.reading)
                continue
            head, chunks = peeked(opened.chunks, _HEAD_BYTES)
            if is_binary(head):
                copy = copies.copy(chunks)
                binary.append(BinaryReader(copy, file.name, self.reading.encoding, self.settings.fractional))
                continue
            blocks = opened._replace(chunks=chunks).blocks(self.reading, fault_in_long_line)
            first = list(islice(blocks, 1))
            if first:
                refuse_other_tables(first[0])
            yield from chain(first, blocks)

    def _read_lines(self, blocks: Iterable[Block | Rows], corpus: Corpus) -> None:
        too_long = None if self.cut else self._too_long
        parse = partial(parse_lines, order=self.settings.order, fractional=self.settings.fractional, too_long=too_long)
        if self.reading.columns is None:
            blocks = gathered(cast(Iterable[Block], blocks), self.resources.block_bytes)
        with closing(self.resources.map(parse, blocks)) as parsed:
            for lines, longer in parsed:
                corpus.add(lines, tallied=lines.ids.take(bounds_of(lines.lengths)[:-1]))
                self.skipped[self._longer] += longer

    def _of_lines(self, corpus: Corpus, cleanup: ExitStack) -> Counts:
        corpus.sort_words()
        corpus.rename(self._stored_spelling(corpus.words))
        tally = Tally(corpus.longest_line, self.settings.count_type, False, self.resources)
        batches = cleanup.enter_context(closing(tally.batches(corpus, line_windows, corpus.frequency)))
        return Counts(self.settings, corpus.words, batches)

    def _of_binary(self, reader: BinaryReader) -> Counts:
        file_words, file_batches = reader.read(self.resources)
        words, (ranks,) = merge_word_lists([self._stored_spelling(file_words)], self.resources)
        batches = (self._within_order(batch, reader.name).renamed(ranks).merged() for batch in file_batches)
        return Counts(self.settings, words, batches, is_sorted=False)

    def _stored_spelling(self, words: Strings) -> Strings:
        """Spells the words as the store does.

        Words that are to be skipped stay as they are, so that they can be told from the unknown word itself.
        """
        settings = replace(self.settings, vocab=None) if self.limit_vocab else self.settings
        stored = in_vocabulary(respelled(words, Tokenizer(settings)), settings)[0]
        return self.respell(stored) if self.respell else stored

    def _in_vocabulary(self, counts: Counts) -> Counts:
        if not self.limit_vocab:
            return counts
        is_oov = in_vocabulary(counts.words, self.settings)[1]
        return limited(counts, ~is_oov, partial(self.note_skipped, "they hold a word outside the vocabulary"))

    def _within_order(self, batch: Batch, name: str) -> Batch:
        if longer := batch.levels[self.settings.order :]:
            if not self.cut:
                raise InputError(f"{name}: {self._too_long}")
            self.skipped[self._longer] += sum(int(np.count_nonzero(level.counts)) for level in longer)
        return Batch(batch.levels[: self.settings.order])

    @property
    def _longer(self) -> str:
        return f"longer than the order, {self.settings.order}"

    @property
    def _too_long(self) -> str:
        return f"an n-gram is {self._longer}; skip such n-grams with --order {self.settings.order}"
