"""Fitting each group as if it were a table of its own, in flat memory.

One pass sorts the rows into partitions on disk. A partition holds either many groups that together
fit in memory, or one large group, which is then streamed like any table.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from normcli.arrays import Floats, Indices
from normcli.columns.key_values import Key
from normcli.jobs.fitting.rounds import SummaryBatch
from normcli.limits import SIZES
from normcli.options import MethodSettings
from normcli.scaling.methods.fits import Fits
from normcli.scaling.methods.method import Method
from normcli.scaling.stats.file import KnotBudget
from normcli.scaling.summaries.blocks import Block, block_rows, fold_blocks
from normcli.scaling.summaries.groups import GroupMoments, runs_of
from normcli.scaling.summaries.moments import Moments
from normcli.scaling.summaries.sample import Sample, sample_size
from normcli.scaling.summaries.weights import Sorted, paired
from normcli.storage.scratch import Parked, ScratchFile


@dataclass(frozen=True)
class GroupJob:
    """A fit of some columns within groups.

    Series number `column * number of groups + group` is that column within that group.
    """

    methods: dict[Method, Indices]  # each with its columns of the plan
    settings: MethodSettings
    keys: list[Key]  # in the order in which the input has them
    key_groups: Indices  # the group of each
    groups: GroupMoments
    partitions: list[Indices]  # the groups of each; rows of any other group are passed over
    budget: KnotBudget

    @cached_property
    def columns(self) -> Indices:
        return np.unique(np.concatenate(list(self.methods.values())))

    def moments(self, groups: Indices) -> Moments:
        """Those of some groups, in one column after another."""
        data = self.groups.moments.data[:, self.columns[:, None], groups]
        return Moments(data.reshape(len(data), -1))

    def fit(self, series: SummaryBatch, groups: Indices) -> list[tuple[Method, Fits]]:
        """Fit those series that have values. They stand in the order of `moments`."""
        places = np.arange(len(series.moments.count)).reshape(-1, len(groups))
        filled = {}
        for method, columns in self.methods.items():
            lines = places[self.columns.searchsorted(columns)].reshape(method.pooled, -1)
            filled[method] = lines[:, series.moments.count[lines].any(axis=0)].ravel()
        fits = series.fit({m: lines for m, lines in filled.items() if len(lines)}, self.settings)
        for found in fits.values():
            self.budget.spend(found.steps)
        numbers = (self.columns[:, None] * len(self.groups.rows) + groups).ravel()
        return [(method, found.numbered(numbers)) for method, found in fits.items()]


def partition_groups(sizes: Indices, columns: int) -> list[Indices]:
    """Groups of like size together, as many as fit in memory when padded to the largest."""
    order, partitions = np.argsort(-sizes, kind="stable"), []
    while len(order):
        count = max(1, _capacity(columns) // sizes[order[0]])
        partitions.append(np.sort(order[:count]))
        order = order[count:]
    return partitions


def _capacity(columns: int) -> int:
    return max(SIZES.partition_cells // (columns + 1), 256)


def fit_groups(job: GroupJob, blocks: Iterable[Block]) -> list[tuple[Method, Fits]]:
    """The fits of each partition, for each method."""
    weighted = job.groups.moments.weighted
    width = len(job.columns) + weighted + 1  # a record ends in any weight, and its group
    partition_of, fits = np.full(len(job.groups.rows), len(job.partitions)), []
    for number, groups in enumerate(job.partitions):
        partition_of[groups] = number
    with ScratchFile() as file:
        parked = [
            file.reserve((int(job.groups.rows[its_groups].sum()), width))
            for its_groups in job.partitions
        ]
        filled = [0] * len(parked)
        for block in blocks:
            groups = job.key_groups[block.groups]
            order, counts = runs_of(partition_of[groups])
            ends = [groups] if block.weights is None else [block.weights, groups]
            records = np.vstack([*(x for _, x in block.strips()), *ends]).T.take(order, axis=0)
            for at, piece in enumerate(np.split(records, np.cumsum(counts)[:-1])[: len(parked)]):
                file.write(parked[at].rows(filled[at], filled[at] + len(piece)), piece)
                filled[at] += len(piece)

        for groups, partition in zip(job.partitions, parked):
            moments = job.moments(groups)
            if partition.shape[0] > _capacity(len(job.columns)):
                series = _streamed(file, partition, moments)
            else:
                series = SummaryBatch.of(
                    moments, _sorted_groups(file.read(partition), groups, weighted)
                )
            fits += job.fit(series, groups)
    return fits


def _sorted_groups(records: Floats, groups: Indices, weighted: bool) -> Sorted:
    """An ascending line, padded with NaN, for each column within each group."""
    order, sizes = runs_of(groups.searchsorted(records[:, -1]))
    cells = records[order, :-1].T + 0.0
    cells = paired(cells[:-1], cells[-1]) if weighted else cells
    values = np.full((len(cells), len(groups), sizes.max()), np.nan, cells.dtype)
    values[:, np.arange(sizes.max()) < sizes[:, None]] = cells
    values[np.isinf(values)] = np.nan
    return Sorted.of(values.reshape(-1, sizes.max()))


def _streamed(file: ScratchFile, records: Parked, moments: Moments) -> SummaryBatch:
    """The columns of one group that is too large for memory."""
    width, size = len(moments.count), records.shape[0]

    def blocks() -> Iterator[Block]:
        for first in range(0, size, block_rows(width)):
            rows = range(first, min(first + block_rows(width), size))
            values = file.read(records.rows(rows.start, rows.stop))[:, :-1].T
            block = Block([values], np.arange(rows.start, rows.stop))
            yield block.weighted_by_last() if moments.weighted else block

    def fold(job: Callable[[Block], Any], columns: Indices) -> Any:
        return fold_blocks(job, (block.columns(columns) for block in blocks()))

    sample = Sample(width, sample_size(width))
    for block in blocks():
        sample.add(block)
    return SummaryBatch.of(moments, sample.with_weights(moments), fold)
