"""One state of a store, readable from several threads at once."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue
from typing import TypeVar

from ngramdb.base.settings import Budget
from ngramdb.base.threads import Pool
from ngramdb.db import ledger, totals
from ngramdb.db.connection import Connection

Item = TypeVar("Item")
Result = TypeVar("Result")


class Snapshot:
    """It owns the threads that read through its connections, so that they end before those close."""

    def __init__(self, connections: list[Connection], budget: Budget) -> None:
        self.budget = budget
        self.settings = ledger.load_settings(connections[0])
        self.state = ledger.load_state(connections[0])
        self.totals = totals.load(connections[0], self.settings)
        self._threads = Pool(len(connections))
        self._idle: SimpleQueue[Connection] = SimpleQueue()
        for connection in connections:
            self._idle.put(connection)

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        connection = self._idle.get()
        try:
            yield connection
        finally:
            self._idle.put(connection)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """On as many threads as there are connections."""
        return self._threads.map(function, items)

    def close(self) -> None:
        self._threads.close()
