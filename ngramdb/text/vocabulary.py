"""Aliases and closed vocabularies."""

from collections.abc import Mapping

import numpy as np
import pyarrow.compute as pc

from ngramdb.base.arrays import Array
from ngramdb.base.settings import BOS, EOS, Settings
from ngramdb.base.strings import Strings, as_numpy, string, strings


def aliased(words: Strings, aliases: Mapping[str, str]) -> Strings:
    if not aliases:
        return words
    targets = strings(aliases.values()).take(pc.index_in(words, value_set=strings(aliases.keys())))
    return pc.coalesce(targets, words)


def are_marks(words: Strings) -> Array:
    return as_numpy(pc.or_(pc.equal(words, BOS), pc.equal(words, EOS)))


def in_vocabulary(words: Strings, settings: Settings) -> tuple[Strings, Array]:
    """What each word is counted as, and which of them are outside the vocabulary."""
    words = aliased(words, settings.aliases)
    if settings.vocab is None:
        return words, np.zeros(len(words), bool)
    is_known = pc.is_in(words, value_set=strings(settings.special_words + settings.vocab))
    return pc.if_else(is_known, words, string(settings.unk)), ~as_numpy(is_known)
