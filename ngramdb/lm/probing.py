"""A hash table with linear probing, built and searched in bulk. It has the layout of KenLM's."""

import math

import numpy as np

from ngramdb.base.arrays import Array, sort_order
from ngramdb.base.errors import InputError

_EMPTY = 0
_ENTRIES_A_PIECE = 2**16
_SLOTS_A_STEP = 512
"""When few keys are left, each looks at several slots at once: a step costs as much as this many slots do."""


class ProbingTable:
    """An entry stands in the first free slot from `key % slots` on, going round at the end."""

    def __init__(self, slots: Array, entries: int, name: str = "the table", *, may_have_more: bool = False) -> None:
        # KenLM also enters the suffixes that a pruned model lacks, so a table may have more than its header says.
        self._may_have_more = may_have_more
        self.slots = slots
        self._name = name
        self._size = np.uint64(len(slots))
        self._longest_run = _longest_likely_run(entries, len(slots))

    @classmethod
    def holding(cls, entries: Array, size: int) -> ProbingTable:
        """Builds a table of `size` slots from fewer entries, which are records with a field `key`."""
        order = sort_order(_remainders(entries["key"], np.uint64(size)))
        slots, free, beyond_the_end = np.zeros(size, entries.dtype), 0, [entries[:0]]
        # An entry's home is `key % size`. In that order, each takes its home or the slot after the entry before it.
        for start in range(0, len(order), _ENTRIES_A_PIECE):
            piece = entries.take(order[start : start + _ENTRIES_A_PIECE])
            homes, steps = _remainders(piece["key"], np.uint64(size)), np.arange(len(piece))
            places = np.maximum.accumulate(np.maximum(homes - steps, free)) + steps
            free, inside = places[-1] + 1, places.searchsorted(size)
            slots.put(places[:inside], piece[:inside])
            beyond_the_end.append(piece[inside:].copy())
        wrapped = np.concatenate(beyond_the_end)
        if len(wrapped):
            slots[np.flatnonzero(slots["key"] == _EMPTY)[: len(wrapped)]] = wrapped
        return cls(slots, len(entries))

    def find(self, keys: Array) -> tuple[Array, Array]:
        """Returns each key's entry, and whether it was found. If it was not, the entry means nothing."""
        next_slots, pending, probed = _remainders(keys, self._size), None, 0
        found, is_found = self.slots[:0], np.zeros(0, bool)
        while len(keys):
            if probed > self._longest_run:
                self._allow_for_more_entries(probed)
            width = _SLOTS_A_STEP // len(keys) + 1
            met = self.slots.take(next_slots if width == 1 else next_slots[:, None] + np.arange(width), mode="wrap")
            if width > 1:  # Of each key's slots, the first that ends its search, or else the very first.
                met = met[np.arange(len(keys)), ((met["key"] == keys[:, None]) | (met["key"] == _EMPTY)).argmax(1)]
            is_met = met["key"] == keys
            if pending is None:
                found, is_found = met, is_met
            else:
                _as_bytes(found)[pending], is_found[pending] = _as_bytes(met), is_met
            going_on = np.flatnonzero(~is_met & (met["key"] != _EMPTY))
            if not len(going_on):
                break
            pending = going_on if pending is None else pending.take(going_on)
            keys, next_slots, probed = keys.take(going_on), next_slots.take(going_on) + width, probed + width
        return found, is_found

    def _allow_for_more_entries(self, probed: int) -> None:
        filled = int(np.count_nonzero(self.slots["key"] != _EMPTY))
        if self._may_have_more and filled < len(self.slots):
            self._longest_run = _longest_likely_run(filled, len(self.slots))
        if probed > self._longest_run:
            raise InputError(f"{self._name} is damaged: a hash table has no free slot")


def _longest_likely_run(entries: int, slots: int) -> float:
    """The chance of a run of full slots falls by a factor of e with each 1 / (load - 1 - ln load) of its length."""
    load = max(entries, 1) / (slots + 1)
    return min(64 + 64 / max(load - 1 - math.log(load), 1 / slots), slots)


def _remainders(keys: Array, size: np.uint64) -> Array:
    """`keys % size`, by division, which NumPy does several times faster."""
    remainders: Array = keys // size
    remainders *= size
    return np.subtract(keys, remainders, out=remainders).view(np.int64)


def _as_bytes(records: Array) -> Array:
    """Views records as raw bytes, since NumPy would copy them field by field."""
    return records.view(f"V{records.itemsize}")
