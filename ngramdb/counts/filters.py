"""Counts with some of their n-grams left out."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.counts.batch import Batch
from ngramdb.counts.value import Counts


def limited(
    counts: Counts,
    is_known_word: Array,
    note_skipped: Callable[[int], None],
    is_listed: Callable[[Batch], list[Array]] | None = None,
) -> Counts:
    """Only the n-grams of known words; and of those, only the ones that `is_listed` marks on each level."""
    place_among_known = np.cumsum(is_known_word) - 1

    def batches() -> Iterator[Batch]:
        for batch in counts.batches:
            allowed = is_listed(batch) if is_listed else _of_known_words(batch, is_known_word)
            given = _given(batch)
            note_skipped(sum(int((own & ~is_allowed).sum()) for own, is_allowed in zip(given, allowed, strict=True)))
            yield batch.keeping(list(map(np.logical_and, given, allowed))).renamed(place_among_known)

    return replace(counts, words=counts.words.filter(is_known_word), batches=batches())


def _of_known_words(batch: Batch, is_known_word: Array) -> list[Array]:
    masks = [np.ones(1, bool)]
    for level in batch.levels:
        masks.append(masks[-1][level.parent] & is_known_word[level.word])
    return masks[1:]


def _given(batch: Batch) -> list[Array]:
    """All but the nodes that stand only as a prefix. Those go with the last of their children."""
    masks = [np.ones(level.size, bool) for level in batch.levels]
    for mask, level, below in zip(masks, batch.levels, batch.levels[1:], strict=False):
        mask[below.parent] = level.counts[below.parent] > 0
    return masks
