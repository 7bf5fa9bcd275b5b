"""Users' own SQL."""

import logging
import sqlite3
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self, TypeAlias

from ngramdb.db import ledger, schema
from ngramdb.db.connection import driver, run_patiently
from ngramdb.db.database import Database
from ngramdb.errors import InputError, RefusedError, StoreError
from ngramdb.settings import Name

log = logging.getLogger(__name__)
Parameters: TypeAlias = Sequence[object] | Mapping[str, object]

_ROWS_AHEAD = 1024
_ROWS_A_TABLE = 2**16
_TRIE = {"nodes", "vocab"}
_OURS = {*schema.metadata.tables, "alembic_version"}
_FORMAT_PRAGMAS = {"application_id", "schema_version", "writable_schema", "journal_mode", "synchronous"}
_ROW_EDITS = (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE)


class QueryResult(Iterator[tuple[Any, ...]]):
    """A query's rows, as they come. A long result holds the store open until it is used up or closed."""

    def __init__(self, header_and_rows: Generator[tuple[Any, ...], None, None]) -> None:
        self._source = header_and_rows
        self.columns: list[str] = list(next(header_and_rows))
        self._rows = chain(list(islice(header_and_rows, _ROWS_AHEAD)), header_and_rows)

    def __next__(self) -> tuple[Any, ...]:
        return next(self._rows)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._source.close()

    def to_arrow(self) -> Any:
        """The remaining rows as a `pyarrow.Table`, for `.to_pandas()` or `polars.from_arrow`."""
        import pyarrow as pa

        places = [str(place) for place in range(len(self.columns))]  # Columns may share a name.
        tables = [pa.table([pa.nulls(0)] * len(places), places)]
        try:
            while rows := list(islice(self._rows, _ROWS_A_TABLE)):
                tables.append(pa.table([pa.array(column) for column in zip(*rows, strict=True)], places))
            return pa.concat_tables(tables, promote_options="permissive").rename_columns(self.columns)
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            raise InputError(f"a column mixes types; give it one with CAST ({error})") from None


def read(database: Database, sql: str, parameters: Parameters, attach: Mapping[str, Name]) -> QueryResult:
    def header_and_rows() -> Generator[tuple[Any, ...], None, None]:
        if attach and database.is_writing:
            raise RefusedError("other files cannot be attached within a transaction")
        with database.own_reader() as connection:
            raw = driver(connection)
            for name, path in attach.items():
                if not Path(path).is_file():
                    raise StoreError(f"there is no database at {path} to attach")
                run_patiently(raw, "ATTACH ? AS ?", (f"{Path(path).resolve().as_uri()}?mode=rw", name))
            if not raw.in_transaction:
                raw.execute("BEGIN")
            for name in "main", *attach:
                run_patiently(raw, 'SELECT 1 FROM "{}".sqlite_master LIMIT 1'.format(name.replace('"', '""')))
            with _read_only(raw), _users_statement(raw), closing(raw.execute(sql, _plain(parameters))) as cursor:
                yield _header(cursor)
                if not database.is_writing:
                    yield from cursor
                    return
                rows = cursor.fetchall()  # The transaction's own connection must not stay read-only.
        yield from rows

    return QueryResult(header_and_rows())


def write(database: Database, sql: str, parameters: Parameters) -> QueryResult:
    from ngramdb.db.check import reconcile

    with database.writing(needs_sound_trie=False) as connection:
        raw = driver(connection)
        changes = raw.total_changes
        with _users_statement(raw) as edited:
            cursor = raw.execute(sql, _plain(parameters))
            rows = [_header(cursor), *cursor]
        if edited & _TRIE and raw.total_changes > changes:
            ledger.update_state(connection, stale=1)
        ledger.record(connection, "sql", sql)
        if ledger.is_stale(connection) and (problems := reconcile(connection)):
            log.warning("%s is now damaged (%s); run 'ngramdb check'", database.name, problems[0])
    return QueryResult(row for row in rows)


@contextmanager
def _read_only(connection: sqlite3.Connection) -> Iterator[None]:
    connection.execute("PRAGMA query_only = ON")
    try:
        yield
    finally:
        connection.execute("PRAGMA query_only = OFF")


def _plain(parameters: Parameters) -> Parameters:
    """`sqlite3` would bind NumPy's numbers as bytes, which equal no count."""

    def plain(value: Any) -> object:
        return value.item() if hasattr(value, "item") and hasattr(value, "dtype") else value

    if isinstance(parameters, Mapping):
        return {name: plain(value) for name, value in parameters.items()}
    return list(map(plain, parameters))


def _header(cursor: sqlite3.Cursor) -> tuple[str, ...]:
    return tuple(column[0] for column in cursor.description or ())


@contextmanager
def _users_statement(connection: sqlite3.Connection) -> Iterator[set[str]]:
    """Keeps the statement from ending our transaction or breaking the format. Yields the tables that it edits."""
    edited: set[str] = set()

    def authorize(action: int, first: str | None, second: str | None, database: str | None, trigger: str | None) -> int:
        if action in _ROW_EDITS and first:
            edited.add(first)
        is_forbidden = (
            action in (sqlite3.SQLITE_TRANSACTION, sqlite3.SQLITE_SAVEPOINT, sqlite3.SQLITE_ATTACH)
            or (action in _ROW_EDITS and first in _OURS - _TRIE and not trigger)
            or (action == sqlite3.SQLITE_DROP_TABLE and first in _OURS)
            or (action == sqlite3.SQLITE_ALTER_TABLE and second in _OURS)
            or (action == sqlite3.SQLITE_DROP_INDEX and first == "vocab_by_word")
            or (action == sqlite3.SQLITE_PRAGMA and second is not None and str(first).lower() in _FORMAT_PRAGMAS)
        )
        return sqlite3.SQLITE_DENY if is_forbidden else sqlite3.SQLITE_OK

    connection.set_authorizer(authorize)
    try:
        with _blaming_the_query():
            yield edited
    finally:
        connection.set_authorizer(None)


@contextmanager
def _blaming_the_query() -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OverflowError) as error:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
        if code == sqlite3.SQLITE_READONLY:
            raise RefusedError("the query would change the store; allow that with --write (write=True)") from None
        if code == sqlite3.SQLITE_AUTH:
            raise RefusedError(
                "SQL may edit the rows of nodes and vocab, and tables of your own, but not the store's other tables,"
                " its format or its transaction; other files are opened with --attach"
            ) from None
        if code in (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_MISMATCH):
            raise InputError(f"the query failed: {error}") from None
        raise
