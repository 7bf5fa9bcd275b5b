"""What SRILM's `ngram-count` does: text and count files to count files and a model, with no store between."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import BinaryIO

from ngramdb.base.resources import Resources
from ngramdb.base.settings import PAUSE, Name, ReadOptions, Settings
from ngramdb.base.strings import strings
from ngramdb.base.threads import closing_generator
from ngramdb.counts.batch import used_words
from ngramdb.counts.buffered import buffered
from ngramdb.counts.formats.binary_writer import write_binary_counts
from ngramdb.counts.formats.text_writer import write_text_counts
from ngramdb.counts.from_files import CountFiles
from ngramdb.counts.from_text import count_inputs
from ngramdb.counts.in_memory import Trie
from ngramdb.counts.merging import added_up
from ngramdb.counts.sorting import in_order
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
        """Counts the inputs. For a single output the counts stream; for several they wait in a spool."""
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
            yield CountOutputs(self, self._total(all_counts or [self._no_counts()], outputs, stack))
            files.report_skipped()

    def _total(self, all_counts: list[Counts], outputs: int, stack: ExitStack) -> Callable[[], Counts]:
        """Adds the counts up. The result can be called once for each output."""
        if self.recompute:
            trie = Trie(all_counts, self.resources)
            trie.sum_from_the_top_order()
            return trie.counts
        total = added_up([in_order(counts, self.resources) for counts in all_counts], self.resources)
        stack.enter_context(closing_generator(total.batches))
        if outputs == 1:
            return lambda: total
        buffer = stack.enter_context(buffered(total, self.resources))
        return lambda: replace(buffer.counts(), statistics=total.statistics)

    def _read(self, files: CountFiles, name: Name, stack: ExitStack) -> list[Counts]:
        return list(stack.enter_context(files.read(open_each(Listing(self.reading).inputs([name]), self.resources))))

    def _no_counts(self) -> Counts:
        return Counts(self.settings, strings([]), [])


class CountOutputs:
    """A job's counts, with a method to write each kind of output."""

    def __init__(self, job: CountJob, counts: Callable[[], Counts]) -> None:
        self._job = job
        self._counts = counts

    def write_text(self, stream: BinaryIO, only_order: int | None) -> None:
        write_text_counts(stream, self._counts(), self._job.resources, only_order=only_order)

    def write_binary(self, stream: BinaryIO, only_order: int | None) -> None:
        counts = Trie([self._counts()], self._job.resources).counts_for_binary()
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
        counts, settings = self._counts(), self._job.settings
        counted = counts.words.filter(used_words(counts.batches, len(counts.words))).to_pylist()
        return sorted({PAUSE, *settings.special_words, *(settings.vocab or ()), *counted})
