"""Where n-grams start: at each word of a marked sentence, or once in each line of a count file."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ngramdb.base.arrays import Array, bounds_of
from ngramdb.counts.batch import END
from ngramdb.text.sentences import Sentences


class Windows(NamedTuple):
    """Each window runs from its start to the next `END`, or for the order's length."""

    tokens: Array
    starts: Array
    weights: Array | None

    def rows(self, width: int) -> Array:
        padded = np.concatenate([self.tokens, np.full(width, END)], dtype=np.int32)
        # Seen as overlapping records, a whole row is one copy.
        records: Array = np.ndarray(len(self.tokens), f"V{4 * width}", padded, strides=(4,))
        return records[self.starts].view(np.int32).reshape(-1, width)


@dataclass
class SentenceMarker:
    """Adds the marks that sentences lack. An id of None switches that mark off."""

    bos: int | None
    eos: int | None
    sentences: int = 0

    def windows(self, blocks: Iterable[Sentences], order: int) -> Iterator[Windows]:
        tail = np.zeros(0, np.int32)  # Of a line that goes on: the words whose windows are not yet whole.
        for block in blocks:
            ids, lengths = block.ids, block.lengths
            if len(tail):
                ids, lengths = np.concatenate([tail, ids]), np.append(lengths[0] + len(tail), lengths[1:])
            goes_on = block.unfinished and bool(lengths[-1])
            filled = lengths > 0
            tokens, bounds = self.mark(ids, lengths[filled], continued=bool(len(tail)), goes_on=goes_on)
            self.sentences += int(filled.sum()) - bool(len(tail))
            starts = np.flatnonzero(tokens != END)
            held = min(order, bounds[-1] - bounds[-2] - 1) if goes_on else 0
            starts, tail = starts[: len(starts) - held], tokens[starts[len(starts) - held :]]
            weights = None if block.weights is None else np.repeat(block.weights[filled], np.diff(bounds) - 1)
            yield Windows(tokens, starts, None if weights is None else weights[: len(starts)])

    def mark(
        self, ids: Array, lengths: Array, *, continued: bool = False, goes_on: bool = False
    ) -> tuple[Array, Array]:
        """The sentences with their marks and an `END` after each, and their bounds."""
        bounds = bounds_of(lengths)
        padded = np.append(ids, np.int32(END))
        is_blank = lengths == 0
        lacks_bos = np.zeros(len(lengths), bool) if self.bos is None else is_blank | (padded[bounds[:-1]] != self.bos)
        lacks_eos = (
            np.zeros(len(lengths), bool) if self.eos is None else is_blank | (padded[bounds[1:] - 1] != self.eos)
        )
        lacks_bos[:1] &= not continued
        lacks_eos[-1:] &= not goes_on
        bounds = bounds_of(lengths + lacks_bos + lacks_eos + 1)
        tokens = np.empty(bounds[-1], np.int32)
        is_word = np.ones(len(tokens), bool)
        for places, mark in (
            (bounds[:-1][lacks_bos], self.bos),
            (bounds[1:][lacks_eos] - 2, self.eos),
            (bounds[1:] - 1, END),
        ):
            tokens[places], is_word[places] = mark or 0, False
        tokens[is_word] = ids
        return tokens, bounds


def line_windows(lines: Sentences) -> Windows:
    """One window for each line."""
    tokens, bounds = SentenceMarker(None, None).mark(lines.ids, lines.lengths)
    return Windows(tokens, bounds[:-1], lines.weights)
