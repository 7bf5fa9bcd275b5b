"""The table `kept_text`: blocks of whole sentences, as compressed word ids."""

from collections.abc import Callable, Collection, Iterable, Iterator
from compression import zstd
from typing import NamedTuple

import numpy as np
from sqlalchemy import delete, insert, select, update

from ngramdb.base.arrays import Array, run_starts
from ngramdb.base.errors import StoreError
from ngramdb.base.resources import Resources
from ngramdb.base.settings import Settings
from ngramdb.db.access.connection import Connection
from ngramdb.db.tables import schema, vocab
from ngramdb.sources.kept import Kept

_TEXT = schema.kept_text.c
_ID, _NUMBER = np.dtype("<i4"), np.dtype("<i8")


class _Packed(NamedTuple):
    """A row of the table. Each column is a zstd frame of little-endian numbers."""

    parts: bytes
    """Pairs: the id of a row of `inputs`, and how many sentences in a row are from it."""
    lengths: bytes
    weights: bytes | None
    words: bytes


class KeptText:
    def __init__(self, connection: Connection, settings: Settings) -> None:
        self._connection = connection
        self._weight = np.dtype("<f8") if settings.fractional else _NUMBER

    def add(self, blocks: Iterable[Kept], resources: Resources) -> None:
        for row in resources.map(_packed, (block for block in blocks if len(block.lengths))):
            self._connection.execute(insert(schema.kept_text), row._asdict())

    def blocks(self, portions: Collection[int] | None = None) -> Iterator[Kept]:
        """Yields all the text, or just that of these portions."""
        wanted = np.fromiter(portions or (), np.int64)
        for _, row in self._rows(portions):
            block = self._unpacked(row)
            yield block if portions is None else block.select(np.isin(block.portions, wanted))

    def map[Result](self, function: Callable[[Kept], Result], resources: Resources) -> Iterator[Result]:
        """Calls it with each block, on all threads."""
        return resources.map(lambda row: function(self._unpacked(row)), (row for _, row in self._rows(None)))

    def rewrite(self, change: Callable[[Kept], Kept], portions: Collection[int] | None = None) -> None:
        """Changes each block. `change` returns the very block that it was given, if that stays as it is."""
        for block_id, row in self._rows(portions):
            old = self._unpacked(row)
            new = change(old)
            if not len(new.lengths):
                self._connection.execute(delete(schema.kept_text).where(_TEXT.id == block_id))
            elif new is not old:
                self._connection.execute(update(schema.kept_text).where(_TEXT.id == block_id), _packed(new)._asdict())

    def _rows(self, portions: Collection[int] | None) -> Iterator[tuple[int, _Packed]]:
        """Yields the rows with their ids: all, or those that have text of these portions."""
        columns = select(*(_TEXT[name] for name in _Packed._fields))
        for block_id, runs in self._connection.execute(select(_TEXT.id, _TEXT.parts).order_by(_TEXT.id)):
            if portions is None or any(portion in portions for portion in _numbers(runs, _NUMBER)[::2].tolist()):
                yield block_id, _Packed(*self._connection.execute(columns.where(_TEXT.id == block_id))[0])

    def _unpacked(self, row: _Packed) -> Kept:
        runs = _numbers(row.parts, _NUMBER)
        weights = None if row.weights is None else _numbers(row.weights, self._weight)
        lengths = _numbers(row.lengths, _ID).astype(np.int64)
        return Kept(_numbers(row.words, _ID), lengths, np.repeat(runs[::2], runs[1::2]), weights)


def unused_word_ids(connection: Connection, settings: Settings) -> Array:
    """Finds the words that stand in no n-gram, and not in the kept text either, as they may after an edit."""
    word_ids = vocab.unused_ids(connection)
    if len(word_ids):
        for block in KeptText(connection, settings).blocks():
            word_ids = word_ids[~np.isin(word_ids, block.ids)]
    return word_ids


def _packed(block: Kept) -> _Packed:
    starts = run_starts(block.portions)
    runs = np.column_stack([block.portions.take(starts), np.diff(starts, append=len(block.portions))])
    weights = None if block.weights is None else _frame(block.weights, block.weights.dtype.newbyteorder("<"))
    return _Packed(_frame(runs, _NUMBER), _frame(block.lengths, _ID), weights, _frame(block.ids, _ID))


def _frame(numbers: Array, dtype: np.dtype[np.generic]) -> bytes:
    options: dict[int, int] = {zstd.CompressionParameter.checksum_flag: 1}
    return bytes(zstd.compress(np.ascontiguousarray(numbers, dtype).tobytes(), options=options))


def _numbers(frame: bytes, dtype: np.dtype[np.generic]) -> Array:
    try:
        return np.frombuffer(zstd.decompress(frame), dtype)
    except zstd.ZstdError, ValueError, TypeError:
        raise StoreError("the kept text is damaged; restore a copy, or run 'ngramdb drop-text'") from None
