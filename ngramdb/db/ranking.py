"""The most frequent n-grams of an order, and the strongest collocations."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np

from ngramdb.base.arrays import Array, strings
from ngramdb.base.errors import RefusedError
from ngramdb.base.numbers import Count
from ngramdb.base.results import Pruned, Ranked
from ngramdb.base.settings import BOS, EOS
from ngramdb.db import totals, vocab
from ngramdb.db.columns import json_array
from ngramdb.db.rows import NodeIndex, Rows
from ngramdb.db.scan import fetch_children, parents_of_order, scan, stacked
from ngramdb.db.snapshot import Snapshot, Snapshots
from ngramdb.db.store_counts import unigram_counts
from ngramdb.db.traversal import all_unigrams

_MOST_TIES = 10_000
"""How many n-grams that tie for the last place are spelled to choose among them by their words."""


def most_frequent(snapshots: Snapshots, order: int, n: int, min_count: Count) -> list[Ranked]:
    tokens = snapshots.totals[order - 1].tokens + _pruned(snapshots, order).tokens
    best = _Best(n)

    def read(snapshot: Snapshot, parents: str) -> tuple[Rows, Array]:
        floor = max(min_count, best.floor)
        rows = fetch_children(snapshot, parents, with_ids=False, where="count >= :floor AND count > 0", floor=floor)
        return rows, rows.counts

    for snapshot in snapshots.each:
        best.look_in(snapshot, order, partial(read, snapshot))
    return [ranked._replace(score=ranked.count / tokens) for ranked in best.found]


def collocations(snapshots: Snapshots, measure: Literal["pmi", "llr"], n: int, min_count: Count) -> list[Ranked]:
    """Bigrams of words; the sentence marks are no part of them, nor of the total."""
    unigrams = list(map(all_unigrams, snapshots.each))
    are_words = list(map(_is_word, snapshots.each))
    pruned = _pruned(snapshots, 1)
    total = sum(
        own.counts[is_word[own.word_id]].sum(dtype=float) for own, is_word in zip(unigrams, are_words, strict=True)
    )
    total += pruned.tokens - pruned.marks
    frequencies, indexes = unigram_counts(snapshots, unigrams), [NodeIndex(own.id) for own in unigrams]

    def read(part: int, parents: str) -> tuple[Rows, Array]:
        snapshot, is_word, frequency = snapshots.each[part], are_words[part], frequencies[part]
        rows = fetch_children(snapshot, parents, with_ids=False, where="count >= :floor AND count > 0", floor=min_count)
        first = unigrams[part].word_id[indexes[part].positions(rows.parent_id)]
        of_words = np.flatnonzero(is_word[first] & is_word[rows.word_id])
        rows, first = rows.select(of_words), first[of_words]
        both, left, right = rows.counts.astype(float), frequency[first], frequency[rows.word_id]
        if not (left.all() and right.all()):
            raise RefusedError("collocations need each word's own count, and some are missing; count the text itself")
        return rows, np.log2(both * total / (left * right)) if measure == "pmi" else _llr(both, left, right, total)

    best = _Best(n)
    for part, snapshot in enumerate(snapshots.each):
        best.look_in(snapshot, 2, partial(read, part))
    return best.found


def _is_word(snapshot: Snapshot) -> Array:
    """By id: whether it is no sentence mark."""
    with snapshot.connection() as connection:
        marks = vocab.find_ids(connection, strings([BOS, EOS]))
    is_word = np.ones(snapshot.state.next_word_id, bool)
    is_word[marks[marks >= 0]] = False
    return is_word


def _pruned(snapshots: Snapshots, order: int) -> Pruned:
    """Shares and scores are of the whole text, whatever was pruned."""
    with snapshots.records.connection() as connection:
        return totals.load_pruned(connection).get(order, Pruned())


def _llr(both: Array, left: Array, right: Array, total: float) -> Array:
    """Dunning's log-likelihood ratio."""
    ratio = np.zeros(len(both))
    for seen, row, column in (
        (both, left, right),
        (left - both, left, total - right),
        (right - both, total - left, right),
        (total - left - right + both, total - left, total - right),
    ):
        margins = row * column
        ratio += seen * np.log(
            np.divide(seen * total, margins, out=np.ones(len(both)), where=(seen > 0) & (margins > 0))
        )
    return 2 * ratio


class _Best:
    """The n rows with the highest scores."""

    def __init__(self, n: int) -> None:
        self.floor: Count = -np.inf
        """What a row must score to have a chance."""
        self.found: list[Ranked] = []
        self._n = n

    def look_in(self, snapshot: Snapshot, order: int, read: Callable[[str], tuple[Rows, Array]]) -> None:
        kept: list[tuple[Rows, Array]] = []
        for rows, scores in snapshot.map(read, parents_of_order(snapshot, order)):
            worthy = np.flatnonzero(scores >= self.floor)
            kept = [self._trimmed([*kept, (rows.select(worthy), scores[worthy])])]
        if not kept or not len(kept[0][1]):
            return
        rows, scores = kept[0]
        ranked = map(Ranked, _spell(snapshot, order, rows), rows.counts.tolist(), scores.tolist())
        self.found = sorted([*self.found, *ranked], key=lambda item: (-item.score, -item.count, item.words))[: self._n]

    def _trimmed(self, pieces: list[tuple[Rows, Array]]) -> tuple[Rows, Array]:
        rows, scores = stacked([rows for rows, _ in pieces]), np.concatenate([scores for _, scores in pieces])
        if len(scores) <= self._n:
            return rows, scores
        self.floor = np.partition(scores, -self._n)[-self._n].item()
        best = np.append(
            np.flatnonzero(scores > self.floor), np.flatnonzero(scores == self.floor)[: self._n + _MOST_TIES]
        )
        return rows.select(best), scores[best]


def _spell(snapshot: Snapshot, order: int, rows: Rows) -> list[tuple[str, ...]]:
    """Climbs from the nodes to the root. Ids have no index, so each step is a scan of the order above."""
    columns = [rows.word_id]
    for above in range(order - 1, 0, -1):
        where = "+nodes.id IN (SELECT value FROM json_each(:ids))"
        parents = stacked(list(scan(snapshot, above, with_ids=True, where=where, ids=json_array(rows.parent_id))))
        rows = parents.select(NodeIndex(parents.id).positions(rows.parent_id))
        columns.insert(0, rows.word_id)
    with snapshot.connection() as connection:
        return list(zip(*(vocab.spell(connection, column.tolist()) for column in columns), strict=True))
