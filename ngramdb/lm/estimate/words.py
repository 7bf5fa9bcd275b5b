"""Which words a model has, and what each counted word stands for in it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from ngramdb.base.allocator import release_freed_memory
from ngramdb.base.arrays import Array
from ngramdb.base.errors import Advice, RefusedError
from ngramdb.base.results import Statistics
from ngramdb.base.settings import BOS, CAPITAL_UNK, EOS, UNK, Settings
from ngramdb.base.strings import Strings, find_among_sorted, strings
from ngramdb.counts.batch import Batch
from ngramdb.counts.lexicon import merge_word_lists, with_a_few_more
from ngramdb.counts.sorting import Ngrams, ngrams_of
from ngramdb.counts.value import Counts
from ngramdb.files.columns import Column
from ngramdb.lm.levels import CountColumns, added_up, as_levels
from ngramdb.lm.options import Recipe
from ngramdb.lm.workspace import Workspace
from ngramdb.text.vocabulary import aliased, in_vocabulary

_CAPITAL_MARKS = {BOS.upper(): BOS, EOS.upper(): EOS}
"""As in Web 1T."""


class ModelCounts(NamedTuple):
    words: Strings
    """Sorted, and with the special words."""
    in_vocabulary: Array
    """Which words get a probability even if they were never seen."""
    is_seen: Array
    """Which words stand in some n-gram."""
    levels: list[CountColumns]
    settings: Settings
    statistics: Statistics
    workspace: Workspace


def in_model_words(
    counts: Counts, recipe: Recipe, workspace: Workspace, vocab: Sequence[str] | None = None
) -> ModelCounts:
    """Takes in sorted counts, with the model's word ids. Words outside `vocab` count as the unknown word."""
    words, settings = counts.words, counts.settings
    levels, is_seen = as_levels(
        (Batch(batch.levels[: recipe.order]) for batch in counts.batches), len(words), workspace
    )
    workspace.most_ngrams = sum(level.size for level in levels)
    release_freed_memory(workspace.most_ngrams)
    if not any(level.counts[rows].any() for level in levels for rows in workspace.pieces(level.size)):
        raise RefusedError(f"there are no counts up to order {recipe.order} to estimate a model from")
    for level in levels[1:]:
        _mark_words(level.word, is_seen, workspace)
    _restore_count_of_ends(words, levels, workspace)
    aliases = dict(_CAPITAL_MARKS) if not recipe.lmplz and _has_capital_marks(words, levels, workspace) else {}
    listed = (settings.vocab or ()) if vocab is None else tuple(vocab)
    if not (recipe.like_srilm or recipe.lmplz) and settings.unk in (UNK, CAPITAL_UNK):
        has_small, has_capital = (
            word in listed or find_among_sorted(words, [word]) != [-1] for word in (UNK, CAPITAL_UNK)
        )
        if has_capital and not has_small:
            settings = replace(settings, unk=CAPITAL_UNK)
        elif has_capital or (has_small and settings.unk != UNK):
            aliases |= dict.fromkeys((UNK, CAPITAL_UNK), settings.unk)
    certain = aliased(strings([*settings.special_words, *listed]), aliases)
    counted, _ = in_vocabulary(words, replace(settings, vocab=None if vocab is None else listed, aliases=aliases))
    is_renamed = not counted.equals(words)
    if is_renamed or listed:
        model_words, (ranks, certain_ranks) = merge_word_lists([counted, certain], workspace.resources)
    else:
        model_words, ranks = with_a_few_more(words, settings.special_words)
        certain_ranks = np.array(find_among_sorted(model_words, settings.special_words))
    is_certain, is_seen_in_model = np.zeros((2, len(model_words)), bool)
    is_certain[certain_ranks] = is_seen_in_model[ranks[is_seen]] = True
    levels = (_merged if is_renamed else _renumbered)(levels, ranks, len(model_words), workspace)
    release_freed_memory(workspace.most_ngrams)
    return ModelCounts(model_words, is_certain, is_seen_in_model, levels, settings, counts.statistics, workspace)


def most_ngrams_of_a_text(counts: Counts) -> int:
    """Each word and mark starts at most one n-gram of each order."""
    return (counts.statistics.words + 2 * counts.statistics.sentences) * counts.settings.order


def _mark_words(word: Column, is_marked: Array, workspace: Workspace) -> None:
    workspace.for_each(lambda rows: is_marked.put(word[rows], True), workspace.pieces(len(word)))


def _renumbered(levels: list[CountColumns], new_ids: Array, words: int, workspace: Workspace) -> list[CountColumns]:
    """Gives the words new ids that ascend as the old ones do, so that every n-gram keeps its row."""

    def renumber(column: Column) -> None:
        workspace.fill(column, lambda rows: new_ids.take(column[rows]))

    for level in levels[1:]:
        renumber(level.word)
        if level is levels[1]:
            renumber(level.parent)
    unigrams = CountColumns.of_unigrams(words)
    unigrams.counts[:][new_ids] = levels[0].counts[:]
    return [unigrams, *levels[1:]]


def _merged(levels: list[CountColumns], new_ids: Array, words: int, workspace: Workspace) -> list[CountColumns]:
    """Gives the words any new ids, and adds up the n-grams that become the same."""

    def renamed() -> Iterator[Ngrams]:
        for columns, counts in ngrams_of(levels, workspace.resources):
            yield list(map(new_ids.take, columns)), counts

    return added_up(renamed, len(levels), words, workspace)


def _restore_count_of_ends(words: Strings, levels: list[CountColumns], workspace: Workspace) -> None:
    """Adds a count for `</s>` if it has none. MITLM writes only the longer n-grams that end in it."""
    bos, eos = find_among_sorted(words, [BOS, EOS])
    unigram_counts = levels[0].counts[:]
    if eos >= 0 and not unigram_counts[eos]:
        level, mark = (levels[1], eos) if len(levels) > 1 else (levels[0], bos)
        pieces = workspace.pieces(level.size)
        unigram_counts[eos] = math.fsum(chain(*(level.counts[rows][level.word[rows] == mark] for rows in pieces)))


def _has_capital_marks(words: Strings, levels: Sequence[CountColumns], workspace: Workspace) -> bool:
    """Whether `<S>` and `</S>` are the sentence marks, and not words as in HTML: nothing ever comes before `<S>`."""
    bos, capital_bos, capital_eos = find_among_sorted(words, [BOS, *_CAPITAL_MARKS])
    if capital_bos < 0 or capital_eos < 0:
        return False
    if len(levels) == 1:
        return bool(bos < 0)
    first_words, second_words, _ = bigrams = levels[1]
    after_bos = np.concatenate(
        [second_words[rows][first_words[rows] == bos] for rows in workspace.pieces(bigrams.size)]
    )
    if after_bos.tolist() == [capital_bos]:
        raise RefusedError(f"every sentence has <S> and </S> inside the marks <s> and </s>; {Advice.ALIAS_THE_MARKS}")
    return not workspace.count(lambda rows: second_words[rows] == capital_bos, bigrams.size)
