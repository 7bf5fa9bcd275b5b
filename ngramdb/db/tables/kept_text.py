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


class Packed(NamedTuple):
    """A row of the table. Each column is a zstd frame of little-endian numbers."""

    parts: bytes
    """Pairs: the id of a row of `inputs`, and how many sentences in a row are from it."""
    lengths: bytes
    weights: bytes | None
    words: bytes


def add(connection: Connection, blocks: Iterable[Kept], resources: Resources) -> None:
    for row in resources.map(_packed, (block for block in blocks if len(block.lengths))):
        connection.execute(insert(schema.kept_text), row._asdict())


def load(connection: Connection, portions: Collection[int] | None = None) -> Iterator[tuple[int, Packed]]:
    """The blocks with their ids: all, or those that have text of these portions."""
    for block_id, runs in connection.execute(select(_TEXT.id, _TEXT.parts).order_by(_TEXT.id)):
        if portions is None or any(portion in portions for portion in _numbers(runs, _NUMBER)[::2].tolist()):
            columns = (_TEXT[name] for name in Packed._fields)
            yield block_id, Packed(*connection.execute(select(*columns).where(_TEXT.id == block_id))[0])


def blocks(connection: Connection, settings: Settings, portions: Collection[int] | None = None) -> Iterator[Kept]:
    """All the text, or just that of these portions."""
    wanted = np.fromiter(portions or (), np.int64)
    for _, row in load(connection, portions):
        block = unpacked(row, settings)
        yield block if portions is None else block.select(np.isin(block.portions, wanted))


def rewrite(
    connection: Connection, settings: Settings, change: Callable[[Kept], Kept], portions: Collection[int] | None = None
) -> None:
    """`change` returns the very block that it was given, if that stays as it is."""
    for block_id, row in load(connection, portions):
        new = change(old := unpacked(row, settings))
        if not len(new.lengths):
            connection.execute(delete(schema.kept_text).where(_TEXT.id == block_id))
        elif new is not old:
            connection.execute(update(schema.kept_text).where(_TEXT.id == block_id), _packed(new)._asdict())


def unused_word_ids(connection: Connection, settings: Settings) -> Array:
    """The words that stand in no n-gram, and not in the kept text either, as they may after an edit."""
    word_ids = vocab.unused_ids(connection)
    for block in blocks(connection, settings) if len(word_ids) else ():
        word_ids = word_ids[~np.isin(word_ids, block.ids)]
    return word_ids


def unpacked(row: Packed, settings: Settings) -> Kept:
    runs = _numbers(row.parts, _NUMBER)
    weights = (
        None if row.weights is None else _numbers(row.weights, np.dtype("<f8") if settings.fractional else _NUMBER)
    )
    lengths = _numbers(row.lengths, _ID).astype(np.int64)
    return Kept(_numbers(row.words, _ID), lengths, np.repeat(runs[::2], runs[1::2]), weights)


def _packed(block: Kept) -> Packed:
    starts = run_starts(block.portions)
    runs = np.column_stack([block.portions.take(starts), np.diff(starts, append=len(block.portions))])
    weights = None if block.weights is None else _frame(block.weights, block.weights.dtype.newbyteorder("<"))
    return Packed(_frame(runs, _NUMBER), _frame(block.lengths, _ID), weights, _frame(block.ids, _ID))


def _frame(numbers: Array, dtype: np.dtype[np.generic]) -> bytes:
    options: dict[int, int] = {zstd.CompressionParameter.checksum_flag: 1}
    return bytes(zstd.compress(np.ascontiguousarray(numbers, dtype).tobytes(), options=options))


def _numbers(frame: bytes, dtype: np.dtype[np.generic]) -> Array:
    try:
        return np.frombuffer(zstd.decompress(frame), dtype)
    except zstd.ZstdError, ValueError, TypeError:
        raise StoreError("the kept text is damaged; restore a copy, or run 'ngramdb drop-text'") from None
