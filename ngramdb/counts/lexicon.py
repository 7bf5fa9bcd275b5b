"""One sorted list of distinct words out of many that overlap."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.base.arrays import (
    Array,
    Growing,
    GrowingStrings,
    Strings,
    as_numpy,
    bounds_of,
    concatenated,
    inverse,
    slices_of,
    sums_by,
)
from ngramdb.base.settings import Budget
from ngramdb.base.threads import ordered_map
from ngramdb.files.spool import Spool, Ticket

_PARTS_A_RUN = 32
_WORDS_A_PART = 2**17
_BYTES_LIKE_A_WORD = 8
"""This much text takes as much memory in a merge as one more short word does."""
_LEADING_BYTES = np.array([2**64 - 2 ** (64 - 8 * size) for size in range(9)], np.uint64)


class _Part(NamedTuple):
    """A range of the alphabet in one run, in the spool."""

    text: Ticket
    lengths: Ticket
    frequency: Ticket


class _Run(NamedTuple):
    """Some lists, merged."""

    ranks_of_lists: list[Ticket]
    parts: list[_Part]
    final_ranks: list[Ticket]


class Lexicon:
    """An external merge sort of word lists, so that memory holds little more than the result."""

    def __init__(self, spool: Spool, budget: Budget) -> None:
        self._spool = spool
        self._budget = budget
        self._pending: list[tuple[Strings, Array]] = []
        self._pending_words = 0
        self._runs: list[_Run] = []
        self._splitters: list[str] = []

    def add(self, words: Strings, frequency: Array) -> None:
        if self._pending_words > self._budget.pending_words:
            self._spill(*self._merge_pending())
        self._pending.append((words, frequency))
        self._pending_words += len(words) + len(concatenated(words)) // _BYTES_LIKE_A_WORD

    def finish(self) -> tuple[Strings, Array]:
        """The distinct words in the order of their bytes, and their frequencies."""
        if not self._runs:
            return self._merge_pending()
        self._spill(*self._merge_pending())
        distinct, frequencies = GrowingStrings(), Growing()
        for parts in zip(*(run.parts for run in self._runs), strict=True):
            words, frequency, ranks = _merge(list(map(self._load, parts)))
            for run, own in zip(self._runs, ranks, strict=True):
                run.final_ranks.append(self._spool.put(own + distinct.size))
            distinct.extend(words)
            frequencies.extend(frequency)
        pa.default_memory_pool().release_unused()
        return distinct.done(), frequencies.done()

    def ranks(self) -> Iterator[Array]:
        """For each list that was added, where its words stand in the result."""
        for run in self._runs:
            ranks = map(self._spool.get, run.ranks_of_lists)
            if run.final_ranks:
                ranks = map(np.concatenate(list(map(self._spool.get, run.final_ranks))).take, ranks)
            yield from ranks

    def _merge_pending(self) -> tuple[Strings, Array]:
        words, frequency, ranks = _merge(self._pending)
        self._runs.append(_Run(list(map(self._spool.put, ranks)), [], []))
        self._pending_words = 0
        return words, frequency

    def _spill(self, words: Strings, frequency: Array) -> None:
        if len(self._runs) == 1:
            self._splitters = words.take(np.arange(0, len(words), len(words) // _PARTS_A_RUN + 1)).to_pylist()
        cuts = [bisect_left(words, splitter, key=lambda word: word.as_py()) for splitter in self._splitters]
        for start, end in pairwise([0, *cuts, len(words)]):
            some = words[start:end]
            columns = (
                np.frombuffer(concatenated(some), np.uint8),
                as_numpy(pc.binary_length(some)),
                frequency[start:end],
            )
            self._runs[-1].parts.append(_Part(*map(self._spool.put, columns)))

    def _load(self, part: _Part) -> tuple[Strings, Array]:
        text, lengths, frequency = map(self._spool.get, part)
        return slices_of(text, bounds_of(lengths)), frequency


def _merge(lists: list[tuple[Strings, Array]]) -> tuple[Strings, Array, list[Array]]:
    """The distinct words, their frequencies, and each list's ranks among them. Empties `lists`, to free them early."""
    ends = np.cumsum([len(words) for words, _ in lists])
    words = pa.concat_arrays([words for words, _ in lists])
    frequency = np.concatenate([frequency for _, frequency in lists])
    lists.clear()
    words, ranks = sorted_distinct(words)
    return words, sums_by(ranks, frequency, len(words)), np.split(ranks, ends[:-1])


def sorted_distinct(words: Strings) -> tuple[Strings, Array]:
    """The distinct words in the order of their bytes, and where each given word stands among them."""
    ranks = np.empty(len(words), np.int32)
    distinct = GrowingStrings()

    def sort_part(rows: Array) -> tuple[Array, Strings, Array]:
        encoded = words.take(rows).dictionary_encode()
        order = as_numpy(pc.sort_indices(encoded.dictionary)).astype(np.int32)
        return rows, encoded.dictionary.take(order), inverse(order)[as_numpy(encoded.indices)]

    for rows, part, part_ranks in ordered_map(sort_part, _alphabetical_parts(words)):
        ranks[rows] = part_ranks + distinct.size
        distinct.extend(part)
    return distinct.done(), ranks


def _alphabetical_parts(words: Strings) -> list[Array]:
    """The rows of ranges of the alphabet, each small enough to hash and sort in the cache."""
    parts = min(len(words) // _WORDS_A_PART, 255) + 1
    if parts == 1:
        return [np.arange(len(words))]
    sample = np.sort(_leading_bytes(words.take(np.arange(0, len(words), 61))))
    splitters = sample[np.arange(1, parts) * len(sample) // parts]

    def part_of(start: int) -> Array:
        return np.searchsorted(splitters, _leading_bytes(words[start : start + _WORDS_A_PART])).astype(np.uint8)

    part = np.concatenate(list(ordered_map(part_of, range(0, len(words), _WORDS_A_PART))))
    rows = np.argsort(part, kind="stable")
    return [rows[start:end] for start, end in pairwise(bounds_of(np.bincount(part))) if end > start]


def _leading_bytes(words: Strings) -> Array:
    """Each word's first eight bytes as a big-endian integer, with zeros after a shorter word."""
    lengths = as_numpy(pc.binary_length(words))
    data = b"".join([concatenated(words), bytes(8)])
    at_every_byte: Array = np.ndarray(len(data) - 7, ">u8", data, strides=(1,))
    keys: Array = at_every_byte[bounds_of(lengths)[:-1]] & _LEADING_BYTES[np.minimum(lengths, 8)]
    return keys
