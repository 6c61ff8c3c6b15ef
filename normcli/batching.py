"""The two ways to resize a stream of batches: up to a size in bytes, and to exact row counts."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def gather(items: Iterable[T], size: Callable[[T], int], enough: int) -> Iterator[list[T]]:
    """The items in lists of neighbours. Each list ends as soon as its sizes add up to `enough`."""
    gathered: list[T] = []
    total = 0
    for item in items:
        gathered.append(item)
        total += size(item)
        del item  # it would stay in memory while the next one is read
        if total >= enough:
            yield gathered
            gathered, total = [], 0
    if gathered:
        yield gathered


def recut(
    items: Iterable[T], height: Callable[[T], int], length: int
) -> Iterator[list[tuple[T, slice]]]:
    """The rows of the items in runs of `length`, and then the rest.

    A run is a list of the items that it draws on, each with the rows that it gives.
    """
    run: list[tuple[T, slice]] = []
    filled = 0
    for item in items:
        start, rows = 0, height(item)
        while start < rows:
            stop = min(rows, start + length - filled)
            run.append((item, slice(start, stop)))
            start, filled = stop, filled + stop - start
            if filled == length:
                yield run
                run, filled = [], 0
    if run:
        yield run
