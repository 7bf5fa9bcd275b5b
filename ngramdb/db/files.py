"""A store's files on disk: how a new one comes to be, and how it returns to being one file."""

import os
import random
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from ngramdb.db.connection import is_busy, patiently
from ngramdb.errors import explaining_os_errors

_JOURNALS = ("-journal", "-wal", "-shm")


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)


def _hidden(path: Path, role: str) -> Path:
    """We delete these files, so their names must be ones that no user would choose."""
    return path.with_name(f".{path.name}.ngramdb-{role}")


def store_files(path: Path) -> list[Path]:
    return [path, *(_beside(path, suffix) for suffix in _JOURNALS), _hidden(path, "new"), _hidden(path, "lock")]


def exists(path: Path) -> bool:
    """An empty file, as `mktemp` or the sqlite3 shell leaves one, is not yet a store."""
    return os.path.exists(path) and not (os.path.isfile(path) and os.path.getsize(path) == 0)


@contextmanager
def staging(path: Path) -> Iterator[Path | None]:
    """An empty file that becomes the store if the block succeeds; None if another process made the store meanwhile.

    It has no readers and needs no journal, so a first run is the fastest, and a failed one leaves nothing.
    """
    from filelock import FileLock, Timeout  # Slow to load, and needed once in a store's life.

    staged, lock = _hidden(path, "new"), FileLock(_hidden(path, "lock"), blocking=False)
    with ExitStack() as cleanup:
        with explaining_os_errors(f"create {path}"):
            os.stat(path.parent)  # FileLock would make a missing folder.
            cleanup.enter_context(patiently(lock.acquire, lambda error: isinstance(error, Timeout)))
            cleanup.callback(remove_lock_file, path)
            cleanup.callback(staged.unlink, missing_ok=True)
            is_ours_to_make = not exists(path)
            if is_ours_to_make:
                staged.write_bytes(b"")
        yield staged if is_ours_to_make else None
        if is_ours_to_make:
            with explaining_os_errors(f"create {path}"):
                for suffix in _JOURNALS:  # Those of a deleted store would be played into this one.
                    _beside(path, suffix).unlink(missing_ok=True)
                staged.replace(path)
            _sync_folder(path.parent)


def remove_lock_file(path: Path) -> None:
    with suppress(OSError):
        _hidden(path, "lock").unlink()


def leave_wal(path: Path) -> None:
    """Returns to a rollback journal if no one else has the store open: WAL cannot be read from a read-only folder."""
    # Two processes that close together each see the other, so each tries again after a random pause.
    for pause in 0, 0.01, 0.02:
        time.sleep(pause * random.random())
        try:
            with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, timeout=0)) as connection:
                connection.execute("PRAGMA journal_mode = DELETE")
            return
        except sqlite3.Error as error:
            if not is_busy(error):
                return


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Not every system can.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
