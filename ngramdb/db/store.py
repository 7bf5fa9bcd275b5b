"""The ways to a store: a look-up, a read of one state, and a write."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from numbers import Integral
from pathlib import Path
from typing import Any

from ngramdb.base.errors import DamagedError, RefusedError, SettingsError, StoreError, explaining_os_errors
from ngramdb.base.numbers import MAX_PARTS
from ngramdb.base.resources import Resources
from ngramdb.base.settings import Name
from ngramdb.db.access import paths
from ngramdb.db.access.claims import STILL_ITERATING, Claim
from ngramdb.db.access.committing import step, transaction
from ngramdb.db.access.connection import Connection
from ngramdb.db.access.forks import watch_for_forks
from ngramdb.db.access.parts import Parts
from ngramdb.db.access.readers import StoreReader
from ngramdb.db.access.store_file import StoreFile
from ngramdb.db.folder import manifest
from ngramdb.db.tables import ledger
from ngramdb.files.names import display_name
from ngramdb.files.urls import is_url
lazy from ngramdb.db.folder.rewrite import rewriting
lazy from ngramdb.db.trie.check import recompute_records

_CACHE_BYTES_FOR_SWEEPS = 2**21

watch_for_forks()


class Database:
    """No more than a path, so any thread or process may use it. Within its own transaction, all calls see that."""

    def __init__(self, path: Name, resources: Resources, name: str | None = None, parts: int | None = None) -> None:
        if parts is not None and not (isinstance(parts, Integral) and 1 <= parts <= MAX_PARTS):
            raise SettingsError(f"the number of parts must be from 1 to {MAX_PARTS}, not {parts!r}")
        if is_url(path):
            raise StoreError(
                f"a store is a file or a folder, and {display_name(path)} is a URL; copy it to a disk first"
            )
        self.name = name or os.fspath(path)
        self.path = Path(os.path.realpath(path))
        self.resources = resources
        self.wanted_parts = parts and int(parts)
        self._file = StoreFile.at(self.path)

    def __reduce__(self) -> tuple[Any, ...]:
        return Database, (self.path, self.resources, self.name, self.wanted_parts)

    @property
    def is_in_parts(self) -> bool:
        """Or will be, once it is made."""
        return os.path.isdir(self.path) or bool(self.wanted_parts and not paths.exists(self.path))

    @property
    def files(self) -> list[Path]:
        return paths.store_files(self.path)

    @property
    def own_transaction(self) -> Connection | None:
        """The connection of the `transaction()` block that the calling code is in."""
        return self._file.claims.transaction_of(self)

    def look_up[Result](self, question: Callable[..., Result], *arguments: Any) -> Result:
        """`question(connection, *arguments)`, of the store's records."""
        return self.look_up_in_parts(lambda parts: question(parts.records, *arguments))

    def look_up_in_parts[Result](self, question: Callable[..., Result], *arguments: Any) -> Result:
        """`question(parts, *arguments)` with the least overhead. Each of its statements sees one commit."""
        if self._file.claims.writers and (own := self.own_transaction):
            return question(Parts(own), *arguments)
        return self._file.look_up(self.name, question, arguments)

    @contextmanager
    def reading(self, *, held_by_caller: bool = False) -> Iterator[Parts]:
        """One state of the store. A read `held_by_caller` if the library's user consumes it bit by bit."""
        with self._file.reading(self.name, Claim(self, held_by_caller), self.resources.cache_bytes) as (parts,):
            yield parts

    @contextmanager
    def snapshots(self, *, held_by_caller: bool = False, needs_sound_trie: bool = True) -> Iterator[StoreReader]:
        """One state of the store, for several threads. A lent one has no threads to leave running."""
        if needs_sound_trie:
            self.refresh_totals()
        threads = 1 if held_by_caller else self.resources.threads
        with (
            self._file.reading(self.name, Claim(self, held_by_caller), _CACHE_BYTES_FOR_SWEEPS, threads) as readers,
            closing(StoreReader(readers, self.resources)) as snapshots,
        ):
            yield snapshots

    @contextmanager
    def writing(
        self,
        *,
        create: bool = False,
        is_brief: bool = False,
        held_by_caller: bool = False,
        needs_sound_trie: bool = True,
    ) -> Iterator[Parts]:
        """All of the block's changes or none. A lent one is the caller's transaction; later writes are its steps."""
        own = self.own_transaction
        if own and any(read.connection is own for read in self._file.claims.readers[:]):
            raise RefusedError(STILL_ITERATING)
        with ExitStack() as stack:
            if own:
                parts = Parts(stack.enter_context(step(own)))
            else:
                parts = stack.enter_context(self._new_write(Claim(self, held_by_caller), create, is_brief))
            for part in _stale_parts(parts) if needs_sound_trie else ():
                if problems := recompute_records(parts.to_write(part), self.resources):
                    raise DamagedError(problems[0])
                ledger.record(parts.records, "sql", "by another program")
            yield parts

    @contextmanager
    def _new_write(self, claim: Claim, create: bool, is_brief: bool) -> Iterator[Parts]:
        self._require_fitting_path(create)
        if self.is_in_parts:
            with rewriting(self._file, self.name, claim, self.resources, create * (self.wanted_parts or 0)) as parts:
                self._require_wanted_parts(parts)
                yield parts
        else:
            cache_bytes = self.resources.cache_bytes
            with transaction(self._file, self.name, claim, cache_bytes, create=create, is_brief=is_brief) as connection:
                yield Parts(connection)

    def require_writable(self) -> None:
        """So that a long job fails at its start, and not when it comes to write."""
        with explaining_os_errors(f"create {self.path}"):
            os.stat(self.path.parent)
        needed = [self.path] if self.path.is_dir() else [self.path, self.path.parent]
        if not all(os.access(path, os.W_OK) for path in needed if path.exists()):
            raise StoreError(f"cannot write {self.name}; check that you may write to it and to its folder")
        self._require_fitting_path(create=True)

    def require_one_file(self, job: str) -> None:
        if self.is_in_parts:
            raise RefusedError(
                f"{job} needs a store that is one file, and {self.name} is in parts;"
                f" make one with 'ngramdb merge {self.name} --db FILE'"
            )

    def _require_fitting_path(self, create: bool) -> None:
        if manifest.is_listed_beside(self.path):
            raise RefusedError(f"{self.name} belongs to a store in parts, and is written only through its folder")
        if paths.exists(self.path):
            if self.wanted_parts:
                self.look_up_in_parts(self._require_wanted_parts)
        elif self.path.is_dir():
            manifest.require_room_for_a_store(self.path, self.name)
            if not (self.wanted_parts or (self.path / manifest.FIRST_MANIFEST).exists()):  # Or another is making it.
                raise StoreError(f"{self.name} is a folder; name a file, or make a store in parts with --parts N")
        elif self.wanted_parts and (self.path.exists() or not create):
            raise StoreError(f"there is no store in parts at {self.name}; a new one needs a new or empty folder")

    def _require_wanted_parts(self, parts: Parts) -> None:
        if self.wanted_parts and (parts.is_one_file or len(parts) != self.wanted_parts):
            raise SettingsError(
                f"{self.name} {'is one file' if parts.is_one_file else f'has {len(parts)} parts'}; for"
                f" {self.wanted_parts} parts, run 'ngramdb merge {self.name} --parts {self.wanted_parts} --db FOLDER'"
            )

    def vacuum_after_commit(self, *, must_leave_no_trace: bool = False) -> None:
        """With `must_leave_no_trace`, the write returns only when what it deleted is in no file of the store."""
        claim = self._file.claims.writers[0]
        claim.wants_vacuum = True
        claim.must_leave_no_trace |= must_leave_no_trace

    def refresh_totals(self) -> None:
        """Recomputes the totals, spans and next ids if the trie was edited in SQL."""
        if self.look_up_in_parts(_stale_parts):
            if not os.access(self.path, os.W_OK):
                raise StoreError(
                    f"{self.name} was edited by another program; someone who may write to it must run 'ngramdb info'"
                )
            with self.writing():
                pass

    def close(self) -> None:
        self._file.close_idle_connections()


def _stale_parts(parts: Parts) -> list[int]:
    return [part for part in parts.filled if ledger.is_stale(parts[part])]
