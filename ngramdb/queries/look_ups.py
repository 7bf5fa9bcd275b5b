"""Look-ups, and the questions that are answered from one node's children."""

from ngramdb.base.errors import InputError, SettingsError, how_many, quoted
from ngramdb.base.numbers import Count
from ngramdb.base.results import Continuation
from ngramdb.db.access.connection import Connection
from ngramdb.db.access.parts import Parts
from ngramdb.db.trie import lookup
from ngramdb.operations.handle import Handle
from ngramdb.text.query_parser import Ngram


def find(parts: Parts, store: Handle, ngram: Ngram, prefix: Ngram) -> tuple[bool, Count]:
    """Whether the n-gram is stored, and its count."""
    parser = store.parser(parts.records)
    count = lookup.find_in_parts(parts, parser.ngram(parts.records, ngram, prefix))
    return count is not None, parser.count_type(count or 0)


def word_id(connection: Connection, store: Handle, word: str) -> int | None:
    return lookup.word_id(connection, *store.parser(connection).words(connection, [word]))


def continuations(parts: Parts, store: Handle, context: Ngram, n: int) -> list[Continuation]:
    parser = store.parser(connection := parts.records)
    words, longest = parser.words(connection, context), parser.settings.order - 1
    if len(words) > longest:
        raise InputError(
            f"{quoted(' '.join(words))} has {how_many(len(words), 'word')}; a context has at most {longest}"
        )
    with connection.one_state():
        best, total = lookup.continuations(parts, words, positive(n))
    return [Continuation(word, parser.count_type(count), count / total) for word, count in best]


def positive(n: int) -> int:
    if n < 1:
        raise SettingsError(f"n must be at least 1, not {n}")
    return int(min(n, 2**62))
