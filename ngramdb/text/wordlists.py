"""Lists of tokens, words, aliases and symbols, from files or from a program, in the stored spelling."""

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, takewhile

from ngramdb.base.errors import InputError, SettingsError, quoted
from ngramdb.base.settings import Name, ReadOptions, Settings
from ngramdb.files.names import display_name
from ngramdb.text.tokenizer import Tokenizer, check_word
lazy from ngramdb.files.blocks import open_blocks


def read_vocab(listed: Name | Iterable[str], tokenizer: Tokenizer, reading: ReadOptions) -> tuple[str, ...]:
    """Reads a vocabulary, sorted and without the special words, which every vocabulary has."""
    return tuple(sorted(set(read_words(listed, tokenizer, reading)).difference(tokenizer.settings.special_words)))


def read_words(listed: Name | Iterable[str], tokenizer: Tokenizer, reading: ReadOptions) -> list[str]:
    if isinstance(listed, str | os.PathLike):
        words = [fields[0] for _, fields in _read_rows(listed, tokenizer, reading)]
        if not words:
            raise InputError(f"the vocabulary {display_name(listed)} is empty, so every word would be unknown")
    else:
        words = list(map(check_word, listed))
    return list(map(tokenizer.respell, words))


def read_stop_words(listed: Name | Iterable[str], tokenizer: Tokenizer, reading: ReadOptions) -> list[str]:
    """Reads stop words. A line may have several, between spaces or commas; a `|` after a word starts a comment."""
    if not isinstance(listed, str | os.PathLike):
        return read_words(listed, tokenizer, reading)
    lines = (
        fields if len(fields) == 1 else takewhile(lambda field: field != "|", fields)
        for _, fields in _read_rows(listed, tokenizer, reading)
    )
    words = (word for field in chain.from_iterable(lines) for word in (field, *field.split(",")) if word)
    return list(map(tokenizer.respell, words))


def read_symbols(name: Name, reading: ReadOptions) -> dict[str, int]:
    """Reads a Kaldi symbol table into each word's id."""
    symbols: dict[str, int] = {}
    ids = set()
    for place, fields in _read_rows(name, Tokenizer(Settings(verbatim=True)), reading):
        if len(fields) != 2 or not (fields[1].isascii() and fields[1].isdigit() and len(fields[1]) <= 10):
            raise InputError(f"{place}: a symbol table has lines 'word id'")
        word, number = fields[0], int(fields[1])
        if word in symbols or number in ids:
            raise InputError(f"{place}: the word {quoted(word)} or the id {number} stands twice")
        symbols[word] = number
        ids.add(number)
    return symbols


def read_tokens(listed: Name | Iterable[str], tokenizer: Tokenizer, reading: ReadOptions) -> tuple[str, ...]:
    if isinstance(listed, str | os.PathLike):
        rows = [fields for _, fields in _read_rows(listed, tokenizer, reading)]
    else:
        rows = [list(map(check_word, tokenizer.fields(token))) for token in listed]
    return tuple(sorted({" ".join(fields) for fields in rows if fields}))


def read_aliases(listed: Name | Mapping[str, str], tokenizer: Tokenizer, reading: ReadOptions) -> dict[str, str]:
    if isinstance(listed, Mapping):
        rows = [("aliases", [check_word(alias), check_word(word)]) for alias, word in listed.items()]
    else:
        rows = list(_read_rows(listed, tokenizer, reading))
    aliases: dict[str, str] = {}
    for place, fields in rows:
        if len(fields) != 2:
            raise InputError(f"{place}: an alias file has lines 'alias word'")
        alias, word = map(tokenizer.respell, fields)
        if alias != word and aliases.setdefault(alias, word) != word:
            raise InputError(f"{place}: {quoted(alias)} is already an alias of {quoted(aliases[alias])}")
    if special := aliases.keys() & tokenizer.settings.special_words:
        raise SettingsError(f"{quoted(special.pop())} is a special word, and cannot be an alias of another")
    return {alias: _final_word(alias, aliases) for alias in sorted(aliases)}


def _final_word(alias: str, aliases: Mapping[str, str]) -> str:
    word = alias
    for _ in range(len(aliases) + 1):
        if word not in aliases:
            return word
        word = aliases[word]
    raise SettingsError(f"the aliases of {quoted(alias)} go round in a circle")


def _read_rows(name: Name, tokenizer: Tokenizer, reading: ReadOptions) -> Iterator[tuple[str, list[str]]]:
    """The place and the fields of each line that is not blank."""
    for block in open_blocks(name, reading.encoding, allow_commands=reading.allow_commands):
        (origin,) = block.origins
        for line, text in enumerate(block.data.decode().split("\n"), origin.line):
            if fields := tokenizer.fields(text):
                yield f"{origin.name}, line {line}", fields
