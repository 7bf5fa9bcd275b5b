"""The n-grams that match a pattern, found level by level from its first word that is not `*`."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ngramdb.base.arrays import Array
from ngramdb.db.access.columns import json_array
from ngramdb.db.access.readers import FileReader
from ngramdb.db.tables.schema import ROOT
from ngramdb.db.trie.rows import NodeIndex, NodeRows, RowFormat, fetch_rows
from ngramdb.db.trie.scan import scan, stacked
from ngramdb.text.query_parser import ANY_WORD, Slot

_CHILDREN = "json_each(:parents) AS parents CROSS JOIN nodes ON parent_id = parents.value WHERE {}"
_WORDS_THAT_START_SO = "word_id IN (SELECT id FROM vocab WHERE word BETWEEN :text AND :text || char(1114111))"


def _condition(slot: Slot, *, by_key: bool) -> str:
    """Returns the slot as SQL. `by_key` looks each word up under each parent, which pays for one word or one parent."""
    if not slot.is_start:
        return "word_id = (SELECT id FROM vocab WHERE word = :text)"
    if not slot.text:
        return "true"
    return _WORDS_THAT_START_SO if by_key else f"+{_WORDS_THAT_START_SO}"  # A `+` keeps SQLite off the key.


def matching(reader: FileReader, slots: Sequence[Slot]) -> dict[int, NodeRows]:
    """By order, the nodes that match so far. The orders before the first that has a condition are left out."""
    first = next((order for order, slot in enumerate(slots, 1) if slot != ANY_WORD), len(slots))
    levels, parents = {}, np.array([ROOT])
    no_rows = RowFormat(reader, with_ids=True).parse(None)
    for order, slot in enumerate(slots[first - 1 :], first):
        with_ids = order < len(slots)
        if order == first > 1:
            pieces = scan(reader, order, with_ids=with_ids, where=_condition(slot, by_key=False), text=slot.text)
        else:
            pieces = _children(reader, parents, slot, with_ids)
        levels[order] = stacked([no_rows, *pieces])
        parents = np.sort(levels[order].id)
    return levels


def word_ids_of(reader: FileReader, order: int, rows: NodeRows, known: Mapping[int, NodeRows]) -> list[Array]:
    """The first, second, ... word of these nodes. Ids have no index, so a step up to an unknown order is a scan."""
    columns = [rows.word_id]
    if not len(rows.word_id):
        return columns
    for above in range(order - 1, 0, -1):
        if (parents := known.get(above)) is None:
            where = "+nodes.id IN (SELECT value FROM json_each(:ids))"
            ids = json_array(np.unique(rows.parent_id))
            parents = stacked(list(scan(reader, above, with_ids=True, where=where, ids=ids)))
        rows = parents.select(NodeIndex(parents.id).positions(rows.parent_id))
        columns.insert(0, rows.word_id)
    return columns


def _children(reader: FileReader, parents: Array, slot: Slot, with_ids: bool) -> Iterator[NodeRows]:
    source, size = _CHILDREN.format(_condition(slot, by_key=len(parents) == 1)), reader.resources.batch_nodes

    def fetch(start: int) -> NodeRows:
        parameters = {"parents": json_array(parents[start : start + size]), "text": slot.text}
        return fetch_rows(reader, source, parameters, with_ids=with_ids)

    return reader.map(fetch, range(0, len(parents), size))
