"""A lock among processes, for a store that does not exist yet or is a folder.

It is SQLite's lock on an empty file. That works on every platform, ends with its process, and is not passed on by a
fork. The `filelock` package would make a program's forks fail whenever two of its threads fork at once.
"""

import errno
import sqlite3
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from ngramdb.db.waiting import attempts


def hold_lock(file: Path, cleanup: ExitStack) -> None:
    """Waits for it. The cleanup deletes the file, and releases the lock."""
    for _ in attempts():
        with suppress(FileExistsError):
            file.touch(exist_ok=False)
        with ExitStack() as attempt:
            # The last holder deletes the file, and a lock on a deleted one keeps nobody out.
            if (before := _identity(file)) and _lock(file, before, attempt) and _identity(file) == before:
                cleanup.push(attempt.pop_all())
                cleanup.callback(remove_if_possible, file)
                return


def remove_if_possible(file: Path) -> None:
    with suppress(OSError):
        file.unlink()


def _lock(file: Path, identity: object, cleanup: ExitStack) -> bool:
    try:
        name = f"{file.absolute().as_uri()}?mode=rw"
        connection = sqlite3.connect(name, timeout=0, isolation_level=None, check_same_thread=False, uri=True)
        cleanup.enter_context(closing(connection)).executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY or _identity(file) != identity:
            return False
        raise OSError(errno.ENOLCK, f"{file.name} cannot be locked ({error})") from error
    return True


def _identity(file: Path) -> tuple[int, int] | None:
    try:
        status = file.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_ctime_ns
