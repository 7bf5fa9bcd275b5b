"""Puts millions of short texts end to end, which is most of the work of writing count files and models.

Copying texts of all lengths one by one is slow, because the processor cannot foresee where each ends. So each text
gets a slot of 16 bytes, and whole slots are copied: each lands where the text before it ends, and overwrites what that
slot had to spare. This takes less than half the time of Arrow's `take`.
"""

import numpy as np

from ngramdb.base.arrays import Array, bounds_of, ranges
from ngramdb.base.strings import Strings, byte_lengths, concatenated

SLOT_BYTES = 16
SLOT = np.dtype(f"V{SLOT_BYTES}")
_TOO_LONG = 255


class WordSlots:
    """A slot for each word: its bytes and a space, and in the last byte their number.

    The slot of a longer word holds its index instead, and the word is copied in afterwards.
    """

    def __init__(self, words: Strings) -> None:
        self.lengths = byte_lengths(words).astype(np.int32)
        self.longest = int(self.lengths.max(initial=0))
        self._starts = bounds_of(self.lengths)[:-1]
        self._source = at_every_byte(np.frombuffer(b"".join([concatenated(words), bytes(SLOT_BYTES)]), np.uint8))
        self.slots: Array = self._source[self._starts]
        is_long = self.lengths >= SLOT_BYTES - 1
        octets = self.slots.view(np.uint8).reshape(-1, SLOT_BYTES)
        octets[np.arange(len(words)), np.minimum(self.lengths, SLOT_BYTES - 1)] = ord(" ")
        octets[:, -1] = np.where(is_long, _TOO_LONG, self.lengths + 1)
        self.slots.view(np.int64)[::2][is_long] = np.flatnonzero(is_long)

    def join(self, slots: Array) -> tuple[Array, Array]:
        """Puts the texts of slots end to end, be they words or `short_slots`. Returns the bytes, and each one's end."""
        bounds = np.zeros(len(slots) + 1, np.int64)
        bounds[1:] = last_bytes = slots.view(np.uint8)[SLOT_BYTES - 1 :: SLOT_BYTES].copy()
        long = np.flatnonzero(last_bytes == _TOO_LONG)
        words = slots.view(np.int64)[::2][long]
        bounds[long + 1] = lengths = self.lengths[words] + 1
        np.cumsum(bounds, out=bounds)
        text = np.empty(bounds[-1] + SLOT_BYTES, np.uint8)
        target = at_every_byte(text)
        target[bounds[:-1]] = slots

        # A long word goes in 16 bytes at a time. Its last piece ends where it does, so that nothing is overwritten.
        pieces = (lengths - 1) // SLOT_BYTES + 1
        word, steps = np.repeat(np.arange(len(long)), pieces), ranges(np.zeros_like(pieces), pieces)
        offsets = np.minimum(steps * SLOT_BYTES, lengths[word] - SLOT_BYTES)
        target[bounds[long][word] + offsets] = self._source[self._starts[words][word] + offsets]
        text[bounds[long + 1] - 1] = ord(" ")
        return text[: bounds[-1]], bounds[1:]


def short_slots(texts: Strings, width: int = 1) -> Array:
    """A row of `width` slots for each text. Each slot takes 15 of the text's bytes."""
    lengths = byte_lengths(texts)
    source = at_every_byte(np.frombuffer(b"".join([concatenated(texts), bytes(SLOT_BYTES * width)]), np.uint8))
    skipped = np.arange(width) * (SLOT_BYTES - 1)
    slots: Array = source[bounds_of(lengths)[:-1, None] + skipped]
    slots.view(np.uint8)[:, SLOT_BYTES - 1 :: SLOT_BYTES] = np.clip(lengths[:, None] - skipped, 0, SLOT_BYTES - 1)
    return slots


def at_every_byte(octets: Array) -> Array:
    """Overlapping slots, one from each byte on."""
    return np.ndarray(len(octets) - SLOT_BYTES + 1, SLOT, octets, strides=(1,))
