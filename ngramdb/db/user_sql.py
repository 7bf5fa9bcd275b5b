"""Users' own SQL."""

import logging
import sqlite3
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self

lazy import pyarrow as pa

from ngramdb.base.errors import InputError, RefusedError, SettingsError, StoreError
from ngramdb.base.settings import Name
from ngramdb.db.access import paths
from ngramdb.db.access.connection import Connection
from ngramdb.db.store import Store
from ngramdb.db.tables import ledger, schema
from ngramdb.db.trie.lookup import VOCABULARY
from ngramdb.files.names import display_name
lazy from ngramdb.db.trie.check import recompute_records

log = logging.getLogger(__name__)
type Parameters = Sequence[object] | Mapping[str, object]

_ROWS_AHEAD = 1024
_ROWS_A_FETCH = 64
_ROWS_A_TABLE = 2**16
_TRIE = {"nodes", "vocab"}
_OURS = {*schema.metadata.tables, "alembic_version"}
_FORMAT_PRAGMAS = {"application_id", "schema_version", "writable_schema", "journal_mode", "synchronous"}
_ROW_EDITS = (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE)


class QueryResult(Iterator[tuple[Any, ...]]):
    """A query's rows, as they come. A long result holds the store open until it is used up or closed."""

    def __init__(self, header_and_rows: Generator[tuple[Any, ...]]) -> None:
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
        """Returns the remaining rows as a `pyarrow.Table`, for `.to_pandas()` or `polars.from_arrow`."""
        places = [str(place) for place in range(len(self.columns))]  # Columns may share a name.
        tables = [pa.table([pa.nulls(0)] * len(places), places)]
        try:
            while rows := list(islice(self._rows, _ROWS_A_TABLE)):
                tables.append(pa.table([pa.array(column) for column in zip(*rows, strict=True)], places))
            return pa.concat_tables(tables, promote_options="permissive").rename_columns(self.columns)
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            raise InputError(f"a column mixes types; give it one with CAST ({error})") from None


def read(
    store: Store, sql: str, parameters: Parameters, attach: Mapping[str, Name], *, each_part: bool = False
) -> QueryResult:
    """Runs a statement that only reads. With `each_part`, a first column says which part a row is from."""
    parameters = _plain(parameters)
    if not each_part:
        store.require_one_file("sql without --each-part (each_part=True)")

    def header_and_rows(part: int, connection: Connection) -> Iterator[tuple[Any, ...]]:
        with _users_statement(connection):
            cursor = connection.cursor(sql, parameters)
        if not part:
            yield ("part", *_header(cursor)) if each_part else _header(cursor)
        while True:
            with connection, _blaming_the_query():
                rows = cursor.fetchmany(_ROWS_A_FETCH)
            if not rows:
                return
            yield from ((part, *row) for row in rows) if each_part else rows

    def of_all_parts() -> Generator[tuple[Any, ...]]:
        with store.read(held_by_caller=True) as snapshot:
            for part, connection in enumerate(snapshot.parts):
                for name, path in attach.items():
                    _attach(connection, name, path)
                connection.rows("PRAGMA query_only = ON")
                yield from header_and_rows(part, connection)

    if not (callers := store.callers_connection):
        return QueryResult(of_all_parts())
    if attach:
        raise RefusedError("other files cannot be attached within a transaction")
    with _read_only(callers):
        return _fetched_whole(header_and_rows(0, callers))  # Later writes would go on under the cursor.


def vocabulary(store: Store) -> QueryResult:
    store.require_one_file("vocab")
    return read(store, str(VOCABULARY.compile(compile_kwargs={"literal_binds": True})), (), {})


def write(store: Store, sql: str, parameters: Parameters, attach: Mapping[str, Name]) -> QueryResult:
    if attach:
        raise SettingsError("files can be attached only to a query that reads")
    store.require_one_file("sql --write")
    parameters = _plain(parameters)
    with store.write(unchecked=True) as transaction:
        connection = transaction.parts.records
        changes = connection.value("SELECT total_changes()")
        with _users_statement(connection) as edited:
            cursor = connection.cursor(sql, parameters)
            result = _fetched_whole([_header(cursor), *cursor])
        if edited & _TRIE and connection.value("SELECT total_changes()") > changes:
            ledger.update_state(connection, stale=1)
        ledger.record(connection, "sql", sql)
        if ledger.is_stale(connection) and (problems := recompute_records(connection, store.resources)):
            log.warning("%s is now damaged (%s); run 'ngramdb check'", store.name, problems[0])
    return result


def _fetched_whole(header_and_rows: Iterable[tuple[Any, ...]]) -> QueryResult:
    return QueryResult(row for row in list(header_and_rows))


def _attach(connection: Connection, name: str, file: Name) -> None:
    if not (path := Path(file)).is_file():
        raise StoreError(f"there is no database at {display_name(file)} to attach")
    connection.rows("ATTACH ? AS ?", (paths.uri(path.resolve()), name))
    connection.rows('SELECT 1 FROM "{}".sqlite_master LIMIT 1'.format(name.replace('"', '""')))


@contextmanager
def _read_only(connection: Connection) -> Iterator[None]:
    try:
        connection.rows("PRAGMA query_only = ON")
        yield
    finally:
        connection.rows("PRAGMA query_only = OFF")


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
def _users_statement(connection: Connection) -> Iterator[set[str]]:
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
            or (action == sqlite3.SQLITE_PRAGMA and str(first).lower() == "wal_checkpoint")
            or (action == sqlite3.SQLITE_DROP_INDEX and first == "vocab_by_word")
            or (action == sqlite3.SQLITE_PRAGMA and second is not None and str(first).lower() in _FORMAT_PRAGMAS)
        )
        return sqlite3.SQLITE_DENY if is_forbidden else sqlite3.SQLITE_OK

    with connection as driver, _blaming_the_query():
        try:
            driver.set_authorizer(authorize)
            yield edited
        finally:
            driver.set_authorizer(None)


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
