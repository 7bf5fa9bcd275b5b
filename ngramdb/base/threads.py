"""Threads. NumPy, Arrow and SQLite release the GIL, so these keep the cores busy."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from contextlib import closing, contextmanager
from contextvars import copy_context
from queue import SimpleQueue
from threading import RLock, Thread, current_thread
from typing import Any


def finish(cleanup: Callable[[], object]) -> None:
    """Runs a cleanup that may have to wait, and runs it again if Ctrl-C cuts it short."""
    try:
        cleanup()
    except BaseException:
        cleanup()
        raise


class Task[Result]:
    def __init__(self, function: Callable[..., Result], *arguments: Any) -> None:
        self._call: tuple[Any, ...] = (copy_context().run, function, *arguments)
        self._outcome: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()

    def run(self) -> None:
        (function, *arguments), self._call = self._call, ()
        try:
            self._outcome.put((function(*arguments), None))
        except BaseException as error:
            self._outcome.put((None, error))

    def result(self) -> Result:
        """Waits for the task, and returns its result or raises its error. It can be called only once."""
        result, error = self._outcome.get()
        if error is not None:
            raise error
        return result  # type: ignore[no-any-return]


class Pool:
    """A thread pool whose `close` leaves no task running. `ThreadPoolExecutor` may lose a thread to Ctrl-C."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.is_closed = False
        self._tasks: SimpleQueue[Task[Any] | None] = SimpleQueue()
        self._workers: list[tuple[Thread, RLock]] = []

    def submit[Result](self, function: Callable[..., Result], *arguments: Any) -> Task[Result]:
        if self.is_closed:
            raise RuntimeError("the job that these threads worked for has ended")
        if len(self._workers) < self.size:
            busy = RLock()
            self._workers.append((Thread(target=self._work, args=[busy], daemon=True), busy))
            self._workers[-1][0].start()
        task = Task(function, *arguments)
        self._tasks.put(task)
        return task

    def map[Item, Result](self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Maps in order, a few items ahead. Items are drawn on the caller's thread, where Ctrl-C can reach them."""
        if self.size == 1:
            yield from map(function, items)
            return
        pending: deque[Task[Result]] = deque()
        for item in items:
            pending.append(self.submit(function, item))
            if len(pending) > self.size + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def close(self) -> None:
        """Waits for the running tasks, and drops those that have not begun."""
        self.is_closed = True
        finish(self._join)

    def _join(self) -> None:
        for _ in self._workers:
            self._tasks.put(None)
        for thread, busy in self._workers:
            if thread.is_alive() and thread is not current_thread():
                with busy:  # After Ctrl-C, `join` alone may take a running thread for finished.
                    pass
                thread.join()

    def _work(self, busy: RLock) -> None:
        with busy:
            while (task := self._tasks.get()) and not self.is_closed:
                task.run()
                del task


def ordered_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Generator[Result]:
    """`map` on threads of its own."""
    source = iter(items)
    with closing_generator(source), closing(Pool(threads)) as pool:
        yield from pool.map(function, source)


@contextmanager
def running_ahead[Piece: Sized](pieces: Iterable[Piece], depth: int = 2) -> Iterator[Iterator[Piece]]:
    """Makes pieces on another thread, starting now.

    Empty pieces are dropped, so a long stage can yield them as points at which it may be stopped.
    """
    source, pool = iter(pieces), Pool(1)

    def make() -> Piece | None:
        while not pool.is_closed and (piece := next(source, None)) is not None:
            if len(piece):
                return piece
        return None

    def drain() -> Iterator[Piece]:
        while (piece := pending.popleft().result()) is not None:
            pending.append(pool.submit(make))
            yield piece

    with closing_generator(source), closing(pool):
        pending = deque(pool.submit(make) for _ in range(depth))
        yield drain()


@contextmanager
def closing_generator[Item](source: Iterable[Item]) -> Iterator[Iterable[Item]]:
    """Closes a generator after the block. A traceback would keep its files, threads and child processes alive."""
    try:
        yield source
    finally:
        if isinstance(source, Generator):
            source.close()
