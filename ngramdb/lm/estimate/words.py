"""Which words a model has, and what each counted word stands for in it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.errors import Advice, RefusedError
from ngramdb.base.resources import Resources
from ngramdb.base.results import Statistics
from ngramdb.base.settings import BOS, EOS, UNK, Settings
from ngramdb.base.strings import Strings, find_among_sorted, strings
from ngramdb.counts.batch import Batch, Level
from ngramdb.counts.lexicon import merge_word_lists, with_a_few_more
from ngramdb.counts.value import Counts, whole_trie
from ngramdb.lm.options import Recipe
from ngramdb.text.vocabulary import aliased, in_vocabulary

CAPITAL_UNK = UNK.upper()
"""KenLM takes this for the unknown word too."""
_CAPITAL_MARKS = {BOS.upper(): BOS, EOS.upper(): EOS}
"""As in Web 1T."""


class ModelCounts(NamedTuple):
    words: Strings
    """Sorted, and with the special words."""
    in_vocabulary: Array
    """Which words get a probability even if they were never seen."""
    levels: list[Level]
    """Merged, with doubles for counts."""
    settings: Settings
    statistics: Statistics


def in_model_words(
    counts: Counts, recipe: Recipe, resources: Resources, vocab: Sequence[str] | None = None
) -> ModelCounts:
    """Loads sorted counts, with the model's word ids. Words outside `vocab` count as the unknown word."""
    words, settings = counts.words, counts.settings
    levels = whole_trie((Batch(batch.levels[: recipe.order]) for batch in counts.batches), np.float64)
    if not any(level.counts.any() for level in levels):
        raise RefusedError(f"there are no counts up to order {recipe.order} to estimate a model from")
    _restore_count_of_ends(words, levels)
    aliases = dict(_CAPITAL_MARKS) if _has_capital_marks(words, levels) else {}
    listed = (settings.vocab or ()) if vocab is None else tuple(vocab)
    if not recipe.like_srilm and settings.unk in (UNK, CAPITAL_UNK):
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
        model_words, (ranks, certain_ranks) = merge_word_lists([counted, certain], resources)
    else:
        model_words, ranks = with_a_few_more(words, settings.special_words)
        certain_ranks = np.array(find_among_sorted(model_words, settings.special_words))
    is_certain = np.zeros(len(model_words), bool)
    is_certain[certain_ranks] = True
    list(resources.map(lambda level: np.copyto(level.word, ranks.take(level.word)), levels))
    if is_renamed:
        levels[:] = Batch(levels).merged().levels
    return ModelCounts(model_words, is_certain, levels, settings, counts.statistics)


def _restore_count_of_ends(words: Strings, levels: list[Level]) -> None:
    """Adds a count for `</s>` if it has none. MITLM writes only the longer n-grams that end in it."""
    bos, eos = find_among_sorted(words, [BOS, EOS])
    if eos >= 0 and not levels[0].counts[levels[0].word == eos].any():
        level, mark = (levels[1], eos) if len(levels) > 1 else (levels[0], bos)
        unigram = Level(np.zeros(1, np.int32), np.array([eos]), level.counts[level.word == mark].sum(keepdims=True))
        levels[:] = Batch.joining([Batch(levels), Batch([unigram])]).merged().levels


def _has_capital_marks(words: Strings, levels: Sequence[Level]) -> bool:
    """Whether `<S>` and `</S>` are the sentence marks, and not words as in HTML: nothing ever comes before `<S>`."""
    bos, capital_bos, capital_eos = find_among_sorted(words, [BOS, *_CAPITAL_MARKS])
    if capital_bos < 0 or capital_eos < 0:
        return False
    if len(levels) == 1:
        return bool(bos < 0)
    first_words, second_words = levels[0].word.take(levels[1].parent), levels[1].word
    if (first_words == bos).any() and (second_words[first_words == bos] == capital_bos).all():
        raise RefusedError(f"every sentence has <S> and </S> inside the marks <s> and </s>; {Advice.ALIAS_THE_MARKS}")
    return not (second_words == capital_bos).any()
