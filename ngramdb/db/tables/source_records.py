"""The tables `inputs` and `counted_files`: what was added, and where it was last seen."""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, bindparam, delete, func, select, true, update

from ngramdb.base.results import Statistics
from ngramdb.db.access.connection import Connection
from ngramdb.db.tables import ledger, schema
from ngramdb.sources import hiding
from ngramdb.sources.hiding import WHOLE_PATH, HiddenNames
from ngramdb.sources.records import COUNTS, Known, Place, Portion

_INPUTS, _FILES = schema.inputs.c, schema.counted_files.c
_IS_KNOWN = _INPUTS.removal.is_distinct_from("uncounted")


class SourceRecords:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    # Reading

    def known(self, kind: str | None = None) -> Known:
        """Returns the sources of one kind, or of all. The store must stay open while the result is used."""
        rows = self._connection.rows(
            "SELECT * FROM counted_files WHERE kind = coalesce(?, kind) COLLATE NOCASE", [kind]
        )
        expired = self._connection.rows("SELECT 1 FROM inputs WHERE removal = 'expired' LIMIT 1")
        return Known(map(Place._make, rows), partial(self.portions, kind), bool(expired))

    def portions(self, kind: str | None = None) -> list[Portion]:
        """Returns those that make their sources known. As in a column's name, case does not matter in a kind."""
        return self._load(_IS_KNOWN if kind is None else _IS_KNOWN & (_INPUTS.kind.collate("NOCASE") == kind))

    def portions_with(self, ids: Iterable[int]) -> list[Portion]:
        return self._load(_is_among(ids))

    def uncounted(self) -> list[Portion]:
        return self._load(~_IS_KNOWN)

    def names(self) -> set[str]:
        return {name for (name,) in self._connection.execute(select(_INPUTS.source).where(_IS_KNOWN))}

    def next_portion_id(self) -> int:
        return int(self._connection.value("SELECT coalesce(max(id), 0) + 1 FROM inputs"))

    def hidden_names(self) -> HiddenNames:
        """Returns those that `erase` has taken out of the recorded paths."""
        sql = "SELECT path FROM inputs WHERE instr(path, ?1) UNION SELECT path FROM counted_files WHERE instr(path, ?1)"
        return HiddenNames(path for (path,) in self._connection.rows(sql, [WHOLE_PATH]))  # It is in the mark, too.

    def has_weights(self) -> bool:
        """Whether some text may have been counted with weights. Release 0.1.0 did not say."""
        is_weighted = _INPUTS.layout.is_(None) | _INPUTS.layout.contains('"weights"')
        return bool(self._connection.execute(select(_INPUTS.id).where(is_weighted).limit(1)))

    # Adding

    def add_portions(self, portions: Iterable[Portion]) -> None:
        self._insert("INSERT INTO inputs", Portion._fields, portions)

    def add_places(self, places: Iterable[Place], *, replacing: bool = True) -> None:
        self._insert(f"INSERT OR {'REPLACE' if replacing else 'IGNORE'} INTO counted_files", Place._fields, places)

    def vacate(self, places: Iterable[tuple[str, str, str | None]]) -> None:
        """Deletes places by their path and kind, and by their source where one is given."""
        hidden = self.hidden_names()
        rows = [(form, kind, source) for path, kind, source in places for form in hidden.forms_of(path)]
        sql = "DELETE FROM counted_files WHERE path = ? AND kind = ? COLLATE NOCASE AND source = coalesce(?, source)"
        with self._connection as driver:
            driver.executemany(sql, rows)

    def note_takeovers(self, sentences_by_portion: Mapping[int, int]) -> None:
        self._update({portion: {"takes_over": sentences} for portion, sentences in sentences_by_portion.items()})

    # Taking out

    def reduce_statistics(self, by_portion: Mapping[int, Statistics]) -> None:
        less = {name: func.max(_INPUTS[name] - bindparam(f"lost_{name}"), 0) for name in Statistics._fields}
        rows = [
            {"portion": portion} | {f"lost_{name}": value for name, value in lost._asdict().items()}
            for portion, lost in by_portion.items()
        ]
        if rows:
            self._connection.execute(update(schema.inputs).where(_INPUTS.id == bindparam("portion")).values(less), rows)

    def note_lost_ends(self, ids: Iterable[int]) -> None:
        self._update({portion: {"lost_its_end": True} for portion in ids})

    def mark_expired(self, portions: Iterable[Portion]) -> None:
        self._update({portion.id: {"removal": "expired"} for portion in portions})

    def forget(self, portions: Iterable[Portion]) -> None:
        """Leaves only a note that the portions were taken out. A source that has no others loses its places."""
        # The checkpoints of the first few bytes would give those away.
        note = {"removal": "uncounted", "label": None, "checkpoints": b""}
        if changes := {portion.id: note for portion in portions}:
            self._update(changes)
            is_forgotten = _FILES.source.not_in(select(_INPUTS.source).where(_IS_KNOWN))
            self._connection.execute(delete(schema.counted_files).where(is_forgotten))

    def retire(self, portions: list[Portion], known: Known) -> None:
        """Forgets the sources that have nothing else in the store. The others stay known, with all their portions."""
        ids = {portion.id for portion in portions}
        sources = {known.sources[portion.source] for portion in portions}
        gone = [source for source in sources if all(portion.id in ids for portion in source.live_portions)]
        self.mark_expired(portions)
        self.forget(portion for source in gone for portion in source.portions)

    # Erasing

    def blank_out(self, pattern: re.Pattern[str], replacement: str) -> None:
        """Replaces words wherever users' own are recorded: in the history, in the names of files, and in labels."""
        for column in schema.history.c.detail, _INPUTS.label:
            ledger.reword(self._connection, column, partial(pattern.sub, lambda _: replacement))
        for column in _INPUTS.path, _FILES.path:
            ledger.reword(self._connection, column, partial(hiding.hidden, words=pattern, replacement=replacement))

    def note_erasure(self, next_word_id: int, only_in: Collection[int] | None) -> None:
        """Marks the portions that had an erased word. Without kept text to show which, any may have."""
        may_have_one = true() if only_in is None else (_INPUTS.kind == COUNTS) | _is_among(only_in)
        unmarked = update(schema.inputs).where(_INPUTS.erased_below.is_(None) & may_have_one)
        self._connection.execute(unmarked.values(erased_below=next_word_id))

    def renew_erasure(self, ids: Iterable[int], next_word_id: int) -> None:
        """Marks portions anew that come from another store, whose words had other ids."""
        self._update({portion: {"erased_below": next_word_id, "later_words": None} for portion in ids})

    def _load(self, is_wanted: ColumnElement[bool]) -> list[Portion]:
        query = select(*(_INPUTS[name] for name in Portion._fields)).where(is_wanted).order_by(_INPUTS.id)
        return list(map(Portion._make, self._connection.execute(query)))

    def _insert(self, into: str, columns: tuple[str, ...], records: Iterable[Portion | Place]) -> None:
        """Uses plain SQL: a run may add a hundred thousand files, for which SQLAlchemy would take seconds."""
        rows = list(records)
        if rows and (hidden := self.hidden_names()):
            rows = [row._replace(path=hidden.hide(row.path)) for row in rows]
        with self._connection as driver:
            driver.executemany(f"{into} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})", rows)

    def _update(self, by_portion: Mapping[int, dict[str, Any]]) -> None:
        if rows := [values | {"portion": portion} for portion, values in by_portion.items()]:
            self._connection.execute(update(schema.inputs).where(_INPUTS.id == bindparam("portion")), rows)


def _is_among(ids: Iterable[int]) -> ColumnElement[bool]:
    return _INPUTS.id.in_(select(func.json_each(json.dumps(list(ids))).table_valued("value").c.value))
