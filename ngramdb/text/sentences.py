"""The tokenizer's rules, applied to many sentences at once and to each distinct word only once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.base.arrays import Array, bounds_of, ranges
from ngramdb.base.errors import InputError, quoted
from ngramdb.base.settings import MAX_WORD_BYTES
from ngramdb.base.strings import (
    Strings,
    as_lines,
    as_numpy,
    concatenated,
    join_each,
    joined,
    split_text,
    string,
    strings,
)
from ngramdb.files.blocks import WORD_TOO_LONG
from ngramdb.text.fields import Fields, split_lines
from ngramdb.text.tokenizer import NOT_IN_A_WORD, Tokenizer, check_word

type Sentence = str | Sequence[str] | Sequence[int]
"""Text to be split, words, or vocabulary ids."""


@dataclass(frozen=True)
class Sentences:
    """Rows of words, which may be blank. `ids` index `words`, where a word may stand twice."""

    words: Strings
    ids: Array
    lengths: Array
    weights: Array | None = None
    keys: Strings | None = None
    inputs: Array | None = None
    """The number of the input that each row is from; 0 if this is None."""
    unfinished: bool = False
    """Whether the last row goes on in the next block."""
    continued: bool = False
    """Whether the first row began in the block before."""

    @classmethod
    def encode(cls, words: Strings, lengths: Array) -> Sentences:
        encoded = words.dictionary_encode()
        return cls(encoded.dictionary, as_numpy(encoded.indices), lengths)

    def as_lists(self) -> list[list[str]]:
        lists = pa.LargeListArray.from_arrays(bounds_of(self.lengths), self.words.take(self.ids))
        return list(lists.to_pylist())


def tokenize(fields: Fields, tokenizer: Tokenizer, *, distinct: bool = True) -> Sentences:
    """Unless they must be `distinct`, the words may be the fields as they lie in the text, and what is between them."""
    if tokenizer.keeps_text and not distinct:
        sentences = Sentences(fields.pool, fields.at, fields.lengths)
    # Phrases span fields, and in text without spaces few fields repeat: both go by whole rows.
    elif tokenizer.has_phrases or tokenizer.settings.chars:
        respaced = _respace(join_each(fields.values, fields.lengths, " "), tokenizer)
        sentences = Sentences.encode(*respaced or (fields.values, fields.lengths))
    else:
        sentences = Sentences.encode(fields.values, fields.lengths)
        if respaced := _respace(sentences.words, tokenizer):
            sentences = _expand(sentences, *respaced)
    return with_short_words(sentences, fields)


def with_short_words(sentences: Sentences, fields: Fields) -> Sentences:
    """Returns the sentences, unless a word is over the limit: then it blames that row of `fields`."""
    if len(concatenated(sentences.words)) <= MAX_WORD_BYTES:
        return sentences
    too_long = _too_long(sentences.words)
    if too_long.any():
        at = int(too_long[sentences.ids].argmax())
        raise replace(fields, lengths=sentences.lengths).error_at_value(at, WORD_TOO_LONG)
    return sentences


def respelled(words: Strings, tokenizer: Tokenizer) -> Strings:
    """Applies `Tokenizer.respell` to all the words at once."""
    if tokenizer.keeps_spelling or not len(words):
        return words
    text = tokenizer.composed(joined(words, "\n"))
    composed = split_text(text, "\n")
    if not tokenizer.settings.lower:
        return composed
    is_protected = pc.is_in(composed, value_set=strings(tokenizer.protected))
    return pc.if_else(is_protected, composed, split_text(tokenizer.lowered(text), "\n"))


def from_python(
    items: Sequence[Sentence], tokenizer: Tokenizer, spell: Callable[[list[int]], list[str]], *, strict: bool
) -> list[tuple[Array, Sentences]]:
    """Tokenizes strings, word lists and id lists, and returns each kind with its positions in `items`.

    Unless `strict`, a word that no store can hold is no error.
    """
    is_text = np.fromiter((isinstance(item, str) for item in items), bool, len(items))
    blocks = []
    try:
        if is_text.any():
            texts = items if is_text.all() else list(compress(items, is_text))
            blocks.append((np.flatnonzero(is_text), from_texts(strings(texts), tokenizer)))  # type: ignore[arg-type]
        by_kind: dict[bool, list[int]] = {True: [], False: []}
        for at in np.flatnonzero(~is_text).tolist():
            by_kind[not len(items[at]) or isinstance(items[at][0], str)].append(at)
        for are_words, positions in by_kind.items():
            if positions:
                rows = [items[at] for at in positions]
                values = pa.array(list(chain.from_iterable(rows)), pa.large_string() if are_words else None)
                sentences = Sentences.encode(values, np.fromiter(map(len, rows), np.int64, len(rows)))
                if values.null_count or not (are_words or pa.types.is_integer(values.type)):
                    raise TypeError("a list holds something else")
                if are_words:
                    words = _checked(sentences.words, tokenizer, strict)
                else:
                    words = strings(spell(sentences.words.to_pylist()))
                blocks.append((np.array(positions), replace(sentences, words=words)))
    except (TypeError, KeyError, OverflowError, ValueError) as error:
        raise InputError(f"a sentence or n-gram is a string, a list of words or a list of ids ({error})") from None
    return blocks


def from_texts(texts: Strings, tokenizer: Tokenizer, *, distinct: bool = True) -> Sentences:
    data = as_lines(texts)

    def blame(row: int, problem: str) -> InputError:
        return InputError(f"{quoted(texts[row].as_py())}: {problem}")

    if (nul := data.find(b"\0")) >= 0:
        raise blame(data.count(b"\n", 0, nul), "the text has a NUL")
    return tokenize(Fields(*split_lines(data), np.arange(len(texts)), blame), tokenizer, distinct=distinct)


def _checked(words: Strings, tokenizer: Tokenizer, strict: bool) -> Strings:
    is_bad = pc.match_substring_regex(words, f"^$|{NOT_IN_A_WORD}")
    if strict and (pc.any(is_bad).as_py() or _too_long(words).any()):
        for word in words.to_pylist():
            check_word(word)
    return respelled(pc.if_else(is_bad, string(""), words), tokenizer)


def _too_long(words: Strings) -> Array:
    return as_numpy(pc.binary_length(words)) > MAX_WORD_BYTES


def _respace(texts: Strings, tokenizer: Tokenizer) -> tuple[Strings, Array] | None:
    """The words of each text and how many it has, or None where the tokenizer changes nothing."""
    if tokenizer.keeps_text or not len(texts):
        return None
    text = joined(texts, "\n") + "\n"
    spaced = tokenizer.spaced(text)
    if spaced == text:
        return None
    pool, at, lengths = split_lines(spaced.encode())
    return pool.take(at), lengths


def _expand(sentences: Sentences, words: Strings, words_each: Array) -> Sentences:
    """Replaces each field with the words that it became."""
    if (words_each == 1).all():
        return replace(sentences, words=words)
    first_word = bounds_of(words_each)[:-1].astype(np.int32)
    ids = first_word[sentences.ids]
    odd = np.flatnonzero((words_each != 1)[sentences.ids])
    sizes = words_each[sentences.ids[odd]]
    lengths = sentences.lengths.copy()
    np.add.at(lengths, np.searchsorted(bounds_of(lengths), odd, "right") - 1, sizes - 1)
    # Most fields are one word; only the odd ones are taken out and put back.
    inserted_at = np.repeat(odd - np.arange(len(odd)), sizes)
    return Sentences(words, np.insert(np.delete(ids, odd), inserted_at, ranges(ids[odd], sizes)), lengths)
