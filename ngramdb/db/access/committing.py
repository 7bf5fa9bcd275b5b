"""One write transaction, from taking SQLite's lock to leaving the change in the store's own file."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from ngramdb.base.errors import RefusedError, StoreError
from ngramdb.db.access import paths
from ngramdb.db.access.claims import Claim
from ngramdb.db.access.connection import Connection
from ngramdb.db.access.store_file import StoreFile
from ngramdb.db.access.waiting import FOR_A_READER, FOR_A_WRITER, attempts
from ngramdb.db.tables import schema
from ngramdb.files.disk import syncing_ahead
lazy from ngramdb.db.access.upgrade import upgrade

log = logging.getLogger(__name__)

_PAGE_BYTES = 16384
_CACHE_BYTES_FOR_APPENDS = 2**20
_MILLISECONDS_FOR_LOOK_UPS_TO_DRAIN = 25


@contextmanager
def transaction(
    store: StoreFile, name: str, claim: Claim, cache_bytes: int, *, create: bool, is_brief: bool
) -> Iterator[Connection]:
    """Locks the file, and commits the block's changes.

    A brief write shuts readers out for its moment, which takes half the syncs of going to WAL mode and back.
    """
    store.require_lockable(name)
    with store.claims.writing(claim), claim.cleanup as cleanup:
        if not create:
            store.require_file(name)
        paths.lock_for_writing(store.path, name, cleanup)
        staged = cleanup.enter_context(paths.staging(store.path)) if create and not paths.exists(store.path) else None
        connection = store.connect(staged, name, is_new=True) if staged else store.open(name)
        cleanup.callback(store.close, connection)
        if staged:
            claim.connection = connection
            begin_in_private(connection, cache_bytes, is_new=True, has_steps=claim.held_by_caller)
        else:
            _set_up(connection, cache_bytes, is_brief=is_brief)
            _begin_writing(connection, claim, store, is_brief)
        # SQLite keeps its locks on other files than these.
        with nullcontext() if is_brief else syncing_ahead(staged or paths.wal(store.path)):
            yield connection
        _require_transaction(connection)
        if claim.wants_vacuum:  # If we are killed before that, the next write sees to it.
            connection.rows("UPDATE state SET has_traces = 1")
        needs_vacuum = has_traces(connection)
        commit(connection, staged or store.path)
        if claim.must_leave_no_trace:
            _wipe(connection, store, claim)
        elif needs_vacuum:
            _vacuum(connection)
        # Closing does this too, but only for the last to close. A failure here leaves the change safe in the log.
        with suppress(StoreError):
            connection.rows_unless_locked("PRAGMA wal_checkpoint(TRUNCATE)")


@contextmanager
def step(connection: Connection) -> Iterator[Connection]:
    """Makes the block all or nothing, within a larger transaction."""
    _require_transaction(connection)
    connection.rows("SAVEPOINT step")
    try:
        with connection.lock:  # Shows waiting threads that the transaction is at work.
            yield connection
    except BaseException:
        connection.settings = None  # They may be undone with the rest.
        with suppress(StoreError):
            connection.rows("ROLLBACK TO step")
            connection.rows("RELEASE step")
        raise
    connection.change("RELEASE step")


def begin_in_private(connection: Connection, cache_bytes: int, *, is_new: bool, has_steps: bool = False) -> None:
    """Begins to write a file that a failure discards. Only the steps of a caller's transaction need a journal."""
    _set_up(connection, _CACHE_BYTES_FOR_APPENDS if is_new else cache_bytes, is_brief=False)
    if is_new:
        connection.rows(f"PRAGMA page_size = {_PAGE_BYTES}")
    connection.rows(f"PRAGMA journal_mode = {'MEMORY' if has_steps else 'OFF'}")
    connection.is_writing = True
    connection.rows("BEGIN IMMEDIATE")
    (schema.create if is_new else _open_for_our_edits)(connection)


def _set_up(connection: Connection, cache_bytes: int, *, is_brief: bool) -> None:
    # In a rollback journal, a commit is the journal's deletion, and only EXTRA syncs that.
    for pragma in f"synchronous = {'EXTRA' if is_brief else 'FULL'}", "fullfsync = ON", "secure_delete = FAST":
        connection.rows(f"PRAGMA {pragma}")
    connection.limit_cache(cache_bytes)


def _begin_writing(connection: Connection, claim: Claim, store: StoreFile, is_brief: bool) -> None:
    # While SQLite waits it holds new readers off, or a stream of look-ups would never leave a gap.
    connection.rows(f"PRAGMA busy_timeout = {_MILLISECONDS_FOR_LOOK_UPS_TO_DRAIN}")
    is_held_by_a_writer = connection.rows_unless_locked("PRAGMA journal_mode") == [("wal",)]
    for _ in attempts(FOR_A_WRITER if is_held_by_a_writer else FOR_A_READER):
        if not _is_in_place(connection, store.path):
            raise _swapped(connection)
        if _take_lock(connection, is_brief):
            break
        claim.awaits_readers = not is_held_by_a_writer
        store.claims.refuse_waiting_for_own_reader(claim)
    claim.connection, claim.awaits_readers, connection.is_writing = connection, False, True
    _open_for_our_edits(connection)


def _open_for_our_edits(connection: Connection) -> None:
    version = schema.require_known_format(connection)
    schema.stop_watching(connection)
    if version != schema.REVISION:
        with connection:
            upgrade(connection.sqlalchemy)


def _take_lock(connection: Connection, is_brief: bool) -> bool:
    if is_brief:
        return connection.rows_unless_locked("BEGIN EXCLUSIVE") is not None
    mode = connection.rows_unless_locked("PRAGMA journal_mode = WAL")
    if mode is None or connection.rows_unless_locked("BEGIN IMMEDIATE") is None:
        return False
    if connection.rows("PRAGMA journal_mode") != mode:  # A reader that closed just now has switched it back.
        connection.rows("ROLLBACK")
    return connection.in_transaction


def commit(connection: Connection, path: Path) -> None:
    _require_transaction(connection)
    schema.watch_for_edits(connection)
    _require_in_place(connection, path)
    connection.rows("COMMIT")
    _require_in_place(connection, path)


def _require_transaction(connection: Connection) -> None:
    if not connection.in_transaction:
        raise StoreError("an earlier failure undid the whole transaction; start it again")


def _require_in_place(connection: Connection, path: Path) -> None:
    """SQLite finds a log by its name, so ours must be empty before it meets another file there."""
    if not _is_in_place(connection, path):
        with suppress(StoreError):
            if connection.in_transaction:
                connection.rows("ROLLBACK")
            connection.rows_unless_locked("PRAGMA wal_checkpoint(TRUNCATE)")
        raise _swapped(connection)


def _is_in_place(connection: Connection, path: Path) -> bool:
    return paths.are_one_file(connection.stamp, paths.stamp(str(path)))


def _swapped(connection: Connection) -> StoreError:
    return StoreError(f"{connection.name} was moved, replaced or deleted during the write, so nothing was saved there")


def _wipe(connection: Connection, store: StoreFile, claim: Claim) -> None:
    """Old pages stay in the file until the log is played into it, which waits for every reader of the old state."""
    try:
        rewrite(connection)
        for _ in attempts(FOR_A_READER):
            if (rows := connection.rows_unless_locked("PRAGMA wal_checkpoint(TRUNCATE)")) and not rows[0][0]:
                return
            store.claims.refuse_waiting_for_own_reader(claim)
    except (StoreError, RefusedError) as error:
        raise StoreError(f"the change is saved, but the file may still have traces ({error}); run it again") from error


def _vacuum(connection: Connection) -> None:
    try:
        rewrite(connection)
    except StoreError as error:
        log.warning("the change is saved, but what was taken out stays in unused space until the next write: %s", error)


def has_traces(connection: Connection) -> bool:
    return bool(connection.value("SELECT max(has_traces) FROM state"))


def rewrite(connection: Connection) -> None:
    """Clears all unused space. SQLite's `secure_delete` misses the copies that splitting a page leaves."""
    connection.rows("VACUUM")
    connection.rows("UPDATE state SET has_traces = NULL")
