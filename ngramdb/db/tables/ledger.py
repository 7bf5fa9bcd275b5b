"""The small tables beside the trie: settings, statistics and history."""

import json
import os
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

from sqlalchemy import Column, bindparam, delete, func, insert, select, update

from ngramdb.base.errors import StoreError
from ngramdb.base.results import Event, Statistics, utc_now
from ngramdb.base.settings import SETTING_NAMES, Settings
from ngramdb.db.access.connection import Connection
from ngramdb.db.tables import schema
from ngramdb.db.tables.views import create_views


class State(NamedTuple):
    next_node_id: int
    next_word_id: int
    sentences: int
    words: int
    oovs: int
    lowest_pruned_order: int | None
    stale: int


def find_settings(connection: Connection) -> Settings | None:
    """Returns the settings, or None while the store is being made."""
    if connection.settings is None and (rows := connection.rows("SELECT name, json FROM settings")):
        connection.settings = _parsed_settings(tuple(rows))
    return connection.settings


def load_settings(connection: Connection) -> Settings:
    settings = find_settings(connection)
    if settings is None:
        raise StoreError(f"{connection.name} has no settings, as nothing was ever written to it")
    return settings


@lru_cache(maxsize=4)
def _parsed_settings(rows: tuple[tuple[str, str], ...]) -> Settings:
    """Each call has a connection of its own, and a closed vocabulary takes long to parse."""
    stored = {name: json.loads(text) for name, text in rows}
    stored |= {name: tuple(value) for name, value in stored.items() if isinstance(value, list)}
    return Settings(**stored)


def save_settings(connection: Connection, settings: Settings) -> None:
    """Saves them, once in a store's life. The views come with them, as they depend on the order."""
    rows = [{"name": name, "json": json.dumps(getattr(settings, name), ensure_ascii=False)} for name in SETTING_NAMES]
    connection.execute(insert(schema.settings), rows)
    create_views(connection, settings.order)


def change_settings(connection: Connection, **values: object) -> None:
    for name, value in values.items():
        text = json.dumps(value, ensure_ascii=False)
        connection.execute(update(schema.settings).where(schema.settings.c.name == name).values(json=text))
    connection.settings = None


def load_state(connection: Connection) -> State:
    rows = connection.execute(select(*(schema.state.c[name] for name in State._fields)))
    if len(rows) != 1:
        raise StoreError(f"the store is damaged (its state table has {len(rows)} rows, not 1); restore a copy")
    return State(*rows[0])


def update_state(connection: Connection, **values: int | None) -> None:
    connection.execute(update(schema.state), values)


def is_stale(connection: Connection) -> bool:
    return connection.rows("SELECT stale FROM state") != [(0,)]


def note_pruned(connection: Connection, order: int | None) -> None:
    orders = filter(None, [order, load_state(connection).lowest_pruned_order])
    update_state(connection, lowest_pruned_order=min(orders, default=None))


def add_statistics(connection: Connection, added: Statistics) -> None:
    old = load_state(connection)
    update_state(connection, **{name: max(getattr(old, name) + more, 0) for name, more in added._asdict().items()})


def record(connection: Connection, action: str, detail: str, *, adds_counts: bool = False) -> None:
    detail = detail.encode(errors="backslashreplace").decode()  # A file's name need not be UTF-8.
    run = os.urandom(16).hex() if adds_counts else None
    connection.rows("INSERT INTO history VALUES (NULL, ?, ?, ?, ?)", (utc_now(), action, detail, run))


def load_history(connection: Connection, last: int | None) -> list[Event]:
    history = schema.history.c
    newest_first = select(history.time, history.action, history.detail).order_by(history.id.desc()).limit(last)
    return [Event(*row) for row in connection.execute(newest_first)][::-1]


def load_runs(connection: Connection) -> dict[str, Event]:
    history = schema.history.c
    runs = select(history.run, history.time, history.action, history.detail).where(history.run.is_not(None))
    return {run: Event(*event) for run, *event in connection.execute(runs)}


def copy_history(source: Connection, target: Connection, *, only_new_runs: bool = False) -> None:
    columns = [column for column in schema.history.c if column.name != "id"]
    rows = source.execute(select(*columns).order_by(schema.history.c.id))
    if only_new_runs:
        known = load_runs(target)
        rows = [row for row in rows if row.run and row.run not in known]
    if rows:
        target.execute(insert(schema.history), [row._asdict() for row in rows])


def forget_runs(connection: Connection, runs: Iterable[str]) -> None:
    """Forgets runs whose counts were taken out, so that a store that has them may be merged again."""
    if rows := [{"forgotten": run} for run in set(runs) & load_runs(connection).keys()]:
        is_forgotten = schema.history.c.run == bindparam("forgotten")
        connection.execute(update(schema.history).where(is_forgotten).values(run=None), rows)


def reword(connection: Connection, column: Column[str], reworded: Callable[[str], str]) -> None:
    texts = (text for (text,) in connection.execute(select(column).where(column.is_not(None)).distinct()))
    changes = {text: new for text in texts if (new := reworded(text)) != text}
    pairs = func.json_each(json.dumps(changes)).table_valued("key", "value")
    change = update(column.table).prefix_with("OR REPLACE").where(column == pairs.c.key)
    connection.execute(change.values({column.name: pairs.c.value}))


def actions(connection: Connection) -> set[str]:
    """Returns the kinds of event that the history has."""
    return {action for (action,) in connection.execute(select(schema.history.c.action).distinct())}


def change_token(connection: Connection) -> list[tuple[object, ...]]:
    """Returns the format and the last event. A store without history has an empty token."""
    return connection.rows("SELECT * FROM alembic_version JOIN history ON id = (SELECT max(id) FROM history)")


def forget_counts(connection: Connection) -> None:
    """Leaves the totals and records of an empty store. The events stay, and no id is ever used again."""
    for table in schema.inputs, schema.counted_files, schema.kept_text, schema.totals, schema.pruned:
        connection.execute(delete(table))
    connection.execute(delete(schema.spans).where(schema.spans.c.n > 0))
    connection.execute(update(schema.history).values(run=None))
    update_state(connection, sentences=0, words=0, oovs=0, lowest_pruned_order=None, stale=0)
