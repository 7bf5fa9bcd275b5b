"""The ways to a store: a look-up, a read of one state, and a write."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from ngramdb.base.errors import DamagedError, RefusedError, StoreError, explaining_os_errors
from ngramdb.base.resources import Resources
from ngramdb.base.settings import Name
from ngramdb.db import ledger, paths
from ngramdb.db.claims import STILL_ITERATING, Claim
from ngramdb.db.connection import Connection
from ngramdb.db.forks import watch_for_forks
from ngramdb.db.snapshot import Snapshot
from ngramdb.db.store_file import StoreFile
from ngramdb.db.transaction import step, transaction

Result = TypeVar("Result")

_CACHE_BYTES_FOR_SWEEPS = 2**21

watch_for_forks()


class Database:
    """No more than a path, so any thread or process may use it. Within its own transaction, all calls see that."""

    def __init__(self, path: Name, resources: Resources, name: str | None = None) -> None:
        self.name = name or os.fspath(path)
        self.path = Path(os.path.realpath(path))
        self.resources = resources
        self._file = StoreFile.at(self.path)

    def __reduce__(self) -> tuple[Any, ...]:
        return Database, (self.path, self.resources, self.name)

    @property
    def files(self) -> list[Path]:
        return paths.store_files(self.path)

    @property
    def own_transaction(self) -> Connection | None:
        """The connection of the `transaction()` block that the calling code is in."""
        return self._file.claims.transaction_of(self)

    def look_up(self, question: Callable[..., Result], *arguments: Any) -> Result:
        """`question(connection, *arguments)` with the least overhead. Each of its statements sees one commit."""
        if self._file.claims.writers and (own := self.own_transaction):
            return question(own, *arguments)
        return self._file.look_up(self.name, question, arguments)

    @contextmanager
    def reading(self, *, is_lent: bool = False) -> Iterator[Connection]:
        """One state of the store. A read `is_lent` if the library's user consumes it bit by bit."""
        with self._file.reading(self.name, Claim(self, is_lent), self.resources.cache_bytes) as (connection,):
            yield connection

    @contextmanager
    def snapshot(self, *, is_lent: bool = False, needs_sound_trie: bool = True) -> Iterator[Snapshot]:
        """One state of the store, for several threads. A lent one has no threads to leave running."""
        if needs_sound_trie:
            self.refresh_totals()
        threads = 1 if is_lent else self.resources.threads
        with (
            self._file.reading(self.name, Claim(self, is_lent), _CACHE_BYTES_FOR_SWEEPS, threads) as connections,
            closing(Snapshot(connections, self.resources)) as snapshot,
        ):
            yield snapshot

    @contextmanager
    def writing(
        self, *, create: bool = False, is_brief: bool = False, is_lent: bool = False, needs_sound_trie: bool = True
    ) -> Iterator[Connection]:
        """All of the block's changes or none. A lent one is the caller's transaction; later writes are its steps."""
        own = self.own_transaction
        if own and any(read.connection is own for read in self._file.claims.readers[:]):
            raise RefusedError(STILL_ITERATING)
        if own:
            write = step(own)
        else:
            claim = Claim(self, is_lent)
            write = transaction(
                self._file, self.name, claim, self.resources.cache_bytes, create=create, is_brief=is_brief
            )
        with write as connection:
            if needs_sound_trie and ledger.is_stale(connection):
                from ngramdb.db.check import recompute_records

                if problems := recompute_records(connection, self.resources):
                    raise DamagedError(problems[0])
                ledger.record(connection, "sql", "by another program")
            yield connection

    def require_writable(self) -> None:
        """So that a long job fails at its start, and not when it comes to write."""
        with explaining_os_errors(f"create {self.path}"):
            os.stat(self.path.parent)
        if not all(os.access(path, os.W_OK) for path in (self.path, self.path.parent) if path.exists()):
            raise StoreError(f"cannot write {self.name}; check that you may write to it and to its folder")

    def vacuum_after_commit(self, *, must_leave_no_trace: bool = False) -> None:
        """With `must_leave_no_trace`, the write returns only when what it deleted is in no file of the store."""
        claim = self._file.claims.writers[0]
        claim.wants_vacuum = True
        claim.must_leave_no_trace |= must_leave_no_trace

    def refresh_totals(self) -> None:
        """Recomputes the totals, spans and next ids if the trie was edited in SQL."""
        if self.look_up(ledger.is_stale):
            if not os.access(self.path, os.W_OK):
                raise StoreError(
                    f"{self.name} was edited by another program; someone who may write to it must run 'ngramdb info'"
                )
            with self.writing():
                pass

    def close(self) -> None:
        self._file.rest()
