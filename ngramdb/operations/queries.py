"""From a caller's n-grams to a store's words."""

import operator
from collections.abc import Sequence
from typing import SupportsIndex, TypeAlias

from ngramdb.db import lookup
from ngramdb.db.database import Database
from ngramdb.errors import InputError
from ngramdb.settings import Settings
from ngramdb.text.tokenizer import Tokenizer

Ngram: TypeAlias = str | int | Sequence[str] | Sequence[int]
"""Text that is split as the store's text was; or words or vocabulary ids, which are never split again."""


class QueryParser:
    """Adds no sentence marks, and maps no word to the unknown word."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self.settings = settings
        self.tokenizer = Tokenizer(settings)
        self.aliases = {alias: word for alias, word in settings.aliases.items() if word != settings.unk}
        self._database = database

    def words(self, ngram: Ngram) -> list[str]:
        if isinstance(ngram, str):
            words = self.tokenizer.split(ngram)
        elif isinstance(ngram, bytes) or not hasattr(ngram, "__iter__"):
            words = [self._word(ngram)]
        else:
            words = list(map(self._word, ngram))
        return [self.aliases.get(word, word) for word in words] if self.aliases else words

    def _word(self, word: object) -> str:
        if isinstance(word, str):
            return self.tokenizer.respell(word)
        if isinstance(word, SupportsIndex):
            return lookup.word_of(self._database, operator.index(word))
        raise InputError(f"an n-gram is a string, or a sequence of words or of ids; {word!r} is none of these")
