"""Reaching a cluster, and running tasks on it in order."""

import hashlib
import logging
import multiprocessing
import os
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import dask.config
from distributed import Client, KilledWorker, LocalCluster
from distributed.client import FutureCancelledError

from normcli.errors import DataError, NormError, UsageError, option
from normcli.options import require
from normcli.storage.output import scratch_folder
from normcli.storage.s3 import is_s3
from normcli.storage.sources import Source
from normcli.threads import MOST_THREADS

T = TypeVar("T")
_CONNECT_SECONDS = 5
_WORKER_SECONDS = 30
_OTHER_NORMCLI = (
    "a worker does not run the same normcli as this machine; install this one on every worker, "
    "and restart them"
)
_NO_MAIN_GUARD = (
    'cluster="local" starts workers that import your script again; put its work under '
    '`if __name__ == "__main__":`, in a file'
)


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
    return path if is_s3(path) else os.path.abspath(path)


class Workers:
    """A connected cluster, as a place to run tasks. `count` is how many can run at once."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self.count = max(1, sum(client.nthreads().values()))

    def map(self, tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
        """Results in order. A task is drawn only shortly before it can run, so few results wait.

        Dask runs a lost worker's tasks again elsewhere, so each must be safe to repeat.
        """
        running: deque[Any] = deque()
        for task in tasks:
            running.append(self._client.submit(_attempt, task, _code_digest(), pure=False))
            if len(running) > self.count:
                yield self._result(running.popleft())
        while running:
            yield self._result(running.popleft())

    @staticmethod
    def _result(future: Any) -> Any:
        try:
            result = future.result()
        except KilledWorker:
            raise DataError(
                "workers keep dying on one task; give them more memory, and see their logs"
            ) from None
        except (FutureCancelledError, OSError) as error:
            raise DataError(f"the cluster was lost: {error}") from None
        if isinstance(result, NormError):
            raise result
        return result


@cache
def _code_digest() -> str:
    """A hash of normcli's source, since two installs from git can share a version number."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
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
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise DataError(
                f"the scheduler at {address} has no workers; start one with dask worker"
            ) from None
        try:
            client.run(_code_digest)  # a worker that lacks this function could not load a task
        except OSError as error:
            raise DataError(f"the cluster was lost: {error}") from None
        except Exception as error:  # Dask does not keep the type of a failure to unpickle
            raise DataError(f"{_OTHER_NORMCLI} ({error})") from None
        yield Workers(client)


@contextmanager
def _local_cluster() -> Iterator[Any]:
    if getattr(multiprocessing.current_process(), "_inheriting", False):
        os._exit(1)  # this is a worker that runs the script again; its parent reports that
    with (
        scratch_folder(tempfile.gettempdir()) as folder,
        dask.config.set({"temporary-directory": folder, "logging.distributed": "critical"}),
    ):
        try:
            cluster = LocalCluster(  # type: ignore[no-untyped-call]
                n_workers=min(max(2, os.cpu_count() or 1), 4 * MOST_THREADS),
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
