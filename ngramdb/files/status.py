"""What the file system says about a file, without opening it."""

import os
import time
from stat import S_ISREG
from typing import NamedTuple

from ngramdb.files.names import Target
from ngramdb.files.urls import Remote

_SECOND = 10**9
_CLOCK_TICK = _SECOND // 50


class Status(NamedTuple):
    device: int
    inode: int
    modified: int
    """In nanoseconds."""
    stamp: str | None
    """It changes with every write. A file that was written just now has none, as it could change within that tick."""

    @classmethod
    def of(cls, found: os.stat_result) -> Status:
        changed = max(found.st_ctime_ns, found.st_mtime_ns)
        is_settled = abs(time.time_ns() - changed) > (_CLOCK_TICK if changed % _SECOND else 2 * _SECOND)
        stamp = f"{found.st_ino}:{found.st_size}:{found.st_mtime_ns}:{found.st_ctime_ns}" if is_settled else None
        return cls(found.st_dev, found.st_ino, found.st_mtime_ns, stamp)

    @classmethod
    def of_remote(cls, file: Remote) -> Status:
        return cls(0, 0, file.modified, file.stamp)

    @property
    def identity(self) -> tuple[int, int]:
        return self.device, self.inode


def status_at(target: Target) -> Status | None:
    """The status of a regular file or of a file at a URL; None where there is no such file."""
    try:
        if target.url:
            remote = target.url.file()
            return Status.of_remote(remote) if remote else None
        found = os.stat(target.text)
        return Status.of(found) if S_ISREG(found.st_mode) else None
    except Exception:  # Each of fsspec's services has exception classes of its own.
        return None
