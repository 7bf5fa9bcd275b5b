"""Writes SRILM's binary count files.

Each subtrie starts with its length, which is known only at its end. So the trie waits in a temporary file without
the lengths of the nodes that span several batches, and those are put in as it is copied out.
"""

from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow.compute as pc

from ngramdb.base.arrays import Array, as_text, byte_lengths, concatenated, slices_within, string, sums_by
from ngramdb.base.settings import Count
from ngramdb.base.threads import ordered_map
from ngramdb.counts.batch import Batch, Counts
from ngramdb.counts.varints import MAGIC, UNIT, encode, put, units_for, with_own_length
from ngramdb.files.spool import Spool

_BYTES_A_WRITE = 2**22
_BYTES_AN_ID = 16


class _Encoded(NamedTuple):
    path: tuple[int, ...]
    last_count: Count
    """The count of the path's last node, if the path is new."""
    data: Array


@dataclass
class _Length:
    """The place in the spool where a length is missing."""

    offset: int
    bytes_before: int
    field: bytes = b""


def write_binary(stream: BinaryIO, counts: Counts, order: int, zero: Count) -> None:
    """Takes merged batches in depth-first order. A node whose children follow in later batches comes alone."""
    with Spool() as spool:
        trie = _Trie(spool, order, zero)
        for encoded in ordered_map(lambda batch: _encode(batch, order, zero), filter(None, counts.batches)):
            trie.add(encoded)
        stream.write(MAGIC + f"\nmaxorder {order}\n".encode())
        for part in slices_within(byte_lengths(counts.words) + _BYTES_AN_ID, _BYTES_A_WRITE):
            words, ids = counts.words[part], as_text(np.arange(part.start, part.stop))
            stream.write(concatenated(pc.binary_join_element_wise(ids, string(" "), words, string("\n"), string(""))))
        stream.write(b".\n")
        trie.copy_to(stream)


class _Trie:
    def __init__(self, spool: Spool, order: int, zero: Count) -> None:
        self._spool = spool
        self._order = order
        self._zero = zero
        self._path: list[int] = []
        self._lengths = [_Length(0, 0)]
        self._open = self._lengths[:]
        self._size = 0

    def add(self, encoded: _Encoded) -> None:
        while self._path != list(encoded.path[: len(self._path)]):
            self._path.pop()
            self._close()
        for word in encoded.path[len(self._path) :]:
            self._path.append(word)
            count = encoded.last_count if len(self._path) == len(encoded.path) else self._zero
            self._append(encode(word) + encode(count))
            self._lengths.append(_Length(self._spool.size, self._size))
            self._open.append(self._lengths[-1])
        self._append(encoded.data.tobytes())

    def copy_to(self, stream: BinaryIO) -> None:
        while self._open:
            self._close()
        ends = [length.offset for length in self._lengths[1:]] + [self._spool.size]
        for length, end in zip(self._lengths, ends, strict=True):
            stream.write(length.field)
            for piece in self._spool.pieces(length.offset, end):
                stream.write(piece)

    def _append(self, data: bytes) -> None:
        self._spool.append(data)
        self._size += len(data)

    def _close(self) -> None:
        length = self._open.pop()
        content_units = np.array([(self._size - length.bytes_before) // 2])
        (size,), (units,) = with_own_length(content_units, self._order - len(self._open) - 1)
        length.field = encode(size, units)
        self._size += len(length.field)


def _encode(batch: Batch, order: int, zero: Count) -> _Encoded:
    top = batch.levels[0]
    if len(batch) == 1 and len(batch.prefix) + 1 < order:
        return _Encoded((*batch.prefix, int(top.word[0])), top.counts[0].item(), np.zeros(0, UNIT))
    fields: list[list[tuple[Array, Array]]] = []
    sizes: list[Array] = []
    children_parent = children_units = np.zeros(0, np.int64)
    for depth, level in reversed(list(batch.numbered())):
        own = [(level.word, units_for(level.word)), (level.counts, units_for(level.counts))]
        below = sums_by(children_parent, children_units, level.size)
        if depth < order:
            own.append(with_own_length(below, order - depth - 1))
        fields.insert(0, own)
        sizes.insert(0, np.sum([units for _, units in own], axis=0))
        children_parent, children_units = level.parent, sizes[0] + below
    buffer = np.empty(children_units.sum(), UNIT)
    for at, own in zip(batch.depth_first_offsets(sizes), fields, strict=True):
        for values, units in own:
            put(buffer, at, values, units)
            at += units
    return _Encoded(batch.prefix, zero, buffer)
