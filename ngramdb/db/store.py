"""A store, and the three ways into it: `read()`, `write()` and the fast `look_up()`."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

from ngramdb.base.errors import DamagedError, RefusedError, SettingsError, StoreError, explaining_os_errors
from ngramdb.base.numbers import MAX_PARTS
from ngramdb.base.resources import Resources
from ngramdb.base.settings import DEFAULTS, PLAIN_READING, Name, ReadOptions, Settings
from ngramdb.db.access import paths
from ngramdb.db.access.claims import STILL_ITERATING, Claim
from ngramdb.db.access.committing import step, transaction
from ngramdb.db.access.connection import Connection
from ngramdb.db.access.forks import watch_for_forks
from ngramdb.db.access.parts import Parts
from ngramdb.db.access.store_file import StoreFile
from ngramdb.db.folder import manifest
from ngramdb.db.snapshot import Snapshot
from ngramdb.db.tables import ledger
from ngramdb.db.transaction import Transaction
from ngramdb.files.names import display_name
from ngramdb.files.urls import is_url
from ngramdb.text.overrides import SettingsOverrides
from ngramdb.text.query_parser import QueryParser
lazy from ngramdb.db.folder.rewrite import rewriting
lazy from ngramdb.db.trie.check import recompute_records

_CACHE_BYTES_FOR_SWEEPS = 2**21

watch_for_forks()


class Store:
    """A file or a folder of parts. The object is little more than a path, so any thread or process may use it."""

    def __init__(
        self,
        path: Name,
        resources: Resources,
        overrides: SettingsOverrides | None = None,
        may_create: bool = False,
        parts: int | None = None,
        name: str | None = None,
    ) -> None:
        if parts is not None and not (isinstance(parts, Integral) and 1 <= parts <= MAX_PARTS):
            raise SettingsError(f"the number of parts must be from 1 to {MAX_PARTS}, not {parts!r}")
        if is_url(path):
            raise StoreError(
                f"a store is a file or a folder, and {display_name(path)} is a URL; copy it to a disk first"
            )
        self.name = name or os.fspath(path)
        self.path = Path(os.path.realpath(path))
        self.resources = resources
        self.overrides = overrides or SettingsOverrides({})
        self.may_create = may_create
        self.wanted_parts = parts and int(parts)
        self._file = StoreFile.at(self.path)
        self._parser: QueryParser | None = None
        """For the settings that last met the overrides. Files of words are read only for that check."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.path, self.resources, self.overrides, self.may_create, self.wanted_parts, self.name)

    def close(self) -> None:
        self._file.close_idle_connections()

    # The ways in. Within the caller's own transaction, all three see that.

    def look_up[*Arguments, Result](
        self, question: Callable[[Snapshot, *Arguments], Result], *arguments: *Arguments
    ) -> Result:
        """Calls `question(snapshot, *arguments)` with the least overhead. Each of its statements sees one commit."""
        if self._file.claims.writers and (connection := self.callers_connection):
            return question(Snapshot(self, Parts(connection)), *arguments)
        return self._file.look_up(self.name, lambda parts: question(Snapshot(self, parts), *arguments))

    @contextmanager
    def read(
        self, *, in_bulk: bool = False, held_by_caller: bool = False, unchecked: bool = False
    ) -> Iterator[Snapshot]:
        """Opens one state of the store.

        `in_bulk` is for a job that sweeps the trie: it gets threads, and totals that are up to date unless `unchecked`.
        A read is `held_by_caller` if the library's user consumes it bit by bit, and then leaves no threads running.
        """
        if in_bulk and not unchecked:
            self.refresh_totals()
        threads = self.resources.threads if in_bulk and not held_by_caller else 1
        cache_bytes = _CACHE_BYTES_FOR_SWEEPS if in_bulk else self.resources.cache_bytes
        with (
            self._file.reading(self.name, Claim(self, held_by_caller), cache_bytes, threads) as (parts, *for_threads),
            closing(Snapshot(self, parts, for_threads)) as snapshot,
        ):
            yield snapshot

    @contextmanager
    def write(
        self,
        creating: Settings | None = None,
        reading: ReadOptions = PLAIN_READING,
        *,
        is_brief: bool = False,
        unchecked: bool = False,
    ) -> Iterator[Transaction]:
        """Opens a transaction, which commits all of the block's changes or none.

        With `creating`, it may make the store by those settings. Unless `unchecked`, a damaged trie is refused.
        """
        with ExitStack() as stack:
            parts = self._begin(stack, create=self.may_create and creating is not None, is_brief=is_brief)
            if not unchecked:
                self._recompute_stale_totals(parts)
            if creating and (stored := ledger.find_settings(parts.records)) in (None, creating):
                if stored is None:
                    ledger.save_settings(parts.records, creating)
                self._parser = QueryParser(ledger.load_settings(parts.records))
            self.parser_for(parts.records, reading)
            yield Transaction(self, parts, self._file.claims.writers[0])

    @contextmanager
    def one_commit(self) -> Iterator[None]:
        """Holds a transaction open for the library's user. The writes within the block are its steps."""
        with ExitStack() as stack:
            parts = self._begin(stack, create=self.may_create, held_by_caller=True)
            self._recompute_stale_totals(parts)
            yield
            if ledger.find_settings(parts.records) is None:
                ledger.save_settings(parts.records, self.parser_for(parts.records).settings)

    # Its settings

    @property
    def settings(self) -> Settings:
        return self.look_up(lambda snapshot: snapshot.settings)

    @property
    def is_new(self) -> bool:
        """Whether the next write will fix the settings."""
        if connection := self.callers_connection:
            return ledger.find_settings(connection) is None
        return self.may_create and not paths.exists(self.path)

    def settings_for_run(self, defaults: Settings, reading: ReadOptions = PLAIN_READING) -> Settings:
        """Returns the stored settings; for a new store, the overrides over these defaults. It takes no lock.

        It also checks that the store can be written, so that a long job fails at its start.
        """
        self._require_writable()
        if not self.is_new:
            return self.look_up(lambda snapshot: self.parser_for(snapshot.parts.records, reading).settings)
        settings = self.overrides.over(replace(defaults, keep_text=False) if self.is_in_parts else defaults, reading)
        if settings.keep_text:
            self.require_one_file("--keep-text")
        return settings

    def parser_for(self, records: Connection, reading: ReadOptions = PLAIN_READING) -> QueryParser:
        """Returns the parser for the stored settings, once they are found to meet the overrides."""
        known = self._parser
        if known and known.settings is records.settings:
            return known
        stored = ledger.find_settings(records)
        if stored is None:
            return QueryParser(self.overrides.over(DEFAULTS, reading))
        if not (known and known.settings == stored):
            self.overrides.require_met_by(stored, records.name, reading)
        self._parser = known = known if known and known.settings is stored else QueryParser(stored)
        return known

    # Its files

    @property
    def files(self) -> list[Path]:
        return paths.store_files(self.path)

    @property
    def is_in_parts(self) -> bool:
        """Whether the store is a folder of parts, or will be created as one."""
        return bool(self.wanted_parts and not paths.exists(self.path)) or os.path.isdir(self.path)

    def require_one_file(self, job: str) -> None:
        if self.is_in_parts:
            raise RefusedError(
                f"{job} needs a store that is one file, and {self.name} is in parts;"
                f" make one with 'ngramdb merge {self.name} --db FILE'"
            )

    def refresh_totals(self) -> None:
        """Recomputes the totals, spans and next ids if the trie was edited in SQL."""
        if self.look_up(lambda snapshot: _stale_parts(snapshot.parts)):
            if not os.access(self.path, os.W_OK):
                raise StoreError(
                    f"{self.name} was edited by another program; someone who may write to it must run 'ngramdb info'"
                )
            with self.write():
                pass

    @property
    def callers_connection(self) -> Connection | None:
        """That of the `one_commit()` block that the calling code is in."""
        return self._file.claims.transaction_of(self)

    def _recompute_stale_totals(self, parts: Parts) -> None:
        for part in _stale_parts(parts):
            if problems := recompute_records(parts.to_write(part), self.resources):
                raise DamagedError(problems[0])
            ledger.record(parts.records, "sql", "by another program")

    def _begin(self, stack: ExitStack, *, create: bool, is_brief: bool = False, held_by_caller: bool = False) -> Parts:
        """Begins a step of the caller's transaction, a transaction on the file, or a rewrite of the folder."""
        if connection := self.callers_connection:
            if any(read.connection is connection for read in self._file.claims.readers[:]):
                raise RefusedError(STILL_ITERATING)
            return Parts(stack.enter_context(step(connection)))
        self._require_fitting_path(create)
        claim = Claim(self, held_by_caller)
        if not self.is_in_parts:
            cache_bytes = self.resources.cache_bytes
            begun = transaction(self._file, self.name, claim, cache_bytes, create=create, is_brief=is_brief)
            return Parts(stack.enter_context(begun))
        new_parts = self.wanted_parts if create and self.wanted_parts else 0
        parts = stack.enter_context(rewriting(self._file, self.name, claim, self.resources, new_parts))
        self._require_wanted_parts(parts)
        return parts

    def _require_writable(self) -> None:
        with explaining_os_errors(f"create {self.path}"):
            os.stat(self.path.parent)
        needed = [self.path] if self.path.is_dir() else [self.path, self.path.parent]
        if not all(os.access(path, os.W_OK) for path in needed if path.exists()):
            raise StoreError(f"cannot write {self.name}; check that you may write to it and to its folder")
        self._require_fitting_path(create=True)

    def _require_fitting_path(self, create: bool) -> None:
        if manifest.is_listed_beside(self.path):
            raise RefusedError(f"{self.name} belongs to a store in parts, and is written only through its folder")
        if paths.exists(self.path):
            if self.wanted_parts:
                self.look_up(lambda snapshot: self._require_wanted_parts(snapshot.parts))
        elif self.path.is_dir():
            manifest.require_room_for_a_store(self.path, self.name)
            if not (self.wanted_parts or (self.path / manifest.FIRST_MANIFEST).exists()):  # Or another is making it.
                raise StoreError(f"{self.name} is a folder; name a file, or make a store in parts with --parts N")
        elif self.wanted_parts and (self.path.is_file() or not create):
            raise StoreError(f"there is no store in parts at {self.name}; a new one needs a new or empty folder")

    def _require_wanted_parts(self, parts: Parts) -> None:
        if self.wanted_parts and (parts.is_one_file or len(parts) != self.wanted_parts):
            raise SettingsError(
                f"{self.name} {'is one file' if parts.is_one_file else f'has {len(parts)} parts'}; for"
                f" {self.wanted_parts} parts, run 'ngramdb merge {self.name} --parts {self.wanted_parts} --db FOLDER'"
            )


def _stale_parts(parts: Parts) -> list[int]:
    return [part for part in parts.filled if ledger.is_stale(parts[part])]
