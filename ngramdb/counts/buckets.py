"""Adds windows up into sorted batches, in bounded memory.

Windows are first dealt into buckets by their first words, and the buckets wait in a spool. Each bucket is then a
finished range of the trie, which any thread can add up by itself.
"""

from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ngramdb.base.allocator import release_freed_memory
from ngramdb.base.arrays import Array, bounds_of, exact_sum, slices_within
from ngramdb.base.errors import CountOverflowError
from ngramdb.base.numbers import COUNT_LIMIT
from ngramdb.base.resources import Resources
from ngramdb.counts.batch import Batch, Level
from ngramdb.counts.merging import merge_runs
from ngramdb.counts.rows import END, add_up, most_rows
from ngramdb.counts.windows import Windows
from ngramdb.files.spool import Spool, Ticket

_MOST_BUCKETS = 2**15
"""Bucket numbers fit 16 bits, which NumPy sorts by radix, with one bit left to mark a frequent word."""
_ROOM_FOR_ERROR = 4


class _DealtBlock(NamedTuple):
    """One block's windows in the spool, bucket by bucket."""

    rows: Ticket
    weights: Ticket | None
    bounds: Array


class _Slice(NamedTuple):
    """A range of the rows of a dealt block."""

    dealt: _DealtBlock
    start: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.start


class _Buckets:
    """Ranges of the sorted windows, of about equal size.

    Most words share a bucket with their neighbours. A frequent word, such as `<s>`, has several to itself, and its
    windows are divided among them by their second words.
    """

    def __init__(self, frequency: Array, rows: int) -> None:
        before = bounds_of(frequency)
        size = max(rows, 5 * int(before[-1]) // _MOST_BUCKETS + 1)
        self._frequent = np.flatnonzero(frequency > size)
        self._widths = frequency[self._frequent] // size + 1
        # How many buckets further on each word starts than the one before it.
        steps = np.zeros(len(before), np.uint16)
        steps[before[:-1].searchsorted(np.arange(size, before[-2:][0] + 1, size))] = 1
        steps[self._frequent] = 1
        steps[self._frequent + 1] = self._widths
        first = np.cumsum(steps, dtype=np.uint16, out=steps)
        self.count = int(first[-1]) + 1
        self.of_frequent_words = {
            int(first[word]): (int(word), int(first[word]) + int(width))
            for word, width in zip(self._frequent, self._widths, strict=True)
        }
        """Maps a frequent word's first bucket to the word and the end of its buckets."""
        self._width_by_first = np.zeros(self.count, np.float32)
        self._width_by_first[first[self._frequent]] = self._widths - 0.01
        self._first = first
        self._first[self._frequent] += _MOST_BUCKETS
        self._share_before = np.divide(before, max(before[-1], 1), out=np.empty(len(before), np.float32))
        self._share_before[END] = 0  # It sorts first.

    def forget_the_words(self) -> None:
        """Frees the tables that only `of` needs."""
        words = len(self._first)
        del self._first, self._share_before
        release_freed_memory(words)

    def of(self, windows: Windows) -> Array:
        bucket = self._first.take(windows.tokens.take(windows.starts))
        frequent = np.flatnonzero(bucket >= _MOST_BUCKETS)
        first = bucket.take(frequent) - _MOST_BUCKETS
        share = self._share_before.take(windows.tokens.take(windows.starts.take(frequent) + 1))
        bucket[frequent] = first + (share * self._width_by_first.take(first)).astype(np.uint16)
        return bucket.astype(np.uint8) if self.count <= 256 else bucket


@dataclass(frozen=True)
class Tally:
    """Adds windows up into the counts of n-grams."""

    order: int
    dtype: type[int] | type[float]
    with_prefixes: bool
    """Whether a window counts for each of its prefixes, as in text, or only for itself, as in a count file."""
    resources: Resources

    def batches[Block](
        self, blocks: Iterable[Block], windows_of: Callable[[Block], Windows], frequency: Array
    ) -> Generator[Batch]:
        """Adds up the blocks' windows into sorted batches. Empty batches mark where the work may stop.

        `frequency` is about how many windows start with each word.
        """
        most = min(_ROOM_FOR_ERROR * self.resources.batch_rows(self.order), most_rows(len(frequency)))
        buckets = _Buckets(frequency, most // _ROOM_FOR_ERROR)
        del frequency  # As long as the vocabulary, like the buckets' own tables.
        with Spool(2 * self.resources.spool_bytes) as spool:
            all_dealt = []
            for dealt in self.resources.map(lambda block: self._deal(windows_of(block), buckets, spool), blocks):
                all_dealt.append(dealt)
                yield Batch([])
            buckets.forget_the_words()
            add_up_bucket = partial(self._add_up_bucket, all_dealt, most, spool)
            frequent_word_ends = 0
            for bucket, batches in enumerate(self.resources.map(add_up_bucket, range(buckets.count))):
                if self.with_prefixes and bucket in buckets.of_frequent_words:
                    # A node's whole count must come before its children, so it is added up ahead of its buckets.
                    word, frequent_word_ends = buckets.of_frequent_words[bucket]
                    yield self._unigram(word, _slices_of(all_dealt, bucket, frequent_word_ends), spool)
                for batch in batches:
                    if bucket < frequent_word_ends:
                        batch.levels[0] = batch.levels[0]._replace(counts=np.zeros(1, self.dtype))
                    yield batch
                self.resources.progress("counting", bucket + 1, buckets.count)

    def _deal(self, windows: Windows, buckets: _Buckets, spool: Spool) -> _DealtBlock:
        bucket = buckets.of(windows)
        order = np.argsort(bucket, kind="stable")
        rows = windows._replace(starts=windows.starts.take(order)).rows(self.order)
        weights = None if windows.weights is None else spool.put(windows.weights.take(order))
        bounds = np.append(
            np.searchsorted(bucket, np.arange(buckets.count, dtype=bucket.dtype), sorter=order), len(order)
        )
        return _DealtBlock(spool.put(rows), weights, bounds.astype(np.int32))

    def _add_up_bucket(self, all_dealt: list[_DealtBlock], most: int, spool: Spool, bucket: int) -> Iterable[Batch]:
        groups = _in_groups(_slices_of(all_dealt, bucket, bucket + 1), most)
        batches = (self._add_up(slices, spool) for slices in groups)
        return merge_runs(batches, self.resources) if len(groups) > 1 else list(batches)

    def _add_up(self, slices: list[_Slice], spool: Spool) -> Batch:
        rows = np.concatenate([spool.get(dealt.rows, start, end) for dealt, start, end in slices])
        weights = [spool.get(dealt.weights, start, end) for dealt, start, end in slices if dealt.weights]
        batch = add_up(rows, np.concatenate(weights) if weights else None, with_prefixes=self.with_prefixes)
        return batch.with_counts([level.counts.astype(self.dtype, copy=False) for level in batch.levels])

    def _unigram(self, word: int, slices: list[_Slice], spool: Spool) -> Batch:
        count = sum(
            exact_sum(spool.get(dealt.weights, start, end)) if dealt.weights else end - start
            for dealt, start, end in slices
        )
        if count >= COUNT_LIMIT:
            raise CountOverflowError
        return Batch([Level(np.zeros(1, np.int64), np.array([word]), np.array([count], self.dtype))] if slices else [])


def _slices_of(all_dealt: list[_DealtBlock], first_bucket: int, end_bucket: int) -> list[_Slice]:
    slices = (_Slice(dealt, dealt.bounds.item(first_bucket), dealt.bounds.item(end_bucket)) for dealt in all_dealt)
    return [slice_ for slice_ in slices if slice_.size]


def _in_groups(slices: list[_Slice], most: int) -> list[list[_Slice]]:
    """Regroups the rows into groups of at most `most`. As a rule one group holds them all."""
    pieces = [
        _Slice(dealt, *piece) for dealt, start, end in slices for piece in pairwise([*range(start, end, most), end])
    ]
    return [pieces[group] for group in slices_within(np.array([piece.size for piece in pieces], np.int64), most)]
