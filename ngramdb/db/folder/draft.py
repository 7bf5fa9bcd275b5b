"""The next version of one file of a store in parts. No one else sees it, so it needs no journal and no lock."""

import shutil
from contextlib import ExitStack
from pathlib import Path

from ngramdb.base.errors import explaining_os_errors
from ngramdb.base.settings import Settings
from ngramdb.db.access import committing
from ngramdb.db.access.store_file import StoreFile
from ngramdb.db.folder import manifest
from ngramdb.db.tables import ledger
from ngramdb.files import disk


class Draft:
    """It starts as a copy of `base`, or else empty. SQLite writes it in `scratch`, which may be on another disk."""

    def __init__(
        self, store: StoreFile, name: str, base: Path | None, scratch: Path, cache_bytes: int, settings: Settings | None
    ) -> None:
        self._path = manifest.new_draft(scratch)
        with ExitStack() as cleanup:
            cleanup.callback(self._path.unlink, missing_ok=True)
            with explaining_os_errors(f"write a part of {name} in {scratch}"):
                if base:
                    shutil.copy(base, self._path)
                else:
                    self._path.touch()
                    manifest.take_permissions(store.path, self._path)
            self.connection = store.connect(self._path, name, is_new=not base)
            cleanup.callback(store.drop, self.connection)
            committing.begin_in_private(self.connection, cache_bytes, is_new=not base)
            if settings and not base:
                ledger.save_settings(self.connection, settings)
            self._cleanup = cleanup.pop_all()

    def deliver(self, folder: Path, *, vacuum: bool = False) -> str:
        """Finishes it, and moves it into the store's folder. Returns its name there, which is still a hidden one."""
        committing.commit(self.connection, self._path)
        if vacuum or committing.has_traces(self.connection):
            committing.rewrite(self.connection)
        self.connection.close()
        with explaining_os_errors(f"write to {folder}"):
            shutil.move(self._path, delivered := manifest.new_draft(folder))
            with open(delivered, "rb+") as file:
                disk.sync(file.fileno())
        return delivered.name

    def close(self) -> None:
        """Discards it, unless it was delivered."""
        self._cleanup.close()
