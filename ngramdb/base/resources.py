"""What a job may use, and the sizes of buffers and thread pools that follow from it."""

import os
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path

from ngramdb.base.errors import SettingsError
from ngramdb.base.threads import ordered_map

type Progress = Callable[[str, float, float | None], None]
"""Called with a stage, the work done, and the stage's total where that is known."""

DEFAULT_MEMORY = 2**30
_MEMORY_A_THREAD = 96 * 2**20
"""What a thread needs when its buffers are at their caps. Less memory shrinks the buffers of two threads."""


def no_progress(stage: str, done: float, total: float | None) -> None:
    pass


@dataclass(frozen=True)
class Resources:
    """A job's memory, threads and progress callback. Buffer sizes are capped where larger stops being faster.

    No size depends on the number of threads. So fractional counts are always added in the same order, and results are
    the same bytes on any machine.
    """

    memory: int = DEFAULT_MEMORY
    most_threads: int | None = None
    """By default, one for each processor that this process may use."""
    progress: Progress = no_progress
    scratch: Path | None = None
    """A local folder for SQLite to write in, where a store's own folder is on the network."""
    most_block_bytes: int = 2**21

    def __post_init__(self) -> None:
        if self.most_threads is not None and not (isinstance(self.most_threads, Integral) and self.most_threads >= 1):
            raise SettingsError(f"the number of threads must be at least 1, not {self.most_threads!r}")

    def __reduce__(self) -> tuple[type[Resources], tuple[int, int | None]]:
        """Pickles only the memory and the threads. The progress callback stays in its own process."""
        return Resources, (self.memory, self.most_threads)

    @property
    def threads(self) -> int:
        return int(min(self.most_threads or _processors(), max(2, self.memory // _MEMORY_A_THREAD)))

    def for_one_of(self, readers: int) -> Resources:
        """The share of one of several stores or parts that are read side by side."""
        return replace(self, memory=min(self.memory, self.memory * 8 // readers))

    def for_a_model(self) -> Resources:
        """With smaller blocks, since reading a model or scoring makes more arrays of a block than counting does."""
        return replace(self, most_block_bytes=2**20)

    def map[Item, Result](self, function: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result]:
        return ordered_map(function, items, self.threads)

    @property
    def block_bytes(self) -> int:
        """How much text is split at once."""
        return self._share(320, cap=self.most_block_bytes)

    @property
    def word_list_bytes(self) -> int:
        """How much of blocks' word lists may wait to be merged into one."""
        return self._share(16, cap=2**28)

    @property
    def spool_bytes(self) -> int:
        """What one spool keeps in memory before it goes to disk."""
        return self._share(10, cap=2**40)

    @property
    def output_bytes(self) -> int:
        """How much output is put together at once."""
        return self._share(64, cap=2**24)

    @property
    def cache_bytes(self) -> int:
        """SQLite's page cache in a write."""
        return self._share(32, cap=2**28)

    def batch_rows(self, order: int) -> int:
        """How many windows are added up into one batch."""
        return self._share(1024 + 512 * order, cap=2**17)

    @property
    def batch_nodes(self) -> int:
        """How many nodes are read from a store or a file at once."""
        return self._share(8192, cap=2**17)

    @property
    def column_bytes(self) -> int:
        """How much of a model's columns stays in memory."""
        return self.memory // 4

    @property
    def piece_rows(self) -> int:
        """How many n-grams of one order a thread works on at once."""
        return self._share(2048, cap=2**17)

    @property
    def shard_rows(self) -> int:
        """How many n-grams of a model are at hand at once, for longer ones to find their suffixes among."""
        return self._share(96, cap=2**30)

    def _share(self, divisor: int, cap: int) -> int:
        return max(1, min(self.memory // divisor, cap))


def _processors() -> int:
    return os.process_cpu_count() or 1
