"""The small tables beside the trie: settings, statistics, totals and history."""

import json
import os
import time
from collections.abc import Iterable
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from ngramdb.db import schema
from ngramdb.db.connection import driver
from ngramdb.db.views import create_views
from ngramdb.errors import StoreError
from ngramdb.results import Added, Event, Fingerprint, Totals
from ngramdb.settings import SETTING_NAMES, Count, Settings


def of_order(n: str, nodes: str = "nodes") -> str:
    """For a FROM clause: the nodes whose order is the SQL expression `n`."""
    return f"spans CROSS JOIN {nodes} ON spans.n = {n} - 1 AND parent_id BETWEEN spans.first_id AND spans.last_id"


class State(NamedTuple):
    next_node_id: int
    next_word_id: int
    sentences: int
    words: int
    oovs: int
    lowest_pruned_order: int | None
    stale: int


def has_settings(connection: Connection) -> bool:
    return bool(driver(connection).execute("SELECT 1 FROM settings LIMIT 1").fetchall())


def load_settings(connection: Connection) -> Settings:
    stored = {name: json.loads(text) for name, text in connection.execute(select(schema.settings))}
    stored |= {name: tuple(value) for name, value in stored.items() if isinstance(value, list)}
    return Settings(**stored)


def save_settings(connection: Connection, settings: Settings) -> None:
    """Once in a store's life. The views come with them, as they depend on the order."""
    rows = [{"name": name, "json": json.dumps(getattr(settings, name), ensure_ascii=False)} for name in SETTING_NAMES]
    connection.execute(insert(schema.settings), rows)
    create_views(connection, settings.order)


def load_state(connection: Connection) -> State:
    rows = driver(connection).execute(f"SELECT {', '.join(State._fields)} FROM state").fetchall()
    if len(rows) != 1:
        raise StoreError(f"the store is damaged (its state table has {len(rows)} rows, not 1); restore a copy")
    return State(*rows[0])


def update_state(connection: Connection, **values: int | None) -> None:
    connection.execute(update(schema.state), values)


def is_stale(connection: Connection) -> bool:
    return bool(load_state(connection).stale)


def note_pruned(connection: Connection, order: int | None) -> None:
    orders = filter(None, [order, load_state(connection).lowest_pruned_order])
    update_state(connection, lowest_pruned_order=min(orders, default=None))


def add_statistics(connection: Connection, added: Added) -> None:
    old = load_state(connection)
    update_state(
        connection, sentences=old.sentences + added.sentences, words=old.words + added.words, oovs=old.oovs + added.oovs
    )


def load_totals(connection: Connection, settings: Settings) -> list[Totals]:
    stored = {n: (types, tokens) for n, types, tokens in driver(connection).execute("SELECT * FROM totals")}
    rows = [(n, *stored.get(n, (0, 0))) for n in range(1, settings.order + 1)]
    return [Totals(n, types, settings.count_type(tokens)) for n, types, tokens in rows]


def add_to_totals(connection: Connection, order: int, types: int, tokens: Count) -> None:
    driver(connection).execute(
        "INSERT INTO totals VALUES (?, ?, ?)"
        " ON CONFLICT (n) DO UPDATE SET types = types + excluded.types, tokens = tokens + excluded.tokens",
        (order, types, tokens if abs(tokens) < 2**63 else float(tokens)),
    )


def set_totals(connection: Connection, order: int, types: int, tokens: Count) -> None:
    driver(connection).execute("DELETE FROM totals WHERE n = ?", (order,))
    add_to_totals(connection, order, types, tokens)


def recount_totals(connection: Connection, orders: Iterable[int]) -> None:
    for n in orders:
        set_totals(connection, n, *size_and_sum(connection, f"SELECT count FROM {of_order(':n')}", {"n": n}))


def size_and_sum(connection: Connection, counts_sql: str, parameters: Any) -> tuple[int, Count]:
    raw = driver(connection)
    ((size, total),) = raw.execute(f"SELECT count(*), total(count) FROM ({counts_sql})", parameters)
    if 2**53 <= total < 1.99 * 2**62:  # `total` rounds from here on, and `sum` fails beyond.
        ((total,),) = raw.execute(f"SELECT sum(count) FROM ({counts_sql})", parameters)
    return size, int(total) if total == int(total) else total


def add_spans(connection: Connection, spans: Iterable[tuple[int, int, int]]) -> None:
    driver(connection).executemany("INSERT INTO spans (n, first_id, last_id) VALUES (?, ?, ?)", spans)


def record(connection: Connection, action: str, detail: str, *, adds_counts: bool = False) -> None:
    detail = detail.encode(errors="backslashreplace").decode()  # A file's name need not be UTF-8.
    run = os.urandom(16).hex() if adds_counts else None
    connection.execute(insert(schema.history), {"time": _now(), "action": action, "detail": detail, "run": run})


def load_history(connection: Connection, last: int | None) -> list[Event]:
    history = schema.history.c
    newest_first = select(history.time, history.action, history.detail).order_by(history.id.desc()).limit(last)
    return [Event(*row) for row in connection.execute(newest_first)][::-1]


def load_runs(connection: Connection) -> dict[str, Event]:
    history = schema.history.c
    runs = select(history.run, history.time, history.action, history.detail).where(history.run.is_not(None))
    return {run: Event(*event) for run, *event in connection.execute(runs)}


def load_fingerprints(connection: Connection) -> list[Fingerprint]:
    columns = [schema.inputs.c[name] for name in Fingerprint._fields]
    return [Fingerprint(*row) for row in connection.execute(select(*columns))]


def add_fingerprints(connection: Connection, files: list[Fingerprint]) -> None:
    if files:
        connection.execute(insert(schema.inputs).values(time=_now()), [file._asdict() for file in files])


def copy_history(source: Connection, target: Connection) -> None:
    for table in schema.history, schema.inputs:
        rows = source.execute(select(*(column for column in table.c if column.name != "id")).order_by(table.c.id))
        for some in rows.partitions(10_000):
            target.execute(insert(table), [row._asdict() for row in some])


def forget_counts(connection: Connection) -> None:
    """Leaves the books of an empty trie. The events stay, and no id is ever used again."""
    connection.execute(delete(schema.inputs))
    connection.execute(delete(schema.totals))
    connection.execute(delete(schema.spans).where(schema.spans.c.n > 0))
    connection.execute(update(schema.history).values(run=None))
    update_state(connection, sentences=0, words=0, oovs=0, lowest_pruned_order=None, stale=0)


def _now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
