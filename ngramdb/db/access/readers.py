"""One state of a store, readable from several threads at once."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from queue import SimpleQueue

from ngramdb.base.resources import Resources
from ngramdb.base.results import Pruned
from ngramdb.base.threads import Pool
from ngramdb.db.access.connection import Connection
from ngramdb.db.access.parts import Parts
from ngramdb.db.tables import ledger, totals


class FileReader:
    """Reads one file. It owns the threads that use its connections, so that they end before those close."""

    def __init__(self, connections: list[Connection], resources: Resources) -> None:
        self.resources = resources
        self.settings = ledger.load_settings(connections[0])
        self.state = ledger.load_state(connections[0])
        self.totals = totals.load(connections[0], self.settings)
        self._threads = Pool(len(connections))
        self._idle: SimpleQueue[Connection] = SimpleQueue()
        for connection in connections:
            self._idle.put(connection)

    def ngrams(self, order: int | None = None) -> int:
        """Returns how many there are, up to an order."""
        return sum(of_order.types for of_order in self.totals[:order])

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        connection = self._idle.get()
        try:
            yield connection
        finally:
            self._idle.put(connection)

    def map[Item, Result](self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Calls it with each item, on as many threads as there are connections."""
        return self._threads.map(function, items)

    def beside[Result](self, function: Callable[..., Result], *arguments: object) -> Callable[[], Result]:
        """Starts it on a thread, if there is more than one. The result comes from the function that is returned."""
        return (
            self._threads.submit(function, *arguments).result
            if self._threads.size > 1
            else partial(function, *arguments)
        )

    def close(self) -> None:
        self._threads.close()


class StoreReader:
    """Reads all parts of a store, and its records."""

    def __init__(self, readers: list[Parts], resources: Resources) -> None:
        parts = readers[0]
        self.resources, self.cuts, self.is_one_file = resources, parts.cuts, parts.is_one_file
        share = resources.for_one_of(len(parts))
        self.each = [FileReader([reader[part] for reader in readers], share) for part in range(len(parts))]
        self.records = self.each[0] if parts.is_one_file else FileReader([parts.records], share)
        self.settings, self.state = self.records.settings, self.records.state
        self.totals = totals.of_store(parts)

    def pruned(self, order: int) -> Pruned:
        """Returns what pruning took. Shares and scores are of the whole text."""
        with self.records.connection() as connection:
            return totals.load_pruned(connection).get(order, Pruned())

    def close(self) -> None:
        with ExitStack() as cleanup:
            for reader in self.each:
                cleanup.callback(reader.close)
