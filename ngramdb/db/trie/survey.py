"""One pass over all nodes that trusts nothing: it finds each node's order, the true totals, and any damage."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from tempfile import TemporaryFile

import numpy as np

from ngramdb.base.arrays import Array, exact_sum, run_starts, search, sort_order
from ngramdb.base.errors import StoreError
from ngramdb.base.numbers import COUNT_LIMIT, Count
from ngramdb.base.results import Totals
from ngramdb.db.access.columns import ColumnFormat
from ngramdb.db.access.readers import FileReader
from ngramdb.db.tables.schema import ROOT
from ngramdb.db.trie.rows import NodeRows
from ngramdb.db.trie.scan import stacked

_HIGHEST_ID = 2**40
_ID_PAGE_BITS = 18
_UNREACHED = 255
"""In place of the order of a node whose path from the root is not known."""

_HAS_GOOD_IDS = f"""
    typeof(id) = 'integer' AND typeof(parent_id) = 'integer' AND typeof(word_id) = 'integer'
    AND id BETWEEN 1 AND {_HIGHEST_ID} AND parent_id >= 0"""
_HAS_GOOD_COUNT = f"typeof(count) IN ('integer', :kind) AND count >= 0 AND count < {COUNT_LIMIT}"
_NEXT_KEY = """
SELECT parent_id, word_id FROM nodes WHERE (parent_id, word_id) >= (?, ?) ORDER BY parent_id, word_id LIMIT 1 OFFSET ?
"""
_PAGE = """
SELECT * FROM nodes WHERE (parent_id, word_id) >= (:parent_id, :word_id) ORDER BY parent_id, word_id LIMIT :size
"""


class Survey:
    """What a pass over all nodes finds. It keeps a byte for each node id, in a temporary file if memory is short."""

    def __init__(self, reader: FileReader, is_known_word: Array, cleanup: ExitStack) -> None:
        self._reader = reader
        self._is_known_word = np.append(is_known_word, False)
        self._cleanup = cleanup
        self._order_by_id: Array = np.zeros(0, np.uint8)
        self._id_pages: set[int] = set()
        self._types: Counter[int] = Counter()
        self._tokens: dict[int, Count] = defaultdict(int)
        self._found: dict[str, tuple[int, object]] = {}
        self.highest_id = ROOT

        waiting = []
        for rows, problems in reader.map(self._read_page, self._page_starts()):
            for problem in problems:
                self._note(*problem)
            self._enter(rows)
            unplaced = self._place(rows)
            if len(unplaced.id):
                waiting.append(unplaced)
        if waiting:  # Only an edit in SQL gives a node a higher id than its children have.
            self._name_the_unreached(self._place(stacked(waiting)))

    @property
    def problems(self) -> list[str]:
        return [f"{what}: {found:,}, such as id {example}" for what, (found, example) in self._found.items()]

    @property
    def totals(self) -> list[Totals]:
        return [Totals(n, self._types[n], self._tokens[n]) for n in range(1, self._reader.settings.order + 1)]

    def runs(self) -> Iterator[tuple[Array, Array, Array]]:
        """The order, first id and last id of each run of nodes that have the same order. Gaps may lie within one."""
        for ids, orders in self._nodes():
            starts = run_starts(orders)
            yield orders[starts], ids[starts], ids[np.append(starts[1:], len(ids)) - 1]

    def lies_within(self, span_orders: Array, first_ids: Array, last_ids: Array) -> bool:
        """Whether each node lies in a span of its order. The spans ascend."""
        for ids, orders in self._nodes():
            span = np.searchsorted(first_ids, ids, "right") - 1
            if ((span_orders[span] != orders) | (ids > last_ids[span])).any():
                return False
        return True

    def _nodes(self) -> Iterator[tuple[Array, Array]]:
        """Yields the nodes' ids and orders, a page of ascending ids at a time."""
        for page in sorted(self._id_pages):
            orders = self._order_by_id[page << _ID_PAGE_BITS : page + 1 << _ID_PAGE_BITS]
            yield np.flatnonzero(orders) + (page << _ID_PAGE_BITS), orders[orders > 0]

    def _page_starts(self) -> Iterator[tuple[object, object]]:
        keys = [(-np.inf, -np.inf)]
        while keys:
            yield keys[0]
            with self._reader.connection() as connection:
                keys = connection.rows(_NEXT_KEY, (*keys[0], self._reader.resources.batch_nodes))

    def _read_page(self, start: tuple[object, object]) -> tuple[NodeRows, list[tuple[str, int, object]]]:
        """Returns a page's rows with good ids, and its problems. Types are tested only on a page with a bad value."""
        settings = self._reader.settings
        page = {"parent_id": start[0], "word_id": start[1], "size": self._reader.resources.batch_nodes}
        columns = ColumnFormat(["parent_id", "word_id", "id"], settings.count_type, is_strict=True)
        with self._reader.connection() as connection:
            try:
                rows = NodeRows(*columns.parse(connection.value(f"SELECT {columns.sql} FROM ({_PAGE})", page)))
                if _are_in_range(rows):
                    return rows, []
            except StoreError:
                pass
            page["kind"] = "real" if settings.fractional else "integer"
            problems = []
            for what, test in ("bad ids", _HAS_GOOD_IDS), ("bad counts", _HAS_GOOD_COUNT):
                ((found, example),) = connection.rows(
                    f"SELECT count(*), min(id) FROM ({_PAGE}) WHERE NOT ({test})", page
                )
                problems.append((what, found, example))
            good = f"""SELECT id, parent_id, word_id, iif({_HAS_GOOD_COUNT}, count, 0) AS count
                FROM ({_PAGE}) WHERE {_HAS_GOOD_IDS}"""
            return NodeRows(*columns.parse(connection.value(f"SELECT {columns.sql} FROM ({good})", page))), problems

    def _enter(self, rows: NodeRows) -> None:
        if not len(rows.id):
            return
        ids = np.sort(rows.id)
        self.highest_id = max(self.highest_id, int(ids[-1]))
        self._make_room()
        self._note_ids("duplicate ids", ids[np.append(False, ids[1:] == ids[:-1]) | (self._order_by_id[ids] > 0)])
        self._order_by_id[ids] = _UNREACHED
        self._id_pages.update((ids[run_starts(ids >> _ID_PAGE_BITS)] >> _ID_PAGE_BITS).tolist())
        is_known = self._is_known_word.take(
            np.where(rows.word_id < 0, len(self._is_known_word), rows.word_id), mode="clip"
        )
        self._note_ids("unknown words", rows.id[~is_known])

    def _make_room(self) -> None:
        """Grows `_order_by_id` to hold the highest id. Its last byte stays 0, for ids beyond the array."""
        if self.highest_id + 1 < len(self._order_by_id):
            return
        size, old = 2 * self.highest_id + 2, self._order_by_id
        if size <= self._reader.resources.memory // 4:
            self._order_by_id = np.zeros(size, np.uint8)
        else:
            file = self._cleanup.enter_context(TemporaryFile())  # noqa: SIM115
            self._order_by_id = np.memmap(file, np.uint8, "w+", shape=size)
        for page in self._id_pages:
            old_page = old[page << _ID_PAGE_BITS : page + 1 << _ID_PAGE_BITS]
            self._order_by_id[page << _ID_PAGE_BITS :][: len(old_page)] = old_page

    def _place(self, rows: NodeRows) -> NodeRows:
        """Gives an order to each node whose parent has one, round after round. Returns the others."""
        highest = self._reader.settings.order
        while len(rows.id):
            above = self._order_by_id.take(rows.parent_id, mode="clip")
            is_placed = (rows.parent_id == ROOT) | ((above > 0) & (above < _UNREACHED))
            if not is_placed.any():
                break
            placed, orders = rows.select(is_placed), np.minimum(above[is_placed], highest) + 1
            self._order_by_id[placed.id] = orders
            self._note_ids("nodes deeper than the order", placed.id[orders > highest])
            for order in np.flatnonzero(np.bincount(orders)).tolist():
                counts = placed.counts[orders == order]
                self._types[order] += len(counts)
                self._tokens[order] += exact_sum(counts)
            rows = rows.select(~is_placed)
        return rows

    def _name_the_unreached(self, rows: NodeRows) -> None:
        rows = rows.select(sort_order(rows.id))
        parent = search(rows.id, rows.parent_id)
        self._note_ids("orphans", rows.id[parent < 0])
        # Climbs in doubling steps: a node that never runs out of ancestors is going round.
        above = np.append(parent, -1)
        for _ in range(len(parent).bit_length()):
            above = above[above]
        self._note_ids("nodes in or under a cycle", rows.id[above[:-1] >= 0])

    def _note_ids(self, what: str, ids: Array) -> None:
        self._note(what, len(ids), ids[0] if len(ids) else None)

    def _note(self, what: str, found: int, example: object) -> None:
        if found:
            before, first = self._found.get(what, (0, example))
            self._found[what] = before + found, first


def _are_in_range(rows: NodeRows) -> bool:
    ids_are_good = (rows.id >= 1) & (rows.id <= _HIGHEST_ID) & (rows.parent_id >= 0)
    return bool((ids_are_good & (rows.counts >= 0) & (rows.counts < COUNT_LIMIT)).all())
