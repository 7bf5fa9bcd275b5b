"""The most frequent n-grams of an order, and the strongest collocations."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import takewhile
from typing import Literal

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.base.numbers import Count
from ngramdb.base.results import Ranked
from ngramdb.db.access.readers import FileReader, StoreReader
from ngramdb.db.search.matching import matching, word_ids_of
from ngramdb.db.search.word_counts import WordCounts
from ngramdb.db.tables import vocab
from ngramdb.db.trie.rows import NodeIndex, NodeRows
from ngramdb.db.trie.scan import fetch_children, parents_of_order, stacked
from ngramdb.text.query_parser import ANY_WORD, Slot

_MOST_TIES = 10_000
"""How many n-grams that tie for the last place are spelled to choose among them by their words."""


def most_frequent(
    store_reader: StoreReader, patterns: Sequence[Sequence[Slot]], n: int, min_count: Count
) -> list[Ranked]:
    """The n most frequent n-grams that match any of the patterns, which are all of one length."""
    order, best = len(patterns[0]), _Best(n)

    def read(reader: FileReader, parents: str) -> tuple[NodeRows, Array]:
        floor = max(min_count, best.floor)
        rows = fetch_children(reader, parents, with_ids=False, where="count >= :floor AND count > 0", floor=floor)
        return rows, rows.counts

    for slots in patterns:
        start = [slot.text for slot in takewhile(lambda slot: not slot.is_start, slots)]
        for part in store_reader.cuts.parts_under(start):
            reader = store_reader.each[part]
            if set(slots) == {ANY_WORD}:
                best.choose(reader, order, reader.map(partial(read, reader), parents_of_order(reader, order)))
                continue
            levels = matching(reader, slots)
            rows = levels[order]
            rows = rows.select((rows.counts >= min_count) & (rows.counts > 0))
            best.choose(reader, order, [(rows, rows.counts)], levels)
    tokens = store_reader.totals[order - 1].tokens + store_reader.pruned(order).tokens
    return [ranked._replace(score=ranked.count / tokens) for ranked in best.found]


def collocations(
    store_reader: StoreReader, measure: Literal["pmi", "llr"], n: int, min_count: Count, containing: str | None
) -> list[Ranked]:
    """The n best bigrams by the measure. The sentence marks are left out of them, and out of the total."""
    words, best = WordCounts(store_reader), _Best(n)
    node_indexes = [NodeIndex(unigrams.id) for unigrams in words.unigrams]
    required = None if containing is None else words.index_of(containing)

    def read(part: int, parents: str) -> tuple[NodeRows, Array]:
        where = "count >= :floor AND count > 0"
        rows = fetch_children(store_reader.each[part], parents, with_ids=False, where=where, floor=min_count)
        first_ids = words.unigrams[part].word_id[node_indexes[part].positions(rows.parent_id)]
        first, second = words.indexes[part][first_ids], words.indexes[part][rows.word_id]
        is_wanted = words.is_word[first] & words.is_word[second]
        if required is not None:
            is_wanted &= (first == required) | (second == required)
        wanted = np.flatnonzero(is_wanted)
        rows = rows.select(wanted)
        both, left, right = rows.counts.astype(float), words.of(first[wanted]), words.of(second[wanted])
        if measure == "pmi":
            return rows, np.log2(both * words.total / (left * right))
        return rows, log_likelihood_ratio(both, left, right, words.total)

    for part, reader in enumerate(store_reader.each):
        pieces = reader.map(partial(read, part), parents_of_order(reader, 2))
        best.choose(reader, 2, pieces, {1: words.unigrams[part]})
    return best.found


def log_likelihood_ratio(both: Array, left: Array, right: Array, total: float) -> Array:
    """Dunning's log-likelihood ratio, from the counts of two events together, of each, and of all."""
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

    def choose(
        self,
        reader: FileReader,
        order: int,
        pieces: Iterable[tuple[NodeRows, Array]],
        above: Mapping[int, NodeRows] | None = None,
    ) -> None:
        """Adds the best of these scored rows to `found`. Known rows of the orders `above` save a scan."""
        kept: list[tuple[NodeRows, Array]] = []
        for rows, scores in pieces:
            worthy = np.flatnonzero(scores >= self.floor)
            kept = [self._trimmed([*kept, (rows.select(worthy), scores[worthy])])]
        if not kept or not len(kept[0][1]):
            return
        rows, scores = kept[0]
        columns = word_ids_of(reader, order, rows, above or {})
        with reader.connection() as connection:
            spelled = list(zip(*(vocab.spell(connection, column.tolist()) for column in columns), strict=True))
        ranked = map(Ranked, spelled, rows.counts.tolist(), scores.tolist(), strict=True)
        self.found = sorted({*self.found, *ranked}, key=lambda item: (-item.score, -item.count, item.words))[: self._n]

    def _trimmed(self, pieces: list[tuple[NodeRows, Array]]) -> tuple[NodeRows, Array]:
        rows, scores = stacked([rows for rows, _ in pieces]), np.concatenate([scores for _, scores in pieces])
        if len(scores) <= self._n:
            return rows, scores
        self.floor = np.partition(scores, -self._n)[-self._n].item()
        best = np.append(
            np.flatnonzero(scores > self.floor), np.flatnonzero(scores == self.floor)[: self._n + _MOST_TIES]
        )
        return rows.select(best), scores[best]
