"""Counts with some of their n-grams left out."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from operator import add

import numpy as np

from ngramdb.base.arrays import Array, exact_sum
from ngramdb.base.errors import SettingsError
from ngramdb.base.numbers import Count
from ngramdb.base.results import Pruned
from ngramdb.base.settings import BOS, EOS
from ngramdb.base.strings import find_among_sorted
from ngramdb.counts.batch import Batch
from ngramdb.counts.value import Counts


def limited(
    counts: Counts,
    is_known_word: Array,
    note_skipped: Callable[[int], None],
    is_listed: Callable[[Batch], list[Array]] | None = None,
) -> Counts:
    """Keeps only the n-grams of known words; and of those, only the ones that `is_listed` marks on each level."""
    place_among_known = np.cumsum(is_known_word) - 1

    def batches() -> Iterator[Batch]:
        for batch in counts.batches:
            allowed = is_listed(batch) if is_listed else _of_known_words(batch, is_known_word)
            explicit = _explicit_ngrams(batch)
            kept = list(map(np.logical_and, explicit, allowed, strict=True))
            note_skipped(int(sum(map(np.count_nonzero, explicit)) - sum(map(np.count_nonzero, kept))))
            yield batch.keeping(kept).renamed(place_among_known)

    return replace(counts, words=counts.words.filter(is_known_word), batches=batches())


def _of_known_words(batch: Batch, is_known_word: Array) -> list[Array]:
    masks = [np.ones(1, bool)]
    for level in batch.levels:
        masks.append(masks[-1][level.parent] & is_known_word[level.word])
    return masks[1:]


def _explicit_ngrams(batch: Batch) -> list[Array]:
    """Marks all nodes but those that stand only as a prefix, which go with the last of their children."""
    masks = [np.ones(level.size, bool) for level in batch.levels]
    for mask, level, below in zip(masks, batch.levels, batch.levels[1:], strict=False):
        mask[below.parent] = level.counts[below.parent] > 0
    return masks


class CutOff:
    """Leaves the rare n-grams out of the sorted counts of text, where none has a higher count than its prefix."""

    def __init__(self, thresholds: list[Count]) -> None:
        if thresholds != sorted(thresholds):
            raise SettingsError("the minimum counts may not fall from order to order, as an n-gram needs its prefix")
        self.thresholds = thresholds
        self.losses: dict[int, Pruned] = {}
        """What each order has lost. It is complete once the batches have been taken."""

    def applied_to(self, counts: Counts) -> Counts:
        marks = find_among_sorted(counts.words, [BOS, EOS])

        def batches() -> Iterator[Batch]:
            for batch in counts.batches:
                stay = [level.counts >= least for level, least in zip(batch.levels, self.thresholds, strict=False)]
                for order, (level, stays) in enumerate(zip(batch.levels, stay, strict=True), 1):
                    lost = level.select(~stays)
                    of_marks = exact_sum(lost.counts[np.isin(lost.word, marks)]) if order == 1 else 0
                    self.note_loss(order, Pruned(exact_sum(lost.counts), of_marks))
                yield batch.keeping(stay)

        return replace(counts, batches=batches())

    def note_loss(self, order: int, lost: Pruned) -> None:
        if lost.tokens:
            self.losses[order] = Pruned(*map(add, self.losses.get(order, Pruned()), lost, strict=True))
