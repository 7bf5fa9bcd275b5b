"""Text that a store keeps: sentences as the store's word ids, each with the portion that it came from."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ngramdb.base.arrays import Array, Groups, bounds_of, ranges, run_starts, search
from ngramdb.base.resources import Resources
from ngramdb.base.settings import Settings
from ngramdb.base.strings import strings
from ngramdb.counts.batch import Batch
from ngramdb.counts.windows import Marks
from ngramdb.files.spool import Spool, Ticket
from ngramdb.text.sentences import Sentences
lazy from ngramdb.counts.from_text import add_up_sentences


class Kept(NamedTuple):
    """Whole sentences, none of them blank."""

    ids: Array
    lengths: Array
    portions: Array
    weights: Array | None = None

    def select(self, is_wanted: Array) -> Kept:
        """Returns the wanted sentences; the very same block if that is all."""
        if is_wanted.all():
            return self
        weights = None if self.weights is None else self.weights[is_wanted]
        return Kept(
            self.ids[np.repeat(is_wanted, self.lengths)], self.lengths[is_wanted], self.portions[is_wanted], weights
        )

    def tally(self, word_ids: Iterable[int]) -> Array:
        """How often these words stand in each sentence."""
        places = np.flatnonzero(np.isin(self.ids, list(word_ids)))
        return np.diff(np.searchsorted(places, bounds_of(self.lengths)))

    def sums_by_portion(self, *columns: Array) -> Iterator[tuple[int, list[Any]]]:
        """Adds up values that each sentence has, by portion. A portion may come more than once."""
        starts = run_starts(self.portions)
        sums = np.add.reduceat(np.column_stack(columns), starts)
        return zip(self.portions.take(starts).tolist(), sums.tolist(), strict=True)

    def as_sentences(self) -> Sentences:
        return Sentences(strings([]), self.ids, self.lengths, self.weights)


def as_kept(text: Iterable[Sentences], word_ids: Array, portion_ids: Array) -> Iterator[Kept]:
    """Counted text by the store's ids for its words and inputs. A line that came in pieces is joined."""
    pieces: list[Sentences] = []
    for block in text:
        pieces.append(block)
        if block.unfinished:
            continue
        ends = np.cumsum(np.concatenate([piece.lengths for piece in pieces]))
        is_last = np.ones(len(ends), bool)
        is_last[np.cumsum([len(piece.lengths) for piece in pieces[:-1]], dtype=int) - 1] = False
        inputs = np.concatenate(
            [np.zeros(len(piece.lengths), int) if piece.inputs is None else piece.inputs for piece in pieces]
        )
        weights = [piece.weights for piece in pieces if piece.weights is not None]
        whole = Kept(
            word_ids.take(np.concatenate([piece.ids for piece in pieces])),
            np.diff(ends[is_last], prepend=0),
            portion_ids.take(inputs[is_last]),
            np.concatenate(weights)[is_last] if weights else None,
        )
        yield whole.select(whole.lengths > 0)
        pieces.clear()


class SpooledText:
    """Kept text that waits to be counted."""

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._tickets: list[list[Ticket]] = []
        self._frequency = np.zeros(1, np.int64)
        self._sentences = 0

    def add(self, block: Kept) -> None:
        columns = [block.ids, block.lengths, *([] if block.weights is None else [block.weights])]
        self._tickets.append(list(map(self._spool.put, columns)))
        self._make_room_for(int(block.ids.max(initial=0)))
        np.add.at(self._frequency, block.ids, 1)
        self._sentences += len(block.lengths)

    def added_up(self, settings: Settings, bos: int, eos: int, resources: Resources) -> Iterable[Batch]:
        """Batches whose words are the store's ids."""
        if not self._sentences:
            return []
        self._make_room_for(max(bos, eos))
        marks, no_words = Marks.of(settings, bos, eos), strings([])
        columns = (map(self._spool.get, tickets) for tickets in self._tickets)
        blocks = (Sentences(no_words, ids, lengths, next(iter(weights), None)) for ids, lengths, *weights in columns)
        return add_up_sentences(blocks, marks.added_to(self._frequency, self._sentences), marks, settings, resources)

    def _make_room_for(self, word_id: int) -> None:
        if word_id >= len(self._frequency):
            self._frequency = np.pad(self._frequency, (0, word_id + 1 - len(self._frequency)))


class Wanted:
    """Sentences to be found in the kept text, each as often as it was given. They are known by a 64-bit hash."""

    def __init__(self, blocks: Iterable[Kept], *, by_portion: bool) -> None:
        self._by_portion = by_portion
        hashes = np.concatenate([np.zeros(0, np.int64), *map(self._hashes, blocks)])
        self._wanted, self._missing = np.unique(hashes, return_counts=True)

    @property
    def missing(self) -> int:
        return int(self._missing.sum())

    def find_in(self, block: Kept) -> Array:
        """Which of the block's sentences are wanted. Those are not wanted again."""
        which = search(self._wanted, self._hashes(block))
        rows = np.flatnonzero(which >= 0)
        groups = Groups.by(which.take(rows))
        rows = rows.take(groups.order)
        rank_among_equals = np.arange(len(rows)) - groups.starts.take(groups.of_row.take(groups.order))
        rows = rows[rank_among_equals < self._missing.take(which.take(rows))]
        np.subtract.at(self._missing, which.take(rows), 1)
        is_found = np.zeros(len(which), bool)
        is_found[rows] = True
        return is_found

    def _hashes(self, block: Kept) -> Array:
        if not len(block.lengths):
            return np.zeros(0, np.int64)
        positions = ranges(np.ones_like(block.lengths), block.lengths)
        words = np.add.reduceat(_mixed(positions << 32 ^ block.ids), bounds_of(block.lengths)[:-1])
        weights = np.ones(len(words)) if block.weights is None else block.weights.astype(np.float64)
        return _mixed(_mixed(words + weights.view(np.int64)) + block.portions * self._by_portion) >> 1


def _mixed(numbers: Array) -> Array:
    """SplitMix64's finaliser: each bit of a number changes half the bits of the result."""
    bits = numbers.astype(np.uint64)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    mixed: Array = (bits ^ bits >> np.uint64(31)).view(np.int64)
    return mixed
