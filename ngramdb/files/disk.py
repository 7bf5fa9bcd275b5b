"""Making written files outlast a loss of power."""

import os
import sys
from contextlib import suppress
from pathlib import Path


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
