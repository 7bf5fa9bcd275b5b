"""Adds windows up into batches, in bounded memory.

Windows are dealt into buckets by their first two words, and the buckets wait in a temporary file. Each is then a
finished range of the trie, so a node is written once however large the input is. Batches that overlap still add
up, so a bucket that comes out too large is simply cut.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ngramdb.base.arrays import Array, bounds_of
from ngramdb.base.settings import Budget, Progress
from ngramdb.base.threads import ordered_map
from ngramdb.counts.batch import Batch
from ngramdb.counts.windows import Windows
from ngramdb.files.spool import Spool

_MOST_BUCKETS = _IS_WIDE = 2**15  # Buckets fit 16 bits, which NumPy sorts fastest, with one bit for a mark.


class _Run(NamedTuple):
    """Windows in the spool, bucket by bucket."""

    rows_at: int
    weights_at: int | None
    bounds: Array


@dataclass(frozen=True)
class Aggregation:
    order: int
    dtype: type[int] | type[float]
    with_prefixes: bool
    """Whether a window counts for each of its prefixes, as in text, or only for itself, as in a count file."""
    budget: Budget
    progress: Progress

    def batches(self, windows: Iterable[Windows], frequency: Array, total: int) -> Iterator[Batch]:
        """`frequency` of each word and the `total` of windows size the buckets; they need not be exact."""
        buckets = _Buckets(frequency, min(total // self.budget.batch_rows(self.order) + 1, _MOST_BUCKETS))
        with Spool() as spool:
            runs = []
            deal = partial(self._deal, buckets)
            for rows, weights, bounds in ordered_map(deal, _regrouped(windows, self.budget.run_rows(self.order))):
                runs.append(_Run(spool.append(rows), None if weights is None else spool.append(weights), bounds))
                yield Batch([])  # A point at which this long stage can be stopped.
            for bucket in range(buckets.count):
                yield from self._gather(runs, bucket, spool)
                self.progress("writing", bucket + 1, buckets.count)

    def _deal(self, buckets: "_Buckets", windows: Windows) -> tuple[Array, Array | None, Array]:
        """The rows and their weights, bucket by bucket, and the buckets' bounds."""
        bucket = buckets.of(windows)
        order = np.argsort(bucket, kind="stable")
        rows = windows._replace(starts=windows.starts.take(order)).rows(self.order)
        bounds = bounds_of(np.bincount(bucket, minlength=buckets.count)).astype(np.int32)
        return rows, None if windows.weights is None else windows.weights.take(order), bounds

    def _gather(self, runs: list[_Run], bucket: int, spool: Spool) -> Iterator[Batch]:
        limit, row_bytes = self.budget.batch_rows(self.order) * 3 // 2, 4 * self.order
        rows: list[bytes] = []
        weights: list[bytes] = []
        held = 0
        for run in runs:
            start, end = run.bounds[bucket : bucket + 2].tolist()
            while size := min(end - start, limit - held):
                rows.append(spool.read(run.rows_at + start * row_bytes, size * row_bytes))
                if run.weights_at is not None:
                    weights.append(spool.read(run.weights_at + start * 8, size * 8))
                start, held = start + size, held + size
                if held == limit:
                    yield self._add_up(rows, weights)
                    rows, weights, held = [], [], 0
        if held:
            yield self._add_up(rows, weights)

    def _add_up(self, rows: list[bytes], weights: list[bytes]) -> Batch:
        matrix = np.frombuffer(b"".join(rows), np.int32).reshape(-1, self.order)
        counts = np.frombuffer(b"".join(weights), self.dtype) if weights else np.ones(len(matrix), self.dtype)
        return Batch.of_rows(matrix, counts, with_prefixes=self.with_prefixes).merged()


class _Buckets:
    """Ranges of the sorted windows, of about equal size.

    Each word owns a share of the scale as large as its frequency. A word that owns more than a bucket, such as
    `<s>`, divides its share among the second words in the same way.
    """

    def __init__(self, frequency: Array, count: int) -> None:
        self.count = count
        start = bounds_of(frequency).astype(np.float32)
        start /= max(1, start[-1])
        self._start = start
        self._first_bucket = np.minimum(start[:-1] * count, count - 1).astype(np.uint16)
        self._first_bucket[frequency > 2 * frequency.sum() // count] += _IS_WIDE

    def of(self, windows: Windows) -> Array:
        bucket = self._first_bucket.take(windows.tokens).take(windows.starts)
        wide = np.flatnonzero(bucket >= _IS_WIDE)
        starts = windows.starts.take(wide)
        first, second = windows.tokens.take(starts), np.maximum(windows.tokens.take(starts + 1), 0)
        start = self._start.take(first)
        place = start + (self._start.take(first + 1) - start) * self._start.take(second)
        bucket[wide] = np.minimum(place * self.count, self.count - 1)
        return bucket


def _regrouped(pieces: Iterable[Windows], size: int) -> Iterator[Windows]:
    """Joins small pieces and cuts large ones, to between one and two times `size` windows."""
    held: list[Windows] = []
    held_size = 0
    for piece in pieces:
        for at in range(0, len(piece.starts), size):
            weights = None if piece.weights is None else piece.weights[at : at + size]
            held.append(Windows(piece.tokens, piece.starts[at : at + size], weights))
            held_size += len(held[-1].starts)
            if held_size >= size:
                yield _joined(held)
                held, held_size = [], 0
    if held:
        yield _joined(held)


def _joined(pieces: list[Windows]) -> Windows:
    offsets = bounds_of(np.array([len(piece.tokens) for piece in pieces]))
    weights = [piece.weights for piece in pieces if piece.weights is not None]
    return Windows(
        np.concatenate([piece.tokens for piece in pieces]),
        np.concatenate([piece.starts + offset for piece, offset in zip(pieces, offsets, strict=False)]),
        np.concatenate(weights) if weights else None,
    )
