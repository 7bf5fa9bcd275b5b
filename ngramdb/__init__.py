"""N-gram counts that live in one SQLite file."""

from importlib import import_module
from typing import TYPE_CHECKING

from ngramdb.base.errors import ClusterError, InputError, NgramDBError, RefusedError, SettingsError, StoreError

if TYPE_CHECKING:
    from ngramdb.counts.one_line import format_count_line, parse_count_line
    from ngramdb.lm.model import LanguageModel
    from ngramdb.lm.options import Smoothing
    from ngramdb.store import NgramStore
    from ngramdb.text.reader import TextReader
    from ngramdb.text.trie import TokenTrie

__version__ = "0.3.0"
__all__ = [
    "ClusterError",
    "InputError",
    "LanguageModel",
    "NgramDBError",
    "NgramStore",
    "RefusedError",
    "SettingsError",
    "Smoothing",
    "StoreError",
    "TextReader",
    "TokenTrie",
    "format_count_line",
    "parse_count_line",
]

# Loaded on first use, so that a command pays only for the libraries that it needs.
_HOMES = {
    "LanguageModel": "ngramdb.lm.model",
    "NgramStore": "ngramdb.store",
    "Smoothing": "ngramdb.lm.options",
    "TextReader": "ngramdb.text.reader",
    "TokenTrie": "ngramdb.text.trie",
    "format_count_line": "ngramdb.counts.one_line",
    "parse_count_line": "ngramdb.counts.one_line",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'ngramdb' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
