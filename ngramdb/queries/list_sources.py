"""The files and streams whose counts a store holds, as rows."""

from collections.abc import Iterator
from itertools import groupby

from ngramdb.base.results import SourceInfo, Statistics
from ngramdb.db.store import Store
from ngramdb.sources.fingerprints import outgrown_records
from ngramdb.sources.records import COUNTS, Source


def list_sources(store: Store) -> list[SourceInfo]:
    """Lists them in the order in which they came."""
    with store.read() as snapshot:
        known = list(snapshot.sources.known().sources.values())
    current = sorted(set(known) - outgrown_records(known), key=lambda source: source.portions[0].id)
    return [row for source in current for row in _rows_of(source)]


def _rows_of(source: Source) -> Iterator[SourceInfo]:
    """A file that grew under several labels has a row for each."""
    start = 0
    for (label, removal), group in groupby(source.portions, lambda portion: (portion.label, portion.removal)):
        *_, last = portions = list(group)
        sentences = words = None
        if last.kind != COUNTS and all(portion.sentences is not None for portion in portions):
            sentences, words, _ = sum((portion.statistics for portion in portions), Statistics())
        if not removal:
            yield SourceInfo(source.name, last.kind, label, last.date, sentences, words, last.size - start)
        start = last.size
