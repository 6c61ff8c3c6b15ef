"""Ranks within groups, for a column that fits in memory."""

import numpy as np

from normcli.arrays import STRIP_CELLS, Floats, Indices
from normcli.scaling.summaries.groups import runs_of


def group_matrices(groups: Indices) -> list[Indices]:
    """Matrices of row numbers with a line for each group, so that one call sorts many groups.

    The groups of a matrix are of about one size, and the shorter are padded with -1.
    """
    order, sizes = runs_of(groups)
    starts, left, matrices = np.cumsum(sizes) - sizes, np.argsort(-sizes, kind="stable"), []
    while len(left):
        longest = sizes[left[0]]
        some = left[: max(1, STRIP_CELLS // longest)]
        some, places = some[4 * sizes[some] > 3 * longest, None], np.arange(longest)
        rows = order.take(starts[some] + places, mode="clip")
        matrices.append(np.where(places < sizes[some], rows, -1))
        left = left[len(some) :]
    return matrices


def rank_in_place(column: Floats, matrices: list[Indices]) -> None:
    """Turn each value into (average rank - 0.5) / n within its group. NaN takes no part.

    The column has one more cell than there are rows, a NaN at which the padding points.
    """
    for rows in matrices:
        values, length = column.take(rows), rows.shape[1]
        missing = np.isnan(values)
        values[missing] = np.inf  # NumPy sorts several times faster without NaN
        order = (values.argsort() + np.arange(0, rows.size, length)[:, None]).ravel()
        rising, is_new = values.take(order), np.ones(rows.size, bool)
        is_new[1:] = rising[1:] != rising[:-1]
        is_new[::length] = True
        starts = np.flatnonzero(is_new)
        ties, (lines, below) = np.diff(starts, append=rows.size), np.divmod(starts, length)
        count = np.maximum(length - missing.sum(axis=1), 1)[lines]
        ranks = (below + np.minimum(below + ties, count)) / 2 / count
        column[rows.take(order)] = ranks.repeat(ties)
        column[rows[missing]] = np.nan
