"""Sorted counts from n-grams that come in any order, in bounded memory."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ngramdb.base.arrays import Array, equal_slices
from ngramdb.base.resources import Resources
from ngramdb.counts.batch import Batch, word_columns
from ngramdb.counts.buckets import Tally
from ngramdb.counts.rows import END
from ngramdb.counts.value import Counts
from ngramdb.counts.windows import Windows
from ngramdb.files.columns import Column
from ngramdb.files.spool import Spool

type Ngrams = tuple[Sequence[Array], Array]
"""Some n-grams of one order: a column for each place in them, and their counts."""


def ngrams_of(levels: Sequence[tuple[Column, Column, Column]], resources: Resources) -> Iterator[Ngrams]:
    for order, (_, _, counts) in enumerate(levels, 1):
        for rows in equal_slices(len(counts), resources.piece_rows):
            yield word_columns(levels[:order], np.arange(rows.start, rows.stop)), counts[rows]


def sorted_batches(ngrams: Callable[[], Iterable[Ngrams]], words: int, tally: Tally) -> Generator[Batch]:
    """Adds up n-grams of that many distinct words. They may repeat, and are asked for twice."""

    def as_windows(piece: Ngrams) -> Windows:
        columns, counts = piece
        tokens = np.column_stack([*columns, np.full(len(counts), END, np.int32)]).ravel()
        return Windows(tokens, np.arange(0, len(tokens), len(columns) + 1), counts.astype(tally.dtype))

    frequency = np.zeros(words, np.int64)
    for columns, _ in ngrams():
        np.add.at(frequency, columns[0], 1)
    return tally.batches(ngrams(), as_windows, frequency)


def in_order(counts: Counts, resources: Resources) -> Counts:
    """Sorts counts that are not sorted yet."""

    def batches() -> Generator[Batch]:
        with Spool(resources.spool_bytes) as spool:
            waiting = [batch.into_spool(spool) for batch in counts.batches]

            def ngrams() -> Iterator[Ngrams]:
                for tickets in waiting:
                    yield from ngrams_of(Batch.from_spool(spool, tickets).levels, resources)

            tally = Tally(counts.settings.order, counts.settings.count_type, False, resources)
            yield from sorted_batches(ngrams, len(counts.words), tally)

    return counts if counts.is_sorted else replace(counts, batches=batches(), is_sorted=True)
