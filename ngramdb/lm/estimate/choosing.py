"""Which n-grams and words a model may have: cut-offs, and contexts that are never used."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.strings import positions_in, strings
from ngramdb.files.columns import Column
from ngramdb.lm.contexts import to_contexts
from ngramdb.lm.estimate.words import ModelCounts
from ngramdb.lm.levels import CountColumns
from ngramdb.lm.options import Recipe, Smoothing
from ngramdb.lm.workspace import Values, Workspace


def frequent_ngrams(counts: ModelCounts, recipe: Recipe) -> list[Column | None]:
    """For each order whose cut-off is made as `lmplz` makes it, the n-grams that pass. The others have None."""
    levels, workspace = counts.levels, counts.workspace
    if recipe.lmplz and recipe.lmplz.only_words is not None:
        is_banned = positions_in(counts.words, strings([*recipe.lmplz.only_words, *counts.settings.special_words])) < 0
        return [
            _at_least(level.counts, smoothing.min_count, workspace, unless=holds_banned)
            for level, smoothing, holds_banned in zip(
                levels, recipe.smoothings, _holding(is_banned, levels, workspace), strict=False
            )
        ]
    return [
        _at_least(level.counts, smoothing.min_count, workspace)
        if smoothing.cuts_plain_counts and not recipe.like_srilm
        else None
        for level, smoothing in zip(levels, recipe.smoothings, strict=False)
    ]


def words_still_needed(
    levels: Sequence[CountColumns],
    smoothings: Sequence[Smoothing],
    are_frequent: Sequence[Column | None],
    workspace: Workspace,
) -> Array:
    """Marks the words of the n-grams that pass the cut-offs. A rare word stays if a longer n-gram has a lower one."""
    is_needed_word, is_needed_above = np.zeros(levels[0].size, bool), None
    for depth, (level, is_frequent) in reversed(list(enumerate(zip(levels, are_frequent, strict=True)))):
        if is_frequent is None:
            is_needed = _at_least(level.counts, smoothings[depth].min_count, workspace)
        else:
            is_needed = workspace.computed(is_frequent.__getitem__, level.size, bool)
        if is_needed_above is not None:
            to_contexts(levels[depth + 1].parent, np.logical_or, is_needed_above.__getitem__, is_needed, workspace)
        for rows in workspace.pieces(level.size):
            is_needed_word[level.word[rows][is_needed[rows]]] = True
        is_needed_above = is_needed
    return is_needed_word


def usable_contexts(
    levels: Sequence[CountColumns], eos: int, banned: int | None, workspace: Workspace
) -> Iterator[Values]:
    """For each order, the n-grams that neither end a sentence nor hold the banned word."""

    def is_usable(word: Column, holds_banned: Column | None, rows: slice) -> Array:
        goes_on: Array = word[rows] != eos
        return goes_on if holds_banned is None else goes_on & ~holds_banned[rows]

    holding = iter(()) if banned is None else _holding(np.arange(levels[0].size) == banned, levels, workspace)
    for level in levels:
        yield partial(is_usable, level.word, next(holding, None))


def _at_least(counts: Column, least: float, workspace: Workspace, unless: Column | None = None) -> Column:
    def passes(rows: slice) -> Array:
        return counts[rows] >= least if unless is None else (counts[rows] >= least) & ~unless[rows]

    return workspace.computed(passes, len(counts), bool)


def _holding(is_marked_word: Array, levels: Sequence[CountColumns], workspace: Workspace) -> Iterator[Column]:
    """For each order, the n-grams that hold a marked word."""

    def holds(level: CountColumns, context_holds: Column, rows: slice) -> Array:
        holds_one: Array = is_marked_word.take(level.word[rows]) | context_holds.take(level.parent[rows])
        return holds_one

    column: Column = is_marked_word
    yield column
    for level in levels[1:]:
        column = workspace.computed(partial(holds, level, column), level.size, bool)
        yield column
