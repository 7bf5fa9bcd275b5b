"""Finding rows: in a hash table with linear probing, as KenLM lays it out; and among sorted siblings."""

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.lm.kernels.compiling import kernel, part, small_part
from ngramdb.lm.kernels.fields import children, read, read_soon
from ngramdb.lm.kernels.machine import prefetch
from ngramdb.lm.kernels.plans import LOOKUP, LOOKUPS_AT_ONCE, DamageError, Record

_EMPTY = np.uint64(0)
_SLOTS_A_CACHE_LINE = 4
_STEPS_A_ROUND = 3


@part
def probe(keys: Record, lookups: Array, count: int) -> None:
    """Finds the first `count` look-ups. A key stands in the first free slot from `key % slots` on, going round."""
    slots = keys.size
    for at in range(count):
        lookup = lookups[at]
        lookup.row = np.int64(lookup.key % np.uint64(slots))
        if lookup.size:
            read_soon(keys, lookup.row)
            read_soon(keys, lookup.row + _SLOTS_A_CACHE_LINE)
    for at in range(count):
        lookup = lookups[at]
        slot, wanted, tries = lookup.row, lookup.key, slots
        key = read(keys, slot) if lookup.size else _EMPTY
        while key != wanted and key != _EMPTY:
            if not tries:
                raise DamageError("a hash table has no free slot")
            slot, tries = slot + 1 if slot + 1 < slots else 0, tries - 1
            key = read(keys, slot)
        lookup.row = -1 if key == _EMPTY else slot


@part
def search(keys: Record, lookups: Array, count: int) -> None:
    """Finds the first `count` look-ups, each in its own range of ascending keys. They bisect in lockstep."""
    pending = 0
    for at in range(count):
        lookup = lookups[at]
        read_soon(keys, lookup.row + (lookup.size >> 1))
        lookups[pending].pending = at
        pending += lookup.size > 1
    while pending:
        for _ in range(_STEPS_A_ROUND):
            for place in range(pending):
                lookup = lookups[lookups[place].pending]
                half = lookup.size >> 1
                row, size = lookup.row + half * (read(keys, lookup.row + half) <= lookup.key), lookup.size - half
                lookup.row, lookup.size = row, size
                read_soon(keys, row + (size >> 1))
        stepping, pending = pending, 0
        for place in range(stepping):
            at = lookups[place].pending
            lookups[pending].pending = at
            pending += lookups[at].size > 1
    for at in range(count):
        lookup = lookups[at]
        lookup.row = lookup.row if lookup.size and read(keys, lookup.row) == lookup.key else -1


@small_part
def id_at(vocabulary: Record, slot: int) -> int:
    if slot < 0:
        return -1
    word_id = np.int64(read(vocabulary.id, slot))
    if word_id >= vocabulary.size:
        raise DamageError("a word's id is out of range")
    return int(word_id)


@kernel
def ids_of_hashes(plan: Array, hashes: Array) -> Array:
    """The id of the word with each hash, or -1."""
    vocabulary, ids, lookups = plan[0].vocabulary, np.empty(len(hashes), np.int32), np.empty(LOOKUPS_AT_ONCE, LOOKUP)
    for start in range(0, len(hashes), LOOKUPS_AT_ONCE):
        count = min(LOOKUPS_AT_ONCE, len(hashes) - start)
        for at in range(count):
            lookups[at].key, lookups[at].size = hashes[start + at], 1
        probe(vocabulary.key, lookups, count)
        for at in range(count):
            ids[start + at] = id_at(vocabulary, lookups[at].row)
    return ids


@kernel
def find_children(plan: Array, depth: int, parents: Array, words: Array) -> Array:
    """The row at this depth of each parent's child with that word, or -1. Either may be -1 already."""
    above, order = plan[0].orders[depth - 1], plan[0].orders[depth]
    rows, lookups = np.empty(len(words), np.int64), np.empty(LOOKUPS_AT_ONCE, LOOKUP)
    for start in range(0, len(words), LOOKUPS_AT_ONCE):
        end, count = min(start + LOOKUPS_AT_ONCE, len(words)), 0
        for at in range(start, end):
            read_soon(above.first_child, parents[at])
        for at in range(start, end):
            if at == start or parents[at] != parents[at - 1] or words[at] != words[at - 1]:  # Siblings share a context.
                lookup, count = lookups[count], count + 1
                lookup.key = words[at]
                lookup.row, lookup.size = children(above, parents[at], order) if parents[at] >= 0 else (0, 0)
            rows[at] = count - 1
        search(order.key, lookups, count)
        for at in range(start, end):
            rows[at] = lookups[rows[at]].row
    return rows


@kernel
def insert(slots: Array, entries: Array) -> None:
    """Puts records with a field `key` into a hash table, in turn. The table must keep a free slot."""
    homes, address = np.empty(LOOKUPS_AT_ONCE, np.int64), np.int64(slots.ctypes.data)
    for start in range(0, len(entries), LOOKUPS_AT_ONCE):
        count = min(LOOKUPS_AT_ONCE, len(entries) - start)
        for at in range(count):
            homes[at] = entries[start + at].key % np.uint64(len(slots))
            prefetch(address + homes[at] * slots.itemsize)
        for at in range(count):
            slot = homes[at]
            while slots[slot].key != _EMPTY:
                slot = slot + 1 if slot + 1 < len(slots) else 0
            slots[slot] = entries[start + at]
