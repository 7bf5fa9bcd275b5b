"""Texts to time with."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from ngramdb.base.arrays import Array
from ngramdb.base.settings import Settings
from ngramdb.base.strings import Strings, as_text, concatenated, join_each, string, strings
from ngramdb.text.tokenizer import Tokenizer

_LINES_A_STEP = 50_000
_LONGEST_LINE = 24
_MIX = np.uint64(0x9E3779B97F4A7C15)


def generate(path: str, words: int, spell: Callable[[Array], Strings], separator: str = " ", seed: int = 0) -> None:
    """Ranks follow a power law without end, so new words and n-grams keep coming as they do in real text.

    Most words are one of their predecessor's few favourite successors, so n-grams repeat too.
    """
    chance = np.random.default_rng(seed)
    with open(path, "wb") as output:
        while words > 0:
            lines = min(_LINES_A_STEP, words // (_LONGEST_LINE // 2) + 1)
            ranks = np.zeros((_LONGEST_LINE + 1, lines), np.uint64)
            for place in range(1, _LONGEST_LINE + 1):
                mixed = (ranks[place - 1] * np.uint64(1021) + chance.zipf(1.7, lines).astype(np.uint64)) * _MIX
                favourite = ((mixed ^ mixed >> np.uint64(29)) * _MIX >> np.uint64(11)) / 2**53
                draw = np.where(chance.random(lines) < 0.6, favourite, chance.random(lines))
                ranks[place] = np.minimum(5 * ((1 - draw) ** -5.2 - 1), 2**34)
            lengths = chance.integers(1, _LONGEST_LINE, lines, endpoint=True)
            tokens = ranks[1:].T[np.arange(_LONGEST_LINE) < lengths[:, None]].astype(np.int64)
            sentences = join_each(spell(tokens), lengths, separator)
            output.write(concatenated(pc.binary_join_element_wise(sentences, string(""), string("\n"))))
            words -= len(tokens)


def as_words(ranks: Array) -> Strings:
    stems = strings(first + second for first in "bcdfghjklmnprstvwyz" for second in ("a", "en", "il", "or", "u"))
    return pc.binary_join_element_wise(stems.take(ranks % len(stems)), as_text(ranks // len(stems)), string(""))


def as_phones(ranks: Array) -> Strings:
    return strings(first + second for first in "ABCDEFGH" for second in "AEHOY").take(ranks % 40)


def as_chinese(ranks: Array) -> Strings:
    return strings(map(chr, range(0x4E00, 0x4E00 + 6000))).take(ranks % 6000)


def level_the_field(source: Path, path: str) -> None:
    """Copies a text without what the contestants would split differently, so that their counts can be compared."""
    tokenizer = Tokenizer(Settings())
    with open(source, encoding="utf-8") as lines, open(path, "w", encoding="utf-8") as output:
        while some := "".join(islice(lines, _LINES_A_STEP)):
            some = tokenizer.spaced(some)
            for odd in "\x01", "\v", "\f", *Settings().special_words:
                some = some.replace(odd, " ")
            output.writelines(line + "\n" for line in some.split("\n") if line.strip(" \t"))
