"""The connection to a Dask scheduler, and what its workers can take on."""

import logging
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib.metadata import version
from itertools import cycle
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import NamedTemporaryFile
from threading import Event, Thread
from typing import Any
from weakref import WeakSet

import dask.config
from dask.utils import parse_timedelta
from distributed import Client, Future, KilledWorker, as_completed
from distributed.comm import CommClosedError
from distributed.versions import VersionMismatchWarning

from ngramdb.base.errors import ClusterError
from ngramdb.base.resources import Resources

log = logging.getLogger(__name__)

type Pending = Any
"""A Dask future. The result stays on the workers until it is gathered."""

_NO_WORKERS = "waiting for a worker to join the scheduler"
_SECONDS_BETWEEN_LOOKS = 2
_BUFFERS_A_LIMIT = 4
"""A task's buffers get only a share of its thread's memory, as it also holds its inputs, result and words."""


class Workers:
    def __init__(self, client: Client, resources: Resources) -> None:
        self._client, self._progress = client, resources.progress
        self._submitted: WeakSet[Future] = WeakSet()
        if not client.nthreads():
            log.warning(_NO_WORKERS)
            # A cluster that adapts starts a worker only for a task, and keeps one as long as it holds a result.
            self._first_task = self.submit(_itself, value=None)
            self._first_task.result()
        by_address = client.scheduler_info(n_workers=-1)["workers"]
        threads = [(turn, address) for address, worker in by_address.items() for turn in range(worker["nthreads"])]
        self._turns, self.threads = cycle(sorted(threads)), len(threads)
        limited = (worker for worker in by_address.values() if worker["memory_limit"])
        limits = [worker["memory_limit"] // worker["nthreads"] // _BUFFERS_A_LIMIT for worker in limited]
        self.for_a_task = Resources(min([resources.memory, *limits]), most_threads=1)

    def submit(self, function: Callable[..., Any], *pending: Pending, **arguments: Any) -> Pending:
        """`function` is called with the results of the pending ones. Dask does not look into the other arguments."""
        return self._submit(function, pending, arguments)

    def submit_long(self, function: Callable[..., Any], *pending: Pending, **arguments: Any) -> Pending:
        """Suggests the workers in turn. Not knowing that a task is long, Dask would queue it where its inputs are."""
        _, address = next(self._turns)
        return self._submit(function, pending, arguments, workers=[address], allow_other_workers=True)

    def share(self, value: object) -> Pending:
        """Sends a large argument of many tasks once. Unlike data that is scattered, it outlasts any worker."""
        return self.submit(_itself, value=value)

    def gather(self, stage: str, pending: Sequence[Pending]) -> list[Any]:
        """Returns the results, which must be small. The first failure ends the wait."""
        self._progress(stage, 0, len(pending))
        for done, future in enumerate(as_completed(pending, loop=self._client.loop), 1):
            if future.status != "finished":
                future.result()
            self._progress(stage, done, len(pending))
        return list(self._client.gather(list(pending)))

    def require_same_release(self) -> None:
        ours = version("ngramdb")
        for address, theirs in self._client.run(version, "ngramdb", on_error="return").items():
            if theirs != ours:
                raise ClusterError(f"every worker needs ngramdb {ours}, and {address} answers: {theirs}")

    def require_shared(self, folder: Path, files: Sequence[str]) -> None:
        """Checks that all workers see these, so that a run does not find out at its end that it cannot be saved."""
        with NamedTemporaryFile(dir=folder, prefix=".ngramdb-probe-") as probe:
            for path, shown in (probe.name, str(folder)), *((file, file) for file in files):
                for address, is_seen in self._client.run(os.path.exists, path).items():
                    if not is_seen:
                        raise ClusterError(f"the worker {address} does not see {shown}; use a folder that all share")

    def cancel(self) -> None:
        if self._client.status == "running":
            self._client.cancel(list(self._submitted))

    def _submit(
        self, function: Callable[..., Any], pending: Sequence[Pending], arguments: dict[str, Any], **options: Any
    ) -> Pending:
        key = f"ngramdb_{function.__name__}-{os.urandom(16).hex()}"
        self._submitted.add(future := self._client.submit(partial(function, **arguments), *pending, key=key, **options))
        return future


@contextmanager
def connected(cluster: str | Client, resources: Resources) -> Iterator[Workers]:
    """Connects to a scheduler. A client that is given stays open."""
    with ExitStack() as cleanup:
        client = cluster if isinstance(cluster, Client) else cleanup.enter_context(_connect(cluster))
        try:
            workers = Workers(client, resources)
            cleanup.callback(workers.cancel)
            workers.require_same_release()
            cleanup.callback((has_ended := Event()).set)
            Thread(target=_watch_for_workers, args=[client, has_ended], daemon=True).start()
            yield workers
        except KilledWorker as error:
            raise ClusterError(
                "worker after worker has died over the same task, as a rule for lack of memory; give each thread more,"
                " or use a lower --memory; nothing was added"
            ) from error
        except (CancelledError, CommClosedError) as error:
            raise ClusterError("the scheduler is gone, or has cancelled the run; nothing was added") from error


def _watch_for_workers(client: Client, has_ended: Event) -> None:
    """Warns when the last one is gone. Dask would wait for new ones without a word."""
    had_some = True
    with suppress(Exception):  # The run itself finds out if the scheduler is gone.
        while not has_ended.wait(_SECONDS_BETWEEN_LOOKS):
            has_some = bool(client.nthreads())
            if had_some and not has_some:
                log.warning("all workers are gone; %s", _NO_WORKERS)
            had_some = has_some


def _connect(address: str) -> Client:
    """Connects on a thread, since Dask's own timeout does not cover a port that answers but is not a scheduler's."""
    outcome: SimpleQueue[Client | Exception] = SimpleQueue()

    def connect() -> None:
        try:
            outcome.put(Client(address, set_as_default=False))
        except Exception as error:
            outcome.put(error)

    warnings.simplefilter("ignore", VersionMismatchWarning)  # The command hides pandas, which the workers may have.
    Thread(target=connect, daemon=True).start()
    with suppress(Empty):
        found = outcome.get(timeout=1 + parse_timedelta(dask.config.get("distributed.comm.timeouts.connect")))
        if isinstance(found, Client):
            return found
    raise ClusterError(f"no Dask scheduler answers at {address}; 'dask scheduler' starts one, and shows its address")


def _itself(value: object) -> object:
    return value
