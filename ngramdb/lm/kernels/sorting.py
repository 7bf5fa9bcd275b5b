"""Puts the rows of one order under their parents, by counting: in half the memory of a sort, and in less time."""

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.lm.kernels.compiling import kernel, part


@part
def _count_before(keys: Array, bounds: Array) -> None:
    for key in keys:
        bounds[key + 1] += 1
    for key in range(1, len(bounds)):
        bounds[key] += bounds[key - 1]


@kernel
def first_children(parent: Array, parents: int) -> Array:
    """Where each parent's children start once the rows are sorted, and then where the last one's end."""
    bounds = np.zeros(parents + 1, parent.dtype)
    _count_before(parent, bounds)
    return bounds


@kernel
def sorted_rows(parent: Array, parents: int, word: Array, words: int) -> Array:
    """The rows in ascending order of their parents, and then of their words."""
    by_word, by_parent = np.empty(len(word), parent.dtype), np.empty(len(word), parent.dtype)
    next_place = np.zeros(words + 1, parent.dtype)
    _count_before(word, next_place)
    for row in range(len(word)):
        by_word[next_place[word[row]]] = row
        next_place[word[row]] += 1
    next_place = np.zeros(parents + 1, parent.dtype)
    _count_before(parent, next_place)
    for row in by_word:
        by_parent[next_place[parent[row]]] = row
        next_place[parent[row]] += 1
    return by_parent


@kernel
def first_out_of_order(parent: Array, word: Array) -> int:
    """The first row that does not come after the one before it, or -1."""
    for row in range(1, len(word)):
        if parent[row] < parent[row - 1] or (parent[row] == parent[row - 1] and word[row] <= word[row - 1]):
            return row
    return -1
