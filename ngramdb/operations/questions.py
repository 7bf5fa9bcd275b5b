"""Look-ups, and the questions that are answered from one node's children or one order."""

from typing import Literal

from ngramdb.base.errors import InputError, SettingsError, quoted
from ngramdb.base.numbers import Count, check_order, check_threshold
from ngramdb.base.results import Continuation, Ranked
from ngramdb.db import lookup
from ngramdb.db.connection import Connection
from ngramdb.db.parts import Parts
from ngramdb.operations.handle import Handle
from ngramdb.operations.queries import Ngram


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
        raise InputError(f"{quoted(' '.join(words))} has {len(words)} words; a context has at most {longest}")
    with connection.one_state():
        best, total = lookup.continuations(parts, words, _positive(n))
    return [Continuation(word, parser.count_type(count), count / total) for word, count in best]


def top(store: Handle, n: int, order: int | None, by: Literal["count", "pmi", "llr"], min_count: Count) -> list[Ranked]:
    from ngramdb.db import ranking

    if by not in ("count", "pmi", "llr"):
        raise SettingsError(f"n-grams are ranked by count, pmi or llr, not {quoted(by)}")
    n, min_count = _positive(n), check_threshold(min_count)
    with store.database.snapshots() as snapshots:
        highest = snapshots.settings.order
        if by == "count":
            return ranking.most_frequent(
                snapshots, highest if order is None else check_order(order, highest), n, min_count
            )
        if order not in (None, 2) or highest < 2:
            raise SettingsError(f"{by} ranks bigrams, so it needs order 2")
        return ranking.collocations(snapshots, by, n, min_count)


def _positive(n: int) -> int:
    if n < 1:
        raise SettingsError(f"n must be at least 1, not {n}")
    return int(min(n, 2**62))
