"""One sorted list of distinct words out of many that overlap."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise, zip_longest
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.base.allocator import release_freed_memory
from ngramdb.base.arrays import Array, Growing, bounds_of, inverse, sums_by
from ngramdb.base.resources import Resources
from ngramdb.base.strings import (
    GrowingStrings,
    Strings,
    as_numpy,
    byte_lengths,
    concatenated,
    find_among_sorted,
    place_among_sorted,
    slices_of,
    strings,
    take,
)
from ngramdb.files.spool import Spool, Ticket

_RANGES_A_RUN = 32
_WORDS_A_RANGE = 2**16
_BYTES_AN_ENTRY = 8
_LEADING_BYTES = np.array([2**64 - 2 ** (64 - 8 * size) for size in range(9)], np.uint64)


class _SpilledRange(NamedTuple):
    """A range of the alphabet in one run, in the spool."""

    text: Ticket
    lengths: Ticket
    frequency: Ticket


@dataclass
class _MergeRun:
    """Some word lists, merged. The result is spilled as `ranges`, or else is the first list of the next run."""

    ranks_of_lists: list[Ticket]
    ranges: list[_SpilledRange] = field(default_factory=list)
    final_ranks: list[Ticket] = field(default_factory=list)


class Lexicon:
    """An external merge sort of word lists, so that memory holds little more than the result."""

    def __init__(self, spool: Spool, resources: Resources) -> None:
        self._spool = spool
        self._resources = resources
        self._pending: list[tuple[Strings, Array]] = []
        self._pending_bytes = 0
        self._runs: list[_MergeRun] = []
        self._splitters: list[str] = []

    def add(self, words: Strings, frequency: Array) -> None:
        if self._pending_bytes > self._resources.word_list_bytes:
            before, merged = self._pending_bytes, self._merge_pending()
            # Where the lists mostly repeat each other, spilling would keep the same words many times over.
            if _size(merged[0]) * 3 < before:
                self._hold(*merged)
            else:
                self._spill(*merged)
            release_freed_memory(before)
        self._hold(words, frequency)

    def finish(self) -> tuple[Strings, Array]:
        """Returns the distinct words in the order of their bytes, and their frequencies."""
        words, frequency = self._merge_pending()
        if any(run.ranges for run in self._runs):
            self._spill(words, frequency)
            words, frequency = self._merge_spilled()
        for later, earlier in pairwise(reversed(self._runs)):
            if not earlier.ranges:
                earlier.final_ranks = [self._spool.put(next(self._ranks_in(later)))]
                del later.ranks_of_lists[0]
        release_freed_memory(len(words))
        return words, frequency

    def ranks(self) -> Iterator[Array]:
        """For each list that was added, where its words stand in the result."""
        for run in self._runs:
            yield from self._ranks_in(run)

    def _ranks_in(self, run: _MergeRun) -> Iterator[Array]:
        ranks = map(self._spool.get, run.ranks_of_lists)
        return (
            map(np.concatenate(list(map(self._spool.get, run.final_ranks))).take, ranks) if run.final_ranks else ranks
        )

    def _hold(self, words: Strings, frequency: Array) -> None:
        self._pending.append((words, frequency))
        self._pending_bytes += _size(words)

    def _merge_pending(self) -> tuple[Strings, Array]:
        words, frequency, ranks = self._merge(self._pending)
        self._runs.append(_MergeRun(list(map(self._spool.put, ranks))))
        self._pending_bytes = 0
        return words, frequency

    def _merge_spilled(self) -> tuple[Strings, Array]:
        distinct, frequencies = GrowingStrings(), Growing()
        spilled = [run for run in self._runs if run.ranges]
        for ranges in zip(*(run.ranges for run in spilled), strict=True):
            words, frequency, ranks = self._merge(list(map(self._load, ranges)))
            for run, run_ranks in zip(spilled, ranks, strict=True):
                run.final_ranks.append(self._spool.put(run_ranks + distinct.size))
            distinct.extend(words)
            frequencies.extend(frequency)
        return distinct.done(), frequencies.done()

    def _merge(self, lists: list[tuple[Strings, Array]]) -> tuple[Strings, Array, list[Array]]:
        """Merges and empties `lists`. Returns the distinct words, their frequencies, and each list's ranks."""
        words, ranks = merge_word_lists([words for words, _ in lists], self._resources)
        frequency = sums_by(np.concatenate(ranks), np.concatenate([counts for _, counts in lists]), len(words))
        lists.clear()
        return words, frequency, ranks

    def _spill(self, words: Strings, frequency: Array) -> None:
        if not any(run.ranges for run in self._runs):
            self._splitters = words.take(np.arange(0, len(words), len(words) // _RANGES_A_RUN + 1)).to_pylist()
        cuts = [place_among_sorted(words, splitter) for splitter in self._splitters]
        for start, end in pairwise([0, *cuts, len(words)]):
            in_range = words[start:end]
            columns = np.frombuffer(concatenated(in_range), np.uint8), byte_lengths(in_range), frequency[start:end]
            self._runs[-1].ranges.append(_SpilledRange(*map(self._spool.put, columns)))

    def _load(self, spilled: _SpilledRange) -> tuple[Strings, Array]:
        text, lengths, frequency = map(self._spool.get, spilled)
        return slices_of(text, bounds_of(lengths)), frequency


def merge_word_lists(lists: list[Strings], resources: Resources) -> tuple[Strings, list[Array]]:
    """The distinct words in the order of their bytes, and where each list's words stand among them."""
    words = pa.concat_arrays(lists) if len(lists) > 1 else lists[0]
    ranks = np.empty(len(words), np.int32)
    distinct = GrowingStrings()

    def sort_range(rows: Array) -> tuple[Array, Strings, Array]:
        encoded = take(words, rows).dictionary_encode()
        order = as_numpy(pc.sort_indices(encoded.dictionary)).astype(np.int32)
        return rows, encoded.dictionary.take(order), inverse(order).take(as_numpy(encoded.indices))

    ranges = _alphabetical_ranges(words, resources)
    for rows, in_range, range_ranks in (resources.map if len(ranges) > 1 else map)(sort_range, ranges):
        ranks[rows] = range_ranks + distinct.size
        distinct.extend(in_range)
    return distinct.done(), np.split(ranks, np.cumsum([len(word_list) for word_list in lists[:-1]], dtype=int))


def with_a_few_more(words: Strings, others: Sequence[str]) -> tuple[Strings, Array]:
    """Inserts `others` into sorted words. Also returns the new index of each of `words`."""
    missing = sorted({word for word, at in zip(others, find_among_sorted(words, others), strict=True) if at < 0})
    places = [place_among_sorted(words, word) for word in missing]
    between = [words[start:end] for start, end in pairwise([0, *places, len(words)])]
    pieces = chain.from_iterable(zip_longest(between, (strings([word]) for word in missing), fillvalue=words[:0]))
    shifts = np.repeat(np.arange(len(between), dtype=np.int32), list(map(len, between)))
    return pa.concat_arrays(list(pieces)), np.arange(len(words), dtype=np.int32) + shifts


def _size(words: Strings) -> int:
    return len(concatenated(words)) + _BYTES_AN_ENTRY * len(words)


def _alphabetical_ranges(words: Strings, resources: Resources) -> list[Array]:
    """Groups the words' indexes by ranges of the alphabet, each small enough to hash and sort in the cache."""
    ranges = min(len(words) // _WORDS_A_RANGE, 255) + 1
    if ranges == 1:
        return [np.arange(len(words))]
    sample = np.sort(_leading_bytes(words.take(np.arange(0, len(words), 61))))
    splitters = sample[np.arange(1, ranges) * len(sample) // ranges]

    def range_of(start: int) -> Array:
        return np.searchsorted(splitters, _leading_bytes(words[start : start + _WORDS_A_RANGE])).astype(np.uint8)

    range_numbers = np.concatenate(list(resources.map(range_of, range(0, len(words), _WORDS_A_RANGE))))
    rows = np.argsort(range_numbers, kind="stable")
    return [rows[start:end] for start, end in pairwise(bounds_of(np.bincount(range_numbers))) if end > start]


def _leading_bytes(words: Strings) -> Array:
    """Each word's first eight bytes as a big-endian integer, with zeros after a shorter word."""
    lengths = byte_lengths(words)
    data = b"".join([concatenated(words), bytes(8)])
    at_every_byte: Array = np.ndarray(len(data) - 7, ">u8", data, strides=(1,))
    keys: Array = at_every_byte[bounds_of(lengths)[:-1]] & _LEADING_BYTES[np.minimum(lengths, 8)]
    return keys
