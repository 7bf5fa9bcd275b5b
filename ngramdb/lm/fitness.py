"""Whether counts can give a right model by a method."""

import logging
from collections.abc import Sequence

import numpy as np

from ngramdb.arrays import Array, sums_by
from ngramdb.batch import Level, word_columns
from ngramdb.errors import RefusedError
from ngramdb.lm.options import Smoothing
from ngramdb.parallel import ordered_map

log = logging.getLogger(__name__)

_SLACK = 1e-9
_WHAT_WORKS = "use --smoothing witten-bell or absolute"


def check_fitness(
    levels: Sequence[Level],
    suffixes: Sequence[Array],
    smoothings: Sequence[Smoothing],
    *,
    fractional: bool,
    was_pruned: bool,
    marks: tuple[int | None, int | None],
    force: bool,
) -> None:
    """In a text, an n-gram's count is that of its continuations, and also that of its precedents."""
    demanding = next((smoothing.method for smoothing in smoothings if smoothing.needs_true_counts), None)
    if demanding and fractional and any((level.counts % 1).any() for level in levels):
        raise RefusedError(f"the counts are fractional, which {demanding} smoothing cannot use; {_WHAT_WORKS}")

    bos, eos = marks

    def flaw_of(order: int) -> str | None:
        shorter, longer = levels[order - 1], levels[order]
        following = sums_by(longer.parent, longer.counts, shorter.size)
        if not force and ((shorter.counts == 0) & (following > 0)).any():
            raise RefusedError(
                f"the lower orders are missing: some {order}-grams have longer n-grams but no count;"
                f" count the text itself, or run 'ngramdb sum' and {_WHAT_WORKS}"
            )
        preceding = sums_by(suffixes[order], longer.counts, shorter.size + 1)  # A missing suffix, -1, comes last.
        if preceding[-1] or _exceeds(preceding[:-1], shorter.counts).any() or _exceeds(following, shorter.counts).any():
            return f"the {order}-gram counts are too low for the longer n-grams: they were re-summed or edited"
        # Only a sentence mark shows that nothing more is to be expected on that side.
        if eos is not None:
            is_short = _exceeds(shorter.counts, following) & (shorter.word != eos)
        elif bos is not None:
            first_words = word_columns(levels[:order], np.arange(shorter.size))[0]
            is_short = _exceeds(shorter.counts, preceding[:-1]) & (first_words != bos)
        else:
            return None
        problem = f"some {order + 1}-grams are missing: the counts were pruned, filtered or edited"
        return problem if is_short.any() else None

    flaws = ["the store was pruned, so its rare n-grams are gone"] * was_pruned
    flaws += filter(None, ordered_map(flaw_of, range(1, len(levels))))
    if flaws and demanding and not force:
        raise RefusedError(
            f"{flaws[0]}, and {demanding} smoothing would be wrong; count the text again (lm --min-count cuts a model"
            f" safely), or {_WHAT_WORKS}"
        )
    if flaws:
        log.warning("%s; the model describes the counts as they are", flaws[0])


def _exceeds(first: Array, second: Array) -> Array:
    """By more than rounding."""
    exceeds: Array = first > second
    exceeds[exceeds] = first[exceeds] > second[exceeds] * (1 + _SLACK)
    return exceeds
