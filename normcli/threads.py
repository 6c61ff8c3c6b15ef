"""Work on several cores, with results in order and a bounded number in memory."""

import os
import queue
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

import polars as pl

T = TypeVar("T")
R = TypeVar("R")

# Each thread holds a batch or two, so this cap bounds the memory of reading on a large machine.
MOST_THREADS = 6


def in_order(work: Callable[[T], R], items: Iterable[T]) -> Generator[R, None, None]:
    """Like `map`. A thread of its own draws the items, so a slow pipe delays no result."""
    threads = min(pl.thread_pool_size(), os.cpu_count() or 1, MOST_THREADS)
    results: queue.Queue[Future[R] | BaseException | None] = queue.Queue(threads)
    abandoned = threading.Event()
    pool = ThreadPoolExecutor(threads)

    def feed() -> None:
        try:
            for item in items:
                results.put(pool.submit(work, item))
                if abandoned.is_set():
                    return
            results.put(None)
        except BaseException as error:
            results.put(error)

    threading.Thread(target=feed, daemon=True).start()
    try:
        while (result := results.get()) is not None:
            if isinstance(result, BaseException):
                raise result
            yield result.result()
    finally:
        abandoned.set()
        pool.shutdown(wait=False, cancel_futures=True)
        with suppress(queue.Empty):
            while True:
                results.get_nowait()
