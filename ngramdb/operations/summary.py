"""Summaries of a store, and checking it."""

import logging

from ngramdb.base.errors import StoreError
from ngramdb.base.numbers import Count
from ngramdb.base.results import Info
from ngramdb.db import ledger, lookup, totals
from ngramdb.operations.handle import Handle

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
