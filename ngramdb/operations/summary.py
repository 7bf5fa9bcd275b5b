"""Summaries of a store, and checking it."""

import logging
from collections.abc import Iterator
from itertools import groupby

from ngramdb.base.errors import StoreError
from ngramdb.base.numbers import Count
from ngramdb.base.results import Info, SourceInfo, Statistics
from ngramdb.db import ledger, lookup, source_records, totals
from ngramdb.operations.handle import Handle
from ngramdb.sources.records import COUNTS, Source

log = logging.getLogger(__name__)


def info(store: Handle, events: int | None) -> Info:
    settings = store.settings
    try:
        store.database.refresh_totals()
    except StoreError as error:
        log.warning("the totals may be out of date: %s", error)
    with store.database.reading() as connection:
        state = ledger.load_state(connection)
        return Info(
            path=store.database.name,
            file_size=connection.file_size,
            settings=settings,
            sentences=state.sentences,
            words=state.words,
            oovs=state.oovs,
            pruned=state.lowest_pruned_order is not None,
            totals=totals.load(connection, settings),
            history=ledger.load_history(connection, events),
        )


def sources(store: Handle) -> list[SourceInfo]:
    """In the order in which they came."""
    from ngramdb.sources.fingerprints import outgrown_records

    with store.database.reading() as connection:
        known = list(source_records.load_known(connection).sources.values())
    current = sorted(set(known) - outgrown_records(known), key=lambda source: source.parts[0].id)
    return [row for source in current for row in _rows_of(source)]


def _rows_of(source: Source) -> Iterator[SourceInfo]:
    """A file that grew under several labels has a row for each."""
    start = 0
    for (label, removal), group in groupby(source.parts, lambda part: (part.label, part.removal)):
        *_, last = parts = list(group)
        has_statistics = last.kind != COUNTS and all(part.sentences is not None for part in parts)
        sentences, words, _ = sum((part.statistics for part in parts), Statistics()) if has_statistics else [None] * 3
        if not removal:
            yield SourceInfo(source.name, last.kind, label, last.date, sentences, words, last.size - start)
        start = last.size


def zipf(store: Handle) -> list[tuple[int, Count]]:
    """The unigram counts at ranks 1, 2, 4, 8, ..."""
    with store.database.reading() as connection:
        words_by_count = lookup.words_by_count(connection)
    points: list[tuple[int, Count]] = []
    passed = 0
    for count, words in words_by_count:
        passed += words
        while 2 ** len(points) <= passed:
            points.append((2 ** len(points), count))
    return points


def check(store: Handle, *, repair: bool) -> list[str]:
    from ngramdb.db import check

    if repair:
        with store.database.writing(needs_sound_trie=False) as connection:
            removed = check.repair(connection, store.resources)
            ledger.record(connection, "repair", f"{removed:,} unreachable nodes removed")
            log.info("removed %s unreachable nodes", f"{removed:,}")
    with store.database.snapshot(needs_sound_trie=False) as snapshot:
        return check.check(snapshot)
