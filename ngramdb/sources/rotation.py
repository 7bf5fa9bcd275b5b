"""The names that log rotation gives to old files, and finding those files beside their log."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from ngramdb.files.compression import without_compression_suffix

_NUMBER_OR_DATE = re.compile(r"(?=[._-]\d[\d._:T-]*(\.[^\W\d]\w*)?$)")
"""Matches at each place where one could start that goes to the end of a name, or to its extension."""


def logs_behind(path: str) -> set[str]:
    """Returns the paths that this could be a rotation of.

    `app.log` is among them for `app.log.2.gz`, `app.log-20270131`, `app.1.log` and `app.log.1.old`.
    """
    path, logs = without_compression_suffix(path), set()
    for number in _NUMBER_OR_DATE.finditer(path, len(os.path.dirname(path))):
        logs |= {path[: number.start()], path[: number.start()] + (number[1] or "")}
    return logs


def is_rotation_of(path: str, earlier_path: str) -> bool:
    """Whether rotation could have moved a file so, perhaps into another folder."""
    name, earlier = (os.path.basename(without_compression_suffix(each)) for each in (path, earlier_path))
    return name != earlier and not logs_behind(name).isdisjoint({earlier, *logs_behind(earlier)})


class RotatedFiles:
    """Those on the disk. Each folder is listed once."""

    def __init__(self) -> None:
        self._by_log: dict[str, list[str]] = defaultdict(list)
        self._listed_folders: set[str] = set()

    def beside(self, path: str) -> Iterator[str]:
        """Yields the rotations of a log, or of the log that this file is itself a rotation of."""
        if (folder := os.path.dirname(path)) not in self._listed_folders:
            self._listed_folders.add(folder)
            with suppress(OSError):
                for entry in sorted(entry.path for entry in os.scandir(folder)):
                    for log in logs_behind(entry):
                        self._by_log[log].append(entry)
        for log in [without_compression_suffix(path), *filter(os.path.exists, logs_behind(path))]:
            yield from self._by_log.get(log, ())
