"""N-gram counts that live in one SQLite file."""

from ngramdb.base.errors import ClusterError, InputError, NgramDBError, RefusedError, SettingsError, StoreError
lazy from ngramdb.counts.formats.one_line import format_count_line, parse_count_line
lazy from ngramdb.lm.model import LanguageModel
lazy from ngramdb.lm.options import Smoothing
lazy from ngramdb.store import NgramStore
lazy from ngramdb.text.reader import TextReader
lazy from ngramdb.text.trie import TokenTrie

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
