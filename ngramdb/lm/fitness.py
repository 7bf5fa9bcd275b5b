"""Whether counts can give a right model by a method."""

import logging
from collections.abc import Sequence

import numpy as np

from ngramdb.arrays import Array
from ngramdb.batch import Level
from ngramdb.errors import RefusedError
from ngramdb.lm.options import Smoothing

log = logging.getLogger(__name__)

_SLACK = 1e-9
_WHAT_WORKS = "use --smoothing witten-bell or absolute"


def check_fitness(
    levels: Sequence[Level],
    suffixes: Sequence[Array],
    smoothings: Sequence[Smoothing],
    *,
    was_pruned: bool,
    sentence_end: int | None,
    force: bool,
) -> None:
    """In a text, an n-gram's count is that of its continuations, and at least that of its precedents."""
    demanding = next((smoothing.method for smoothing in smoothings if smoothing.needs_true_counts), None)
    if demanding and any(level.counts.dtype.kind == "f" and (level.counts % 1).any() for level in levels):
        raise RefusedError(f"the counts are fractional, which {demanding} smoothing cannot use; {_WHAT_WORKS}")

    flaws = ["the store was pruned, so its rare n-grams are gone"] * was_pruned
    for order in range(1, len(levels)):
        shorter, longer, suffix = levels[order - 1], levels[order], suffixes[order]
        following = np.bincount(longer.parent, longer.counts, shorter.size)
        if not force and ((shorter.counts == 0) & (following > 0)).any():
            raise RefusedError(
                f"the lower orders are missing: some {order}-grams have longer n-grams but no count;"
                f" count the text itself, or run 'ngramdb sum' and {_WHAT_WORKS}"
            )
        preceding = np.bincount(suffix + 1, longer.counts, shorter.size + 1)
        most = shorter.counts * (1 + _SLACK)
        if preceding[0] or (preceding[1:] > most).any() or (following > most).any():
            flaws.append(f"the {order}-gram counts are too low for the longer n-grams: they were re-summed or edited")
        elif (
            sentence_end is not None
            and ((following * (1 + _SLACK) < shorter.counts) & (shorter.word != sentence_end)).any()
        ):
            flaws.append(f"some {order + 1}-grams are missing: the counts were pruned, filtered or edited")
    if flaws and demanding and not force:
        raise RefusedError(
            f"{flaws[0]}, and {demanding} smoothing would be wrong; count the text again (lm --min-count cuts a model"
            f" safely), or {_WHAT_WORKS}"
        )
    if flaws:
        log.warning("%s; the model describes the counts as they are", flaws[0])
