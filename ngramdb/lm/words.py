"""Which words a model has, and what each counted word stands for in it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ngramdb.base.arrays import Array, Strings, positions_in, strings
from ngramdb.base.errors import Advice, RefusedError
from ngramdb.base.settings import BOS, EOS, UNK, Settings
from ngramdb.counts.batch import Batch, Level
from ngramdb.counts.lexicon import sorted_distinct
from ngramdb.text.vocabulary import aliased, restricted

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


def in_model_words(
    words: Strings, levels: list[Level], settings: Settings, vocab: Sequence[str] | None, *, like_srilm: bool
) -> ModelCounts:
    """With a vocabulary, other words count as the unknown word. `levels` are used up."""
    _restore_count_of_ends(words, levels)
    aliases = dict(_CAPITAL_MARKS) if _has_capital_marks(words, levels) else {}
    listed = (settings.vocab or ()) if vocab is None else tuple(vocab)
    if not like_srilm and settings.unk in (UNK, CAPITAL_UNK):
        has_small, has_capital = (
            positions_in(strings([UNK, CAPITAL_UNK]), pa.concat_arrays([words, strings(listed)])) >= 0
        )
        if has_capital and not has_small:
            settings = replace(settings, unk=CAPITAL_UNK)
        elif has_capital or has_small:
            aliases |= dict.fromkeys((UNK, CAPITAL_UNK), settings.unk)
    certain = aliased(strings([*settings.special_words, *listed]), aliases)
    counted, _ = restricted(words, replace(settings, vocab=None if vocab is None else listed, aliases=aliases))
    model_words, ranks = sorted_distinct(pa.concat_arrays([counted, certain]))
    in_vocabulary = np.zeros(len(model_words), bool)
    in_vocabulary[ranks[len(counted) :]] = True
    for depth, level in enumerate(levels):
        levels[depth] = level._replace(word=ranks.take(level.word))
    if not counted.equals(words):
        levels[:] = Batch(levels).merged().levels
    return ModelCounts(model_words, in_vocabulary, levels, settings)


def _restore_count_of_ends(words: Strings, levels: list[Level]) -> None:
    """MITLM writes the n-grams that end in `</s>`, but no count for `</s>` itself."""
    bos, eos = positions_in(strings([BOS, EOS]), words)
    if eos >= 0 and not levels[0].counts[levels[0].word == eos].any():
        level, mark = (levels[1], eos) if len(levels) > 1 else (levels[0], bos)
        unigram = Level(np.zeros(1, np.int32), np.array([eos]), level.counts[level.word == mark].sum(keepdims=True))
        levels[:] = Batch(levels).joined(Batch([unigram])).merged().levels


def _has_capital_marks(words: Strings, levels: Sequence[Level]) -> bool:
    """Whether `<S>` and `</S>` are the sentence marks, and not words as in HTML: nothing ever comes before `<S>`."""
    bos, capital_bos, capital_eos = positions_in(strings([BOS, *_CAPITAL_MARKS]), words)
    if capital_bos < 0 or capital_eos < 0:
        return False
    if len(levels) == 1:
        return bool(bos < 0)
    first_words, second_words = levels[0].word.take(levels[1].parent), levels[1].word
    if (first_words == bos).any() and (second_words[first_words == bos] == capital_bos).all():
        raise RefusedError(f"every sentence has <S> and </S> inside the marks <s> and </s>; {Advice.ALIAS_THE_MARKS}")
    return not (second_words == capital_bos).any()
