"""The connections through which an operation sees a store. A single file is the case of one part."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from ngramdb.base.cuts import Cuts
from ngramdb.base.errors import StoreError
from ngramdb.base.resources import Resources
from ngramdb.base.threads import Pool
from ngramdb.db.access import paths
from ngramdb.db.access.connection import Connection
from ngramdb.db.folder.manifest import MANIFEST, Manifest
from ngramdb.files.disk import require_room_for_open_files

_OPEN_FILES_A_PART = 4
"""One for look-ups, one to read or write, and those for temporary tables."""


class Parts:
    """A single file, which has both the records and all n-grams. Subclasses stand for a folder."""

    is_one_file = True

    def __init__(self, records: Connection) -> None:
        self.records = records
        """Has the settings, statistics, history and sources."""
        self.cuts = Cuts()
        self.remembered: dict[object, Any] = {}
        """What look-ups have found out. It is good until `forget_if_changed` drops it."""
        self._version: int | None = None

    def __len__(self) -> int:
        return len(self.cuts.starts) + 1

    def __iter__(self) -> Iterator[Connection]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, part: int) -> Connection:
        """Returns the connection for reading a part. Each part has ids of its own for words and nodes."""
        return self.records

    @property
    def filled(self) -> Iterable[int]:
        """The parts that have a file by now."""
        return range(len(self))

    def to_write(self, part: int) -> Connection:
        """Returns the connection for writing a part. From then on, reading the part shows the changes."""
        return self[part]

    def make_empty(self) -> None:
        """Removes all n-grams and words."""
        self.records.rows("DELETE FROM nodes")
        self.records.rows("DELETE FROM vocab")

    @property
    def connections(self) -> list[Connection]:
        """Those that are open."""
        return [self.records]

    @property
    def is_outdated(self) -> bool:
        """Whether the files at the store's path are others by now, or have been written."""
        return self.records.stamp != paths.stamp(self.records.path)

    def forget_if_changed(self) -> None:
        version, self._version = self._version, self.records.value("PRAGMA data_version")
        if version != self._version:
            self.remembered.clear()

    def map[Result](
        self, function: Callable[[int], Result], resources: Resources, parts: Iterable[int] | None = None
    ) -> list[Result]:
        """Calls it with the number of each part, on as many threads as there are. A failure stops them all."""
        with closing(Pool(min(resources.threads, len(self)))) as pool:
            try:
                return list(pool.map(function, range(len(self)) if parts is None else parts))
            except BaseException:
                if pool.size > 1:
                    for connection in self.connections:
                        connection.interrupt()
                raise


class MissingPartError(StoreError):
    """As a rule a write has replaced the file since the manifest was read, and the reader starts again."""


class FolderParts(Parts):
    """Those that a manifest lists. Each is opened when it is first needed."""

    is_one_file = False

    def __init__(self, folder: Path, name: str, connect: Callable[[Path, str], Connection]) -> None:
        self.folder, self.name = folder, name
        self._connect = connect
        self._opened: dict[int, Connection] = {}
        self._manifest_path = str(folder / MANIFEST)
        self._stamp = paths.stamp(self._manifest_path)
        self.manifest = self._load_manifest()
        require_room_for_open_files(_OPEN_FILES_A_PART * len(self.manifest.parts), name)
        super().__init__(self._open_records())
        self.cuts = self.manifest.cuts

    def __getitem__(self, part: int) -> Connection:
        if part not in self._opened:
            file = self.manifest.parts[part]
            self._opened[part] = self._open(file, os.path.join(self.name, file))
        return self._opened[part]

    @property
    def connections(self) -> list[Connection]:
        return [self.records, *self._opened.copy().values()]

    @property
    def is_outdated(self) -> bool:
        return self._stamp != paths.stamp(self._manifest_path)

    def _load_manifest(self) -> Manifest:
        return Manifest.load(self.folder, self.name)

    def _open_records(self) -> Connection:
        return self._open(self.manifest.records, self.name)

    def _open(self, file: str, name: str) -> Connection:
        try:
            return self._connect(self.folder / file, name)
        except StoreError as error:
            if (self.folder / file).exists():
                raise
            raise MissingPartError(f"{self.name} lacks its file {file}; restore a copy of the folder") from error
