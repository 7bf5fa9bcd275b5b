"""From buffers that each have some of the text to buffers that each have a range of the trie, added up."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from ngramdb.base.cuts import SAMPLES_A_RANGE, Cuts, Range, Sample
from ngramdb.base.numbers import Count
from ngramdb.base.resources import Resources
from ngramdb.base.results import Pruned
from ngramdb.cluster.workers import Pending, Workers
from ngramdb.counts.buffered import BufferedCounts
from ngramdb.counts.filters import CutOff
from ngramdb.counts.merging import added_up

_MOST_PIECES = 32
"""A buffer is cut into no more at once. Sending each straight to every range would take a task for each pair."""
_ROUGH_SAMPLES = 64


class Summed(NamedTuple):
    """A finished range, on its worker."""

    buffer: BufferedCounts
    losses: dict[int, Pruned]


@dataclass
class Finished:
    """What the client knows of a range."""

    range: Range
    pending: Pending
    """Its `Summed`."""
    bytes: int
    samples: list[Sample]


def shuffle(workers: Workers, buffers: list[Pending], cut_off: CutOff | None, parts: int) -> list[Finished]:
    """Adds the buffers up into about as many ranges, which fit in memory as they did. It empties the list."""
    if not buffers:
        return []
    thresholds = cut_off.thresholds if cut_off else None
    tasks = [workers.submit(sample, buffer, how_many=_ROUGH_SAMPLES, seed=seed) for seed, buffer in enumerate(buffers)]
    ranges = Cuts.even(chain.from_iterable(workers.gather("sampling", tasks)), len(buffers)).ranges
    sums = [
        workers.submit_long(add_up_range, *pieces, thresholds=thresholds, resources=workers.for_a_task)
        for pieces in _by_range(workers, buffers, ranges)
    ]
    buffers.clear()  # Dask frees each as soon as it is cut up.
    how_many = SAMPLES_A_RANGE * parts // len(ranges) + 1
    reports = workers.gather("adding up", [workers.submit(describe, summed, how_many=how_many) for summed in sums])
    finished = []
    for range_, summed, (size, samples, losses) in zip(ranges, sums, reports, strict=True):
        finished.append(Finished(range_, summed, size, samples))
        if cut_off:
            for order, lost in losses.items():
                cut_off.note_loss(order, lost)
    return finished


def _by_range(workers: Workers, buffers: Sequence[Pending], ranges: Sequence[Range]) -> list[list[Pending]]:
    """Returns the pieces of each range. Many ranges are reached in rounds: wide ones first, then those within each."""
    if len(ranges) <= _MOST_PIECES:
        return [[workers.submit(cut_out, buffer, wanted=range_) for buffer in buffers] for range_ in ranges]
    width = -(-len(ranges) // _MOST_PIECES)
    groups = [ranges[start : start + width] for start in range(0, len(ranges), width)]
    wide = [Range(group[0].start, group[-1].end) for group in groups]
    found = []
    for group, pieces in zip(groups, _by_range(workers, buffers, wide), strict=True):
        sums = [
            workers.submit(add_up, *pieces[start : start + len(wide)], resources=workers.for_a_task)
            for start in range(0, len(pieces), len(wide))
        ]
        found += _by_range(workers, sums, group)
    return found


# These run on the workers.


def sample(buffer: BufferedCounts, how_many: int, seed: int) -> list[Sample]:
    return buffer.samples(how_many, seed)


def cut_out(buffer: BufferedCounts, wanted: Range) -> BufferedCounts:
    return BufferedCounts(buffer.counts(wanted))


def add_up(*pieces: BufferedCounts, resources: Resources) -> BufferedCounts:
    return BufferedCounts(added_up([piece.counts() for piece in pieces], resources))


def add_up_range(*pieces: BufferedCounts, thresholds: list[Count] | None, resources: Resources) -> Summed:
    counts = added_up([piece.counts() for piece in pieces], resources)
    if thresholds is None:
        return Summed(BufferedCounts(counts), {})
    cut_off = CutOff(thresholds)
    # The second buffer is without the words that are left in no n-gram.
    return Summed(BufferedCounts(BufferedCounts(cut_off.applied_to(counts)).counts()), cut_off.losses)


def describe(summed: Summed, how_many: int) -> tuple[int, list[Sample], dict[int, Pruned]]:
    return summed.buffer.__sizeof__(), summed.buffer.samples(how_many), summed.losses
