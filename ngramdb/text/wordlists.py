"""Settings from a caller's options, with the lists of tokens, words and aliases read and normalised."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from ngramdb.base.errors import InputError, SettingsError, quoted
from ngramdb.base.settings import SETTING_NAMES, Name, Settings, SettingsOptions, check_order
from ngramdb.text.tokenizer import Tokenizer, check_word

_LISTS = ("tokens", "vocab", "aliases")


def given_options(options: SettingsOptions) -> dict[str, Any]:
    """The options that are set, safe to use more than once and to pickle."""
    for name in options:
        if name not in SETTING_NAMES:
            raise TypeError(f"unexpected keyword argument {name!r}")
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    for name, value in given.items():
        if name == "order":
            given[name] = check_order(value)
        elif isinstance(getattr(Settings, name, None), bool):
            given[name] = bool(value)
        elif isinstance(value, Mapping):
            given[name] = dict(value)
        elif not isinstance(value, str | os.PathLike):
            given[name] = list(value)
    return given


def apply_options(base: Settings, options: Mapping[str, Any], encoding: str = "utf-8") -> Settings:
    settings = replace(base, **{name: value for name, value in options.items() if name not in _LISTS})
    if "tokens" in options:
        settings = replace(settings, tokens=_read_tokens(options["tokens"], Tokenizer(settings), encoding))
    if "vocab" in options:
        settings = replace(settings, vocab=read_vocab(options["vocab"], Tokenizer(settings), encoding))
    if "aliases" in options:
        settings = replace(settings, aliases=_read_aliases(options["aliases"], Tokenizer(settings), encoding))
    return settings


def read_vocab(given: Name | Iterable[str], tokenizer: Tokenizer, encoding: str) -> tuple[str, ...]:
    """Sorted, and without the special words, which every vocabulary has."""
    if isinstance(given, str | os.PathLike):
        words = [fields[0] for _, fields in _read_rows(given, tokenizer, encoding)]
        if not words:
            raise InputError(f"the vocabulary {given} is empty, so every word would be unknown")
    else:
        words = list(map(check_word, given))
    return tuple(sorted(set(map(tokenizer.respell, words)).difference(tokenizer.settings.special_words)))


def read_symbols(name: Name, encoding: str) -> dict[str, int]:
    """A Kaldi symbol table: each word's id."""
    symbols: dict[str, int] = {}
    ids = set()
    for place, fields in _read_rows(name, Tokenizer(Settings(verbatim=True)), encoding):
        if len(fields) != 2 or not (fields[1].isascii() and fields[1].isdigit() and len(fields[1]) <= 10):
            raise InputError(f"{place}: a symbol table has lines 'word id'")
        word, number = fields[0], int(fields[1])
        if word in symbols or number in ids:
            raise InputError(f"{place}: the word {quoted(word)} or the id {number} stands twice")
        symbols[word] = number
        ids.add(number)
    return symbols


def _read_tokens(given: Name | Iterable[str], tokenizer: Tokenizer, encoding: str) -> tuple[str, ...]:
    if isinstance(given, str | os.PathLike):
        rows = [fields for _, fields in _read_rows(given, tokenizer, encoding)]
    else:
        rows = [list(map(check_word, tokenizer.fields(token))) for token in given]
    return tuple(sorted({" ".join(fields) for fields in rows if fields}))


def _read_aliases(given: Name | Mapping[str, str], tokenizer: Tokenizer, encoding: str) -> dict[str, str]:
    if isinstance(given, Mapping):
        rows = [("aliases", [check_word(alias), check_word(word)]) for alias, word in given.items()]
    else:
        rows = list(_read_rows(given, tokenizer, encoding))
    aliases: dict[str, str] = {}
    for place, fields in rows:
        if len(fields) != 2:
            raise InputError(f"{place}: an alias file has lines 'alias word'")
        alias, word = map(tokenizer.respell, fields)
        if alias != word and aliases.setdefault(alias, word) != word:
            raise InputError(f"{place}: {quoted(alias)} is already an alias of {quoted(aliases[alias])}")
    for special in aliases.keys() & tokenizer.settings.special_words:
        raise SettingsError(f"{quoted(special)} is a special word, and cannot be an alias of another")
    return {alias: _final_word(alias, aliases) for alias in sorted(aliases)}


def _final_word(alias: str, aliases: Mapping[str, str]) -> str:
    word = alias
    for _ in range(len(aliases) + 1):
        if word not in aliases:
            return word
        word = aliases[word]
    raise SettingsError(f"the aliases of {quoted(alias)} go round in a circle")


def _read_rows(name: Name, tokenizer: Tokenizer, encoding: str) -> Iterator[tuple[str, list[str]]]:
    """The place and the fields of each line that is not blank."""
    from ngramdb.files.blocks import open_blocks  # Not at the top: a plain look-up reads no file.

    for block in open_blocks(name, encoding):
        (origin,) = block.origins
        for line, text in enumerate(block.data.decode().split("\n"), origin.line):
            if fields := tokenizer.fields(text):
                yield f"{origin.name}, line {line}", fields
