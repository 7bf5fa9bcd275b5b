"""Summaries of a store."""

import logging

from ngramdb.base.errors import StoreError
from ngramdb.base.numbers import Count
from ngramdb.base.results import Info
from ngramdb.db.store import Store

log = logging.getLogger(__name__)


def info(store: Store, events: int | None) -> Info:
    store.look_up(lambda snapshot: snapshot.settings)  # A missing store is an error, and no cause for a warning.
    try:
        store.refresh_totals()
    except StoreError as error:
        log.warning("the totals may be out of date: %s", error)
    with store.read() as snapshot:
        return snapshot.info(events)


def zipf(store: Store) -> list[tuple[int, Count]]:
    """Returns the unigram counts at ranks 1, 2, 4, 8, ..."""
    with store.read() as snapshot:
        words_by_count = snapshot.words_by_count()
    points: list[tuple[int, Count]] = []
    passed = 0
    for count, words in words_by_count:
        passed += words
        while 2 ** len(points) <= passed:
            points.append((2 ** len(points), count))
    return points


def problems(store: Store) -> list[str]:
    with store.read(in_bulk=True, unchecked=True) as snapshot:
        return snapshot.problems()
