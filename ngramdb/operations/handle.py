"""What every operation is given: a store's database, with the caller's choices."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

from ngramdb.base.resources import Resources
from ngramdb.base.settings import DEFAULTS, PLAIN_READING, ReadOptions, Settings
from ngramdb.db.access import paths
from ngramdb.db.access.connection import Connection
from ngramdb.db.access.parts import Parts
from ngramdb.db.store import Database
from ngramdb.db.tables import ledger
from ngramdb.text.overrides import SettingsOverrides
from ngramdb.text.query_parser import QueryParser

SMALL_EDITS = "add, set, remove or a transaction"


class Write(NamedTuple):
    parts: Parts
    parser: QueryParser

    @property
    def connection(self) -> Connection:
        """To the store's records. In a store that is one file, it has the n-grams too."""
        return self.parts.records

    @property
    def settings(self) -> Settings:
        return self.parser.settings


@dataclass
class Handle:
    database: Database
    choices: SettingsOverrides
    may_create: bool
    _parser: QueryParser | None = None
    """For the settings that were last found to meet the choices. Files of words are read only for that check."""

    def __reduce__(self) -> tuple[type[Handle], tuple[Database, SettingsOverrides, bool]]:
        return Handle, (self.database, self.choices, self.may_create)

    @property
    def resources(self) -> Resources:
        return self.database.resources

    @property
    def settings(self) -> Settings:
        return self.database.look_up(self.parser).settings

    @property
    def is_new(self) -> bool:
        """Whether the next write will fix the settings."""
        if own := self.database.own_transaction:
            return ledger.find_settings(own) is None
        return self.may_create and not paths.exists(self.database.path)

    def settings_for_run(self, defaults: Settings, reading: ReadOptions = PLAIN_READING) -> Settings:
        """The stored ones; for a new store, the choices over these defaults. It takes no lock."""
        self.database.require_writable()
        if self.is_new:
            settings = self.choices.over(
                replace(defaults, keep_text=False) if self.database.is_in_parts else defaults, reading
            )
            if settings.keep_text:
                self.database.require_one_file("--keep-text")
            return settings
        return self.database.look_up(self.parser, reading).settings

    def parser(self, connection: Connection, reading: ReadOptions = PLAIN_READING) -> QueryParser:
        known = self._parser
        if known and known.settings is connection.settings:
            return known
        stored = ledger.find_settings(connection)
        if stored is None:
            return QueryParser(self.choices.over(DEFAULTS, reading))
        if not (known and known.settings == stored):
            self.choices.require_met_by(stored, connection.name, reading)
        self._parser = known = known if known and known.settings is stored else QueryParser(stored)
        return known

    @contextmanager
    def writing(
        self, creating: Settings | None = None, reading: ReadOptions = PLAIN_READING, *, is_brief: bool = False
    ) -> Iterator[Write]:
        """With `creating`, which must meet the choices, the write may make the store by those settings."""
        with self.database.writing(create=self.may_create and creating is not None, is_brief=is_brief) as parts:
            connection = parts.records
            if creating and (stored := ledger.find_settings(connection)) in (None, creating):
                if stored is None:
                    ledger.save_settings(connection, creating)
                self._parser = QueryParser(ledger.load_settings(connection))
            yield Write(parts, self.parser(connection, reading))

    def editing(self) -> AbstractContextManager[Write]:
        """A write of one n-gram, which may make the store."""
        self.database.require_one_file(SMALL_EDITS)
        return self.writing(self.settings_for_run(DEFAULTS) if self.is_new else None, is_brief=True)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.database.require_one_file(SMALL_EDITS)
        with self.database.writing(create=self.may_create, held_by_caller=True) as parts:
            yield
            connection = parts.records
            if ledger.find_settings(connection) is None:
                ledger.save_settings(connection, self.parser(connection).settings)
