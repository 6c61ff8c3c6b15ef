"""Work on several cores, with results in order and a bounded amount in memory."""

import math
import os
import queue
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

from normcli.limits import SIZES

T = TypeVar("T")
R = TypeVar("R")


@cache
def _cores() -> int:
    """Those that this process may use. A container's quota may allow fewer than it shows."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        return min(cores or 1, math.ceil(quota / period))
    return cores or 1


def thread_count() -> int:
    """How many threads work side by side. The variable that limits Polars limits these too."""
    asked = os.environ.get("POLARS_MAX_THREADS", "")
    return max(1, min(_cores(), int(asked))) if asked.isdigit() else _cores()


def _room() -> int:
    """The bytes that may be in flight."""
    return SIZES.bytes_per_thread * max(2, thread_count())


def for_each(work: Callable[[T], object], items: Sequence[T]) -> None:
    """Do some work on every item. Each thread takes one run of them, and this one the first.

    Of several errors, that of the earliest item is raised.
    """
    threads = min(thread_count(), max(1, len(items)))
    ends = [len(items) * number // threads for number in range(threads + 1)]

    def run(start: int, stop: int) -> None:
        for item in items[start:stop]:
            work(item)

    with ThreadPoolExecutor(threads) as pool:
        others = pool.map(run, ends[1:-1], ends[2:])
        run(0, ends[1])
        list(others)


def in_order(
    work: Callable[[T], R], items: Iterable[T], size: Callable[[T], int] = lambda _: 0
) -> Generator[R, None, None]:
    """Like `map`. A thread of its own draws the items, so a slow pipe delays no result.

    An item is in flight from the start of its work until the caller asks for the next result.
    Their sizes add up to at most `SIZES.bytes_per_thread` for each thread, unless one is larger.
    """
    threads, room = thread_count(), _room()
    results: queue.SimpleQueue[Future[R] | BaseException | None] = queue.SimpleQueue()
    in_flight: list[int] = []
    changed, abandoned = threading.Condition(), False
    pool = ThreadPoolExecutor(threads)

    def has_room(needed: int) -> bool:
        fits = len(in_flight) < threads + 2 and sum(in_flight) + needed <= room
        return fits or not in_flight or abandoned

    def feed() -> None:
        try:
            for item in items:
                needed = size(item)
                with changed:
                    while not has_room(needed):
                        changed.wait()
                    if abandoned:
                        return
                    in_flight.append(needed)
                results.put(pool.submit(work, item))
                del item
            results.put(None)
        except BaseException as error:
            results.put(error)

    threading.Thread(target=feed, daemon=True).start()
    try:
        while (result := results.get()) is not None:
            if isinstance(result, BaseException):
                raise result
            yield result.result()
            del result
            with changed:
                del in_flight[0]
                changed.notify()
    finally:
        with changed:
            abandoned = True
            changed.notify()
        pool.shutdown(wait=False, cancel_futures=True)


def mapped(work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """`in_order` for items that are at hand. A single one is not worth a thread."""
    return in_order(work, items) if len(items) > 1 else map(work, items)


def prefetch(items: Iterable[T]) -> Iterator[T]:
    """The same items. A thread makes the next one while the caller works on this one."""
    return in_order(lambda item: item, items, lambda _: _room())
