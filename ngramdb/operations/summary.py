"""Summaries of a store, and checking it."""

import logging
from itertools import groupby

from ngramdb.base.errors import StoreError
from ngramdb.base.numbers import Count
from ngramdb.base.results import Info, SourceInfo, Statistics
from ngramdb.db import ledger, lookup, source_records, totals
from ngramdb.operations.handle import Handle
from ngramdb.sources.records import COUNTS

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
    """In the order in which they came. A file that grew under several labels has a row for each."""
    with store.database.reading() as connection:
        known = source_records.load_known(connection).sources
    from ngramdb.sources.fingerprints import outgrown_records

    rows = []
    for source in sorted(
        set(known.values()) - outgrown_records(list(known.values())), key=lambda source: source.parts[0].id
    ):
        start = 0
        for (label, removal), group in groupby(source.parts, lambda part: (part.label, part.removal)):
            *_, last = parts = list(group)
            is_told = last.kind != COUNTS and all(part.sentences is not None for part in parts)
            sentences, words, _ = sum((part.statistics for part in parts), Statistics()) if is_told else [None] * 3
            if not removal:
                rows.append(SourceInfo(source.name, last.kind, label, last.date, sentences, words, last.size - start))
            start = last.size
    return rows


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
