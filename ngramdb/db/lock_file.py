"""A lock among processes, for a store that does not exist yet or is a folder.

It is SQLite's lock on a small file. That works on every platform, ends with its process, and is not passed on by a
fork. The `filelock` package would make a program's forks fail whenever two of its threads fork at once.
"""

import errno
import os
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
            if _lock(file, attempt):
                cleanup.push(attempt.pop_all())
                cleanup.callback(remove_if_possible, file)
                return


def remove_if_possible(file: Path) -> None:
    with suppress(OSError):
        file.unlink()


def _lock(file: Path, cleanup: ExitStack) -> bool:
    """The last holder deletes the file, and a lock on a deleted file keeps nobody out.

    So the locked file gets a random mark, which must also be found under its name. `stat` could not tell two such
    files apart: a new one may get the inode and the time of the last.
    """
    try:
        locked = cleanup.enter_context(closing(_connect(file)))
        mark = int.from_bytes(os.urandom(4), signed=True)
        locked.executescript(f"PRAGMA journal_mode = OFF; PRAGMA user_version = {mark}; BEGIN IMMEDIATE")
        with closing(_connect(file)) as by_name:
            return _mark_of(by_name) == _mark_of(locked)
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            return False
        raise OSError(errno.ENOLCK, f"{file.name} cannot be locked ({error})") from error


def _connect(file: Path) -> sqlite3.Connection:
    return sqlite3.connect(file.absolute(), timeout=0, isolation_level=None, check_same_thread=False)


def _mark_of(connection: sqlite3.Connection) -> object:
    return connection.execute("PRAGMA user_version").fetchall()
