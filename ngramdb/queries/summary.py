"""Summaries of a store, and checking it."""

import logging

from ngramdb.base.errors import StoreError
from ngramdb.base.numbers import Count
from ngramdb.base.results import Info, PartInfo
from ngramdb.db.access.parts import Parts
from ngramdb.db.tables import ledger, totals
from ngramdb.db.trie import lookup
from ngramdb.operations.handle import Handle
lazy from ngramdb.db.trie import check as checking

log = logging.getLogger(__name__)


def info(store: Handle, events: int | None) -> Info:
    settings = store.settings
    try:
        store.database.refresh_totals()
    except StoreError as error:
        log.warning("the totals may be out of date: %s", error)
    with store.database.reading() as parts:
        connection, described = parts.records, _described(parts)
        state = ledger.load_state(connection)
        return Info(
            path=store.database.name,
            file_size=connection.file_size + sum(part.bytes for part in described),
            settings=settings,
            sentences=state.sentences,
            words=state.words,
            oovs=state.oovs,
            pruned=state.lowest_pruned_order is not None,
            totals=totals.of_store(parts),
            history=ledger.load_history(connection, events),
            parts=described,
        )


def _described(parts: Parts) -> list[PartInfo]:
    if parts.is_one_file:
        return []
    return [
        PartInfo(part.name, " ".join(own.start), totals.ngrams_in(Parts(part)), part.file_size)
        for part, own in zip(parts, parts.cuts.ranges, strict=True)
    ]


def zipf(store: Handle) -> list[tuple[int, Count]]:
    """The unigram counts at ranks 1, 2, 4, 8, ..."""
    with store.database.reading() as parts:
        words_by_count = lookup.words_by_count(parts)
    points: list[tuple[int, Count]] = []
    passed = 0
    for count, words in words_by_count:
        passed += words
        while 2 ** len(points) <= passed:
            points.append((2 ** len(points), count))
    return points


def check(store: Handle, *, repair: bool) -> list[str]:
    if repair:
        with store.database.writing(needs_sound_trie=False) as parts:
            removed = sum(checking.repair(parts.to_write(part), store.resources) for part in range(len(parts)))
            ledger.record(parts.records, "repair", f"{removed:,} unreachable nodes removed")
            log.info("removed %s unreachable nodes", f"{removed:,}")
    with store.database.snapshots(needs_sound_trie=False) as snapshots:
        return checking.check(snapshots)
