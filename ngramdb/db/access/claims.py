"""Whose turn it is with a store, among the threads and tasks of this process.

SQLite's locks keep the file right. But they cannot tell that a writer is waiting for its own thread, and they let
new readers overtake a waiting writer for ever.
"""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from threading import Thread, current_thread

from ngramdb.base.errors import RefusedError
from ngramdb.db.access.connection import Connection
from ngramdb.db.access.waiting import attempts

STILL_ITERATING = "the store is still being iterated over; finish or close that, or make it a list, first"
_IN_ANOTHER_TRANSACTION = (
    "another store object, task or thread has a transaction open, and may be waiting for this write;"
    " write through the one that opened it, or after it ends"
)
_STALLED_SECONDS = 10
_SECONDS_THAT_READERS_GIVE_WAY = 5

# Tasks, `asyncio.to_thread` and our own helper threads inherit this from the code that started them.
_started_within: ContextVar[Claim | None] = ContextVar("started_within", default=None)


def _current_task() -> object:
    with suppress(KeyError, AttributeError, RuntimeError):  # No event loop is running.
        return sys.modules["asyncio"].current_task()
    return None


@dataclass(eq=False)
class Claim:
    """A write, or a read of more than a moment."""

    holder: object
    """The object through which it was made."""
    held_by_caller: bool = False
    """Whether the library's user decides when it ends, as for an iterator or a `transaction()` block."""
    connection: Connection | None = None
    """Set once it has SQLite's lock."""
    cleanup: ExitStack = field(default_factory=ExitStack)
    awaits_readers: bool = False
    wants_vacuum: bool = False
    must_leave_no_trace: bool = False
    thread: Thread = field(default_factory=current_thread)
    task: object = field(default_factory=_current_task)

    @property
    def is_ours(self) -> bool:
        return self.thread is current_thread() and self.task is _current_task()

    def would_wait_for(self, waiter: Claim) -> bool:
        """Whether this claim cannot end while `waiter` waits. On another thread, the sign is a long idle connection."""
        if self.thread is waiter.thread or self is _started_within.get():
            return True
        connection = self.connection
        if not (self.held_by_caller and self.holder is waiter.holder and connection and connection.lock.acquire(False)):
            return False
        connection.lock.release()
        return time.monotonic() - connection.last_used > _STALLED_SECONDS


@dataclass
class Claims:
    writers: list[Claim] = field(default_factory=list)
    """In order of arrival. The first may write."""
    readers: list[Claim] = field(default_factory=list)

    def transaction_of(self, holder: object) -> Connection | None:
        for claim in self.writers[:1]:
            if claim.holder is holder and claim.held_by_caller and claim.is_ours:
                return claim.connection
        return None

    @contextmanager
    def writing(self, claim: Claim) -> Iterator[None]:
        """Queues the claim, and waits for the earlier writers."""
        outer = _started_within.get()
        with _listed(claim, self.writers):
            for _ in attempts():
                earlier = (queue := self.writers[:])[: queue.index(claim)]
                if any(other.would_wait_for(claim) for other in earlier):
                    raise RefusedError(_IN_ANOTHER_TRANSACTION)
                self.refuse_waiting_for_own_reader(claim)
                if not earlier:
                    break
            try:
                _started_within.set(claim)
                yield
            finally:
                _started_within.set(outer)

    def refuse_waiting_for_own_reader(self, writer: Claim) -> None:
        if any(reader.would_wait_for(writer) for reader in self.readers[:]):
            raise RefusedError(STILL_ITERATING)

    @contextmanager
    def reading(self, claim: Claim) -> Iterator[None]:
        """Lists the claim as a reader. It first gives way for a while to a writer that waits for the readers."""
        if not any(other.thread is claim.thread for other in self.readers + self.writers):
            for _ in attempts(None, _SECONDS_THAT_READERS_GIVE_WAY):
                if not any(writer.awaits_readers for writer in self.writers[:1]):
                    break
        with _listed(claim, self.readers):
            yield


@contextmanager
def _listed(claim: Claim, claims: list[Claim]) -> Iterator[None]:
    try:
        claims.append(claim)
        yield
    finally:
        with suppress(ValueError):  # A forked child has dropped it.
            claims.remove(claim)
