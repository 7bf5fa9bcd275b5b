"""From the counts of a text to those that a smoothing method works on."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.files.columns import Column
from ngramdb.lm.contexts import from_contexts, to_contexts
from ngramdb.lm.estimate.smoothing import Rule, rule_for
from ngramdb.lm.levels import CountColumns
from ngramdb.lm.options import Smoothing
from ngramdb.lm.suffixes import Suffixes
from ngramdb.lm.workspace import Values, Workspace


def adjust_counts(
    levels: list[CountColumns],
    suffixes: Mapping[int, Suffixes],
    smoothings: Sequence[Smoothing],
    is_predicted: Array,
    workspace: Workspace,
) -> list[Rule]:
    """Replaces each order's counts by those that its method uses, and works out its discounts from them.

    Kneser-Ney counts the distinct words before an n-gram. One that ends in a word that is never predicted gets 0.
    """
    rules = []
    starts_predicted: Column = is_predicted
    for depth, (level, smoothing) in enumerate(zip(levels, smoothings, strict=True)):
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
        rules.append(rule_for(smoothing, depth + 1, partial(_histogram, tallied, level.size, workspace)))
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


def at_least(counts: Column, least: float, workspace: Workspace) -> Column:
    return workspace.computed(lambda rows: counts[rows] >= least, len(counts), bool)


def words_still_needed(
    levels: Sequence[CountColumns],
    smoothings: Sequence[Smoothing],
    are_frequent: Sequence[Column | None],
    workspace: Workspace,
) -> Array:
    """Marks the words of the n-grams that pass the cut-offs. A rare word stays if a longer n-gram has a lower one."""
    is_needed_word, longer = np.zeros(levels[0].size, bool), None
    for level, smoothing, is_frequent in reversed(list(zip(levels, smoothings, are_frequent, strict=True))):
        if is_frequent is None:
            is_needed = at_least(level.counts, smoothing.min_count, workspace)
        else:
            is_needed = workspace.computed(is_frequent.__getitem__, level.size, bool)
        if longer:
            to_contexts(longer[0], np.logical_or, longer[1].__getitem__, is_needed, workspace)
        for rows in workspace.pieces(level.size):
            is_needed_word[level.word[rows][is_needed[rows]]] = True
        longer = level.parent, is_needed
    return is_needed_word


def usable_contexts(
    levels: Sequence[CountColumns], eos: int, banned: int | None, workspace: Workspace
) -> Iterator[Values]:
    """For each order, the n-grams that neither end a sentence nor hold the banned word."""
    holds_banned: Column | None = None
    for level in levels:
        if banned is not None:
            holds_banned = workspace.computed(partial(_holds, banned, level, holds_banned), level.size, bool)
        yield partial(_is_usable, level.word, eos, holds_banned)


def _holds(word: int, level: CountColumns, context_holds: Column | None, rows: slice) -> Array:
    holds: Array = level.word[rows] == word
    return holds if context_holds is None else holds | context_holds.take(level.parent[rows])


def _is_usable(word: Column, eos: int, holds_banned: Column | None, rows: slice) -> Array:
    is_usable: Array = word[rows] != eos
    return is_usable if holds_banned is None else is_usable & ~holds_banned[rows]
