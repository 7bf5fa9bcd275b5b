"""This process's connections to one store. All are opened and closed here.

A store is in WAL mode only while it is written, and whoever closes it last makes it one plain file again. Between
calls only the connection for look-ups stays open, and on a plain file that holds no lock and no other file.
"""

import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import RLock, Timer
from typing import Any, ClassVar, TypeVar
from weakref import WeakValueDictionary

from ngramdb.base.errors import RefusedError, StoreError
from ngramdb.base.threads import finish
from ngramdb.db import paths, schema
from ngramdb.db.claims import Claim, Claims
from ngramdb.db.connection import Connection

Result = TypeVar("Result")

_LINGER_SECONDS = 0.1


class StoreFile:
    by_path: ClassVar["WeakValueDictionary[Path, StoreFile]"] = WeakValueDictionary()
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
        self._for_look_ups: Connection | None = None
        self._closer: Timer | None = None

    @classmethod
    def at(cls, path: Path) -> "StoreFile":
        with cls.opening:
            return cls.by_path.setdefault(path, cls(path))

    def require_lockable(self, name: str) -> None:
        if self.was_locked_at_fork:
            raise RefusedError(
                f"this process was forked in the middle of a write to {name}, and cannot lock it;"
                " fork before or after the write, or use the 'spawn' start method"
            )

    def open(self, name: str, *, staged: Path | None = None) -> Connection:
        """A connection to the store, or to the file that is to become it. Messages call the store `name`."""
        self.require_lockable(name)
        if not staged and not paths.exists(self.path):
            raise StoreError(f"there is no store at {name}; check the path, or create one with 'ngramdb count'")
        if not staged and not self.path.is_file():
            raise StoreError(f"{name} is not a file, so it is not an ngramdb store; check the path")
        with self.opening:
            self.connections.append(connection := Connection(staged or self.path, name))
        try:
            if not staged:
                schema.require_known_format(connection)
        except BaseException:
            self.drop(connection)
            raise
        return connection

    def close(self, connection: Connection) -> None:
        was_in_wal = connection.is_open and self._has_wal()
        self.drop(connection)
        if was_in_wal and all(other is self._for_look_ups for other in self.connections[:]):
            with self.look_up_lock:
                self._drop_look_up_connection()
            self._leave_wal()

    def drop(self, connection: Connection) -> None:
        """Closes it, and leaves the store in the mode that it is in."""
        try:
            finish(connection.close)
        finally:
            with suppress(ValueError):
                self.connections.remove(connection)

    @contextmanager
    def reading(self, name: str, claim: Claim, cache_bytes: int, most: int = 1) -> Iterator[list[Connection]]:
        """Up to `most` connections that all see one commit; or that of the caller's own transaction."""
        own = self.claims.transaction_of(claim.holder)
        with self.claims.reading(claim), claim.cleanup as cleanup:
            connections = [own] if own else []
            if not own:
                for _ in range(most):
                    connections.append(self.open(name))
                    cleanup.callback(self.close, connections[-1])
                    connections[-1].limit_cache(cache_bytes)
                connections = _begin_together(*connections)
            claim.connection = connections[0]
            yield connections

    def look_up(self, name: str, question: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
        """`question(connection, *arguments)`, on the file that is at the path now."""
        with self.look_up_lock:
            connection = self._for_look_ups
            if connection is None or connection.stamp != paths.stamp(self._path_text):
                self._drop_look_up_connection()
                connection = self._for_look_ups = self.open(name)
                # Mapping nearly halves a look-up's time. Bulk jobs do without, as mapped pages count as memory.
                connection.rows(f"PRAGMA mmap_size = {2**40}")
            try:
                return question(connection, *arguments)
            finally:
                # In WAL mode even an idle connection holds a lock, so it lingers only for look-ups that follow at once.
                if self._closer is None and os.access(self._wal_text, os.F_OK):
                    self._closer = Timer(_LINGER_SECONDS, self.rest)
                    self._closer.start()

    def rest(self) -> None:
        """Closes the connection for look-ups."""
        with self.look_up_lock:
            was_in_wal = self._for_look_ups and self._has_wal()
            self._drop_look_up_connection()
        if was_in_wal and not self.connections:
            self._leave_wal()

    def _drop_look_up_connection(self) -> None:
        if self._closer:
            self._closer.cancel()
        connection, self._for_look_ups, self._closer = self._for_look_ups, None, None
        if connection:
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
