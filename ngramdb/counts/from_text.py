"""Counts from sentences."""

from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial

from ngramdb.base.arrays import place_among_sorted
from ngramdb.base.resources import Resources
from ngramdb.base.results import Statistics
from ngramdb.base.settings import BOS, EOS, Name, Reading, Settings
from ngramdb.counts.buckets import Tally
from ngramdb.counts.corpus import Corpus
from ngramdb.counts.value import Counts
from ngramdb.counts.windows import Marks, sentence_windows, with_overlaps
from ngramdb.files.spool import Spool
from ngramdb.text.inputs import open_each
from ngramdb.text.pipeline import read_sentences, text_inputs
from ngramdb.text.sentences import Sentences
from ngramdb.text.vocabulary import in_vocabulary


@contextmanager
def count_blocks(
    blocks: Generator[Sentences, None, None], settings: Settings, resources: Resources
) -> Iterator[Counts]:
    """All the text is read before the block begins. It is added up as the batches are taken."""
    with Spool(resources.spool_bytes) as spool:
        corpus = Corpus(spool, resources)
        with closing(blocks):
            for block in blocks:
                corpus.add(block)
        corpus.sort_words(extra_words=(BOS, EOS))

        words, is_oov = in_vocabulary(corpus.words, settings)
        oovs = int(corpus.frequency[is_oov].sum())
        corpus.rename(words)

        bos, eos = (place_among_sorted(corpus.words, mark) for mark in (BOS, EOS))
        frequency = corpus.frequency
        statistics = Statistics(corpus.lines, int(frequency.sum() - frequency[[bos, eos]].sum()), oovs)
        frequency[[bos, eos]] += [corpus.lines * settings.sos, corpus.lines * settings.eos]

        marks = Marks(bos if settings.sos else None, eos if settings.eos else None)
        windows_of = partial(sentence_windows, marks=marks, order=settings.order)
        tally = Tally(settings.order, settings.count_type, True, resources)
        with closing(tally.batches(with_overlaps(corpus, settings.order), windows_of, frequency)) as batches:
            yield Counts(settings, corpus.words, batches, statistics)


def count_inputs(
    names: list[Name], settings: Settings, reading: Reading, resources: Resources
) -> AbstractContextManager[Counts]:
    """All the text of these files, for a job that keeps nothing. A file that is named twice is read once."""
    inputs = list({own.path or object(): own for own in text_inputs(names, reading)}.values())
    sentences = read_sentences(open_each(inputs, resources), settings, reading, resources, cut_lines=True)
    return count_blocks(sentences, settings, resources)
