"""This process's connections to one store. All are opened and closed here.

A store is in WAL mode only while it is written, and whoever closes it last makes it one plain file again. Between
calls only the connection for look-ups stays open, and on a plain file that holds no lock and no other file.
"""

import os
import random
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import RLock, Timer
from typing import ClassVar
from weakref import WeakValueDictionary

from ngramdb.base.errors import RefusedError, StoreError
from ngramdb.base.threads import finish
from ngramdb.db.access import paths
from ngramdb.db.access.claims import Claim, Claims
from ngramdb.db.access.connection import Connection
from ngramdb.db.access.parts import FolderParts, MissingPartError, Parts
from ngramdb.db.folder.manifest import MANIFEST
from ngramdb.db.tables import schema
from ngramdb.db.tables.old_formats import show_as_current

_LINGER_SECONDS = 0.1
_MOST_OPEN_PARTS = 128
"""For the threads of one read. Each part has one connection at the least."""


class StoreFile:
    by_path: ClassVar[WeakValueDictionary[Path, StoreFile]] = WeakValueDictionary()
    opening: ClassVar = RLock()
    """Held to open any connection, so that a fork can hold that off."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.was_locked_at_fork = False
        self._path_text, self._wal_text = str(path), str(paths.wal(path))
        self.start_afresh()

    def start_afresh(self) -> None:
        self.claims = Claims()
        self.connections: list[Connection] = []
        self.look_up_lock = RLock()
        self._for_look_ups: Parts | None = None
        self._closer: Timer | None = None

    @classmethod
    def at(cls, path: Path) -> StoreFile:
        with cls.opening:
            return cls.by_path.setdefault(path, cls(path))

    def require_lockable(self, name: str) -> None:
        if self.was_locked_at_fork:
            raise RefusedError(
                f"this process was forked in the middle of a write to {name}, and cannot lock it;"
                " fork before or after the write, or use the 'spawn' start method"
            )

    def open(self, name: str) -> Connection:
        """Connects to a store that is one file. Messages call the store `name`."""
        self.require_file(name)
        return self.connect(self.path, name)

    def require_file(self, name: str) -> None:
        if not paths.exists(self.path):
            self.require_lockable(name)
            raise StoreError(f"there is no store at {name}; check the path, or create one with 'ngramdb count'")
        if not self.path.is_file():
            raise StoreError(f"{name} is not a file, so it is not an ngramdb store; check the path")

    def connect(self, path: Path, name: str, *, is_new: bool = False) -> Connection:
        """Connects to any file of the store, or to one that is to become it."""
        self.require_lockable(name)
        with self.opening:
            self.connections.append(connection := Connection(path, name))
        try:
            if not is_new:
                schema.require_known_format(connection)
        except BaseException:
            self.drop(connection)
            raise
        return connection

    def close(self, connection: Connection) -> None:
        was_in_wal = connection.is_open and self._has_wal()
        self.drop(connection)
        look_ups = self._for_look_ups
        if was_in_wal and set(self.connections[:]) <= set(look_ups.connections if look_ups else ()):
            with self.look_up_lock:
                self._drop_look_up_connections()
            self._leave_wal()

    def drop(self, connection: Connection) -> None:
        """Closes it, and leaves the store in the mode that it is in."""
        try:
            finish(connection.close)
        finally:
            with suppress(ValueError):
                self.connections.remove(connection)

    @contextmanager
    def reading(self, name: str, claim: Claim, cache_bytes: int, most: int = 1) -> Iterator[list[Parts]]:
        """Opens up to `most` sets of connections that all see one commit; or uses the caller's own transaction."""
        callers_connection = self.claims.transaction_of(claim.holder)
        with self.claims.reading(claim), claim.cleanup as cleanup:

            def prepared(connection: Connection) -> Connection:
                cleanup.callback(self.close, connection)
                connection.limit_cache(cache_bytes)
                return connection

            if callers_connection:
                readers = [Parts(callers_connection)]
            elif self.path.is_dir():
                readers = _open_folder(self.path, name, lambda *file: prepared(self.connect(*file)), most)
            else:
                readers = list(map(Parts, _begin_together(*[prepared(self.open(name)) for _ in range(most)])))
            if not callers_connection:
                for parts in readers:
                    show_as_current(parts.records)
            claim.connection = readers[0].records
            yield readers

    def look_up[Result](self, name: str, question: Callable[[Parts], Result]) -> Result:
        """Asks the question of the store that is at the path now."""
        with self.look_up_lock:
            parts = self._for_look_ups
            if parts is None or parts.is_outdated:
                self._drop_look_up_connections()
                parts = self._for_look_ups = self._open_for_look_ups(name)
            try:
                return question(parts)
            except MissingPartError:
                if not parts.is_outdated:
                    raise
                return self.look_up(name, question)
            finally:
                # In WAL mode even an idle connection holds a lock, so it lingers only for look-ups that follow at once.
                if parts.is_one_file and self._closer is None and os.access(self._wal_text, os.F_OK):
                    self._closer = Timer(_LINGER_SECONDS, self.close_idle_connections)
                    self._closer.start()

    def _open_for_look_ups(self, name: str) -> Parts:
        def mapped(connection: Connection) -> Connection:
            # Mapping nearly halves a look-up's time. Bulk jobs do without, as mapped pages count as memory.
            # Windows cannot shrink a file that any process has mapped, so erased text would stay at its end.
            connection.rows(f"PRAGMA mmap_size = {0 if sys.platform == 'win32' else 2**40}")
            return connection

        def open_folder() -> Parts:
            return FolderParts(self.path, name, lambda *file: mapped(self.connect(*file)))

        parts = _of_one_commit(self.path, open_folder) if self.path.is_dir() else Parts(mapped(self.open(name)))
        show_as_current(parts.records)
        return parts

    def close_idle_connections(self) -> None:
        """Closes the connection for look-ups."""
        with self.look_up_lock:
            was_in_wal = self._for_look_ups and self._has_wal()
            self._drop_look_up_connections()
        if was_in_wal and not self.connections:
            self._leave_wal()

    def _drop_look_up_connections(self) -> None:
        if self._closer:
            self._closer.cancel()
        parts, self._for_look_ups, self._closer = self._for_look_ups, None, None
        for connection in parts.connections if parts else ():
            self.drop(connection)

    def _has_wal(self) -> bool:
        return os.access(self._wal_text, os.F_OK)

    def _leave_wal(self) -> None:
        """Works if no one else has the store open. A store in WAL mode cannot be read from a read-only folder."""
        # Two processes that close together each see the other, so each tries again after a random pause.
        with suppress(StoreError):
            for pause in 0, 0.01, 0.02:
                time.sleep(pause * random.random())
                connection = self.open(self._path_text)
                try:
                    if connection.rows_unless_locked("PRAGMA journal_mode = DELETE"):
                        return
                finally:
                    self.drop(connection)


def _begin_together(first: Connection, *others: Connection) -> list[Connection]:
    """If another connection saw no commit from before the first began until it began itself, both see the same."""
    versions = [other.value("PRAGMA data_version") for other in others]
    for connection in first, *others:
        connection.begin_reading()
    return [first] + [
        other
        for other, version in zip(others, versions, strict=True)
        if other.value("PRAGMA data_version") == version and paths.are_one_file(other.stamp, first.stamp)
    ]


def _open_folder(folder: Path, name: str, connect: Callable[[Path, str], Connection], most: int) -> list[Parts]:
    """Opens all files at once. They stay readable when a write replaces them."""

    def open_all() -> list[Parts]:
        first = FolderParts(folder, name, connect)
        others = [FolderParts(folder, name, connect) for _ in range(min(most, _MOST_OPEN_PARTS // len(first)) - 1)]
        readers: list[Parts] = [first, *(other for other in others if other.manifest == first.manifest)]
        for parts in readers:
            for connection in parts:
                connection.begin_reading()
        return readers

    return _of_one_commit(folder, open_all)


def _of_one_commit[Result](folder: Path, open_files: Callable[[], Result]) -> Result:
    """Starts again if a write has replaced the files between reading the manifest and opening them."""
    while True:
        before = paths.stamp(str(folder / MANIFEST))
        try:
            return open_files()
        except MissingPartError:
            if paths.stamp(str(folder / MANIFEST)) == before:
                raise
