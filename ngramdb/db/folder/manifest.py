"""The folder of a store in parts: its manifest, and the names of its files.

No file that a manifest has listed is ever changed. A write makes new files, and commits by replacing the manifest.
"""

import json
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ngramdb.base.cuts import Cuts
from ngramdb.base.errors import StoreError, explaining_os_errors
from ngramdb.files import disk

MANIFEST = "manifest.json"
FIRST_MANIFEST = ".ngramdb-first-manifest"
"""A file that is there from the start of a first run. It tells a killed run from a store that has lost its manifest."""
LOCK = ".ngramdb-lock"

_FORMAT = 1
_LISTED = re.compile(r"(records|part-[0-9]{3})-[0-9a-f]{12}\.db")
_DRAFT_PREFIX = ".ngramdb-draft-"


class Manifest(NamedTuple):
    records: str
    """The file that has the history and the sources, and no n-grams."""
    parts: list[str]
    cuts: Cuts
    largest_when_cut: int
    """The n-grams of the largest part, when the cuts were chosen."""

    @classmethod
    def load(cls, folder: Path, name: str) -> Manifest:
        if not (folder / MANIFEST).exists():
            raise StoreError(f"{name} is a folder without a {MANIFEST}, so it is not an ngramdb store; check the path")
        with explaining_os_errors(f"read {os.path.join(name, MANIFEST)}"):
            data = (folder / MANIFEST).read_bytes()
        try:
            stored = json.loads(data)
            if stored["ngramdb"] > _FORMAT:
                raise StoreError(f"{name} was written by a later release; upgrade ngramdb")
            files = [part["file"] for part in stored["parts"]]
            first, *starts = (tuple(map(str.__str__, part["from"])) for part in stored["parts"])
            if first or starts != sorted(starts) or not all(map(_LISTED.fullmatch, [stored["records"], *files])):
                raise ValueError
            return cls(stored["records"], files, Cuts(tuple(starts)), int(stored["largest_when_cut"]))
        except ValueError, KeyError, TypeError:
            raise StoreError(f"{os.path.join(name, MANIFEST)} is damaged, or is another program's") from None

    @property
    def files(self) -> list[str]:
        return [self.records, *self.parts]

    def commit(self, folder: Path) -> None:
        """Gives the drafts their final names, and then replaces the old manifest with this one."""
        files = [_named(folder, file, f"part-{part:03}") for part, file in enumerate(self.parts)]
        stored = {
            "ngramdb": _FORMAT,
            "records": _named(folder, self.records, "records"),
            "largest_when_cut": self.largest_when_cut,
            "parts": [{"file": file, "from": start} for file, (start, _) in zip(files, self.cuts.ranges, strict=True)],
        }
        draft = new_draft(folder) if (folder / MANIFEST).exists() else folder / FIRST_MANIFEST
        with open(draft, "wb") as file:
            take_permissions(folder, draft)
            file.write(json.dumps(stored, ensure_ascii=False, indent=1).encode() + b"\n")
            file.flush()
            disk.sync(file.fileno())
        disk.sync_folder(folder)
        os.replace(draft, folder / MANIFEST)
        disk.sync_folder(folder)


def new_draft(folder: Path) -> Path:
    """A path for a new draft. It is random, so that two tries at one task never write the same file."""
    return folder / f"{_DRAFT_PREFIX}{os.urandom(6).hex()}"


def take_permissions(folder: Path, new_file: Path) -> None:
    """Gives a new file the manifest's permissions, so that a private store stays private."""
    with suppress(FileNotFoundError):
        shutil.copymode(folder / MANIFEST, new_file)


def own_files(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if _is_disposable(path.name) or path.name in (MANIFEST, LOCK)]


def is_listed_beside(path: Path) -> bool:
    """Whether this is a file of a store in parts."""
    return bool(_LISTED.fullmatch(path.name)) and path.with_name(MANIFEST).exists()


def require_room_for_a_store(folder: Path, name: str) -> None:
    """Refuses a folder with files that a first run would delete, or that would be mixed up with its own."""
    names = {path.name for path in folder.iterdir()}
    if FIRST_MANIFEST in names:
        names = {file for file in names if not _is_disposable(file)}
    if MANIFEST not in names and not all(map(disk.is_hidden, names)):
        raise StoreError(f"{name} has files but no {MANIFEST}; a new store in parts needs a new or empty folder")


def sweep(folder: Path, name: str) -> None:
    """Deletes the files that the manifest does not list. Only the writer may.

    If a listed file is missing, the manifest may be an old copy, and the other files the only counts there are.
    """
    listed = Manifest.load(folder, name).files if (folder / MANIFEST).exists() else []
    if all((folder / file).exists() for file in listed):
        for path in sorted(folder.iterdir(), key=lambda path: path.name == FIRST_MANIFEST):
            if _is_disposable(path.name) and path.name not in listed:
                with suppress(OSError):  # Windows keeps a file that is being read. A later write will get it.
                    path.unlink()


def _named(folder: Path, file: str, role: str) -> str:
    if not file.startswith(_DRAFT_PREFIX):
        return file
    name = f"{role}-{file.removeprefix(_DRAFT_PREFIX)}.db"
    os.rename(folder / file, folder / name)
    return name


def _is_disposable(name: str) -> bool:
    return bool(_LISTED.fullmatch(name)) or name.startswith(_DRAFT_PREFIX) or name == FIRST_MANIFEST
