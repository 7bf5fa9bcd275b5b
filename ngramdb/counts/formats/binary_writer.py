"""Writes SRILM's binary count files.

Each subtrie starts with its length, which is known only at its end. Within a batch that is plain arithmetic. But the
nodes on a batch's first and last path may have children in other batches. So the trie waits in a temporary file
without their lengths, and those are put in as it is copied out.
"""

from contextlib import closing
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.base.arrays import Array, slices_within, sums_by
from ngramdb.base.errors import Advice, RefusedError
from ngramdb.base.numbers import Count
from ngramdb.base.resources import Resources
from ngramdb.base.settings import Settings
from ngramdb.base.strings import Strings, as_text, byte_lengths, concatenated, positions_in, string, strings
from ngramdb.counts.batch import Batch, Path, shared_length
from ngramdb.counts.formats.varints import MAGIC, UNIT, encode, put, units_for, with_own_length
from ngramdb.counts.value import Counts
from ngramdb.files.spool import TemporaryBytes

_BYTES_A_WRITE = 2**22
_BYTES_AN_ID = 16


class _Segment(NamedTuple):
    """Whole subtries under a path."""

    path: Path
    own_count: Count | None
    """The count of the path's last node, if the segment starts at that node and not after one of its children."""
    data: Array


@dataclass
class _Length:
    """The place in the temporary file where a length is missing."""

    offset: int
    bytes_before: int
    field: bytes = b""


def numbered_for_binary(words: Strings, is_used: Array, settings: Settings) -> tuple[Strings, Array]:
    """Lists the special words and then the used ones. Also returns each word's index in that list, or -1.

    So ids depend on nothing but the n-grams, and the same counts give the same bytes.
    """
    special = strings(settings.special_words)
    index = positions_in(words, special).copy()
    is_other = (index < 0) & is_used
    index[is_other] = np.arange(len(special), len(special) + is_other.sum())
    return pa.concat_arrays([special, words.filter(is_other)]), index


def write_binary_counts(
    stream: BinaryIO, counts: Counts, resources: Resources, *, only_order: int | None = None, min_count: Count = 0
) -> None:
    """Writes counts whose words are in the order of `numbered_for_binary`, and whose siblings ascend by those ids."""
    if stream.isatty():
        raise RefusedError(f"binary counts are not sent to a terminal; {Advice.NAME_AN_OUTPUT}")
    order = only_order or counts.settings.order
    with TemporaryBytes() as waiting:
        trie = _Trie(waiting, order)
        batches = (Batch(batch.levels[:order]) for batch in counts.batches)
        encoded = resources.map(lambda batch: _encode(_chosen(batch, only_order, min_count), order), batches)
        with closing(encoded):
            for segments in encoded:
                for segment in segments:
                    trie.add(segment)
        stream.write(MAGIC + f"\nmaxorder {order}\n".encode())
        for span in slices_within(byte_lengths(counts.words) + _BYTES_AN_ID, _BYTES_A_WRITE):
            words, ids = counts.words[span], as_text(np.arange(span.start, span.stop))
            stream.write(concatenated(pc.binary_join_element_wise(ids, string(" "), words, string("\n"), string(""))))
        stream.write(b".\n")
        trie.copy_to(stream)


class _Trie:
    def __init__(self, waiting: TemporaryBytes, order: int) -> None:
        self._waiting = waiting
        self._order = order
        self._path: Path = ()
        self._lengths = [_Length(0, 0)]
        self._open = self._lengths[:]
        self._size = 0

    def add(self, segment: _Segment) -> None:
        if segment.own_count is not None and self._path[: len(segment.path)] == segment.path:
            return  # An earlier batch has begun this node.
        while self._path != segment.path[: len(self._path)]:
            self._close()
        if segment.own_count is not None:
            self._path = segment.path
            self._append(encode(segment.path[-1]) + encode(segment.own_count))
            self._lengths.append(_Length(self._waiting.size, self._size))
            self._open.append(self._lengths[-1])
        self._append(segment.data.tobytes())

    def copy_to(self, stream: BinaryIO) -> None:
        while self._open:
            self._close()
        ends = [length.offset for length in self._lengths[1:]] + [self._waiting.size]
        for length, end in zip(self._lengths, ends, strict=True):
            stream.write(length.field)
            for piece in self._waiting.pieces(length.offset, end):
                stream.write(piece)

    def _append(self, data: bytes) -> None:
        self._waiting.append(data)
        self._size += len(data)

    def _close(self) -> None:
        length, self._path = self._open.pop(), self._path[:-1]
        if len(self._open) < self._order:  # A node of the top order has no length.
            content_units = np.array([(self._size - length.bytes_before) // 2], np.int64)
            (size,), (units,) = with_own_length(content_units, self._order - len(self._open) - 1)
            length.field = encode(size, units)
            self._size += len(length.field)


def _chosen(batch: Batch, only_order: int | None, min_count: Count) -> Batch:
    """Filters a batch that ends at `only_order`. A trie needs its prefixes, so unwanted ones stay with a count of 0."""
    if only_order:
        prefixes = Batch(batch.levels[: only_order - 1]).zeroed()
        batch = Batch(prefixes.levels + batch.levels[only_order - 1 :])
    return batch.keeping([level.counts >= min_count for level in batch.levels]) if min_count else batch


def _encode(batch: Batch, order: int) -> list[_Segment]:
    """Encodes a batch as segments, cut at the nodes of its first and last path, which `_Trie` encodes itself."""
    first, last = batch.first_path, batch.last_path
    inner = [slice(depth < len(first), level.size - (depth < len(last))) for depth, level in enumerate(batch.levels)]
    fields: list[list[tuple[Array, Array]]] = []
    sizes: list[Array] = []
    totals = [np.zeros(0, np.int64)]
    children_parent = totals[0]
    for depth, level in reversed(list(enumerate(batch.levels))):
        below = sums_by(children_parent, totals[0], level.size)
        encoded = [(values[inner[depth]], units_for(values[inner[depth]])) for values in (level.word, level.counts)]
        if depth + 1 < order:
            encoded.append(with_own_length(below[inner[depth]], order - depth - 2))
        fields.insert(0, encoded)
        sizes.insert(0, np.zeros(level.size, np.int64))
        sizes[0][inner[depth]] = sum(units for _, units in encoded)
        children_parent = level.parent
        totals.insert(0, sizes[0] + below)

    buffer, offsets = np.empty(totals[0].sum(), UNIT), batch.depth_first_offsets(sizes)
    for starts, rows, encoded in zip(offsets, inner, fields, strict=True):
        at = starts[rows]
        for values, units in encoded:
            put(buffer, at, values, units)
            at = at + units

    def start_of(path: Path, depth: int, row: int) -> tuple[int, Path, Count | None]:
        return offsets[depth][row], path[: depth + 1], batch.levels[depth].counts[row].item()

    shared = shared_length(first, last)
    cuts = [
        *(start_of(first, depth, 0) for depth in range(len(first))),
        *((offsets[depth][0] + totals[depth][0], first[:depth], None) for depth in reversed(range(shared, len(first)))),
        *(start_of(last, depth, -1) for depth in range(shared, len(last))),
    ]
    ends = [*(offset for offset, _, _ in cuts[1:]), len(buffer)]
    return [_Segment(path, count, buffer[start:end]) for (start, path, count), end in zip(cuts, ends, strict=False)]
