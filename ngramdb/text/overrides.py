"""The settings that a caller has chosen, and how they become a `Settings`."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ngramdb.base.numbers import check_order
from ngramdb.base.settings import SETTING_NAMES, ReadOptions, Settings, SettingsKeywords, require_known_keywords
from ngramdb.text.tokenizer import Tokenizer
from ngramdb.text.wordlists import read_aliases, read_tokens, read_vocab

# In this order, since each list is spelled by the settings before it.
_READERS = {"tokens": read_tokens, "vocab": read_vocab, "aliases": read_aliases}


class SettingsOverrides:
    """A setting that was not chosen is left to the store, or to the default. It can be used again, and pickled."""

    def __init__(self, options: SettingsKeywords) -> None:
        self._chosen: dict[str, Any] = {}
        require_known_keywords(options, SETTING_NAMES)
        for name, value in options.items():
            if value is not None:
                self._chosen[name] = _plain(name, value)

    def __contains__(self, name: str) -> bool:
        return name in self._chosen

    def drop(self, *names: str) -> None:
        """Forgets settings that the caller has since changed in the store."""
        self._chosen = {name: value for name, value in self._chosen.items() if name not in names}

    def over(self, defaults: Settings, reading: ReadOptions) -> Settings:
        """Returns the defaults with these overrides. It reads the lists that were given as files."""
        plain = {name: value for name, value in self._chosen.items() if name not in _READERS}
        if plain.get("prose"):  # Kaldi's tables are verbatim by default.
            plain.setdefault("verbatim", False)
        settings = replace(defaults, **plain)
        for name, read in _READERS.items():
            if name in self._chosen:
                lists: dict[str, Any] = {name: read(self._chosen[name], Tokenizer(settings), reading)}
                settings = replace(settings, **lists)
        return settings

    def require_met_by(self, stored: Settings, store: str, reading: ReadOptions) -> None:
        stored.require_same(self.over(stored, reading), ours=store, theirs="this run")


def _plain(name: str, value: Any) -> object:
    if name == "order":
        return check_order(value)
    if isinstance(getattr(Settings, name, None), bool):
        return bool(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, str) and "|" in value and os.path.lexists(value):
        return Path(value)  # It is read later, and must not become a command if it is gone by then.
    return value if isinstance(value, str | os.PathLike) else list(value)
