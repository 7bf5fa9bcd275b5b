"""Making written files outlast a loss of power."""

import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from threading import Event

from ngramdb.base.threads import Pool

_SECONDS_BETWEEN_SYNCS = 0.1


def sync(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":  # There `fsync` leaves the data in the drive's cache.
        import fcntl

        with suppress(OSError):  # Not every file system can.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def sync_folder(folder: Path) -> None:
    """Makes a rename within it last."""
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
