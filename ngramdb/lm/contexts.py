"""An order's rows by their contexts. Siblings are neighbours, so this needs no sorting."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.files.columns import Column
from ngramdb.lm.workspace import Values, Workspace

_CONTEXTS_A_ROW = 2
"""Bounds a piece's span, where many contexts have no children."""


class Contexts(NamedTuple):
    """Some rows of one order, which are all the children of a span of rows in the order below."""

    rows: slice
    span: slice
    of_row: Array
    """Each row's context, counted from the start of the span."""

    @classmethod
    def of(cls, parent: Column, rows: slice) -> Contexts:
        parents = parent[rows]
        first, last = int(parents[0]), int(parents[-1])
        return cls(rows, slice(first, last + 1), np.subtract(parents, first, dtype=np.intp))

    def sums(self, values: Array) -> Array:
        return np.bincount(self.of_row, values, self.span.stop - self.span.start)


def whole_contexts(parent: Column, size: int) -> list[slice]:
    """Cuts the rows into slices that split no context. Only a single context has more than `size` of them."""

    def context_of(row: int) -> int:
        return int(parent[row : row + 1][0])

    slices, start = [], 0
    while start < len(parent):
        first = context_of(start)
        beyond = first + _CONTEXTS_A_ROW * size
        if start + size < len(parent):
            beyond = min(beyond, max(context_of(start + size), first + 1))
        slices.append(slice(start, bisect_left(range(len(parent)), beyond, start, key=context_of)))
        start = slices[-1].stop
    return slices


def from_contexts(parent: Column, of_contexts: Column) -> Values:
    """Gives each n-gram its context's value."""
    return lambda rows: of_contexts.take(parent[rows])


def to_contexts(parent: Column, combine: np.ufunc, values: Values, target: Column, workspace: Workspace) -> None:
    """Combines each n-gram's value into its context's in `target`: with `np.add`, a context gets its children's sum."""

    def send(rows: slice) -> None:
        contexts = Contexts.of(parent, rows)
        combined = target[contexts.span]
        combine_at(combine, combined, contexts.of_row, values(rows))
        target[contexts.span] = combined

    workspace.for_each(send, whole_contexts(parent, workspace.resources.piece_rows))


def combine_at(combine: np.ufunc, target: Array, rows: Array, values: Array) -> None:
    """`combine.at`, which is fast only if the types are the same, and are not booleans."""
    if combine is np.logical_or:
        target[rows[values]] = True
    else:
        combine.at(target, rows, values.astype(target.dtype, copy=False))
