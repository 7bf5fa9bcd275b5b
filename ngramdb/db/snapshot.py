"""One state of a store, readable from two threads at once."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue
from typing import TypeVar

from sqlalchemy import Connection

from ngramdb.db import ledger
from ngramdb.parallel import ordered_map
from ngramdb.settings import Budget

Item = TypeVar("Item")
Result = TypeVar("Result")


class Snapshot:
    def __init__(self, connections: list[Connection], budget: Budget) -> None:
        self.budget = budget
        self.settings = ledger.load_settings(connections[0])
        self.state = ledger.load_state(connections[0])
        self.totals = ledger.load_totals(connections[0], self.settings)
        self._size = len(connections)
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
        return ordered_map(function, items, self._size)
