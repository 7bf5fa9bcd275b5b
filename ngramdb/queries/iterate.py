"""The store's n-grams one by one, for a program or as a tree."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from ngramdb.base.arrays import Array, sort_order
from ngramdb.base.numbers import Count, check_order, count_text
from ngramdb.base.strings import as_numpy
from ngramdb.counts.batch import Batch, word_columns
from ngramdb.counts.merging import sorted_by
from ngramdb.counts.value import with_repeats
from ngramdb.db.store import Store
from ngramdb.text.query_parser import Ngram

type Pair = tuple[tuple[str, ...], Count]
type Key = Callable[[str], Any] | None


def iterate(store: Store, prefix: Ngram, order: int | None, key: Key = None, *, only_order: bool) -> Iterator[Pair]:
    """Goes depth first, with siblings in the order of their bytes or keys. The arguments are checked at once."""
    words = store.look_up(lambda snapshot: snapshot.parser.ngram(prefix, (), snapshot.word_of))
    depth = store.settings.order if order is None else check_order(order, store.settings.order)
    return _pairs(store, words, depth, depth if only_order else max(len(words), 1), key)


def tree_lines(store: Store, prefix: Ngram, order: int | None) -> Iterator[str]:
    return _indented(iterate(store, prefix, order, only_order=False), store.settings.order)


def _pairs(store: Store, prefix: list[str], depth: int, shortest: int, key: Key) -> Iterator[Pair]:
    with store.read(in_bulk=True, held_by_caller=True) as snapshot:
        if len(prefix) > depth:
            return
        counts = snapshot.counts_under(prefix, depth) if prefix else snapshot.counts(depth)
        counts = counts if key is None else sorted_by(key, counts, store.resources)
        spellings = as_numpy(counts.words)
        for batch, repeats in with_repeats(counts.batches):
            yield from _as_pairs(batch, repeats, spellings, shortest)


def _as_pairs(batch: Batch, repeats: int, spellings: Array, shortest: int) -> Iterable[Pair]:
    pairs: list[Pair] = []
    ranks = []
    offsets = batch.depth_first_offsets([np.ones(level.size, np.int64) for level in batch.levels])
    for order, level in enumerate(batch.levels[shortest - 1 :], shortest):
        rows = np.arange(order <= repeats, level.size)
        columns = (spellings[column].tolist() for column in word_columns(batch.levels[:order], rows))
        pairs += zip(zip(*columns, strict=True), level.counts[rows].tolist(), strict=True)
        ranks.append(offsets[order - 1][rows])
    return pairs if len(ranks) < 2 else map(pairs.__getitem__, sort_order(np.concatenate(ranks)).tolist())


def _indented(pairs: Iterable[Pair], order: int) -> Iterator[str]:
    yield f"order {order}"
    top = 0
    for words, count in pairs:
        top = top or len(words)
        label = " ".join(words) if len(words) == top else words[-1]
        yield f"{'  ' * (len(words) - top)}{label}\t{count_text(count)}"
