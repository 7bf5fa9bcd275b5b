"""Opening SQLite, waiting for its locks, and saying what its errors mean."""

import logging
import sqlite3
import time
from array import array
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar, cast

from sqlalchemy import Connection, Engine, NullPool, create_engine
from sqlalchemy.exc import ResourceClosedError, StatementError

from ngramdb.db import schema
from ngramdb.errors import InputError, NgramDBError, StoreError

log = logging.getLogger(__name__)
Result = TypeVar("Result")

OLDEST_SQLITE = (3, 36)
_QUIET_WAIT_SECONDS = 0.5
_WAITING = "waiting for another process to finish with the store"
_DAMAGED = "{store} is damaged ({error}); restore a copy, or salvage it with the sqlite3 shell's .recover"
_NO_ACCESS = "cannot open or write {store} ({error}); check that you may write to it and to its folder"
_EXPLANATIONS = {
    sqlite3.SQLITE_FULL: "the disk is full, under {store} or under TMPDIR; free some space",
    sqlite3.SQLITE_IOERR: "cannot read or write {store} ({error}); check that the disk is not full",
    sqlite3.SQLITE_NOTADB: "{store} is not an ngramdb store; check the path",
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_READONLY: _NO_ACCESS,
    sqlite3.SQLITE_CANTOPEN: _NO_ACCESS,
}


class _Doubles(list[float]):
    """An SQL aggregate that gives its values as bytes, since text would round them."""

    step = list.append

    def finalize(self) -> bytes:
        return array("d", self).tobytes()


def connect(path: Path, cache_bytes: int) -> Connection:
    """A connection to a file that exists. It begins no transaction by itself, and never waits for a lock."""
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise StoreError(f"this Python has SQLite {sqlite3.sqlite_version}; ngramdb needs 3.36 or later")
    return _engine(path, cache_bytes).connect()


@lru_cache(maxsize=16)
def _engine(path: Path, cache_bytes: int) -> Engine:
    def open_file() -> sqlite3.Connection:
        connection = sqlite3.connect(
            f"{path.as_uri()}?mode=rw", uri=True, timeout=0, isolation_level=None, check_same_thread=False
        )
        # Python acts on Ctrl-C only while it runs Python code, so long statements call a little.
        connection.set_progress_handler(lambda: None, 1_000_000)
        connection.create_aggregate("doubles", 1, cast(Any, _Doubles))
        try:
            for pragma in f"cache_size = -{cache_bytes // 1024 + 256}", "synchronous = FULL", "secure_delete = OFF":
                run_patiently(connection, f"PRAGMA {pragma}")
        except BaseException:
            connection.close()
            raise
        return connection

    return create_engine("sqlite://", creator=open_file, poolclass=NullPool, isolation_level="AUTOCOMMIT")


def driver(connection: Connection) -> sqlite3.Connection:
    """The `sqlite3` connection underneath, for paths where a call's overhead counts."""
    return cast(sqlite3.Connection, connection.connection.driver_connection)


def format_version(connection: Connection, store: str) -> str:
    """Refuses another program's database, and a store from a later release."""
    if run_patiently(driver(connection), "PRAGMA application_id") != [(schema.APPLICATION_ID,)]:
        raise StoreError(f"{store} is another program's database, not an ngramdb store; check the path")
    ((version,),) = run_patiently(driver(connection), "SELECT coalesce(max(version_num), '') FROM alembic_version")
    if version > schema.REVISION:
        raise StoreError(f"{store} has format {version}, newer than this release's {schema.REVISION}; upgrade ngramdb")
    return str(version)


def run_patiently(connection: sqlite3.Connection, sql: str, parameters: Any = (), note: str = _WAITING) -> list[Any]:
    try:
        return connection.execute(sql, parameters).fetchall()
    except sqlite3.OperationalError as error:
        if not is_busy(error):
            raise
    return patiently(lambda: connection.execute(sql, parameters).fetchall(), is_busy, note)


def patiently(
    attempt: Callable[[], Result], is_locked_out: Callable[[Exception], bool], note: str = _WAITING
) -> Result:
    """Tries until the lock is free. SQLite's own timeout would be deaf to Ctrl-C, and would shut readers out."""
    waited, has_told = 0.0, False
    while True:
        try:
            return attempt()
        except Exception as error:
            if not is_locked_out(error):
                raise
        if waited > _QUIET_WAIT_SECONDS and not has_told:
            log.warning(note)
            has_told = True
        pause = min(0.001 + waited / 4, 0.05)
        time.sleep(pause)
        waited += pause


def is_busy(error: Exception) -> bool:
    return _code(error) == sqlite3.SQLITE_BUSY


@contextmanager
def explaining_errors(store: str) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, StatementError, UnicodeEncodeError) as error:
        raise explained(error, store) from error
    except ResourceClosedError:
        raise StoreError("an iterator from within a transaction must be used up before that ends") from None


def explained(error: BaseException, store: str) -> NgramDBError | KeyboardInterrupt:
    if isinstance(error, StatementError) and error.orig:
        error = error.orig
    if isinstance(error, UnicodeEncodeError):
        return InputError(f"{error.object[:40]!a} is not valid Unicode")
    if _code(error) == sqlite3.SQLITE_INTERRUPT:
        return KeyboardInterrupt()
    return StoreError(_EXPLANATIONS.get(_code(error), "{store}: {error}").format(store=store, error=error))


def _code(error: BaseException) -> int:
    return int(getattr(error, "sqlite_errorcode", None) or 0) & 0xFF
