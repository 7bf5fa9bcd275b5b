"""What we ask of the system for our files: that they outlast a loss of power, and that many may be open."""

import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from threading import Event

from ngramdb.base.errors import StoreError
from ngramdb.base.threads import Pool

_SECONDS_BETWEEN_SYNCS = 0.1
_OPEN_FILES = 10_240
"""The most that macOS grants."""
_OTHER_OPEN_FILES = 128
_HIDDEN_BY_THE_SYSTEM = {
    "desktop.ini",
    "thumbs.db",
    "$recycle.bin",
    "system volume information",
    "__macosx",
    "lost+found",
}


def is_hidden(name: str) -> bool:
    """Whether a file manager would hide the file. The name decides, so that a folder reads the same on every system."""
    return name.startswith((".", "~$")) or name.lower() in _HIDDEN_BY_THE_SYSTEM


def sync(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":  # There `fsync` leaves the data in the drive's cache.
        import fcntl

        with suppress(OSError):  # Not every file system can.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def sync_folder(folder: Path) -> None:
    """Syncs a folder, so that a rename within it outlasts a loss of power."""
    with suppress(OSError):  # Windows cannot open a folder.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def syncing_ahead(path: Path) -> Iterator[None]:
    """Sends a growing file to the disk while the block writes it, so that the sync at its end has little left to do.

    It opens the file itself. Closing it again drops this process's locks on it, so it must be one that needs none.
    """
    done = Event()

    def keep_syncing() -> None:
        while not done.wait(_SECONDS_BETWEEN_SYNCS):
            with suppress(OSError), open(path, "rb") as file:  # The last sync reports any failure.
                os.fsync(file.fileno())

    with closing(Pool(1)) as pool:
        try:
            pool.submit(keep_syncing)
            yield
        finally:
            done.set()


def require_room_for_open_files(how_many: int, name: str) -> None:
    """Raises this process's limit on open files, often as low as 256, or refuses if the system allows too few."""
    if sys.platform == "win32":
        return
    import resource

    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if most == resource.RLIM_INFINITY else min(_OPEN_FILES, most)
    if wanted < how_many + _OTHER_OPEN_FILES:
        raise StoreError(f"{name} has too many parts for the limit of {most} open files; raise it with 'ulimit -n'")
    if 0 <= allowed < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))
