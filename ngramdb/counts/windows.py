"""Where n-grams start: at each word of a marked sentence, or once in each line of a count file."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ngramdb.base.arrays import Array, bounds_of
from ngramdb.base.settings import Settings
from ngramdb.counts.rows import END
from ngramdb.text.sentences import Sentences


class Windows(NamedTuple):
    """Where n-grams start among `tokens`. A window runs to the next `END`, or for the order's length."""

    tokens: Array
    starts: Array
    weights: Array | None

    def rows(self, width: int) -> Array:
        padded = np.concatenate([self.tokens, np.full(width, END)], dtype=np.int32)
        # Seen as overlapping records, a whole row is one copy.
        records: Array = np.ndarray(len(self.tokens), f"V{4 * width}", padded, strides=(4,))
        return records[self.starts].view(np.int32).reshape(-1, width)


class Marks(NamedTuple):
    """The ids of `<s>` and `</s>`. None switches a mark off."""

    bos: int | None
    eos: int | None

    @classmethod
    def of(cls, settings: Settings, bos: int, eos: int) -> Marks:
        return cls(bos if settings.sos else None, eos if settings.eos else None)

    def added_to(self, frequency: Array, sentences: int) -> Array:
        """Adds the marks of that many sentences to the words' frequencies, in place."""
        frequency[[mark for mark in self if mark is not None]] += sentences
        return frequency

    def around(self, sentences: Sentences) -> tuple[Array, Array]:
        """Adds the marks that the sentences lack, and an `END` after each. Returns the tokens and their bounds."""
        ids, lengths = sentences.ids, sentences.lengths
        bounds = bounds_of(lengths)
        padded = np.append(ids, np.int32(END))
        lacks_bos, lacks_eos = (
            np.zeros(len(lengths), bool) if mark is None else (lengths == 0) | (padded.take(places) != mark)
            for mark, places in ((self.bos, bounds[:-1]), (self.eos, bounds[1:] - 1))
        )
        lacks_bos[:1] &= not sentences.continued
        lacks_eos[-1:] &= not sentences.unfinished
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


def with_overlaps(blocks: Iterable[Sentences], order: int) -> Iterator[Sentences]:
    """Lets each block be counted by itself: where a line goes on, the next block repeats its last `order` words."""
    tail, continued = np.zeros(0, np.int32), False
    for block in blocks:
        if len(tail):
            lengths = np.append(block.lengths[0] + len(tail), block.lengths[1:])
            block = replace(block, ids=np.concatenate([tail, block.ids]), lengths=lengths, continued=continued)
        length = int(block.lengths[-1]) if block.unfinished else 0
        tail = block.ids[len(block.ids) - min(length, order) :]
        continued = length > order or (block.continued and len(block.lengths) == 1)
        if block.unfinished and length <= order:  # No window of the line is whole yet, so all of it waits.
            ids, lengths = block.ids[: len(block.ids) - length], np.append(block.lengths[:-1], 0)
            block = replace(block, ids=ids, lengths=lengths, unfinished=False)
        yield block


def sentence_windows(block: Sentences, marks: Marks, order: int) -> Windows:
    """A window for each word and mark of a block from `with_overlaps`."""
    is_filled = block.lengths > 0
    tokens, bounds = marks.around(replace(block, lengths=block.lengths[is_filled]))
    starts = np.flatnonzero(tokens != END)
    if block.unfinished:  # The next block repeats these words.
        starts = starts[: len(starts) - order]
    weights = None if block.weights is None else np.repeat(block.weights[is_filled], np.diff(bounds) - 1)
    return Windows(tokens, starts, None if weights is None else weights[: len(starts)])


def line_windows(lines: Sentences) -> Windows:
    """One window for each line."""
    tokens, bounds = Marks(None, None).around(lines)
    return Windows(tokens, bounds[:-1], lines.weights)
