"""Reads SRILM's binary count files, a window of bytes at a time.

A node's place depends on all the bytes before it. So we work out, for every unit at once, where the next sibling
would be if a node started there. Following those links from a true start then finds the nodes of a level.
"""

import operator
import re
from array import array
from collections.abc import Iterator
from contextlib import suppress
from itertools import repeat
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.base.arrays import Array, Growing, search
from ngramdb.base.errors import Advice, InputError
from ngramdb.base.numbers import COUNT_LIMIT, MAX_ORDER
from ngramdb.base.resources import Resources
from ngramdb.base.settings import MAX_WORD_BYTES
from ngramdb.base.strings import GrowingStrings, Strings, as_numpy
from ngramdb.counts.batch import Batch, Level
from ngramdb.counts.formats.varints import MAGIC, WIDEST, Numbers
from ngramdb.files.blocks import read_blocks
from ngramdb.files.spool import Copy
from ngramdb.text.fields import Fields

_START = re.compile(MAGIC + rb"\nmaxorder ([0-9]{1,9})\n")
_END_OF_WORDS = b"\n.\n"
_DOUBLINGS = 3
_UNITS_THAT_TELL_THE_KIND = 2**16
_LONGEST_NODE = 3 * WIDEST


class _Open(NamedTuple):
    """A node, or the root, whose children go on past a window."""

    word: int
    end: int


def is_binary(head: bytes) -> bool:
    return head.startswith((MAGIC + b"\n", MAGIC + b"\r")) or head == MAGIC


class BinaryReader:
    def __init__(self, data: Copy, name: str, encoding: str, fractional: bool) -> None:
        self._data = data
        self._encoding = encoding
        self.name = name
        self._is_for_fractions = fractional
        start = _START.match(data.read(0, 64))
        if not start:
            raise InputError(f"{name}, byte {len(MAGIC)}: 'maxorder N' should follow the first line")
        self.order = int(start[1])
        if not 1 <= self.order <= MAX_ORDER:
            raise InputError(f"{name}, line 2: the order must be from 1 to {MAX_ORDER}, not {self.order}")
        self._trie_offset = self._find_end_of_words(start.end() - 1)
        self._words_offset = start.end()
        self._ids = np.zeros(0, np.uint32)

    def read(self, resources: Resources) -> tuple[Strings, Iterator[Batch]]:
        """Returns the file's words, in the file's order, and its nodes as batches."""
        self._ids, words = self._read_words(self._words_offset, self._encoding)
        return words, self._batches(resources)

    def _batches(self, resources: Resources) -> Iterator[Batch]:
        """Parses the trie, window by window. Positions count units from its start."""
        size = self._data.size - self._trie_offset
        root = self._numbers(0, 1)
        declared = int(root.integers(slice(1))[0])
        if declared != size or size % 2 or size < 2 * root.units[0]:
            problem = "the file is cut short" if declared > size or not size else "the file is damaged"
            raise self._error(min(declared, size) // 2, f"{problem}: its trie has {size:,} bytes, not {declared:,}")
        position, path = int(root.units[0]), [_Open(0, size // 2)]
        fractional = self._holds_fractions(position, path)
        if fractional and not self._is_for_fractions:
            raise InputError(f"{self.name} holds fractional counts, not integers; {Advice.FRACTIONAL}")
        while position < size // 2:
            window = _Window(self, position, min(2 * resources.batch_nodes, size // 2 - position), fractional)
            batch, position, path = window.parse(path)
            resources.progress("copying", position, size // 2)
            dtype = np.float64 if self._is_for_fractions else np.int64
            yield batch.with_counts([level.counts.astype(dtype, copy=False) for level in batch.levels])

    def _holds_fractions(self, position: int, path: list[_Open]) -> bool:
        """Finds out whether the counts are doubles, which the file does not say.

        Read the wrong way, its start hardly ever makes a trie of distinct siblings.
        """
        readings = {}
        for fractional in False, True:
            with suppress(InputError):
                size = min(_UNITS_THAT_TELL_THE_KIND, path[0].end - position)
                batch = _Window(self, position, size, fractional).parse(path)[0]
                if all(
                    len(np.unique(level.parent.astype(np.int64) << 32 | level.word)) == level.size
                    for level in batch.levels
                ):
                    readings[fractional] = batch
        if len(readings) == 2:  # Integers that are read as doubles come out absurdly small.
            counts = np.concatenate([np.zeros(0), *(level.counts for level in readings[True].levels)])
            return self._is_for_fractions and not ((counts > 0) & (counts < 1e-60)).any()
        return next(iter(readings), self._is_for_fractions)

    def _numbers(self, position: int, units: int) -> Numbers:
        size = 2 * (units + _LONGEST_NODE)
        return Numbers(self._data.read(self._trie_offset + 2 * position, size).ljust(size, b"\0"))

    def _error(self, position: int, problem: str) -> InputError:
        return InputError(f"{self.name}, byte {self._trie_offset + 2 * position}: {problem}")

    def _find_end_of_words(self, offset: int) -> int:
        overlap = b""
        for piece in self._data.pieces(offset, self._data.size):
            if (found := (overlap + piece).find(_END_OF_WORDS)) >= 0:
                return offset - len(overlap) + found + len(_END_OF_WORDS)
            offset, overlap = offset + len(piece), piece[-2:]
        raise InputError(f"{self.name}, byte {self._data.size}: the file is cut short within its list of words")

    def _read_words(self, offset: int, encoding: str) -> tuple[Array, Strings]:
        ids, words, last_id = Growing(np.uint32), GrowingStrings(), -1
        pieces = self._data.pieces(0, self._trie_offset - len(b".\n"))
        for block in read_blocks(pieces, self.name, encoding, start=offset):
            fields = Fields.of(block)
            fields.require(fields.lengths == 2, "a line of the word list is 'ID WORD'")
            numbers, fields = fields.pop(first=True)
            fields.require(as_numpy(pc.ascii_is_decimal(numbers)), "a line of the word list is 'ID WORD'")
            fields.require(as_numpy(pc.binary_length(numbers)) <= 10, "the id is too large")
            fields.require(as_numpy(pc.binary_length(fields.values)) <= MAX_WORD_BYTES, "a word is longer than 1 MiB")
            block_ids = as_numpy(numbers.cast(pa.int64()))
            fields.require(block_ids < 2**32, "the id is too large")
            fields.require(np.diff(block_ids, prepend=last_id) > 0, "the ids must ascend")
            ids.extend(block_ids)
            words.extend(fields.values)
            last_id = block_ids[-1]
        return ids.done(), words.done()

    def _word_indexes(self, ids: Array) -> Array:
        has_gaps = len(self._ids) and self._ids[-1] >= len(self._ids)
        if has_gaps:
            return np.where(ids < 2**32, search(self._ids, ids.astype(np.uint32)), -1)
        return np.where(ids < len(self._ids), ids, -1)


class _Window:
    """The nodes that start within `size` units of `position`. Positions in here count from there."""

    def __init__(self, reader: BinaryReader, position: int, size: int, fractional: bool) -> None:
        self._reader, self._position, self._size, self._fractional = reader, position, size, fractional
        self._numbers = numbers = reader._numbers(position, size)
        self._count_at = np.arange(size, dtype=np.int32) + numbers.units[:size]
        self._length_at = self._count_at + (WIDEST if fractional else numbers.units.take(self._count_at))

    def parse(self, path: list[_Open]) -> tuple[Batch, int, list[_Open]]:
        """Returns the batch, in which the open nodes of `path` count 0; where to go on; and the nodes open there."""
        order, numbers = self._reader.order, self._numbers
        ends = [node.end - self._position for node in path]
        resume = [*ends[1:], 0]  # An open node's next child follows its open child.
        after_parent = None
        if order > 1:
            lengths = np.minimum(numbers.integers(slice(None)) >> 1, self._size).astype(np.int32)
            after_parent = self._length_at + lengths.take(self._length_at)
        first_child, end = np.array(resume[:1], np.int64), np.array(ends[:1], np.int64)
        levels, still_open = [], path[:1]
        last_start, following = -1, 0
        for depth in range(1, order + 1):
            links = self._length_at if depth == order or after_parent is None else after_parent
            start, parent = self._find_children(first_child, end, links)
            level, first_child, end = self._read_nodes(start, parent, end, has_children=depth < order)
            if len(start) and start[-1] > last_start:
                last_start, following = start[-1], int(first_child[-1])
            if depth < len(path):
                parent, word, counts = level
                level = Level(np.insert(parent, 0, 0), np.insert(word, 0, path[depth].word), np.insert(counts, 0, 0))
                first_child, end = np.insert(first_child, 0, resume[depth]), np.insert(end, 0, ends[depth])
            if not level.size:
                break
            levels.append(level)
            still_open.append(_Open(int(level.word[-1]), int(end[-1]) + self._position))
        position = self._position + following
        return Batch(levels), position, [node for node in still_open if node.end > position]

    def _find_children(self, first_child: Array, end: Array, links: Array) -> tuple[Array, Array]:
        """Where the children of these nodes start, and whose each is."""
        parents = np.flatnonzero((first_child < end) & (first_child < self._size))
        if not len(parents):
            return parents, parents
        # One chain runs through all families: from the end of each, it jumps to the start of the next.
        starts, ends = first_child[parents], np.minimum(end[parents], self._size)
        links = np.concatenate([links, [self._size + 1] * 2], dtype=np.intp)
        links[ends] = np.append(starts[1:], self._size + 1)
        chain = _follow(links, int(starts[0]))
        family = np.searchsorted(starts, chain, "right") - 1
        is_node = chain < ends[family]
        return chain[is_node], parents[family[is_node]]

    def _read_nodes(
        self, start: Array, parent: Array, parent_end: Array, has_children: bool
    ) -> tuple[Level, Array, Array]:
        """The nodes, and where each one's children start and end."""
        numbers, count_at = self._numbers, self._count_at[start]
        first_child = end = self._length_at[start].astype(np.int64)
        is_sound = np.ones(len(start), bool)
        if has_children:
            length = numbers.integers(end)
            first_child, end = end + numbers.units[end], end + (length >> 1)
            is_sound = (length % 2 == 0) & (first_child <= end)
        word = self._reader._word_indexes(numbers.integers(start))
        counts = numbers.doubles(count_at) if self._fractional else numbers.integers(count_at)
        self._require(is_sound & (end <= parent_end[parent]), start, "a node's length does not fit")
        self._require(word >= 0, start, "a word's id is not in the list of words")
        self._require((counts >= 0) & (counts < COUNT_LIMIT), start, "a count is out of range")
        return Level(parent, word, counts), first_child, end

    def _require(self, is_valid: Array, start: Array, problem: str) -> None:
        if not is_valid.all():
            at = self._position + int(start[is_valid.argmin()])
            raise self._reader._error(at, f"{problem}; the file is damaged")


def _follow(links: Array, start: int) -> Array:
    """Follows `start, links[start], links[links[start]], ...` up to the last link, which leads to itself."""
    last = len(links) - 1
    jumps = [links]
    for _ in range(_DOUBLINGS):
        jumps.append(jumps[-1].take(jumps[-1], mode="clip"))
    # The map reads the chain while `extend` grows it, so no Python code runs for a step. But it holds the GIL,
    # which the store's writer needs; so it takes long jumps, and NumPy fills in the steps between.
    far = array("q", [start])
    with suppress(IndexError):
        far.extend(map(operator.getitem, repeat(jumps.pop()[:last].data), far))
    chain: Array = np.frombuffer(far, np.int64)
    for jump in reversed(jumps):
        chain = np.column_stack([chain, jump.take(chain, mode="clip")]).ravel()
    return chain[: np.searchsorted(chain, last)]
