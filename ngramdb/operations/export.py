"""The store's n-grams out: as count files, or one by one."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import repeat
from typing import BinaryIO

import numpy as np

from ngramdb.base.arrays import Array, as_numpy, byte_lengths, inverse
from ngramdb.base.errors import Advice, RefusedError
from ngramdb.base.settings import Count, Progress, count_text
from ngramdb.base.threads import ordered_map
from ngramdb.counts.batch import Batch, Counts, word_columns
from ngramdb.counts.binary_writer import write_binary
from ngramdb.counts.text_reader import lines_to_write, render_lines
from ngramdb.db import lookup
from ngramdb.db.database import Database
from ngramdb.db.snapshot import Snapshot
from ngramdb.db.traversal import Walk, load_top
from ngramdb.db.vocab import load_vocabulary, unused_ids
from ngramdb.files.terminal import write_text


def export(
    database: Database, stream: BinaryIO, *, binary: bool, only_order: int | None, min_count: Count, progress: Progress
) -> None:
    if binary and stream.isatty():
        raise RefusedError(f"binary counts are not sent to a terminal; {Advice.NAME_AN_OUTPUT}")
    with database.snapshot() as snapshot:
        settings = snapshot.settings
        depth = only_order or settings.order
        vocabulary, unigrams = load_top(snapshot)
        if binary:
            # Ids depend on nothing but the n-grams, so the same counts give the same bytes.
            with snapshot.connection() as connection:
                vocabulary = vocabulary.arranged(settings.special_words, unused_ids(connection))
        walk = Walk(snapshot, vocabulary.index_by_id, depth).whole(unigrams)
        with closing(with_progress(walk, snapshot, depth, progress)) as batches:
            if binary:
                chosen = (_for_binary(batch, only_order, min_count) for batch in batches)
                write_binary(stream, Counts(vocabulary.words, chosen), depth, settings.count_type())
            else:
                lengths, most = byte_lengths(vocabulary.words), snapshot.budget.output_bytes
                parts = (
                    part
                    for batch in batches
                    for part in lines_to_write(batch, lengths, most, only_order=only_order, min_count=min_count)
                )
                write_text(stream, ordered_map(partial(render_lines, words=vocabulary.words), parts))


def iterate(
    database: Database, prefix: list[str], depth: int, *, only_order: bool
) -> Iterator[tuple[tuple[str, ...], Count]]:
    """Depth first, with siblings in the order of their bytes."""
    with database.snapshot(is_lent=True) as snapshot:
        with snapshot.connection() as connection:
            prefix_ids = [word_id for word in prefix if (word_id := lookup.word_id(connection, word)) is not None]
        if len(prefix_ids) < len(prefix) or len(prefix) > depth:
            return
        if prefix:
            only_ids = _words_under(snapshot, prefix_ids, depth)
            with snapshot.connection() as connection:
                words, index_by_id = load_vocabulary(connection, only_ids)
            batches = Walk(snapshot, index_by_id, depth).subtrie(prefix_ids)
        else:
            (words, index_by_id), unigrams = load_top(snapshot)
            batches = Walk(snapshot, index_by_id, depth).whole(unigrams)
        spellings = as_numpy(words)
        with closing(batches):
            for batch in batches:
                yield from _as_pairs(batch, spellings, depth if only_order else None)


def tree_lines(ngrams: Iterable[tuple[tuple[str, ...], Count]], order: int) -> Iterator[str]:
    yield f"order {order}"
    top = 0
    for words, count in ngrams:
        top = top or len(words)
        label = " ".join(words) if len(words) == top else words[-1]
        yield f"{'  ' * (len(words) - top)}{label}\t{count_text(count)}"


def with_progress(
    batches: Iterable[Batch], snapshot: Snapshot, depth: int, progress: Progress
) -> Generator[Batch, None, None]:
    done, total = 0, sum(totals.types for totals in snapshot.totals[:depth])
    for batch in batches:
        done += len(batch)
        progress("copying", done, total)
        yield batch


def _for_binary(batch: Batch, only_order: int | None, min_count: Count) -> Batch:
    """A trie cannot leave out a prefix, so one that was not asked for stays with a count of 0."""
    if only_order:
        levels = [level._replace(counts=level.counts * (n == only_order)) for n, level in batch.numbered()]
        batch = Batch(levels, batch.prefix)
    return batch.keeping([level.counts >= min_count for level in batch.levels]) if min_count else batch


def _words_under(snapshot: Snapshot, prefix_ids: list[int], depth: int) -> Array:
    """A first walk, so that a small subtrie does not load the whole vocabulary."""
    is_met = np.zeros(snapshot.state.next_word_id, bool)
    is_met[prefix_ids] = True
    for batch in Walk(snapshot, np.arange(len(is_met), dtype=np.int32), depth).subtrie(prefix_ids):
        for level in batch.levels:
            is_met[level.word] = True
    return np.flatnonzero(is_met)


def _as_pairs(batch: Batch, spellings: Array, only_order: int | None) -> Iterable[tuple[tuple[str, ...], Count]]:
    pairs: list[tuple[tuple[str, ...], Count]] = []
    for depth, (order, level) in enumerate(batch.numbered(), 1):
        if only_order in (None, order):
            own = (spellings[column].tolist() for column in word_columns(batch.levels[:depth], np.arange(level.size)))
            ngrams = zip(*(repeat(spellings[word]) for word in batch.prefix), *own, strict=False)
            pairs += zip(ngrams, level.counts.tolist(), strict=True)
    return pairs if only_order else map(pairs.__getitem__, inverse(batch.depth_first_ranks()).tolist())
