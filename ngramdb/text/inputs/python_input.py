"""Sentences that a program hands over, in blocks of bounded size."""

import re
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from ngramdb.base.errors import InputError, NotUnicodeError, quoted
from ngramdb.base.numbers import Count, check_count
from ngramdb.base.resources import Resources
from ngramdb.base.settings import Settings
from ngramdb.base.strings import Strings, strings
from ngramdb.text.prose import splitter_for
from ngramdb.text.sentences import Sentence, Sentences, from_python, tokenize
from ngramdb.text.tables.columns import fields_of_records, items_of
from ngramdb.text.tokenizer import Tokenizer

_BYTES_A_SENTENCE = 16
_BYTES_AN_ID = 8
_SPACE = re.compile(r"\s", re.ASCII)


def blocks_from_python(
    sentences: Iterable[Sentence],
    weights: Iterable[Count] | None,
    settings: Settings,
    spell: Callable[[list[int]], list[str]],
    resources: Resources,
) -> Generator[Sentences]:
    """Tokenizes a program's sentences, block by block. In prose, a string may have many sentences."""
    if isinstance(sentences, str):
        raise InputError("count_sentences takes a list of sentences, not one string")
    tokenizer, unused_weights = Tokenizer(settings), iter(() if weights is None else weights)
    splitter = splitter_for(settings)
    for group, is_long in _groups(items_of(sentences), resources.block_bytes):
        group_weights = [check_count(weight, settings.fractional) for weight in islice(unused_weights, len(group))]
        if weights is not None and len(group_weights) < len(group):
            raise InputError("there are fewer weights than sentences")
        if splitter and (texts := [at for at, item in enumerate(group) if isinstance(item, str)]):
            fields = fields_of_records(
                _as_strings([group[at] for at in texts]), np.array(texts), partial(_blame, group), splitter
            )
            yield replace(
                tokenize(fields, tokenizer),
                weights=np.array(group_weights, settings.count_type)[fields.line] if group_weights else None,
            )
            group, is_long = [() if isinstance(item, str) else item for item in group], False
        pieces = _pieces(group[0], resources.block_bytes, tokenizer) if is_long else [(group, False)]
        for items, goes_on in pieces:
            for positions, block in from_python(items, tokenizer, spell, strict=True):
                block_weights = np.array(group_weights, settings.count_type)[positions] if group_weights else None
                yield replace(block, weights=block_weights, unfinished=goes_on)
    if next(unused_weights, None) is not None:
        raise InputError("there are more weights than sentences")


def _as_strings(texts: list[Any]) -> Strings:
    try:
        return strings(texts)
    except UnicodeEncodeError as error:
        raise NotUnicodeError(error.object) from None


def _blame(items: list[Sentence], at: int, problem: str) -> InputError:
    return InputError(f"{quoted(items[at])}: {problem}")


def _groups(sentences: Iterable[Sentence], most_bytes: int) -> Iterator[tuple[list[Sentence], bool]]:
    """Groups sentences into lists of about that size. The flag marks one sentence that is longer by itself."""
    group: list[Sentence] = []
    total = 0
    for sentence in sentences:
        size = len(sentence) if isinstance(sentence, str) else _size(sentence)
        if total + size > most_bytes and group:
            yield group, False
            group, total = [], 0
        if size > most_bytes:
            yield [sentence], True
        else:
            group.append(sentence)
            total += size + _BYTES_A_SENTENCE
    if group:
        yield group, False


def _size(sentence: Sentence) -> int:
    """About how many bytes a sentence takes. Anything else has 0, and is refused when it is split."""
    try:
        if len(sentence) and isinstance(sentence[0], str):
            return len(" ".join(sentence))  # type: ignore[arg-type]
        return len(sentence) * _BYTES_AN_ID
    except TypeError, KeyError:
        return 0


def _pieces(sentence: Sentence, most_bytes: int, tokenizer: Tokenizer) -> Iterator[tuple[list[Sentence], bool]]:
    """Cuts a long sentence between words, and tells of each piece whether more follows.

    A string stays whole if there are protected phrases, as one could span any cut.
    """
    start, step = 0, 0 if isinstance(sentence, str) else len(sentence) * most_bytes // _size(sentence) + 1
    while start < len(sentence):
        end = start + step
        if isinstance(sentence, str):
            space = None if tokenizer.has_phrases else _SPACE.search(sentence, start + most_bytes)
            end = space.end() if space else len(sentence)
        yield [sentence[start:end]], end < len(sentence)
        start = end
