"""Counts that can be read again, range by range, so that all parts of a store can be written at once."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.cuts import Cut, Range, Sample
from ngramdb.base.resources import Resources
from ngramdb.base.strings import Strings, find_among_sorted, place_among_sorted
from ngramdb.base.threads import closing_generator
from ngramdb.counts.batch import Batch, Level, Path, used_words, word_columns
from ngramdb.counts.value import Counts, with_repeats
from ngramdb.files.spool import Spool, Ticket

_AFTER_EVERY_WORD = 2**31 - 1
_EVERYTHING = Range()


class _SpooledBatch(NamedTuple):
    first: Path
    last: Path
    tickets: list[list[Ticket]]


class BufferedCounts:
    """Counts that wait in a spool. Without one they are all in memory, and can be pickled."""

    def __init__(self, counts: Counts, spool: Spool | None = None) -> None:
        self.nodes = 0
        self._settings, self._words, self._is_sorted = counts.settings, counts.words, counts.is_sorted
        self._spool = spool or Spool(sys.maxsize)
        self._batches: list[_SpooledBatch] = []
        with closing_generator(counts.batches) as batches:
            for batch, repeats in with_repeats(batches):
                first = batch.first_path[: 2 if repeats and counts.is_sorted else 1]
                tickets = Batch(list(map(_narrowed, batch.levels))).into_spool(self._spool)
                self._batches.append(_SpooledBatch(first, batch.last_path, tickets))
                self.nodes += len(batch)

    def __sizeof__(self) -> int:
        return self._spool.bytes_in_memory + int(self._words.nbytes)

    def counts(self, wanted: Range = _EVERYTHING) -> Counts:
        """The counts in the range, over only the words that they use, and without statistics."""
        is_used = used_words(self._within(wanted), len(self._words))
        new_ids, count_type = np.cumsum(is_used, dtype=np.int32) - 1, self._settings.count_type
        batches = (
            batch.renamed(new_ids).with_counts([level.counts.astype(count_type) for level in batch.levels])
            for batch in self._within(wanted)
        )
        return Counts(self._settings, self._words.filter(is_used), batches, is_sorted=self._is_sorted)

    def samples(self, how_many: int, seed: int = 0) -> list[Sample]:
        """Picks one n-gram at random from each of `how_many` equal stretches."""
        step = max(self.nodes / how_many, 1)
        stretches = np.arange(min(how_many, self.nodes))
        picks = ((stretches + np.random.default_rng(seed).random(len(stretches))) * step).astype(np.int64)
        samples: list[Sample] = []
        for spooled in self._batches:
            levels = Batch.from_spool(self._spool, spooled.tickets).levels
            for order, level in enumerate(levels, 1):
                rows, picks = picks[picks < level.size], picks[picks >= level.size] - level.size
                columns = (self._words.take(ids).to_pylist() for ids in word_columns(levels[:order], rows)[:2])
                samples += [(start, step) for start in zip(*columns, strict=True)]
        return samples

    def _within(self, wanted: Range) -> Iterator[Batch]:
        before = last_path_before(self._words, wanted.start)
        last = (_AFTER_EVERY_WORD,) if wanted.end is None else last_path_before(self._words, wanted.end)
        for spooled in self._batches:
            if spooled.last > before and spooled.first <= last:
                batch = Batch.from_spool(self._spool, spooled.tickets)
                if spooled.first[:1] <= before:
                    batch = batch.split_after(before)[1]
                if spooled.last > last:
                    batch = batch.split_after(last)[0]
                if batch.last_path > before:  # Otherwise it has nothing but a prefix from an earlier range.
                    yield batch


def last_path_before(words: Strings, cut: Cut) -> Path:
    """The last possible path before the cut, in ids of these sorted words. They may lack the cut's words."""
    if len(cut) > 1 and (first := find_among_sorted(words, cut[:1])[0]) >= 0:
        return first, place_among_sorted(words, cut[1]) - 1, _AFTER_EVERY_WORD
    return (place_among_sorted(words, cut[0]) if cut else 0) - 1, _AFTER_EVERY_WORD


@contextmanager
def buffered(counts: Counts, resources: Resources) -> Iterator[BufferedCounts]:
    with Spool(2 * resources.spool_bytes) as spool:
        yield BufferedCounts(counts, spool)


def _narrowed(level: Level) -> Level:
    """Copies the level into the smallest types, which as a rule take 9 to 12 bytes a node."""
    counts: Array = level.counts
    count_type = counts.dtype if counts.dtype.kind == "f" else np.min_scalar_type(-int(counts.max()) - 1)
    return Level(level.parent.astype(np.int32), level.word.astype(np.int32), counts.astype(count_type))
