"""Brings an older store to the current format."""

import threading
from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection

_PACKAGE = Path(__file__).parents[2]
# The wheel carries the migrations inside the package; a checkout has them beside it.
MIGRATIONS = _PACKAGE / "migrations" if (_PACKAGE / "migrations").is_dir() else _PACKAGE.parent / "migrations"
_ONE_AT_A_TIME = threading.Lock()
"""Alembic keeps the connection that it migrates in a global."""


def upgrade(connection: Connection) -> None:
    """Runs within the caller's transaction."""
    if not connection.in_transaction():
        connection.begin()  # Or Alembic would begin one itself, and commit it.
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    with _ONE_AT_A_TIME:
        command.upgrade(config, "head")
