"""What SRILM's `ngram-count` does: text and count files to count files and a model, with no store between."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO

from ngramdb.base.resources import Resources
from ngramdb.base.settings import PAUSE, Name, ReadOptions, Settings
from ngramdb.base.strings import strings
from ngramdb.counts.formats.binary_writer import write_binary_counts
from ngramdb.counts.formats.text_writer import write_text_counts
from ngramdb.counts.from_files import CountFiles
from ngramdb.counts.from_text import count_inputs
from ngramdb.counts.in_memory import Trie
from ngramdb.counts.value import Counts
from ngramdb.lm.options import Recipe
from ngramdb.text.inputs.input import open_each
from ngramdb.text.inputs.listing import Listing
lazy from ngramdb.lm.estimate.estimator import estimate
lazy from ngramdb.lm.estimate.words import in_model_words, most_ngrams_of_a_text
lazy from ngramdb.lm.formats.arpa_writer import write_arpa
lazy from ngramdb.lm.workspace import Workspace


@dataclass(frozen=True)
class CountJob:
    settings: Settings
    reading: ReadOptions
    resources: Resources
    text: Name | None = None
    count_file: Name | None = None
    intersect: Name | None = None
    """A count file that lists the only n-grams to take from `count_file`."""
    limit_vocab: bool = False
    recompute: bool = False

    @contextmanager
    def counted(self, outputs: int) -> Iterator[CountOutputs]:
        """Counts the inputs. For a single output the counts stream, if they can; otherwise they stay in memory."""
        files = CountFiles(self.settings, self.resources, cut=True, limit_vocab=self.limit_vocab)
        with ExitStack() as stack:
            all_counts = [] if self.count_file is None else self._read(files, self.count_file, stack)
            if self.intersect is not None:
                listed = Trie([self._no_counts(), *self._read(files, self.intersect, stack)], self.resources)
                note_skipped = partial(files.note_skipped, "they are not in the file of -intersect")
                all_counts = [listed.zeroed(), *(listed.intersected(counts, note_skipped) for counts in all_counts)]
            if self.text is not None:
                all_counts.append(
                    stack.enter_context(count_inputs([self.text], self.settings, self.reading, self.resources))
                )
            counted = CountOutputs(self, all_counts or [self._no_counts()])
            if outputs > 1 or len(all_counts) != 1 or not all_counts[0].is_sorted or self.recompute:
                counted.keep_in_memory()
            yield counted
            files.report_skipped()

    def _read(self, files: CountFiles, name: Name, stack: ExitStack) -> list[Counts]:
        return list(stack.enter_context(files.read(open_each(Listing(self.reading).inputs([name]), self.resources))))

    def _no_counts(self) -> Counts:
        return Counts(self.settings, strings([]), [])


class CountOutputs:
    """A job's counts, with a method to write each kind of output."""

    def __init__(self, job: CountJob, all_counts: list[Counts]) -> None:
        self._job = job
        self._all_counts = all_counts
        self._trie: Trie | None = None

    def keep_in_memory(self) -> Trie:
        if self._trie is None:
            self._trie = Trie(self._all_counts, self._job.resources)
            if self._job.recompute:
                self._trie.sum_from_the_top_order()
        return self._trie

    def write_text(self, stream: BinaryIO, only_order: int | None) -> None:
        write_text_counts(stream, self._counts(), self._job.resources, only_order=only_order)

    def write_binary(self, stream: BinaryIO, only_order: int | None) -> None:
        counts = self.keep_in_memory().counts_for_binary()
        write_binary_counts(stream, counts, self._job.resources, only_order=only_order)

    def write_model(self, stream: BinaryIO, recipe: Recipe) -> None:
        job = self._job
        is_plain_text = job.count_file is None and not job.recompute
        with Workspace(job.resources) as workspace:
            counts = self._counts()
            workspace.most_ngrams = most_ngrams_of_a_text(counts) if is_plain_text else None
            model = estimate(in_model_words(counts, recipe, workspace), recipe, "text" if is_plain_text else "unknown")
        write_arpa(stream, model)

    def vocabulary(self) -> list[str]:
        trie, settings = self.keep_in_memory(), self._job.settings
        counted = trie.words.filter(trie.is_used()).to_pylist()
        return sorted({PAUSE, *settings.special_words, *(settings.vocab or ()), *counted})

    def _counts(self) -> Counts:
        return self._trie.counts() if self._trie else self._all_counts[0]
