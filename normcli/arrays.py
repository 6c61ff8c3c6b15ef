"""Many numeric columns as arrays, worked through in strips that fit the processor's cache."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
# Equally long columns, with NaN for what is missing. A matrix holds one along each first index.
Columns = list[Floats] | Floats

STRIP_CELLS = 1 << 16
# Threads take turns at the interpreter between calls to NumPy, so each call should last a while.
TILE_CELLS = 1 << 19
_LONG_ROW = 1024  # values


def strip_slices(columns: int, rows: int) -> Iterator[slice]:
    """Runs of columns of about `STRIP_CELLS` values: one long column, or many short ones."""
    step = max(1, STRIP_CELLS // max(1, rows))
    return (slice(first, min(first + step, columns)) for first in range(0, columns, step))


def strip(columns: Columns, which: slice) -> Floats:
    """Some of the columns as a matrix. A single column is not copied."""
    some = columns[which]
    return some[0][None] if len(some) == 1 else np.asarray(some)


def lies_by_rows(lines: Columns) -> bool:
    """Whether several lines lie in memory row by row, as the columns of a usual NumPy array do."""
    return isinstance(lines, np.ndarray) and len(lines) > 1 and lines.strides[0] < lines.strides[1]


def reduced(how: np.ufunc, lines: Floats) -> Floats:
    """Each line reduced to one value, such as its least.

    NumPy is slow over short rows, so several of those are first laid side by side.
    """
    width, height = lines.shape
    side_by_side = min(_LONG_ROW // (width or 1), height // 16)
    if side_by_side < 2 or not (lies_by_rows(lines) and lines.flags.f_contiguous):
        return np.asarray(how.reduce(lines, axis=1))
    whole = height - height % side_by_side
    partial = how.reduce(lines.T[:whole].reshape(-1, side_by_side * width)).reshape(-1, width)
    return np.asarray(how.reduce(np.concatenate([partial, lines.T[whole:]])))


def line_extremes(lines: Floats) -> tuple[Floats, Floats, Any]:
    """The least value, the greatest and the number of values in each line. NaN is a gap."""
    if not lines.shape[1]:
        return np.full(len(lines), np.inf), np.full(len(lines), -np.inf), 0
    low = reduced(np.minimum, lines)
    if not np.count_nonzero(low != low):
        return low, reduced(np.maximum, lines), lines.shape[1]
    low, high = np.fmin(reduced(np.fmin, lines), np.inf), np.fmax(reduced(np.fmax, lines), -np.inf)
    return low, high, reduced(np.add, lines == lines)


def has_fraction(values: Floats) -> NDArray[np.bool_]:
    """Which values lie between two whole numbers. A gap and an infinity do not."""
    return abs(values - np.rint(values)) > 0


def grown(array: NDArray[Any], length: int) -> NDArray[Any]:
    """The array, with zeros appended until it is at least this long.

    It grows by an eighth or more, so that growing it again and again takes linear time.
    """
    if length <= len(array):
        return array
    longer = np.zeros((max(length, len(array) * 9 // 8), *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer
