"""The passes of a fit, on workers. They send back summaries, samples and brackets."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import methodcaller
from typing import Any

from normcli.arrays import Indices
from normcli.batching import gather
from normcli.errors import option
from normcli.jobs.cluster.client import Workers, connect, shareable
from normcli.jobs.fitting.fit import fit
from normcli.jobs.fitting.group_spill import GroupJob
from normcli.jobs.fitting.passes import FirstPass, LocalPasses
from normcli.jobs.fitting.plan import Plan
from normcli.limits import SIZES
from normcli.options import ReadOptions, Request, require
from normcli.scaling.methods.fits import Fits
from normcli.scaling.methods.method import Method
from normcli.scaling.stats.transform import Transform
from normcli.scaling.summaries.blocks import Block
from normcli.storage.sources import Source
from normcli.tables.chosen_rows import open_chosen
from normcli.tables.inference import with_second_attempt
from normcli.tables.table import Table


@dataclass
class Shard:
    """What one task reads. The shards depend on the files alone, never on the workers."""

    sources: Sequence[Source]
    start: tuple[int, int] = (0, 0)  # its file's number, and its first row there
    rows: int | None = None


def fit_on_cluster(
    address: str, sources: Sequence[Source], request: Request, read: ReadOptions
) -> Transform:
    require(
        request.first is None,
        f"{option('first')} counts rows in their order, which the workers of {option('cluster')} "
        f"do not share; choose the rows with {option('where')}",
    )
    opener = partial(open_chosen, where=request.where)
    lists = dict.fromkeys(request.selectors)
    sources = shareable(sources)

    def attempt(is_second: bool) -> Transform:
        with (
            opener(sources, read, lists=lists, is_second_attempt=is_second) as table,
            connect(address) as workers,
        ):
            return fit(table, request, partial(ClusterPasses, workers, opener))

    return with_second_attempt(sources, attempt)


def _shards(table: Table) -> Iterator[Shard]:
    for number, source in enumerate(table.sources):
        sizes = table.row_groups(source)
        if not sizes:
            yield Shard([source], (number, 0))
        for groups in gather(range(len(sizes)), sizes.__getitem__, SIZES.shard_rows):
            share = replace(source, row_groups=range(groups[0], groups[-1] + 1))
            yield Shard([share], (number, sum(sizes[: groups[0]])))


def _work(
    open_table: Callable[..., Table], plan: Plan, shard: Shard, call: Callable[..., Any]
) -> Any:
    with open_table(shard.sources) as table:
        passes = LocalPasses(table, plan, spill=False, start=shard.start, rows=shard.rows)
        with closing(passes):
            return call(passes)


class ClusterPasses:
    """Runs each pass as a task for each shard, and merges the results in order."""

    in_memory: Block | None = None

    def __init__(
        self, workers: Workers, opener: Callable[..., Table], table: Table, plan: Plan
    ) -> None:
        self._workers, self._sources, self._shards = workers, table.sources, list(_shards(table))
        opener = partial(opener, options=table.options, like=table.outline)
        self._work = partial(_work, opener, plan)

    def _task(self, shard: Shard, method: str, *arguments: Any) -> Callable[[], Any]:
        return partial(self._work, shard, methodcaller(method, *arguments))

    def first(self) -> FirstPass:
        total: FirstPass | None = None
        # Each task is told which rows can still enter the sample, so later ones send little.
        tasks = (
            self._task(shard, "first", total.summaries.sample.limits if total else None)
            for shard in self._shards
        )
        for shard, found in zip(self._shards, self._workers.map(tasks)):
            shard.rows = found.summaries.rows
            total = total.merge(found) if total else found
        assert total
        return total

    def fold(self, job: Callable[[Block], Any], columns: Indices, /) -> Any:
        tasks = (self._task(shard, "fold", job, columns) for shard in self._shards if shard.rows)
        return reduce(lambda total, result: total.merge(result), self._workers.map(tasks))

    def per_group(self, job: GroupJob) -> list[tuple[Method, Fits]]:
        """Each worker reads everything and keeps its share of the groups: no rows are shuffled."""
        everything = Shard(self._sources, rows=sum(shard.rows or 0 for shard in self._shards))
        count = min(self._workers.threads(), len(job.partitions))
        jobs = (replace(job, partitions=job.partitions[first::count]) for first in range(count))
        tasks = (self._task(everything, "per_group", one) for one in jobs)
        return [found for share in self._workers.map(tasks) for found in share]

    def close(self) -> None:
        pass
