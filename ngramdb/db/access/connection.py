"""One connection to SQLite. Every statement goes through it, so its errors are explained where they arise."""

import sqlite3
import time
from array import array
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from operator import methodcaller
from pathlib import Path
from threading import RLock
from typing import Any, cast
from weakref import WeakSet

import sqlalchemy
from sqlalchemy.exc import StatementError

from ngramdb.base.errors import NotUnicodeError, StoreError
from ngramdb.base.settings import Settings
from ngramdb.db.access import paths
from ngramdb.db.access.waiting import attempts

OLDEST_SQLITE = (3, 36)
_STEPS_BETWEEN_SIGNAL_CHECKS = 1_000_000
_CLOSED = "an iterator ends with the transaction that it began in, and no transaction or iterator crosses a fork"
_ERRORS = (sqlite3.Error, StatementError, UnicodeEncodeError)
_NO_ACCESS = "cannot open or write {store} ({error}); check that you may write to it and to its folder"
_EXPLANATIONS = {
    sqlite3.SQLITE_FULL: "the disk is full, under {store} or under TMPDIR; free some space",
    sqlite3.SQLITE_IOERR: "cannot read or write {store} ({error}); check that the disk is not full",
    sqlite3.SQLITE_NOTADB: "{store} is not an ngramdb store; check the path",
    sqlite3.SQLITE_CORRUPT: (
        "{store} is damaged ({error}); restore a copy, or salvage it with the sqlite3 shell's .recover"
    ),
    sqlite3.SQLITE_READONLY: _NO_ACCESS,
    sqlite3.SQLITE_CANTOPEN: _NO_ACCESS,
}


class Connection:
    """A connection to a file that exists. It begins no transaction by itself.

    `with connection as driver` gives the `sqlite3` connection underneath to one thread at a time. Closing waits for
    that thread, because `sqlite3` crashes the process if a connection closes under a statement. No code of the
    library's user may run in such a block: its errors would be taken for the store's.
    """

    def __init__(self, path: Path, name: str) -> None:
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            raise StoreError(f"this Python has SQLite {sqlite3.sqlite_version}; ngramdb needs 3.36 or later")
        self.name, self.path = name, str(path)
        self.lock = RLock()
        self.is_open = True
        self.is_writing = False
        self._is_abandoned = False
        self.last_used = time.monotonic()
        self.stamp = paths.stamp(self.path)
        """The file's stamp when it was opened."""
        self.settings: Settings | None = None
        """The store's settings, once they have been read."""
        self.stored_ids: dict[int, int] = {}
        """What upserts have passed to the SQL function `note_stored(proposed_id, stored_id)`."""
        self._defined: set[str] = set()
        self._cursors: WeakSet[sqlite3.Cursor] = WeakSet()
        self._raised_in_callbacks: list[BaseException] = []
        try:
            self.sqlalchemy = _engine(path).connect()
        except StatementError as error:
            raise self._explained(error) from error
        self._driver = cast(sqlite3.Connection, self.sqlalchemy.connection.driver_connection)
        self._cursor = self._driver.cursor()
        self._cursors.add(self._cursor)
        # None of these runs Python code, in which `sqlite3` would swallow a signal handler's exception.
        self._driver.create_aggregate("doubles", 1, cast(Any, partial(_Doubles, "d")))
        self._driver.create_function("note_stored", 2, self.stored_ids.setdefault)
        self._driver.create_function("repaired_utf8", 1, methodcaller("decode", errors="replace"))
        # Python acts on Ctrl-C only while it runs Python code, so long statements call a little.
        self._driver.set_progress_handler(cast(Any, self._callback(bool).__next__), _STEPS_BETWEEN_SIGNAL_CHECKS)

    def __enter__(self) -> sqlite3.Connection:
        self.lock.acquire()
        if not self.is_open:
            self.lock.release()
            raise StoreError(_CLOSED)
        return self._driver

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.last_used = time.monotonic()
        self.lock.release()
        if self._raised_in_callbacks or isinstance(error, _ERRORS):
            raise self._explained(error) from error

    def rows(self, sql: str, parameters: Any = ()) -> list[Any]:
        """Runs plain SQL, and waits if the file is locked."""
        with self.lock:  # Not `with self`, whose cost would show in a look-up.
            try:
                if self.is_open:
                    return self._cursor.execute(sql, parameters).fetchall()
            except _ERRORS as error:
                if error_code(error) != sqlite3.SQLITE_BUSY:
                    raise self._explained(error) from error
        tries = (self.rows_unless_locked(sql, parameters) for _ in attempts())
        return next(rows for rows in tries if rows is not None)

    def rows_unless_locked(self, sql: str, parameters: Any = ()) -> list[Any] | None:
        with self as driver:
            try:
                return driver.execute(sql, parameters).fetchall()
            except sqlite3.OperationalError as error:
                if error_code(error) != sqlite3.SQLITE_BUSY:
                    raise
        return None

    def rows_within(self, most_bytes: int, sql: str, parameters: Mapping[str, Any]) -> list[Any] | None:
        """Runs a query, or returns None if a value would pass `most_bytes`. Measuring first would take another pass."""
        most_bytes = max(most_bytes, *(len(value) + 1 for value in parameters.values() if isinstance(value, str)), 1)
        with self as driver:
            usual = driver.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, min(most_bytes, 2**31 - 1))
            try:
                return driver.execute(sql, parameters).fetchall()
            except sqlite3.DataError:
                return None
            finally:
                driver.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, usual)

    def value(self, sql: str, parameters: Any = ()) -> Any:
        """The result of a query that has one row and one column."""
        return self.rows(sql, parameters)[0][0]

    def change(self, sql: str, parameters: Any = ()) -> int:
        """Runs plain SQL within a write, and returns how many rows it changed."""
        with self as driver:
            return driver.execute(sql, parameters).rowcount

    def execute(self, statement: sqlalchemy.Executable, parameters: Any = None) -> list[Any]:
        """Runs a statement of SQLAlchemy Core, and waits if the file is locked."""
        for _ in attempts():
            with self:
                try:
                    result = self.sqlalchemy.execute(statement, parameters)
                    return list(result) if result.returns_rows else []
                except StatementError as error:
                    if error_code(error.orig) != sqlite3.SQLITE_BUSY:
                        raise
        raise AssertionError("the attempts never end")

    @property
    def in_transaction(self) -> bool:
        with self as driver:
            return driver.in_transaction

    def cursor(self, sql: str, parameters: Any) -> sqlite3.Cursor:
        """Opens a cursor, to be fetched bit by bit within `with` this connection. It is closed with the connection."""
        cursor = self._driver.cursor()
        self._cursors.add(cursor)
        return cursor.execute(sql, parameters)

    def define(self, name: str, function: Callable[[Any], object]) -> None:
        """Makes a Python function of one argument callable from SQL, for statements that run `with` this connection."""
        if name not in self._defined:
            with self as driver:
                driver.create_function(name, 1, cast(Any, self._callback(function).send))
            self._defined.add(name)

    @property
    def file_size(self) -> int:
        return int(self.value("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"))

    def limit_cache(self, size: int) -> None:
        self.rows(f"PRAGMA cache_size = -{size // 1024 + 256}")

    def begin_reading(self) -> None:
        """Begins a read transaction, so that later statements all see the present state."""
        self.rows("BEGIN")
        self.rows("SELECT 1 FROM state")

    @contextmanager
    def one_state(self) -> Iterator[None]:
        """Makes several statements see the same commit."""
        if self.in_transaction:
            yield
            return
        try:
            self.rows("BEGIN")
            yield
        finally:
            with self as driver:
                driver.rollback()

    def close(self) -> None:
        """Rolls back what is not committed, and closes."""
        with self.lock:
            if self._is_abandoned:
                return
            self.is_open = False
            with suppress(sqlite3.Error):
                for cursor in self._cursors:  # An unfinished one would keep the file open and locked.
                    cursor.close()
                self._driver.rollback()
            self.sqlalchemy.close()
            self._driver.close()

    def interrupt(self) -> None:
        """Ends another thread's statement, and refuses any more."""
        self.is_open = False
        with suppress(sqlite3.Error):
            self._driver.interrupt()

    def abandon(self) -> None:
        """Gives the connection up without touching SQLite again, not even to close it."""
        self.is_open, self._is_abandoned, self.lock = False, True, RLock()

    def _callback(self, function: Callable[[Any], object]) -> Generator[object, Any]:
        callback = _keeping_errors(function, self._raised_in_callbacks)
        next(callback)  # Runs it up to its first `yield`, so that it can be sent arguments.
        return callback

    def _explained(self, error: BaseException | None) -> BaseException:
        if self._raised_in_callbacks:
            return self._raised_in_callbacks.pop()
        if isinstance(error, StatementError) and error.orig:
            error = error.orig
        if isinstance(error, UnicodeEncodeError):
            return NotUnicodeError(error.object)
        return StoreError(_EXPLANATIONS.get(error_code(error), "{store}: {error}").format(store=self.name, error=error))


def error_code(error: object) -> int:
    return int(getattr(error, "sqlite_errorcode", None) or 0) & 0xFF


@lru_cache(maxsize=64)
def _engine(path: Path) -> sqlalchemy.Engine:
    def open_file() -> sqlite3.Connection:
        return sqlite3.connect(paths.uri(path), uri=True, timeout=0, isolation_level=None, check_same_thread=False)

    engine = sqlalchemy.create_engine(
        "sqlite://", creator=open_file, poolclass=sqlalchemy.NullPool, isolation_level="AUTOCOMMIT"
    )
    # After Ctrl-C, SQLAlchemy would drop the connection under its open cursor, which then keeps the file locked.
    sqlalchemy.event.listen(engine, "handle_error", lambda failure: setattr(failure, "is_disconnect", False))
    return engine


def _keeping_errors(function: Callable[[Any], object], raised: list[BaseException]) -> Generator[object, Any]:
    """A callback for SQLite, as a generator: `send` calls the function. After an exception it returns 1.

    `sqlite3` swallows what a callback raises, and Python runs signal handlers in any callback. A function could not
    catch their exceptions, since they come before its first line; a generator resumes inside its `try`.
    """
    result: object = None
    while True:
        try:
            argument = yield result
            while True:
                argument = yield function(argument)
        except GeneratorExit:
            return
        except BaseException as error:
            raised.append(error)
            result = 1


class _Doubles(array):  # type: ignore[type-arg]
    """An SQL aggregate that gives its values as bytes, since text would round them."""

    step = array.append
    finalize = array.tobytes
