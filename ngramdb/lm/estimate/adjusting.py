"""From the counts of a text to those that a smoothing method works on."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.files.columns import Column
from ngramdb.lm.contexts import from_contexts
from ngramdb.lm.estimate.smoothing import Rule, rule_for
from ngramdb.lm.levels import CountColumns
from ngramdb.lm.options import Recipe
from ngramdb.lm.suffixes import Suffixes
from ngramdb.lm.workspace import Values, Workspace


def adjust_counts(
    levels: list[CountColumns],
    suffixes: Mapping[int, Suffixes],
    recipe: Recipe,
    is_predicted: Array,
    workspace: Workspace,
) -> list[Rule]:
    """Replaces each order's counts by those that its method uses, and works out its discounts from them.

    Kneser-Ney counts the distinct words before an n-gram. One that ends in a word that is never predicted gets 0.
    """
    rules = []
    starts_predicted: Column = is_predicted
    for depth, (level, smoothing) in enumerate(zip(levels, recipe.smoothings, strict=False)):
        plain = adjusted = partial(_if_predicted, level.counts.__getitem__, level.word, is_predicted)
        counts = workspace.zeros(level.size, level.counts.dtype)
        if depth + 1 < len(levels):
            if depth:
                starts_predicted = workspace.computed(from_contexts(level.parent, starts_predicted), level.size, bool)
            if smoothing.is_kneser_ney:
                suffixes[depth + 1].to_suffixes(np.add, partial(_is_counted, levels[depth + 1].counts), bool, counts)
                words_before = partial(_where, starts_predicted, counts, level.counts)
                adjusted = partial(_if_predicted, words_before, level.word, is_predicted)
        workspace.fill(counts, adjusted)
        tallied = plain if smoothing.discounts_from_plain_counts else counts.__getitem__
        rules.append(rule_for(recipe, depth + 1, partial(_histogram, tallied, level.size, workspace)))
        levels[depth] = level._replace(counts=counts)
        workspace.resources.progress("discounting", depth + 1, len(levels))
    return rules


def _is_counted(counts: Column, rows: slice) -> Array:
    return counts[rows] > 0


def _where(condition: Column, if_true: Column, if_false: Column, rows: slice) -> Array:
    return np.where(condition[rows], if_true[rows], if_false[rows])


def _if_predicted(counts: Values, word: Column, is_predicted: Array, rows: slice) -> Array:
    kept: Array = counts(rows) * is_predicted.take(word[rows])
    return kept


def _histogram(counts: Values, size: int, workspace: Workspace, highest: int) -> Array:
    def of_piece(rows: slice) -> Array:
        return np.bincount(np.minimum(counts(rows), highest + 1).astype(np.intp), minlength=highest + 2)[:-1]

    return sum(workspace.map(of_piece, workspace.pieces(size)), np.zeros(highest + 1, np.int64))
