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


def strip_slices(columns: int, rows: int) -> Iterator[slice]:
    """Runs of columns of about `STRIP_CELLS` values: one long column, or many short ones."""
    step = max(1, STRIP_CELLS // max(1, rows))
    return (slice(first, min(first + step, columns)) for first in range(0, columns, step))


def strip(columns: Columns, which: slice) -> Floats:
    """Some of the columns as a matrix. A single column is not copied."""
    some = columns[which]
    return some[0][None] if len(some) == 1 else np.asarray(some)


def grown(array: NDArray[Any], length: int) -> NDArray[Any]:
    """The array, with zeros appended until it is at least this long.

    It grows by an eighth or more, so that growing it again and again takes linear time.
    """
    if length <= len(array):
        return array
    longer = np.zeros((max(length, len(array) * 9 // 8), *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer
