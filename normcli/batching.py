"""A stream of batches: looking ahead in it, and resizing it by bytes or to exact row counts."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Generic, TypeVar

T = TypeVar("T")


def peek(items: Iterator[T]) -> tuple[T, Iterator[T]]:
    """The first item, and a stream that still begins with it."""
    first = next(items)
    return first, chain(iter([first]), items)  # a bare list would keep it in memory to the end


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


class RowCutter(Generic[T]):
    """Hands out the rows of some items in runs of exact lengths, wherever the items end."""

    def __init__(self, items: Iterable[T], height: Callable[[T], int]) -> None:
        self._items, self._height = iter(items), height
        self._rest: tuple[T, int] | None = None  # an item, and its first row that is still to go

    def take(self, length: int, or_multiple: bool = False) -> list[tuple[T, slice]]:
        """The next rows, as the items that hold them, each with its share; fewer at the end.

        With `or_multiple`, the run is as many lengths as can be had without reading further.
        """
        run: list[tuple[T, slice]] = []
        filled = 0
        while filled < length:
            item, start = self._rest or (next(self._items, None), 0)
            if item is None:
                break
            height = self._height(item)
            if or_multiple:
                length *= max(1, (filled + height - start) // length)
            stop = min(height, start + length - filled)
            run.append((item, slice(start, stop)))
            filled += stop - start
            self._rest = (item, stop) if stop < height else None
        return run
