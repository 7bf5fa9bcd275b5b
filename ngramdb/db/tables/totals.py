"""Each order's number of n-grams and sum of counts, and the ranges of ids that belong to it."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import delete, select
from sqlalchemy.dialects.sqlite import insert

from ngramdb.base.numbers import Count
from ngramdb.base.results import Pruned, Totals
from ngramdb.base.settings import Settings
from ngramdb.db.access.connection import Connection
from ngramdb.db.access.parts import Parts
from ngramdb.db.tables import ledger, schema

_BITS_THAT_MAY_CANCEL = 8


def of_order(n: str, nodes: str = "nodes") -> str:
    """For a FROM clause: the nodes whose order is the SQL expression `n`."""
    return f"spans CROSS JOIN {nodes} ON spans.n = {n} - 1 AND parent_id BETWEEN spans.first_id AND spans.last_id"


def load(connection: Connection, settings: Settings) -> list[Totals]:
    stored = {n: (types, tokens) for n, types, tokens in connection.execute(select(schema.totals))}
    rows = [(n, *stored.get(n, (0, 0))) for n in range(1, settings.order + 1)]
    return [Totals(n, types, settings.count_type(tokens)) for n, types, tokens in rows]


def of_store(parts: Parts) -> list[Totals]:
    """Returns the totals of all parts together."""
    settings = ledger.load_settings(parts.records)
    return added([load(parts[part], settings) for part in parts.filled], settings, repeated_unigrams(parts))


def added(each: list[list[Totals]], settings: Settings, repeated_unigrams: int) -> list[Totals]:
    return [
        Totals(
            n,
            sum(of_part[n - 1].types for of_part in each) - (repeated_unigrams if n == 1 else 0),
            sum((of_part[n - 1].tokens for of_part in each), settings.count_type()),
        )
        for n in range(1, settings.order + 1)
    ]


def ngrams_in(parts: Parts, up_to_order: int | None = None) -> int:
    return sum(of_order.types for of_order in of_store(parts)[:up_to_order])


def repeated_unigrams(parts: Parts, nodes: str = "nodes") -> int:
    """Counts the extra rows of divided words. Such a word has a row in several parts, and is still one n-gram."""
    sql = f"SELECT 1 FROM vocab CROSS JOIN {nodes} ON parent_id = 0 AND word_id = vocab.id WHERE word = ?"
    filled, repeats = set(parts.filled), 0
    for word in parts.cuts.divided_words:
        rows = sum(len(parts[part].rows(sql, (word,))) for part in parts.cuts.parts_under([word]) if part in filled)
        repeats += max(rows - 1, 0)
    return repeats


def add(connection: Connection, order: int, types: int, tokens: Count) -> None:
    connection.rows(
        "INSERT INTO totals VALUES (?, ?, ?)"
        " ON CONFLICT (n) DO UPDATE SET types = types + excluded.types, tokens = tokens + excluded.tokens",
        (order, types, _bindable(tokens)),
    )


def adjust(connection: Connection, settings: Settings, order: int, types: int, tokens: Count) -> None:
    """Follows a change of the nodes. What remains of a rounded sum may be all error, and is then counted anew."""
    if tokens < 0:
        before = load(connection, settings)[order - 1].tokens
        has_shrunk = before + tokens <= 0 or _magnitude(before + tokens) < _magnitude(before)
        if has_shrunk if settings.fractional else before >= 2**63:
            recount(connection, [order])
            return
    add(connection, order, types, tokens)


def replace(connection: Connection, order: int, types: int, tokens: Count) -> None:
    connection.execute(delete(schema.totals).where(schema.totals.c.n == order))
    add(connection, order, types, tokens)


def recount(connection: Connection, orders: Iterable[int]) -> None:
    for n in orders:
        replace(connection, n, *size_and_sum(connection, f"SELECT count FROM {of_order(':n')}", {"n": n}))


def size_and_sum(connection: Connection, counts_sql: str, parameters: Any) -> tuple[int, Count]:
    ((size, total),) = connection.rows(f"SELECT count(*), total(count) FROM ({counts_sql})", parameters)
    if 2**53 <= total < 1.99 * 2**62:  # `total` rounds from here on, and `sum` fails beyond.
        total = connection.value(f"SELECT sum(count) FROM ({counts_sql})", parameters)
    return size, int(total) if total == int(total) else total


def add_spans(connection: Connection, spans: Iterable[tuple[int, int, int]]) -> None:
    with connection as driver:
        driver.executemany("INSERT INTO spans (n, first_id, last_id) VALUES (?, ?, ?)", spans)


def load_pruned(connection: Connection) -> dict[int, Pruned]:
    """Returns what pruning has taken, by order."""
    return {n: Pruned(*sums) for n, *sums in connection.execute(select(schema.pruned))}


def note_losses(connection: Connection, by_order: Mapping[int, Pruned]) -> None:
    """Adds to what pruning has taken, and marks the store as pruned if that is anything."""
    for order, pruned in by_order.items():
        row = insert(schema.pruned).values(n=order, tokens=_bindable(pruned.tokens), marks=pruned.marks)
        sums = {name: schema.pruned.c[name] + row.excluded[name] for name in Pruned._fields}
        connection.execute(row.on_conflict_do_update(index_elements=["n"], set_=sums))
    ledger.note_pruned(connection, min(by_order, default=None))


def forget_pruned(connection: Connection, orders: Iterable[int]) -> None:
    """Forgets the losses of orders whose counts were replaced, and so are no share of the earlier whole."""
    connection.execute(delete(schema.pruned).where(schema.pruned.c.n.in_(list(orders))))


def _bindable(tokens: Count) -> Count:
    return tokens if abs(tokens) < 2**63 else float(tokens)


def _magnitude(total: Count) -> int:
    return math.frexp(total)[1] // _BITS_THAT_MAY_CANCEL
