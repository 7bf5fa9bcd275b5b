"""Threads. NumPy, Arrow and SQLite release the GIL, so these keep both cores busy."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from threading import Event
from typing import TypeVar

WORKERS = 2

Item = TypeVar("Item")
Result = TypeVar("Result")
Piece = TypeVar("Piece", bound=Sized)


def ordered_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result, None, None]:
    """`map` on threads of its own."""
    source = iter(items)
    pool = ThreadPoolExecutor(WORKERS)
    try:
        yield from map_on(pool, WORKERS, function, source)
    finally:
        pool.shutdown(cancel_futures=True)
        _close(source)


def map_on(
    pool: ThreadPoolExecutor, threads: int, function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """`map`, a few items ahead. Items are drawn on the caller's thread, where Ctrl-C can reach them."""
    if threads == 1:
        yield from map(function, items)
        return
    pending: deque[Future[Result]] = deque()
    for item in items:
        pending.append(pool.submit(copy_context().run, function, item))
        if len(pending) > threads + 1:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


@contextmanager
def running_ahead(pieces: Iterable[Piece], depth: int = 2) -> Iterator[Iterator[Piece]]:
    """Makes pieces on another thread, starting now.

    Empty pieces are dropped, so a long stage can yield them as points at which it may be stopped.
    """
    source = iter(pieces)
    stopped = Event()

    def make() -> Piece | None:
        while not stopped.is_set() and (piece := next(source, None)) is not None:
            if len(piece):
                return piece
        return None

    def drain() -> Iterator[Piece]:
        while (piece := pending.popleft().result()) is not None:
            pending.append(pool.submit(copy_context().run, make))
            yield piece

    pool = ThreadPoolExecutor(1)
    try:
        pending = deque(pool.submit(copy_context().run, make) for _ in range(depth))
        yield drain()
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)
        _close(source)


def _close(source: object) -> None:
    # A traceback would otherwise keep a generator's files, threads and child processes alive.
    if isinstance(source, Generator):
        source.close()
