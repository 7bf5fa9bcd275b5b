"""One write to a store in parts: drafts of the parts that change, and then a new manifest, which commits them all."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Protocol

from ngramdb.base.cuts import Cut, Cuts, Sample
from ngramdb.base.errors import StoreError, explaining_os_errors
from ngramdb.base.resources import Resources
from ngramdb.db.access import paths
from ngramdb.db.access.claims import Claim
from ngramdb.db.access.connection import Connection
from ngramdb.db.access.lock_file import hold_lock
from ngramdb.db.access.parts import FolderParts
from ngramdb.db.access.store_file import StoreFile
from ngramdb.db.folder import manifest
from ngramdb.db.folder.draft import Draft
from ngramdb.db.folder.manifest import FIRST_MANIFEST, LOCK, MANIFEST, Manifest
from ngramdb.db.tables import ledger, totals
from ngramdb.db.tables.schema import ROOT
from ngramdb.db.trie import lookup
from ngramdb.files import disk

_MOST_TIMES_THE_MEAN = 2
_GROWTH_BEFORE_ANOTHER_TRY = 1.25
"""Where even cuts were not possible, they are tried again only once the largest part has grown so much."""
_AFTER_ALL_WORDS = ("\U0010ffff",)
_NO_FILE = ""
"""In place of the name of a part that is empty so far."""


class Addend(Protocol):
    """Counts that can write themselves to the parts, from this process or from a cluster's workers."""

    def samples(self, parts: int) -> Iterable[Sample]: ...

    def write_to(self, parts: Rewrite) -> None: ...

    def all_in(self, parts: Rewrite) -> AbstractContextManager[Addend]:
        """Takes all that the parts hold, to be written again in the same way."""


class Rewrite(FolderParts):
    """The parts during a write. `manifest` is the one that will be committed, as far as it is known."""

    def __init__(self, store: StoreFile, name: str, resources: Resources, new_parts: int, cleanup: ExitStack) -> None:
        self._store, self._resources, self._new_parts = store, resources, new_parts
        self._drafts: dict[int | None, Draft] = {}
        self._readers: list[Connection] = []
        cleanup.callback(self._close)
        super().__init__(store.path, name, self._connect_to_read)

    def __getitem__(self, part: int) -> Connection:
        """A part that has no file yet is begun, so that there is something to read."""
        has_a_file = part not in self._drafts and self.manifest.parts[part]
        return super().__getitem__(part) if has_a_file else self.to_write(part)

    @property
    def filled(self) -> list[int]:
        return [part for part, file in enumerate(self.manifest.parts) if file or part in self._drafts]

    def to_write(self, part: int) -> Connection:
        if part not in self._drafts:
            if self.manifest.parts[part]:
                self._store.drop(super().__getitem__(part))  # Opening refuses a file that is missing, or is no store.
            self._opened[part] = self._draft(part, self.manifest.parts[part])
        return self._opened[part]

    def add_evenly(self, addend: Addend) -> None:
        """Adds counts. The first ones choose the cuts, and later ones may make new cuts necessary."""
        if not totals.ngrams_in(self):
            self._cut_and_fill(addend)
            return
        addend.write_to(self)
        sizes = self._sizes()
        is_uneven = max(sizes) > _MOST_TIMES_THE_MEAN * sum(sizes) / len(sizes)
        if is_uneven and max(sizes) > _GROWTH_BEFORE_ANOTHER_TRY * self.manifest.largest_when_cut:
            with addend.all_in(self) as everything:
                self._cut_and_fill(everything)

    def _cut_and_fill(self, addend: Addend) -> None:
        cuts = Cuts.even(addend.samples(len(self)), len(self))
        self.make_empty()
        self.cuts = cuts
        addend.write_to(self)
        self.manifest = self.manifest._replace(cuts=cuts, largest_when_cut=max(self._sizes()))

    def make_empty(self) -> None:
        for part in range(len(self)):
            self.replace(part, _NO_FILE)
        self.cuts = Cuts.even([], len(self))
        self.manifest = self.manifest._replace(cuts=self.cuts, largest_when_cut=0)

    def file_of(self, part: int) -> str:
        """Returns the name of a file in the folder that has all that the part has by now; none for an empty one."""
        if part in self._drafts:
            self.replace(part, self._drafts[part].deliver(self.folder))
        return self.manifest.parts[part]

    def replace(self, part: int, file: str) -> None:
        """Replaces a part by a file that has been delivered to the folder."""
        if draft := self._drafts.pop(part, None):
            draft.close()
        self._opened.pop(part, None)
        self.manifest.parts[part] = file

    def commit(self, *, vacuum: bool) -> None:
        def deliver(part: int) -> None:
            if part in self._drafts or not self.manifest.parts[part]:
                self.to_write(part)
                self.replace(part, self._drafts[part].deliver(self.folder, vacuum=vacuum))

        if vacuum:
            self._move_cuts_off_lost_words()
        self.map(deliver, self._resources)
        delivered = self.manifest._replace(records=self._drafts[None].deliver(self.folder, vacuum=vacuum))
        self._close()
        if self.is_outdated or not all((self.folder / file).exists() for file in delivered.files):
            raise StoreError(f"{self.name} was changed by another program during the write, so nothing was saved")
        with explaining_os_errors(f"write to {self.name}"):
            delivered.commit(self.folder)

    def _move_cuts_off_lost_words(self) -> None:
        """The manifest spells the cuts out, so it would keep a word that was taken out."""
        starts, next_start = list(self.cuts.starts), None
        for part in reversed(range(1, len(self))):
            old = starts[part - 1]
            if any(word and lookup.word_id(self[part], word) is None for word in old):
                starts[part - 1] = _first_words_in(self[part], old) or next_start or max(old, _AFTER_ALL_WORDS)
            next_start = starts[part - 1]
        self.cuts = Cuts(tuple(starts))
        self.manifest = self.manifest._replace(cuts=self.cuts)

    def _sizes(self) -> list[int]:
        settings = ledger.load_settings(self.records)
        sizes = [sum(of_order.types for of_order in totals.load(self[part], settings)) for part in self.filled]
        return sizes + [0] * (len(self) - len(sizes))

    def _load_manifest(self) -> Manifest:
        if self._new_parts and not paths.exists(self.folder):
            return Manifest(_NO_FILE, [_NO_FILE] * self._new_parts, Cuts.even([], self._new_parts), 0)
        return super()._load_manifest()

    def _open_records(self) -> Connection:
        if self.manifest.records:
            super()._open_records()
        return self._draft(None, self.manifest.records)

    def _draft(self, part: int | None, base: str) -> Connection:
        settings = None if part is None else ledger.load_settings(self.records)
        base_path, cache_bytes = (
            self.folder / base if base else None,
            self._resources.cache_bytes // len(self.manifest.parts),
        )
        scratch = self._resources.scratch or self.folder
        self._drafts[part] = Draft(self._store, self.name, base_path, scratch, cache_bytes, settings)
        return self._drafts[part].connection

    def _connect_to_read(self, path: Path, name: str) -> Connection:
        self._readers.append(connection := self._store.connect(path, name))
        return connection

    def _close(self) -> None:
        with ExitStack() as cleanup:
            for draft in self._drafts.values():
                cleanup.callback(draft.close)
            for connection in self._readers:
                cleanup.callback(self._store.drop, connection)


@contextmanager
def rewriting(store: StoreFile, name: str, claim: Claim, resources: Resources, new_parts: int) -> Iterator[Rewrite]:
    """Locks the folder, and commits the block's changes. With `new_parts`, it may make the store."""
    folder = store.path
    store.require_lockable(name)
    with store.claims.writing(claim), claim.cleanup as cleanup:
        with explaining_os_errors(f"write to {name}"):
            _lock_folder(folder, cleanup)
            manifest.require_room_for_a_store(folder, name)
            manifest.sweep(folder, name)
            cleanup.callback(_sweep_if_possible, folder, name)
            if not paths.exists(folder):
                (folder / FIRST_MANIFEST).touch()
        rewrite = Rewrite(store, name, resources, new_parts, cleanup)
        claim.connection = rewrite.records
        yield rewrite
        rewrite.commit(vacuum=claim.wants_vacuum)
        store.close_idle_connections()  # A file that is open keeps its room on the disk.


def _first_words_in(part: Connection, start: Cut) -> Cut | None:
    """Returns the latest cut that leaves all of its n-grams in the part."""
    first_child = (
        "SELECT word, nodes.id FROM nodes JOIN vocab ON vocab.id = word_id WHERE parent_id = ? ORDER BY word LIMIT 1"
    )
    if not (first := part.rows(first_child, (ROOT,))):
        return None
    ((word, node_id),) = first
    if (word,) >= start:
        return (word,)
    second = part.rows(first_child, (node_id,))  # The word is divided, and its own count is in an earlier part.
    return (word, second[0][0]) if second else start


def _lock_folder(folder: Path, cleanup: ExitStack) -> None:
    """A first writer that fails takes its new folder away again, even while others wait in it."""
    while True:
        if not folder.exists():
            folder.mkdir(exist_ok=True)
            disk.sync_folder(folder.parent)
            cleanup.callback(_remove_if_empty, folder)
        try:
            return hold_lock(folder / LOCK, cleanup, folder / MANIFEST)
        except OSError as error:
            if folder.exists() and not isinstance(error, FileNotFoundError):
                raise


def _sweep_if_possible(folder: Path, name: str) -> None:
    with suppress(OSError, StoreError):
        manifest.sweep(folder, name)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
