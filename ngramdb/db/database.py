"""One store's transactions. Every write goes through `Database.writing`."""

import logging
import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import get_ident
from typing import Any

from sqlalchemy import Connection

from ngramdb.db import files, ledger, schema
from ngramdb.db.connection import connect, driver, explained, explaining_errors, format_version, run_patiently
from ngramdb.db.snapshot import Snapshot
from ngramdb.errors import DamagedError, NgramDBError, RefusedError, StoreError
from ngramdb.settings import Budget, Name

log = logging.getLogger(__name__)

_PAGE_BYTES = 16384
_CACHE_BYTES_FOR_APPENDS = 2**20
_WAL_BYTES_KEPT = 2**26
_STILL_ITERATING = "the store is still being iterated over; finish or close that, or make it a list, first"
_WAITING_FOR_A_READER = (
    "waiting for a reader of the store; if this command is fed by it, save its output to a file first"
)

_readers: list[tuple[Path, int]] = []
"""The store and the thread of each unfinished read in this process."""


class Database:
    def __init__(self, path: Name, budget: Budget) -> None:
        self.name = os.fspath(path)
        self.path = Path(os.path.realpath(path))
        self.budget = budget
        self.is_writing = False
        self._main: Connection | None = None
        self._driver: sqlite3.Connection | None = None
        self._open_readers = 0
        self._is_mapped = False
        self._wants_vacuum = False
        self._has_steps = False

    def fetch(self, sql: str, parameters: Any = ()) -> list[Any]:
        """One statement's rows, with the least overhead."""
        try:
            return run_patiently(self._driver or driver(self._connection()), sql, parameters)
        except (sqlite3.Error, UnicodeEncodeError) as error:
            raise explained(error, self.name) from error

    def map_for_look_ups(self) -> None:
        """Mapping the file nearly halves a look-up's time. Bulk jobs do without, as mapped pages count as memory."""
        if not self._is_mapped and not self.is_writing:
            self.fetch(f"PRAGMA mmap_size = {2**40}")
            self._is_mapped = True

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """The main connection, on one state of the store. For reads that end before the caller goes on."""
        with explaining_errors(self.name):
            connection = self._connection()
            raw = driver(connection)
            if raw.in_transaction:
                yield connection
                return
            try:
                _begin_reading(raw)
                yield connection
            finally:
                if connection.invalidated:
                    self.close()
                else:
                    raw.rollback()

    @contextmanager
    def own_reader(self) -> Iterator[Connection]:
        """A connection for a read that the caller consumes bit by bit. Inside a transaction, it sees its changes."""
        self._open_readers += 1
        _readers.append(reader := (self.path, get_ident()))
        try:
            with explaining_errors(self.name):
                if self.is_writing:
                    yield self._connection()
                    return
                connection = self._open()
                try:
                    yield connection
                finally:
                    self._close(connection)
        finally:
            self._open_readers -= 1
            _readers.remove(reader)

    @contextmanager
    def snapshot(self) -> Iterator[Snapshot]:
        """One state of a sound store, on two connections where they can agree on it."""
        self.settle_books()
        with self.own_reader() as first, self.own_reader() as second:
            if first is second:
                yield Snapshot([first], self.budget)
                return
            # If `second` saw no commit from before `first` began until it began itself, both see the same.
            version = run_patiently(driver(second), "PRAGMA data_version")
            _begin_reading(driver(first))
            _begin_reading(driver(second))
            agree = version == run_patiently(driver(second), "PRAGMA data_version")
            yield Snapshot([first, second] if agree else [first], self.budget)

    def settle_books(self) -> None:
        """Works the small tables out again if the trie was edited in SQL."""
        if self.fetch("SELECT stale FROM state") != [(0,)]:
            if not os.access(self.path, os.W_OK):
                raise StoreError(
                    f"{self.name} was edited by another program; someone who may write to it must run 'ngramdb info'"
                )
            with self.writing():
                pass

    @contextmanager
    def writing(self, *, create: bool = False, needs_sound_trie: bool = True) -> Iterator[Connection]:
        """All of the block's changes or none. Blocks nest, and the outermost commits."""
        if self._open_readers:
            raise RefusedError(_STILL_ITERATING)
        with explaining_errors(self.name), self._savepoint() if self.is_writing else self._transaction(create):
            connection = self._connection()
            if needs_sound_trie and ledger.is_stale(connection):
                from ngramdb.db.check import reconcile

                if problems := reconcile(connection):
                    raise DamagedError(problems[0])
            yield connection

    @contextmanager
    def callers_transaction(self, *, create: bool) -> Iterator[Connection]:
        """`writing` around code that is not ours: its SQLite errors are not about this store, and pass unexplained."""
        callers_error = None
        self._has_steps = True
        try:
            with self.writing(create=create) as connection:
                try:
                    yield connection
                except Exception as error:
                    callers_error = error
                    raise
        except NgramDBError:
            if callers_error is None:
                raise
        finally:
            self._has_steps = False
        if callers_error is not None:
            raise callers_error

    def vacuum_after_commit(self) -> None:
        self._wants_vacuum = True

    def close(self) -> None:
        connection, self._main, self._driver = self._main, None, None
        self._is_mapped = False
        if connection is not None:
            self._close(connection)

    @contextmanager
    def _transaction(self, create: bool) -> Iterator[None]:
        self._wants_vacuum = False
        with ExitStack() as stack:
            staged = stack.enter_context(files.staging(self.path)) if create and not files.exists(self.path) else None
            try:
                connection = self._begin_creating(staged) if staged else self._begin_writing()
                self.is_writing = True
                yield
                self._require_transaction()
                schema.watch_for_edits(connection)
                run_patiently(driver(connection), "COMMIT")
            except BaseException:
                self.close()  # Rolls back, whatever state the failure left the connection in.
                raise
            finally:
                self.is_writing = False
            if staged:
                self.close()
        if self._wants_vacuum:
            self._vacuum()

    def _begin_creating(self, staged: Path) -> Connection:
        self.close()
        self._main = connection = connect(staged, _CACHE_BYTES_FOR_APPENDS)
        self._driver = raw = driver(connection)
        # A failure discards the file, so only the steps of a caller's transaction need a journal.
        journal = "MEMORY" if self._has_steps else "OFF"
        raw.executescript(f"PRAGMA page_size = {_PAGE_BYTES}; PRAGMA journal_mode = {journal}; BEGIN IMMEDIATE")
        schema.create(connection)
        return connection

    def _begin_writing(self) -> Connection:
        connection = self._connection()
        raw = driver(connection)
        files.remove_lock_file(self.path)
        if (self.path, get_ident()) in _readers and self.fetch("SELECT * FROM pragma_journal_mode") != [("wal",)]:
            raise RefusedError(_STILL_ITERATING)  # Through another object; waiting for it would never end.
        while True:
            # In WAL mode readers go on. One that closes just now may switch it off again.
            mode = run_patiently(raw, "PRAGMA journal_mode = WAL", note=_WAITING_FOR_A_READER)
            run_patiently(raw, "BEGIN IMMEDIATE")
            if raw.execute("PRAGMA journal_mode").fetchall() == mode:
                break
            raw.rollback()
        for pragma in f"journal_size_limit = {_WAL_BYTES_KEPT}", "mmap_size = 0":
            raw.execute(f"PRAGMA {pragma}").fetchall()
        self._is_mapped = False
        version = format_version(connection, self.name)
        schema.stop_watching(connection)
        if version != schema.REVISION:
            from ngramdb.db.upgrade import upgrade

            upgrade(connection)
        return connection

    @contextmanager
    def _savepoint(self) -> Iterator[None]:
        raw = self._require_transaction()
        raw.execute("SAVEPOINT step")
        try:
            yield
        except BaseException:
            with suppress(sqlite3.Error):
                raw.execute("ROLLBACK TO step")
                raw.execute("RELEASE step")
            raise
        raw.execute("RELEASE step")

    def _require_transaction(self) -> sqlite3.Connection:
        if self._main is None or self._main.invalidated or not driver(self._main).in_transaction:
            raise StoreError("an earlier failure undid the whole transaction; start it again")
        return driver(self._main)

    def _vacuum(self) -> None:
        try:
            with explaining_errors(self.name):
                driver(self._connection()).executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
        except StoreError as error:
            log.warning("the change is saved, but the file could not be shrunk: %s", error)

    def _connection(self) -> Connection:
        if self._main is None:
            with explaining_errors(self.name):
                self._main = self._open()
            self._driver = driver(self._main)
        return self._main

    def _open(self) -> Connection:
        if not files.exists(self.path):
            raise StoreError(f"there is no store at {self.name}; check the path, or create one with 'ngramdb count'")
        if not self.path.is_file():
            raise StoreError(f"{self.name} is not a file, so it is not an ngramdb store; check the path")
        connection = connect(self.path, self.budget.cache_bytes)
        try:
            format_version(connection, self.name)
        except BaseException:
            connection.close()
            raise
        return connection

    def _close(self, connection: Connection) -> None:
        may_be_in_wal = True
        with suppress(sqlite3.Error):
            if not connection.invalidated:
                driver(connection).rollback()
                may_be_in_wal = driver(connection).execute("PRAGMA journal_mode").fetchall() == [("wal",)]
        connection.close()
        if may_be_in_wal and self._main is None and self._open_readers <= 1:
            files.leave_wal(self.path)


def _begin_reading(connection: sqlite3.Connection) -> None:
    connection.execute("BEGIN")
    run_patiently(connection, "SELECT 1 FROM state")
