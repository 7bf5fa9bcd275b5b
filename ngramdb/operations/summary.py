"""Summaries of a store, and checking it."""

import logging

from ngramdb.base.errors import StoreError
from ngramdb.base.results import Info
from ngramdb.base.settings import Count, Settings
from ngramdb.db import ledger, totals
from ngramdb.db.connection import Connection
from ngramdb.db.database import Database

log = logging.getLogger(__name__)


def info(database: Database, settings: Settings, events: int | None) -> Info:
    try:
        database.refresh_totals()
    except StoreError as error:
        log.warning("the totals may be out of date: %s", error)
    with database.reading() as connection:
        state = ledger.load_state(connection)
        size = connection.value("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
        return Info(
            path=database.name,
            file_size=size,
            settings=settings,
            sentences=state.sentences,
            words=state.words,
            oovs=state.oovs,
            pruned=state.lowest_pruned_order is not None,
            totals=totals.load(connection, settings),
            history=ledger.load_history(connection, events),
        )


def zipf(database: Database) -> list[tuple[int, Count]]:
    """The unigram counts at ranks 1, 2, 4, 8, ..."""
    sql = "SELECT count, count(*) FROM nodes WHERE parent_id = 0 AND count > 0 GROUP BY count ORDER BY count DESC"
    points: list[tuple[int, Count]] = []
    passed = 0
    for count, words in database.look_up(Connection.rows, sql):
        passed += words
        while 2 ** len(points) <= passed:
            points.append((2 ** len(points), count))
    return points


def check(database: Database, *, repair: bool) -> list[str]:
    from ngramdb.db import check

    if repair:
        with database.writing(needs_sound_trie=False) as connection:
            removed = check.delete_unreachable(connection)
            ledger.update_state(connection, stale=1)
            check.reconcile(connection)
            ledger.record(connection, "repair", f"{removed:,} unreachable nodes removed")
            log.info("removed %s unreachable nodes", f"{removed:,}")
    with database.reading() as connection:
        return check.check(connection)
