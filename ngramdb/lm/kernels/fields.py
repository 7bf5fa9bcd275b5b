"""Reading a model's numbers. Every read goes through `read`, which stays in its array however damaged a file is."""

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.lm.kernels.compiling import kernel, small_part
from ngramdb.lm.kernels.machine import load_eight, prefetch
from ngramdb.lm.kernels.plans import ROWS_A_SIGNPOST, DamageError, Record

_LARGEST_LOG = 99


@small_part
def read(field: Record, row: int) -> np.uint64:
    bit = field.start + row * field.stride
    address = min(max(bit >> 3, field.lowest), field.highest)
    value: np.uint64 = load_eight(address) >> np.uint64(bit - 8 * address & 63) & field.mask
    return value


@small_part
def read_soon(field: Record, row: int) -> None:
    prefetch(field.start + row * field.stride >> 3)


@small_part
def _float(bits: np.uint64, bins: Record) -> np.float32:
    return np.uint32(read(bins, int(np.int64(bits))) if bins.size else bits).view(np.float32)


@small_part
def log_prob_at(order: Record, row: int) -> np.float32:
    """NaN if the row is not listed."""
    log_prob = _float(read(order.prob, row) | order.sign, order.prob_bins)
    if log_prob >= _LARGEST_LOG:
        raise DamageError("a probability is too large")
    return log_prob


@small_part
def log_backoff_at(order: Record, row: int) -> np.float32:
    log_backoff = _float(read(order.backoff, row), order.backoff_bins)
    if not log_backoff < _LARGEST_LOG:
        raise DamageError("a back-off weight is not a number, or is too large")
    return log_backoff


@small_part
def children(order: Record, row: int, next_order: Record) -> tuple[int, int]:
    """Where a row's children start in the next order, and how many there are."""
    first, end = np.int64(read(order.first_child, row)), np.int64(read(order.first_child, row + 1))
    if order.carries.size:
        high = int(np.int64(read(order.signposts, row // ROWS_A_SIGNPOST)))
        size = int(np.int64(read(order.signposts, row // ROWS_A_SIGNPOST + 1))) - high + 1
        while size > 1:
            half = size >> 1
            high += half * int(np.int64(read(order.carries, high + half)) <= row)
            size -= half
        first += high << order.first_child.bits
        while high + 1 < order.carries.size and np.int64(read(order.carries, high + 1)) <= row + 1:
            high += 1
        end += high << order.first_child.bits
    if not 0 <= first <= end <= next_order.key.size:
        raise DamageError("an n-gram's longer ones are out of range")
    return int(first), int(end - first)


@kernel
def list_rows(plan: Array, depth: int, size: int) -> tuple[Array, Array, Array, Array]:
    """The keys, log-probabilities and back-offs of an order of a trie, and how many children each row has."""
    order, has_children = plan[0].orders[depth], depth + 1 < plan[0].order
    keys, families = np.empty(size, np.uint32), np.zeros(size, np.int64)
    log_probs, log_backoffs = np.empty(size, np.float32), np.empty(size, np.float32)
    for row in range(size):
        keys[row] = read(order.key, row)
        log_probs[row], log_backoffs[row] = log_prob_at(order, row), log_backoff_at(order, row)
        if has_children:
            families[row] = children(order, row, plan[0].orders[depth + 1])[1]
    return keys, log_probs, log_backoffs, families


@kernel
def packed(fields: Array, widths: Array) -> Array:
    """Packs records end to end, lowest bit first. `fields` has a row for each field, of up to 56 bits."""
    octets = np.zeros((fields.shape[1] * widths.sum() + 7) // 8, np.uint8)
    waiting, bits, done = 0, 0, 0
    for record in range(fields.shape[1]):
        for field in range(len(widths)):
            waiting |= (fields[field, record] & (1 << widths[field]) - 1) << bits
            bits += widths[field]
            while bits >= 8:
                octets[done] = waiting & 255
                waiting, bits, done = waiting >> 8, bits - 8, done + 1
    if bits:
        octets[done] = waiting
    return octets
