"""The most frequent n-grams of an order, and the strongest collocations."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from ngramdb.base.arrays import Array, strings
from ngramdb.base.errors import RefusedError
from ngramdb.base.numbers import Count
from ngramdb.base.results import Ranked
from ngramdb.base.settings import BOS, EOS
from ngramdb.db import totals, vocab
from ngramdb.db.columns import json_array
from ngramdb.db.rows import NodeIndex, Rows, fetch_siblings
from ngramdb.db.scan import fetch_children, parents_of_order, scan, stacked
from ngramdb.db.schema import ROOT
from ngramdb.db.snapshot import Snapshot

_MOST_TIES = 10_000
"""How many n-grams that tie for the last place are spelled to choose among them by their words."""


def most_frequent(snapshot: Snapshot, order: int, n: int, min_count: Count) -> list[Ranked]:
    tokens = snapshot.totals[order - 1].tokens + _pruned(snapshot, order).tokens
    best = _Best(n)

    def read(parents: str) -> tuple[Rows, Array]:
        floor = max(min_count, best.floor)
        rows = fetch_children(snapshot, parents, with_ids=False, where="count >= :floor AND count > 0", floor=floor)
        return rows, rows.counts

    return [ranked._replace(score=ranked.count / tokens) for ranked in best.of(snapshot, order, read)]


def collocations(snapshot: Snapshot, measure: Literal["pmi", "llr"], n: int, min_count: Count) -> list[Ranked]:
    """Bigrams of words; the sentence marks are no part of them, nor of the total."""
    unigrams = fetch_siblings(snapshot, ROOT)
    with snapshot.connection() as connection:
        marks = vocab.find_ids(connection, strings([BOS, EOS]))
    is_word = np.ones(snapshot.state.next_word_id, bool)
    is_word[marks[marks >= 0]] = False
    frequency = np.zeros(len(is_word))
    frequency[unigrams.word_id] = unigrams.counts
    pruned = _pruned(snapshot, 1)
    total, index = frequency[is_word].sum() + pruned.tokens - pruned.marks, NodeIndex(unigrams.id)

    def read(parents: str) -> tuple[Rows, Array]:
        rows = fetch_children(snapshot, parents, with_ids=False, where="count >= :floor AND count > 0", floor=min_count)
        first = unigrams.word_id[index.positions(rows.parent_id)]
        of_words = np.flatnonzero(is_word[first] & is_word[rows.word_id])
        rows, first = rows.select(of_words), first[of_words]
        both, left, right = rows.counts.astype(float), frequency[first], frequency[rows.word_id]
        if not (left.all() and right.all()):
            raise RefusedError("collocations need each word's own count, and some are missing; count the text itself")
        return rows, np.log2(both * total / (left * right)) if measure == "pmi" else _llr(both, left, right, total)

    return _Best(n).of(snapshot, 2, read)


def _pruned(snapshot: Snapshot, order: int) -> totals.Pruned:
    """Shares and scores are of the whole text, whatever was pruned."""
    with snapshot.connection() as connection:
        return totals.load_pruned(connection).get(order, totals.Pruned())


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
        self._n = n

    def of(self, snapshot: Snapshot, order: int, read: Callable[[str], tuple[Rows, Array]]) -> list[Ranked]:
        kept: list[tuple[Rows, Array]] = []
        for rows, scores in snapshot.map(read, parents_of_order(snapshot, order)):
            worthy = np.flatnonzero(scores >= self.floor)
            kept = [self._trimmed([*kept, (rows.select(worthy), scores[worthy])])]
        if not kept or not len(kept[0][1]):
            return []
        rows, scores = kept[0]
        ranked = map(Ranked, _spell(snapshot, order, rows), rows.counts.tolist(), scores.tolist())
        return sorted(ranked, key=lambda item: (-item.score, -item.count, item.words))[: self._n]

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
