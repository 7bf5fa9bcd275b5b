"""What a fork does to open stores.

SQLite notes a file's locks once for the whole process. A child inherits those notes but not the locks, so its own
connections would write unprotected. The child therefore closes what it inherits. It cannot close a write, as that
would roll back the parent's work; so a fork first waits for other threads' writes, and a child that inherits one
all the same may not use that store.
"""

import ctypes
import os
import time
from contextlib import ExitStack
from threading import RLock, get_ident

from ngramdb.db.access.claims import Claim
from ngramdb.db.access.store_file import StoreFile
from ngramdb.db.access.waiting import attempts

_PATIENCE_SECONDS = 5
_held_by_thread: dict[int, ExitStack] = {}


def watch_for_forks() -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_hold_still, after_in_parent=_let_go, after_in_child=_disown)


def _hold_still() -> None:
    """Before a fork: takes the stores' locks, so that no other thread is inside SQLite."""
    held = _held_by_thread[get_ident()] = ExitStack()
    with StoreFile.opening:
        stores = list(StoreFile.by_path.values())
    fork = Claim(holder=None)
    for store in stores:
        store.claims.writers.append(fork)
        held.callback(store.claims.writers.remove, fork)
    for _ in attempts(None, _PATIENCE_SECONDS):
        if all(store.claims.writers[0].thread is fork.thread for store in stores):
            break

    deadline = time.monotonic() + _PATIENCE_SECONDS

    def hold(lock: RLock) -> None:
        if lock.acquire(timeout=max(deadline - time.monotonic(), 0)):
            held.callback(lock.release)

    for store in stores:
        hold(store.look_up_lock)
    hold(StoreFile.opening)
    for store in list(StoreFile.by_path.values()):
        for connection in store.connections[:]:
            hold(connection.lock)


def _let_go() -> None:
    _held_by_thread.pop(get_ident(), ExitStack()).close()


def _disown() -> None:
    _let_go()
    StoreFile.opening = RLock()
    for store in StoreFile.by_path.values():
        for connection in store.connections:
            if not connection.is_writing and connection.lock.acquire(blocking=False):
                connection.close()
                connection.lock.release()
            else:
                connection.abandon()
                store.was_locked_at_fork = True
                _keep_for_ever((store, connection))
        for claim in store.claims.writers:
            _keep_for_ever(claim.cleanup.pop_all())  # It would delete the file that the parent is making.
        store.start_afresh()


def _keep_for_ever(thing: object) -> None:
    """Leaks a reference to the object. Otherwise Python would finalise it when the child exits."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(thing))
