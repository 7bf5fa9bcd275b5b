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
    marks: tuple[int | None, int | None],
    force: bool,
) -> None:
    """In a text, an n-gram's count is that of its continuations, and also that of its precedents."""
    bos, eos = marks
    demanding = next((smoothing.method for smoothing in smoothings if smoothing.needs_true_counts), None)
    if demanding and any(level.counts.dtype.kind == "f" and (level.counts % 1).any() for level in levels):
        raise RefusedError(f"the counts are fractional, which {demanding} smoothing cannot use; {_WHAT_WORKS}")

    flaws = ["the store was pruned, so its rare n-grams are gone"] * was_pruned
    starts_sentence = np.zeros(1, bool)
    for order in range(1, len(levels)):
        shorter, longer, suffix = levels[order - 1], levels[order], suffixes[order]
        following = np.bincount(longer.parent, longer.counts, shorter.size)
        if not force and ((shorter.counts == 0) & (following > 0)).any():
            raise RefusedError(
                f"the lower orders are missing: some {order}-grams have longer n-grams but no count;"
                f" count the text itself, or run 'ngramdb sum' and {_WHAT_WORKS}"
            )
        preceding = np.bincount(suffix + 1, longer.counts, shorter.size + 1)
        without_suffix, preceding = preceding[0], preceding[1:]
        if without_suffix or (np.maximum(preceding, following) > shorter.counts * (1 + _SLACK)).any():
            flaws.append(f"the {order}-gram counts are too low for the longer n-grams: they were re-summed or edited")
        # Only a sentence mark shows that nothing more is to be expected on that side.
        if eos is not None:
            neighbours, is_at_edge = following, shorter.word == eos
        elif bos is not None:
            starts_sentence = starts_sentence[shorter.parent] if order > 1 else shorter.word == bos
            neighbours, is_at_edge = preceding, starts_sentence
        else:
            continue
        if ((neighbours * (1 + _SLACK) < shorter.counts) & ~is_at_edge).any():
            flaws.append(f"some {order + 1}-grams are missing: the counts were pruned, filtered or edited")
    if flaws and demanding and not force:
        raise RefusedError(
            f"{flaws[0]}, and {demanding} smoothing would be wrong; count the text again (lm --min-count cuts a model"
            f" safely), or {_WHAT_WORKS}"
        )
    if flaws:
        log.warning("%s; the model describes the counts as they are", flaws[0])
