"""Passes over a table on this machine."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from normcli.columns.keys import KeyIndex
from normcli.errors import DataError
from normcli.fitting.blocks import Block, Piece, Spill, block_rows, fold_blocks, into_blocks
from normcli.fitting.group_spill import GroupJob, study_groups
from normcli.fitting.plan import Plan
from normcli.fitting.study import Study
from normcli.formats.batch import Batch
from normcli.methods.linear import robust_levels
from normcli.methods.registry import METHODS
from normcli.summaries.brackets import Tally
from normcli.summaries.groups import GroupMoments
from normcli.summaries.moments import Floats, Moments
from normcli.summaries.sample import Hashes, Sample, sample_size
from normcli.summaries.selection import Guess, M
from normcli.tables.numeric_columns import Evidence, EvidenceCollector, add_evidence
from normcli.tables.table import ReadLog, Table
from normcli.threads import in_order

MOST_GROUPS = 100_000
MOST_GROUP_COLUMNS = 1_000_000
_LEAST_TO_GUESS = 8192  # rows in a block; fewer give brackets too wide to help
_ROWS_PER_FILE = 1 << 40


@dataclass
class Seen:
    """All that the first pass learns."""

    moments: Moments
    sample: Sample
    groups: GroupMoments
    index: KeyIndex
    rows: int = 0
    evidence: dict[int, Evidence] = field(default_factory=dict)
    log: ReadLog = field(default_factory=ReadLog)
    guess: Guess | None = None

    def merge(self, other: "Seen") -> "Seen":
        self.rows += other.rows
        self.moments = self.moments.merge(other.moments)
        self.sample.merge(other.sample)
        other.groups.groups = self.index.numbers(other.index.keys)
        self.check_groups()
        self.groups.merge(other.groups)
        add_evidence(self.evidence, other.evidence)
        self.log.merge(other.log)
        return self

    def check_groups(self) -> None:
        most = min(MOST_GROUPS, MOST_GROUP_COLUMNS // len(self.moments.count))
        if len(self.index.keys) > most:
            raise DataError(
                f"--by makes more than {most:,} groups; the limits are {MOST_GROUPS:,} groups and "
                f"{MOST_GROUP_COLUMNS:,} groups times columns. Is the key a row id?"
            )


class Passes(Protocol):
    """Where the data is: here, or on a cluster."""

    def first(self) -> Seen: ...

    def fold(self, job: Callable[[Floats], M], rows: Sequence[int], /) -> M: ...

    def per_group(self, job: GroupJob) -> list[Study]: ...

    def close(self) -> None: ...


class LocalPasses:
    def __init__(
        self,
        table: Table,
        plan: Plan,
        *,
        spill: bool,
        start: tuple[int, int] | None = None,
        rows: int | None = None,
    ) -> None:
        """`start` is the file and the row at which this table stands in a larger one.

        `rows` is how many an earlier pass found.
        """
        self._table, self._plan, self._start = table, plan, start or (0, 0)
        self._whole = start is None
        self._spill = Spill(plan.revisited) if spill and plan.revisited else None
        self._index = KeyIndex()
        self._rows = rows

    def _blocks(
        self,
        rows: Sequence[int],
        index: KeyIndex | None,
        watch: Callable[[Batch], None] | None = None,
    ) -> Iterator[Block]:
        plan = self._plan
        columns = [plan.positions[row] for row in rows]
        floors = {
            plan.positions[row]: (method, floor)
            for row in rows
            if (method := plan.methods[row]) != "auto"
            and (floor := METHODS[method].floor) is not None
        }

        def check_domains(batch: Batch) -> None:
            for column, (method, floor) in floors.items():
                problem = f"is not above {floor:g}, as {method} needs"
                batch.reject(column, batch.values(column) <= floor, problem, "use -m yeo-johnson")

        def pieces() -> Iterator[Piece]:
            other = [*(plan.keys if index else []), *(plan.choice.watched if watch else [])]
            lenient = [column for column in plan.choice.undecided if column in columns]
            part, row, total = 0, self._start[1], 0
            for batch in self._table.read(columns, other, lenient=lenient, inspect=check_domains):
                if batch.part != part:
                    part, row = batch.part, 0
                groups = index.find_or_add(batch.keys(plan.keys)).to_numpy() if index else None
                if watch:
                    watch(batch)
                first = (self._start[0] + part) * _ROWS_PER_FILE + row
                yield Piece([batch.values(column) for column in columns], first, groups)
                row, total = row + batch.frame.height, total + batch.frame.height
            if self._rows not in (None, total):
                raise DataError(f"{self._table.label}: the input changed while it was being read")
            self._rows = total

        return into_blocks(pieces(), len(rows), block_rows(len(plan.positions), bool(plan.keys)))

    def first(self, limits: Hashes | None = None) -> Seen:
        width, grouped = len(self._plan.positions), bool(self._plan.keys)
        sample = Sample(width, sample_size(width), limits)
        seen = Seen(Moments.empty(width), sample, GroupMoments.empty(width), self._index)
        collector = EvidenceCollector(self._plan.choice)

        def watch(batch: Batch) -> None:
            seen.check_groups()
            collector.add(batch)

        blocks = self._blocks(range(width), self._index if grouped else None, watch)
        if self._whole:
            seen.guess, blocks = _guess(blocks, self._plan)

        def summarise(block: Block) -> tuple[Block, Moments, GroupMoments | None, Tally | None]:
            moments = Moments.of(block.values)
            tally = seen.guess.count(block.values, moments.infinite.any()) if seen.guess else None
            groups = GroupMoments.of(block.values, block.groups) if grouped else None
            return block, moments, groups, tally

        with closing(in_order(summarise, blocks)) as summaries:
            for block, moments, groups, tally in summaries:
                seen.rows += len(block.rows)
                seen.moments = seen.moments.merge(moments)
                sample.add(block.values, block.rows)
                if seen.guess:
                    seen.guess.add(tally)
                if groups:
                    seen.groups.merge(groups)
                if self._spill:
                    self._spill.add(block)
        sample.settle()
        seen.evidence, seen.log = collector.evidence(), self._table.log
        return seen

    def _again(
        self, rows: Sequence[int], index: KeyIndex | None
    ) -> Iterator[tuple[Floats, NDArray[np.int32]]]:
        if self._spill:
            return self._spill.blocks(rows)
        return ((block.values, block.groups) for block in self._blocks(rows, index))

    def fold(self, job: Callable[[Floats], M], rows: Sequence[int], /) -> M:
        return fold_blocks(job, (values for values, _ in self._again(rows, None)))

    def per_group(self, job: GroupJob) -> list[Study]:
        return study_groups(job, self._again(job.rows, KeyIndex(job.keys)))

    def close(self) -> None:
        if self._spill:
            self._spill.close()


def _guess(blocks: Iterator[Block], plan: Plan) -> tuple[Guess | None, Iterator[Block]]:
    ranked = [
        row
        for row in plan.revisited
        if plan.methods[row] != "auto" and METHODS[plan.methods[row]].quantiles
    ]
    if not ranked or block_rows(len(plan.positions)) < _LEAST_TO_GUESS:
        return None, blocks
    head = deque(islice(blocks, 2))
    guess = Guess(np.hstack([block.values for block in head]), ranked, robust_levels(plan.settings))
    return guess, chain((head.popleft() for _ in range(len(head))), blocks)
