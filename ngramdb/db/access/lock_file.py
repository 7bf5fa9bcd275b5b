"""The lock that every writer of a store holds, from before its transaction until after its checkpoint.

SQLite's lock on the store itself is not enough. A store may not exist yet, or be a folder. And that lock ends with the
commit, while versions of SQLite before 3.51.3 can damage a file if one connection checkpoints as another one writes.

It is SQLite's lock on a small file. That works on every platform, ends with its process, and is not passed on by a
fork. The `filelock` package would make a program's forks fail whenever two of its threads fork at once.
"""

import errno
import os
import shutil
import sqlite3
import sys
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from ngramdb.db.access.waiting import attempts


def hold_lock(file: Path, cleanup: ExitStack, shared_as: Path) -> None:
    """Waits for the lock, which whoever may write `shared_as` may take. The cleanup deletes and unlocks the file."""
    for _ in attempts():
        with suppress(FileExistsError):
            file.touch(exist_ok=False)
            with suppress(OSError):
                shutil.copymode(shared_as, file)
        with ExitStack() as attempt:
            if _lock(file, attempt):
                # Windows deletes no file that is open. Elsewhere, deleting it later could hit the next holder's.
                if sys.platform == "win32":
                    cleanup.callback(_remove_if_possible, file)
                cleanup.push(attempt.pop_all())
                cleanup.callback(_remove_if_possible, file)
                return


def _remove_if_possible(file: Path) -> None:
    with suppress(OSError):
        file.unlink()


def _lock(file: Path, cleanup: ExitStack) -> bool:
    """Tries once to lock the file. The last holder deletes it, and a lock on a deleted file keeps nobody out.

    So the locked file gets a random mark, which must also be found under its name. `stat` could not tell two such
    files apart: a new one may get the inode and the time of the last.
    """
    try:
        locked = cleanup.enter_context(closing(_connect(file)))
        mark = int.from_bytes(os.urandom(4), signed=True)
        locked.executescript(
            f"PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; PRAGMA user_version = {mark}; BEGIN IMMEDIATE"
        )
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
