"""Reaching a cluster, and running tasks on it in order."""

import hashlib
import logging
import multiprocessing
import os
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, wait
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import dask.config
import dask.system
from distributed import Client, KilledWorker, LocalCluster
from distributed.client import ClosedClientError

from normcli.errors import DataError, NormError, UsageError, option
from normcli.limits import SIZES
from normcli.options import require
from normcli.storage.cleanup import temporary_name
from normcli.storage.output import scratch_folder
from normcli.storage.s3 import is_s3
from normcli.storage.sources import Source

T = TypeVar("T")
_CONNECT_SECONDS = 5
_POLL_SECONDS = 0.5
# An adaptive cluster grows only while its scheduler sees several seconds of work for each thread.
_BACKLOG = 16
_OTHER_NORMCLI = (
    "a worker does not run the same normcli as this machine; install this one on every worker, "
    "and restart them"
)
_NO_MAIN_GUARD = (
    'cluster="local" starts workers that import your script again; put its work under '
    '`if __name__ == "__main__":`, in a file'
)
_MOST_LOCAL_WORKERS = 24


def shareable(sources: Sequence[Source]) -> list[Source]:
    """The sources with absolute paths, for workers to open. A pipe is refused."""
    for source in sources:
        problem = f"needs files that its workers can open, not {source.label}"
        require(not source.is_pipe, f"{option('cluster')} {problem}")
    return [
        # Size and time are the same on every machine that mounts a file; its inode need not be.
        replace(source, path=absolute(source.path), version=source.version and source.version[:2])
        for source in sources
    ]


def absolute(path: str) -> str:
    """A path that does not depend on the working folder."""
    return path if is_s3(path) else os.path.abspath(path)


class Workers:
    """A connected cluster, as a place to run tasks. Workers may come and go at any time."""

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._backlog = 1 if address == "local" else _BACKLOG
        self._last_seen = time.monotonic()

    def threads(self) -> int:
        """How many tasks can run at once now, at least 1. Fails once no worker is left for long."""
        if self._client.status != "running":
            raise DataError(f"the cluster was lost: the scheduler at {self._address} has gone")
        with _dask_errors_as_data_errors():
            count: int = sum(self._client.nthreads().values())
        if count:
            self._last_seen = time.monotonic()
        elif time.monotonic() - self._last_seen > SIZES.worker_wait_seconds:
            raise DataError(
                f"the scheduler at {self._address} has had no workers for "
                f"{SIZES.worker_wait_seconds} seconds; start one with dask worker"
            )
        return max(1, count)

    def require_same_code(self) -> None:
        """Wait for a worker, and refuse a cluster whose workers could not load a task."""
        # Waiting with a task makes an adaptive cluster start its first worker.
        with _dask_errors_as_data_errors():
            _result(self._client.submit(int, pure=False), self.threads)
            try:
                self._client.run(_code_digest)
            except OSError:
                raise
            except Exception as error:  # Dask does not keep the type of a failure to unpickle
                raise DataError(f"{_OTHER_NORMCLI} ({error})") from None

    def map(self, tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
        """The tasks' results in order. Only a bounded number are drawn ahead, so few results wait.

        Dask runs a lost worker's tasks again elsewhere, so each must be safe to repeat.
        """
        undrawn, running, finished = iter(tasks), deque[Any](), 0

        def draw() -> None:
            threads = self.threads()
            # The backlog starts small, since the first tasks of a fit have the largest results.
            room = threads + min(1 + finished, self._backlog * threads) - len(running)
            for task in islice(undrawn, max(0, room)):
                running.append(self._client.submit(_attempt, task, _code_digest(), pure=False))

        with _dask_errors_as_data_errors():
            draw()
            while running:
                yield _result(running[0], draw)
                running.popleft()
                finished += 1
                draw()


def _result(future: Any, meanwhile: Callable[[], object]) -> Any:
    """A task's result. `meanwhile` is called now and then until it has come, and may raise."""
    outcome: Future[Any] = Future()

    # On a thread, since a timeout would also break off the transfer of a large result.
    def fetch() -> None:
        try:
            outcome.set_result(future.result())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=fetch, daemon=True).start()
    while not wait([outcome], _POLL_SECONDS).done:
        meanwhile()
    if isinstance(result := outcome.result(), NormError):
        raise result
    return result


@contextmanager
def _dask_errors_as_data_errors() -> Iterator[None]:
    try:
        yield
    except KilledWorker:
        raise DataError(
            "workers keep dying on one task; give them more memory, and see their logs"
        ) from None
    except (CancelledError, ClosedClientError, OSError) as error:
        raise DataError(f"the cluster was lost: {error}") from None


@cache
def _code_digest() -> str:
    """A hash of normcli's source, since two installs from git can share a version number."""
    files = sorted(Path(__file__).parents[2].rglob("*.py"))
    return hashlib.sha256("".join(file.read_text("utf-8") for file in files).encode()).hexdigest()


def _attempt(task: Callable[[], T], digest: str) -> T | NormError:
    """Run a task on a worker. An error of normcli's is returned, so that Dask does not log it."""
    if digest != _code_digest():  # a worker may join at any time
        return DataError(_OTHER_NORMCLI)
    try:
        return task()
    except NormError as error:
        return error


@contextmanager
def connect(address: str) -> Iterator[Workers]:
    """The workers of a Dask scheduler, or of a new cluster on this machine for `local`."""
    with ExitStack() as stack:
        log = logging.getLogger("distributed")
        stack.callback(log.setLevel, log.level)
        log.setLevel(logging.CRITICAL)
        target: Any = address
        if address == "local":
            target = stack.enter_context(_local_cluster())
        try:
            client = stack.enter_context(
                Client(target, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
            )
        except (OSError, ValueError) as error:
            raise DataError(
                f"no Dask scheduler answers at {address} ({error}); "
                f"check it, or pass {option('cluster', 'local')}"
            ) from None
        workers = Workers(client, address)
        workers.require_same_code()
        yield workers


@contextmanager
def _local_cluster() -> Iterator[Any]:
    if getattr(multiprocessing.current_process(), "_inheriting", False):
        os._exit(1)  # this is a worker that runs the script again; its parent reports that
    with (
        scratch_folder(temporary_name(tempfile.gettempdir())) as folder,
        dask.config.set({"temporary-directory": folder, "logging.distributed": "critical"}),
    ):
        try:
            cluster = LocalCluster(  # type: ignore[no-untyped-call]
                n_workers=min(dask.system.cpu_count(), _MOST_LOCAL_WORKERS),
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                silence_logs=logging.CRITICAL,
                memory_limit=None,
            )
        except RuntimeError as error:
            raise UsageError(f"the workers did not start ({error}). {_NO_MAIN_GUARD}") from None
        with cluster:
            yield cluster
