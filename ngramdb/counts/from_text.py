"""Counts from sentences."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial

from ngramdb.base.arrays import Array
from ngramdb.base.resources import Resources
from ngramdb.base.results import Statistics
from ngramdb.base.settings import BOS, EOS, Name, ReadOptions, Settings
from ngramdb.base.strings import Strings, place_among_sorted
from ngramdb.counts.batch import Batch
from ngramdb.counts.buckets import Tally
from ngramdb.counts.corpus import Corpus
from ngramdb.counts.value import Counts
from ngramdb.counts.windows import Marks, sentence_windows, with_overlaps
from ngramdb.files.spool import Spool
from ngramdb.text.inputs.input import open_each
from ngramdb.text.pipeline import read_sentences, text_inputs
from ngramdb.text.sentences import Sentences
from ngramdb.text.vocabulary import are_marks, in_vocabulary


@contextmanager
def count_blocks(
    blocks: Generator[Sentences],
    settings: Settings,
    resources: Resources,
    respell: Callable[[Strings], Strings] | None = None,
) -> Iterator[Counts]:
    """Counts sentences. All are read on entering the context, and are added up as the batches are taken."""
    with Spool(resources.spool_bytes) as spool:
        corpus = Corpus(spool, resources)
        with closing(blocks):
            for block in blocks:
                corpus.add(block)
        corpus.sort_words(extra_words=(BOS, EOS))

        words, is_oov = in_vocabulary(corpus.words, settings)
        by_input = corpus.statistics(are_marks(words), is_oov)
        corpus.rename(respell(words) if respell else words)

        marks = Marks.of(settings, *(place_among_sorted(corpus.words, mark) for mark in (BOS, EOS)))
        batches = add_up_sentences(corpus, marks.added_to(corpus.frequency, corpus.lines), marks, settings, resources)
        del corpus.frequency, is_oov  # With millions of words, they are worth freeing.
        with closing(batches):
            statistics = sum(by_input.values(), Statistics())
            yield Counts(settings, corpus.words, batches, statistics, text=corpus, by_input=by_input)


def add_up_sentences(
    blocks: Iterable[Sentences], frequency: Array, marks: Marks, settings: Settings, resources: Resources
) -> Generator[Batch]:
    """Counts sentences into batches that are sorted by the blocks' word ids. `frequency` has each id's."""
    windows_of = partial(sentence_windows, marks=marks, order=settings.order)
    tally = Tally(settings.order, settings.count_type, True, resources)
    return tally.batches(with_overlaps(blocks, settings.order), windows_of, frequency)


def count_inputs(
    names: list[Name], settings: Settings, reading: ReadOptions, resources: Resources
) -> AbstractContextManager[Counts]:
    """Counts all the text of these files, for a job that keeps nothing. A file that is named twice is read once."""
    inputs = list({input_.identity: input_ for input_ in text_inputs(names, reading)}.values())
    sentences = read_sentences(open_each(inputs, resources), settings, reading, resources, cut_lines=True)
    return count_blocks(sentences, settings, resources)
