"""A store's files on disk: their names, telling whether one was swapped, and how a new store comes to be."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePath
from stat import S_ISDIR, S_ISREG
from urllib.parse import quote

from ngramdb.base.errors import StoreError, explaining_os_errors
from ngramdb.db.access.lock_file import hold_lock
from ngramdb.db.folder import manifest
from ngramdb.files.disk import sync_folder

type Stamp = tuple[int, int, int] | None
"""A file's device, its inode and the time of its last change; None where there is no file."""

_JOURNALS = ("-journal", "-wal", "-shm")


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)


def _hidden(path: Path, role: str) -> Path:
    """The path of a helper file beside the store. We delete these, so no user must be likely to choose the name."""
    return path.with_name(f".{path.name}.ngramdb-{role}")


def store_files(path: Path) -> list[Path]:
    if path.is_dir():
        return [path, *manifest.own_files(path)]
    return [path, *(_beside(path, suffix) for suffix in _JOURNALS), _hidden(path, "new"), _hidden(path, "lock")]


def wal(path: Path) -> Path:
    return _beside(path, "-wal")


def exists(path: Path) -> bool:
    """Whether a store is there. A bare folder is none, nor an empty file as `mktemp` or the sqlite3 shell leaves."""
    try:
        found = os.stat(path)  # Only once, as another writer may be making the folder just now.
    except OSError:
        return False
    if S_ISDIR(found.st_mode):
        return os.path.exists(path / manifest.MANIFEST)
    return not (S_ISREG(found.st_mode) and found.st_size == 0)


def uri(path: PurePath) -> str:
    """A URI that opens the file, and never creates it. Slashes are escaped, or a Windows share would read as a host."""
    return f"file:{quote(os.fsencode(path), safe='')}?mode=rw"


def stamp(path: str) -> Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_mtime_ns


def are_one_file(first: Stamp, second: Stamp) -> bool:
    return first is not None and second is not None and first[:2] == second[:2]


@contextmanager
def staging(path: Path) -> Iterator[Path]:
    """Gives an empty file that becomes the store if the block succeeds. The caller holds the writers' lock.

    It has no readers and needs no journal, so a first run is the fastest, and a failed one leaves nothing.
    """
    staged = _hidden(path, "new")
    try:
        with explaining_os_errors(f"create {path}"):
            staged.unlink(missing_ok=True)
            staged.touch()
            _take_permissions(path, staged)
        yield staged
        _put_in_place(staged, path)
    finally:
        with suppress(OSError):
            staged.unlink()


def lock_for_writing(path: Path, name: str, cleanup: ExitStack) -> None:
    """Takes the writers' lock of a store that is one file, or is to become one. The cleanup releases it."""
    try:
        hold_lock(_hidden(path, "lock"), cleanup, path)
    except OSError as error:
        advice = "; check that you may write to it and to its folder" if isinstance(error, PermissionError) else ""
        raise StoreError(f"cannot {'write' if exists(path) else 'create'} {name}: {error.strerror}{advice}") from error


def _take_permissions(empty: Path, staged: Path) -> None:
    """Copies the owner and mode of an empty file at the store's path: its maker has chosen who may read the store."""
    if empty.exists():
        with suppress(OSError, AttributeError):  # Only root may give a file away, and Windows has no owners.
            os.chown(staged, empty.stat().st_uid, empty.stat().st_gid)
        shutil.copymode(empty, staged)


def _put_in_place(staged: Path, path: Path) -> None:
    if exists(path):
        raise StoreError(f"another program put a file at {path} while the store was being made; nothing was added")
    with explaining_os_errors(f"create {path}"):
        for suffix in _JOURNALS:  # Those of a deleted store would be played into this one.
            _beside(path, suffix).unlink(missing_ok=True)
        staged.replace(path)
    sync_folder(path.parent)
