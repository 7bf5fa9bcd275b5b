"""From a caller's n-grams to a store's words."""

import operator
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple, SupportsIndex

from ngramdb.base.errors import InputError, quoted
from ngramdb.base.settings import Settings
from ngramdb.text.sentence_ends import SentenceEnds
from ngramdb.text.tokenizer import Tokenizer

type Ngram = str | int | Sequence[str] | Sequence[int]
"""Text that is split as the store's text was; or words or vocabulary ids, which are never split again."""
type WordOf = Callable[[int], str]
OPEN_END = "Q"
"""A letter that is put after typed text, to see whether it would go on with the last word."""
_WILDCARD = re.compile(r"\*|\w([?|]|\[\w+\])\w", re.ASCII)


class Slot(NamedTuple):
    """One place of a pattern: a word, or the start of one."""

    text: str
    is_start: bool = False


ANY_WORD = Slot("", is_start=True)


class QueryParser:
    """Adds no sentence marks, and maps no word to the unknown word."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.count_type = settings.count_type
        self.tokenizer = Tokenizer(settings)
        self.aliases = {alias: word for alias, word in settings.aliases.items() if word != settings.unk}
        self._only_splits = not (self.aliases or settings.prose)

    def ngram(self, ngram: Ngram, prefix: Ngram, word_of: WordOf) -> list[str]:
        """Returns the prefix's words and then the n-gram's. It refuses more than the order, whose count is unknown."""
        is_plain = isinstance(ngram, str) and self._only_splits
        words = self.tokenizer.split(ngram) if is_plain else self.words(ngram, word_of)  # type: ignore[arg-type]
        if not isinstance(prefix, tuple) or prefix:
            words = self.words(prefix, word_of) + words
        if len(words) > self.settings.order:
            raise self.too_long(words)
        return words

    def too_long(self, words: Sequence[str]) -> InputError:
        ngram, order = quoted(" ".join(words)), self.settings.order
        return InputError(f"{ngram} has {len(words)} words, but the store holds n-grams only up to order {order}")

    def words(self, ngram: Ngram, word_of: WordOf) -> list[str]:
        if isinstance(ngram, str):
            return self.split(ngram)
        if isinstance(ngram, bytes) or not hasattr(ngram, "__iter__"):
            words = [self._word(ngram, word_of)]
        else:
            words = [self._word(word, word_of) for word in ngram]
        return self.stored(words)

    def split(self, text: str) -> list[str]:
        if self.settings.prose:
            self.refuse_a_pattern(text)
        return self.stored(self.tokenizer.split(text))

    def refuse_a_pattern(self, text: str) -> None:
        """Prose drops punctuation, and with it what is meant as a wildcard."""
        if _WILDCARD.search(text) and not _WILDCARD.search(" ".join(self.tokenizer.split(text))):
            raise InputError(
                f"{quoted(text)} looks like a pattern, but this store's words have no punctuation;"
                " name the words themselves, or list those that start alike with 'ngramdb find'"
            )

    def stored(self, words: list[str]) -> list[str]:
        """Replaces each alias by its word."""
        return [self.aliases.get(word, word) for word in words] if self.aliases else words

    def with_an_open_word(self, text: str) -> tuple[list[str], str]:
        """Returns the finished words, and the start of one more."""
        *words, last = self.tokenizer.split(text + OPEN_END)
        return self.stored(words), last[:-1]

    def tokens_with_capitals(self, start: str) -> list[str]:
        """Returns those that start so in any case. Tokens keep their capitals where all else is in lower case."""
        tokens = self._tokens_with_capitals if start else ()
        return [token for token in tokens if token.lower().startswith(start)]

    @cached_property
    def sentence_ends(self) -> SentenceEnds:
        return SentenceEnds(self.settings.tokens)

    @cached_property
    def _tokens_with_capitals(self) -> list[str]:
        return [token for token in self.tokenizer.protected if self.tokenizer.lowered(token) != token]

    def _word(self, word: object, word_of: WordOf) -> str:
        if isinstance(word, str):
            return self.tokenizer.respell(word)
        if isinstance(word, SupportsIndex):
            return word_of(operator.index(word))
        raise InputError(f"an n-gram is a string, or a sequence of words or of ids; {word!r} is none of these")
