"""What every writing job is given."""

from collections.abc import Sequence
from dataclasses import dataclass

from ngramdb.base.settings import Budget, Progress, Settings
from ngramdb.db.connection import Connection
from ngramdb.db.database import Database


@dataclass
class Job:
    database: Database
    connection: Connection
    settings: Settings
    is_first: bool
    """Whether the job creates the store. It may then still change the settings."""
    progress: Progress

    @property
    def budget(self) -> Budget:
        return self.database.budget


def listed(names: Sequence[str], most: int = 3) -> str:
    """Names for the history."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
