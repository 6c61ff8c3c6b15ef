"""Studying each group as if it were a table of its own, in flat memory.

One pass files the rows on disk, on shelves. A shelf holds either many groups that together
fit in memory, or one large group, which is then streamed like any table.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from normcli.columns.keys import Key
from normcli.fitting.blocks import Scratch, block_rows, fold_blocks
from normcli.fitting.study import Study, study
from normcli.options import Settings
from normcli.stats.file import KnotBudget
from normcli.summaries.groups import runs_of
from normcli.summaries.moments import Floats, Moments
from normcli.summaries.sample import Sample, sample_size
from normcli.summaries.selection import M, no_pass

SHELF_CELLS = 1 << 21


@dataclass(frozen=True)
class GroupJob:
    """Rows whose key has a number beyond these groups are ignored."""

    rows: list[int]  # of the plan's blocks
    methods: list[str]
    settings: Settings
    keys: list[Key]  # as they are spelled in the input
    numbers: NDArray[np.intp]  # the group of each
    sizes: NDArray[np.intp]
    moments: Moments  # columns by groups
    budget: KnotBudget


def study_groups(job: GroupJob, blocks: Iterable[tuple[Floats, NDArray[np.int32]]]) -> list[Study]:
    width = len(job.rows) + 1  # a record ends in its group
    capacity = max(SHELF_CELLS // width, 256)
    bounds = _shelve(job.sizes, capacity)
    starts = np.concatenate([[0], np.cumsum(job.sizes)])
    studies: list[Study] = []
    with closing(Scratch()) as file:
        filled = starts[bounds[:-1]]
        for values, spellings in blocks:
            groups = job.numbers[spellings]
            order, sizes = runs_of(groups)
            edges = np.concatenate([[0], np.cumsum(sizes)])[np.minimum(bounds, len(sizes))]
            records = np.vstack([values, groups]).T.take(order[: edges[-1]], axis=0)
            for shelf in np.flatnonzero(np.diff(edges)):
                file.write(records[edges[shelf] : edges[shelf + 1]], int(filled[shelf]) * width * 8)
            filled += np.diff(edges)

        def read(start: int, stop: int) -> Floats:
            return file.read(int(start) * width * 8, (stop - start, width))

        for first, last in pairwise(bounds):
            if job.sizes[first] > capacity:
                studies.append(_study_large(job, first, read, starts[first]))
                continue
            records = read(starts[first], starts[last])
            values = records[np.argsort(records[:, -1], kind="stable"), :-1].T + 0.0
            values[np.isinf(values)] = np.nan
            edges = starts[first : last + 1] - starts[first]
            for group, (start, stop) in enumerate(pairwise(edges), first):
                whole = np.ascontiguousarray(values[:, start:stop])
                whole.sort(axis=1)
                studies.append(
                    study(
                        job.methods, job.moments[:, group], whole, no_pass, job.settings, job.budget
                    )
                )
    return studies


def _shelve(sizes: NDArray[np.intp], capacity: int) -> NDArray[np.intp]:
    """Each shelf's first group, and then the number of groups."""
    bounds, load = [], capacity + 1
    for group, size in enumerate(sizes.tolist()):
        if load + size > capacity:
            bounds.append(group)
            load = 0
        load += size
    return np.array([*bounds, len(sizes)])


def _study_large(
    job: GroupJob, group: int, read: Callable[[int, int], Floats], start: int
) -> Study:
    columns, size = len(job.rows), int(job.sizes[group])
    step = block_rows(columns)

    def blocks(rows: Sequence[int]) -> Iterator[Floats]:
        for top in range(0, size, step):
            records = read(start + top, start + min(top + step, size))
            yield np.ascontiguousarray(records.T[list(rows)])

    def fold(work: Callable[[Floats], M], rows: Sequence[int]) -> M:
        return fold_blocks(work, blocks(rows))

    sample = Sample(columns, sample_size(columns))
    for top, values in zip(range(0, size, step), blocks(range(columns))):
        sample.add(values, np.arange(top, top + values.shape[1]))
    return study(
        job.methods, job.moments[:, group], sample.sorted(), fold, job.settings, job.budget
    )
