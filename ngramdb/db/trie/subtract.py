"""The way back out: batches are subtracted by batched upserts, and nodes that are left with nothing are deleted."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from ngramdb.base.arrays import Array, exact_sum, run_starts, search, sort_order
from ngramdb.base.errors import RefusedError, how_many, quoted
from ngramdb.base.numbers import SUMMING_TOLERANCE
from ngramdb.base.settings import Settings
from ngramdb.counts.batch import Batch, Level, word_columns
from ngramdb.counts.value import Counts
from ngramdb.db.access.columns import Keys, fetch_columns, json_array, json_ranges
from ngramdb.db.access.connection import Connection
from ngramdb.db.tables import ledger, totals, vocab
from ngramdb.db.tables.schema import ROOT
from ngramdb.db.trie.rows import ends_of_runs, within_ranges
from ngramdb.db.trie.upsert import SET_THE_COUNT, upsert_rows

_SOUND_DIGITS = 12
_ROUNDING_ERROR = 2**-48
_WIDEST_BRIDGED_GAP = 8
"""An upsert leaves the id unused that it proposed for a stored node, so the ids of one run have gaps."""

_ONE_BY_ONE = """
SELECT coalesce(nodes.id, 0) AS id, coalesce(nodes.count, -1) AS count
FROM json_each(:keys) AS wanted LEFT JOIN nodes ON nodes.parent_id = {} AND nodes.word_id = {}
"""
_IN_SWEEPS = f"SELECT {{}} AS key, nodes.id, nodes.count FROM {within_ranges('parent_id', ':parents')}"
# Row by row: given a list of keys, SQLite would search by their parents alone, and read all of the siblings.
_DELETE = "DELETE FROM nodes WHERE parent_id = {} AND word_id = {}"


class _Sweeps(NamedTuple):
    """All children of some ranges of nodes, in the order of the table."""

    firsts: Array
    keys: Array
    ids: Array
    counts: Array


class _Found(NamedTuple):
    """One level of a batch, as the store has it. A node that it lacks has the id -1."""

    keys: Array
    ids: Array
    old: Array
    new: Array
    sweeps: _Sweeps
    place_in_sweeps: Array

    @property
    def is_emptied(self) -> Array:
        emptied: Array = (self.ids >= 0) & (self.new == 0)
        return emptied


class Subtraction:
    """Takes counts out of a store. One that the store does not hold is refused; with `force`, what it has goes.

    The children of a node that is left with nothing as a rule all go too. They are read and deleted in sweeps, which
    takes a quarter of the time that their keys would.
    """

    def __init__(self, connection: Connection, settings: Settings, *, force: bool) -> None:
        self.fell_short = False
        """Whether the store had less of some n-gram than was to go."""
        self._connection = connection
        self._settings = settings
        self._force = force
        self._keys = Keys.of(ledger.load_state(connection))
        self._types = Counter[int]()
        self._tokens = dict.fromkeys(range(1, settings.order + 1), settings.count_type())
        self._lost_unigrams = [np.zeros(0, np.int64)]

    @property
    def ngrams_gone(self) -> int:
        return self._types.total()

    def of_counts(self, counts: Counts) -> None:
        word_ids = vocab.find_ids(self._connection, counts.words)
        for batch in filter(None, counts.batches):
            self._take(batch, word_ids.take, lambda words: counts.words.take(words).to_pylist())

    def of_batches(self, batches: Iterable[Batch]) -> None:
        """Subtracts batches whose words are the store's ids."""
        for batch in filter(None, batches):
            self._take(batch, np.asarray, partial(vocab.spell, self._connection))

    def finish(self) -> Array:
        """Updates the totals. Returns the words whose unigrams are gone."""
        for order, tokens in self._tokens.items():
            if tokens or self._types[order]:
                totals.adjust(self._connection, self._settings, order, -self._types[order], -tokens)
        return np.concatenate(self._lost_unigrams)

    def _take(self, batch: Batch, word_ids: Callable[[Array], Array], spell: Callable[[list[int]], list[str]]) -> None:
        no_nodes = batch.levels[0].select(slice(0))  # Shows whether the last level has children in the store.
        found: list[_Found] = []
        ids, is_swept = np.array([ROOT]), np.array([False])
        for depth, level in enumerate([*batch.levels, no_nodes][: self._settings.order]):
            stored = self._find(depth + 1, level._replace(word=word_ids(level.word)), ids, is_swept)
            found.append(stored)
            self.fell_short |= bool((stored.new < 0).any())
            if self.fell_short and not self._force:
                row = np.array([stored.new.argmin()])
                ngram = " ".join(spell([int(word[0]) for word in word_columns(batch.levels[: depth + 1], row)]))
                times = how_many(stored.old[row[0]], "time")
                raise RefusedError(
                    f"the store does not hold that text: it has {quoted(ngram)} {times},"
                    f" and {level.counts[row[0]]:,.10g} are to go; nothing was changed"
                )
            np.maximum(stored.new, 0, out=stored.new)
            ids, is_swept = stored.ids, stored.is_emptied
            # The first and last node may have many more children, which belong to other batches.
            is_swept[:1] = is_swept[-1:] = False
        parents_of_the_rest = np.zeros(0, np.int64)
        for order, stored in reversed(list(enumerate(found, 1))):
            goes = stored.is_emptied & (search(parents_of_the_rest, stored.ids) < 0)
            if len(goes) and order < self._settings.order:
                for edge in {0, len(goes) - 1}:
                    goes[edge] = goes[edge] and not self._has_children(int(stored.ids[edge]))
            parents_of_the_rest = self._write(order, stored, goes)

    def _find(self, order: int, level: Level, ids_above: Array, is_swept: Array) -> _Found:
        parent_ids = ids_above.take(level.parent)
        is_possible = (parent_ids >= 0) & (level.word >= 0)
        keys = np.where(is_possible, self._keys.pack(parent_ids, level.word), -1)
        sweeps = self._children_of(order, np.sort(ids_above[is_swept]))
        place = search(sweeps.keys, keys)
        ids, old = np.append(sweeps.ids, -1).take(place), np.append(sweeps.counts, 0).take(place)

        rows = np.flatnonzero(is_possible & (place < 0) & ~is_swept.take(level.parent))
        rows = rows.take(sort_order(keys.take(rows)))
        sql = _ONE_BY_ONE.format(*self._keys.unpack_sql("wanted.value"))
        stored_ids, counts = self._fetch(order, sql, {"keys": json_array(keys.take(rows))})
        ids[rows], old[rows] = np.where(counts < 0, -1, stored_ids), np.maximum(counts, 0)
        new = _subtract_and_round(old, level.counts) if self._settings.fractional else old - level.counts
        return _Found(keys, ids, old, new, sweeps, place)

    def _children_of(self, order: int, parents: Array) -> _Sweeps:
        firsts, lasts = ends_of_runs(parents, _WIDEST_BRIDGED_GAP)
        sql = _IN_SWEEPS.format(self._keys.pack_sql)
        return _Sweeps(firsts, *self._fetch(order, sql, {"parents": json_ranges(firsts, lasts)}, "key"))

    def _fetch(self, order: int, sql: str, parameters: dict[str, str], *columns: str) -> list[Array]:
        """Fetches the columns, the ids and the counts. The top order has no children, so its ids are not read."""
        with_ids = order < self._settings.order
        wanted = [*columns, "id"] if with_ids else columns
        *others, counts = fetch_columns(self._connection, sql, parameters, wanted, self._settings.count_type)
        return [*others, counts] if with_ids else [*others, np.zeros(len(counts), np.int64), counts]

    def _has_children(self, node_id: int) -> bool:
        return bool(self._connection.rows("SELECT 1 FROM nodes WHERE parent_id = ? LIMIT 1", (node_id,)))

    def _write(self, order: int, found: _Found, goes: Array) -> Array:
        """Updates and deletes one level's nodes. Returns the swept parents that still have children, ascending."""
        changed = np.flatnonzero(~goes & (found.new != found.old))
        changed = changed.take(sort_order(found.keys.take(changed)))
        upsert_rows(self._connection, self._keys, found.keys.take(changed), found.new.take(changed), SET_THE_COUNT)

        parents = self._keys.unpack(found.sweeps.keys)[0]
        stays = np.ones(len(parents) + 1, bool)
        stays[found.place_in_sweeps[goes]] = False
        parents_of_the_rest = parents[stays[:-1]]
        goes_with_all_siblings = search(parents_of_the_rest, parents) < 0
        self._delete_children(parents, goes_with_all_siblings, found.sweeps.firsts)
        alone = np.sort(found.keys[goes & ~np.append(goes_with_all_siblings, False).take(found.place_in_sweeps)])
        with self._connection as driver:
            driver.executemany(_DELETE.format(*self._keys.unpack_sql("?1")), zip(alone.tolist()))

        self._types[order] += int(goes.sum())
        self._tokens[order] += exact_sum(found.old - found.new)
        if order == 1:
            self._lost_unigrams.append(found.keys[goes])
        return parents_of_the_rest

    def _delete_children(self, parents: Array, goes: Array, first_of_sweep: Array) -> None:
        """Deletes the swept rows that go. Neighbours in one sweep have nothing between them, so they are one range."""
        sweep = np.searchsorted(first_of_sweep, parents, "right")  # Numbered from 1.
        starts = run_starts(np.where(goes, sweep, 0))
        ends = np.append(starts[1:], len(parents))[: len(starts)]
        ranges = np.column_stack([parents.take(starts), parents.take(ends - 1)])[goes.take(starts)]
        with self._connection as driver:
            driver.executemany("DELETE FROM nodes WHERE parent_id BETWEEN ? AND ?", ranges.tolist())


def _subtract_and_round(old: Array, taken: Array) -> Array:
    """`old - taken`, as if the taken counts had never been added: 0.1 + 0.2 - 0.2 is 0.1, not 0.10000000000000003."""
    left = old - taken
    is_exact = (old % 1 == 0) & (taken % 1 == 0) & (old < 2**53)
    scale = 10.0 ** np.clip(_SOUND_DIGITS - np.ceil(np.log10(np.maximum(old, 1e-30))), 0, 22)
    rounded = np.rint(left * scale) / scale
    left = np.where(np.abs(rounded - left) <= old * _ROUNDING_ERROR, rounded, left)
    return np.where(is_exact | (taken == 0), old - taken, np.where(np.abs(left) <= old * SUMMING_TOLERANCE, 0.0, left))
