"""The tables `inputs` and `counted_files`: what was added, and where it was last seen."""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, Select, bindparam, delete, func, literal_column, select, true, update

from ngramdb.base.results import Statistics
from ngramdb.db.access.connection import Connection
from ngramdb.db.store import Database
from ngramdb.db.tables import ledger, schema
from ngramdb.sources import hiding
from ngramdb.sources.hiding import WHOLE_PATH, HiddenNames
from ngramdb.sources.records import COUNTS, Fingerprint, Known, Place, Portion

_INPUTS, _FILES = schema.inputs.c, schema.counted_files.c
_FIELDS_OF_THE_FIRST_FORMAT = Portion._fields[:7]


def load_known(connection: Connection, kind: str | None = None) -> Known:
    """The connection must stay open while the result is used."""
    return Known(load_places(connection, kind), partial(load_portions, connection, kind), has_expired(connection))


def look_up_known(database: Database, kind: str) -> Known:
    """Holds no lock between its questions, so the answers may be from different commits."""
    look_up = database.look_up
    return Known(look_up(load_places, kind), partial(look_up, load_portions, kind), look_up(has_expired))


def load_portions(connection: Connection, kind: str | None = None) -> list[Portion]:
    """Those of one kind, or of all, that make their sources known."""
    is_of_the_kind = true() if kind is None else _INPUTS.kind.collate("NOCASE") == kind  # As a column's name is.
    if schema.has_table(connection, schema.counted_files):
        return _load_portions(connection, _INPUTS.removal.is_distinct_from("uncounted") & is_of_the_kind)
    columns = (_INPUTS[name] for name in _FIELDS_OF_THE_FIRST_FORMAT)
    portions = (
        Portion(*row) for row in connection.execute(select(*columns).where(is_of_the_kind).order_by(_INPUTS.id))
    )
    return [own._replace(source=f"{own.time}-{own.id}-{own.digest[:4].hex()}") for own in portions]  # As on migration.


def load_places(connection: Connection, kind: str | None = None) -> list[Place]:
    if schema.has_table(connection, schema.counted_files):
        rows = connection.rows("SELECT * FROM counted_files WHERE kind = coalesce(?, kind) COLLATE NOCASE", (kind,))
        return list(map(Place._make, rows))
    portions = load_portions(connection, kind)
    return list({(own.path, own.kind): Place(own.path, own.kind, own.source, own.size) for own in portions}.values())


def load_some(connection: Connection, ids: Iterable[int]) -> list[Portion]:
    return _load_portions(connection, _is_among(ids))


def has_expired(connection: Connection) -> bool:
    expired = select(_INPUTS.id).where(_INPUTS.removal == "expired").limit(1)
    return schema.has_table(connection, schema.counted_files) and bool(connection.execute(expired))


def source_names(connection: Connection) -> set[str]:
    known = select(_INPUTS.source).where(_INPUTS.removal.is_distinct_from("uncounted"))
    return {name for (name,) in connection.execute(known)}


def load_uncounted(connection: Connection) -> list[Portion]:
    return _load_portions(connection, _INPUTS.removal == "uncounted")


def next_portion_id(connection: Connection) -> int:
    return int(connection.execute(select(func.coalesce(func.max(_INPUTS.id), 0) + 1))[0][0])


def add_portions(connection: Connection, portions: Iterable[Portion]) -> None:
    _insert(connection, "INSERT INTO inputs", Portion._fields, portions)


def load_hidden_names(connection: Connection) -> HiddenNames:
    """Those that `erase` has taken out of the recorded paths."""
    sql = "SELECT path FROM inputs WHERE instr(path, ?1) UNION SELECT path FROM counted_files WHERE instr(path, ?1)"
    return HiddenNames(path for (path,) in connection.rows(sql, (WHOLE_PATH,)))  # It is part of the mark, too.


def save_places(connection: Connection, vacated: list[tuple[str, str]], places: Iterable[Place]) -> None:
    """`vacated` has paths with their kinds."""
    hidden = load_hidden_names(connection)
    rows = [(form, kind) for path, kind in vacated for form in hidden.forms_of(path)]
    with connection as driver:
        driver.executemany("DELETE FROM counted_files WHERE path = ? AND kind = ? COLLATE NOCASE", rows)
    add_places(connection, places)


def add_places(connection: Connection, places: Iterable[Place], *, replacing: bool = True) -> None:
    _insert(connection, f"INSERT OR {'REPLACE' if replacing else 'IGNORE'} INTO counted_files", Place._fields, places)


def add_sketches(connection: Connection, by_portion: Mapping[int, Fingerprint]) -> None:
    """For files that release 0.1.0 counted."""
    _update(
        connection, {portion: {"last_byte": own.last_byte, "sketch": own.sketch} for portion, own in by_portion.items()}
    )


def reduce_statistics(connection: Connection, by_portion: Mapping[int, Statistics]) -> None:
    less = {name: func.max(_INPUTS[name] - bindparam(f"lost_{name}"), 0) for name in Statistics._fields}
    rows = [
        {"portion": portion} | {f"lost_{name}": value for name, value in lost._asdict().items()}
        for portion, lost in by_portion.items()
    ]
    if rows:
        connection.execute(update(schema.inputs).where(_INPUTS.id == bindparam("portion")).values(less), rows)


def note_takeovers(connection: Connection, sentences_by_portion: Mapping[int, int]) -> None:
    _update(connection, {portion: {"takes_over": sentences} for portion, sentences in sentences_by_portion.items()})


def note_lost_ends(connection: Connection, ids: Iterable[int]) -> None:
    _update(connection, {portion: {"lost_its_end": True} for portion in ids})


def blank_out(connection: Connection, pattern: re.Pattern[str], replacement: str) -> None:
    """Wherever users' own words are recorded: in the history, in the names of files, and in labels."""
    for column in schema.history.c.detail, _INPUTS.label:
        ledger.reword(connection, column, partial(pattern.sub, lambda _: replacement))
    for column in _INPUTS.path, _FILES.path:
        ledger.reword(connection, column, partial(hiding.hidden, words=pattern, replacement=replacement))


def mark_expired(connection: Connection, portions: Iterable[Portion]) -> None:
    _update(connection, {portion.id: {"removal": "expired"} for portion in portions})


def forget(connection: Connection, portions: Iterable[Portion]) -> None:
    """The portions stay only as a note that they were taken out. A source that has no others loses its places."""
    # The checkpoints of the first few bytes would give those away.
    note = {"removal": "uncounted", "sketch": None, "label": None, "checkpoints": b""}
    if not (changes := {portion.id: note for portion in portions}):
        return
    _update(connection, changes)
    is_uncounted = _INPUTS.removal.is_not_distinct_from("uncounted")
    connection.execute(
        delete(schema.counted_files).where(_FILES.source.not_in(select(_INPUTS.source).where(~is_uncounted)))
    )


def note_erasure(connection: Connection, next_word_id: int, only_in: Collection[int] | None) -> None:
    """Kept text shows which portions had an erased word. Without it, any may have."""
    may_have_one = true() if only_in is None else (_INPUTS.kind == COUNTS) | _is_among(only_in)
    connection.execute(
        update(schema.inputs).where(_INPUTS.erased_below.is_(None) & may_have_one).values(erased_below=next_word_id)
    )


def renew_erasure(connection: Connection, ids: Iterable[int], next_word_id: int) -> None:
    """For portions from another store, whose words had other ids."""
    _update(connection, {portion: {"erased_below": next_word_id, "later_words": None} for portion in ids})


def has_weights(connection: Connection) -> bool:
    """Whether some text may have been counted with weights. Release 0.1.0 did not say."""
    is_weighted = _INPUTS.layout.is_(None) | _INPUTS.layout.contains('"weights"')
    return bool(connection.execute(select(_INPUTS.id).where(is_weighted).limit(1)))


def _is_among(ids: Iterable[int]) -> ColumnElement[bool]:
    return _INPUTS.id.in_(select(func.json_each(json.dumps(list(ids))).table_valued("value").c.value))


def _load_portions(connection: Connection, is_wanted: ColumnElement[bool]) -> list[Portion]:
    # An older format lacks the last columns, so they are not named.
    stored: Select[Any] = select(literal_column("*")).select_from(schema.inputs)
    return [Portion(*row) for row in connection.execute(stored.where(is_wanted).order_by(_INPUTS.id))]


def _insert(connection: Connection, into: str, columns: tuple[str, ...], records: Iterable[Portion | Place]) -> None:
    """A run may add a hundred thousand files, for which SQLAlchemy would take seconds."""
    rows = list(records)
    if rows and (hidden := load_hidden_names(connection)):
        rows = [row._replace(path=hidden.hide(row.path)) for row in rows]
    with connection as driver:
        driver.executemany(f"{into} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})", rows)


def _update(connection: Connection, by_portion: Mapping[int, dict[str, Any]]) -> None:
    if rows := [values | {"portion": portion} for portion, values in by_portion.items()]:
        connection.execute(update(schema.inputs).where(_INPUTS.id == bindparam("portion")), rows)
