"""One pass over new data, and what it shows of each column."""

import json
from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from normcli.applying import locate, refuse_absent
from normcli.checking.drift import Judge
from normcli.columns.keys import Key, TrainedKeys, describe
from normcli.errors import DataError, Finding, counted
from normcli.fitting.first_pass import blocks_of, summarise
from normcli.formats.batch import Batch
from normcli.stats.model import StatsFile, Summary, finite_or_none
from normcli.summaries.blocks import Block, block_rows
from normcli.summaries.moments import Floats, Moments
from normcli.summaries.percentiles import Percentiles
from normcli.summaries.sample import Sample, sample_size
from normcli.tables.table import Table

_NAMED_GROUPS = 100
_PICTURE_SAMPLE = 8192


@dataclass
class ColumnCheck:
    """A figure is None where it is undefined."""

    drift: list[str] = field(default_factory=list)  # of: absent, values, missing
    absent: bool = False
    count: int = 0
    mean_shift: float | None = None
    spread_ratio: float | None = None
    psi: float | None = None
    ks: float | None = None
    outside_range: float | None = None
    missing_rate: float | None = None
    missing_change: float | None = None

    def describe(self) -> str:
        if self.absent:
            return "absent from the input; if that is expected, pass --allow-missing"
        figures = []
        if "values" in self.drift:
            figures.append(f"PSI {self.psi:.2f}, KS {self.ks:.2f}")
            if self.mean_shift is not None:
                figures.append(
                    f"mean {self.mean_shift:+.3g} deviations, spread x{self.spread_ratio:.3g}"
                )
            figures.append(f"{self.outside_range:.1%} outside the training range")
        if "missing" in self.drift and self.missing_rate is not None:
            before = self.missing_rate - (self.missing_change or 0)
            figures.append(f"{self.missing_rate:.1%} missing, was {abs(before):.1%}")
        return ", ".join(figures)


@dataclass
class UnseenGroups:
    drift: bool = False
    rows: int = 0
    keys: list[Key] = field(default_factory=list)  # the first few

    def describe(self) -> str:
        return (
            f"{counted(self.rows, 'row')} in groups that the training data lacks, such as "
            f"{describe(self.keys[0])}; apply needs --unseen global for them"
        )


@dataclass
class Check:
    rows: int
    max_psi: float
    columns: dict[str, ColumnCheck]
    unseen_groups: UnseenGroups | None
    warnings: list[Finding]
    tables: dict[str, Percentiles]  # of the new data, for pictures

    def alarms(self) -> list[Finding]:
        found = [
            Finding("drift", c.describe(), name) for name, c in self.columns.items() if c.drift
        ]
        if self.unseen_groups and self.unseen_groups.drift:
            found.append(Finding("drift", self.unseen_groups.describe()))
        return found

    def to_json(self) -> bytes:
        document = {"drift": bool(self.alarms()), **asdict(replace(self, tables={}))}
        del document["tables"]
        return json.dumps(document, indent=2, allow_nan=False).encode() + b"\n"


class _RankCounter:
    """Counts the new values below, and up to, each value of the training percentiles."""

    def __init__(self, summaries: list[Summary]) -> None:
        self._edges = [one.table.values if one.count else np.empty(0) for one in summaries]
        self.counts = [np.zeros((2, len(edges))) for edges in self._edges]

    def measure(self, block: Block, _: Moments) -> list[Any]:
        counts = []
        for which, values in block.strips():
            ordered = np.sort(np.where(np.isinf(values), np.nan, values), axis=1)
            for column, edges in zip(ordered, self._edges[which]):
                counts.append([column.searchsorted(edges), column.searchsorted(edges, "right")])
        return counts

    def add(self, counts: list[Any]) -> None:
        for total, more in zip(self.counts, counts):
            total += more


def check(stats: StatsFile, table: Table, max_psi: float, allow_missing: bool) -> Check:
    """Compare a table with the training data, as the stats file describes that."""
    found, keys = locate(stats, table)
    if not found:
        refuse_absent(stats, table, found, allowed=True)
    summaries, positions = [stats.columns[name].summary for name in found], list(found.values())
    # A column that was empty in training may well be one of text.
    lenient = [at for at, summary in zip(positions, summaries) if not summary.count]
    index = TrainedKeys(stats.groups.keys) if stats.groups else None
    unseen: Counter[Key] = Counter()

    def group_numbers(batch: Batch) -> pl.Series:
        """Rows in groups that training lacked share the number after the last."""
        assert index
        numbers = index.find(cells := batch.keys(keys))
        if len(unseen) < _NAMED_GROUPS:
            new = cells.filter(numbers.is_null())
            unseen.update(new.unique(maintain_order=True).head(_NAMED_GROUPS).rows())
        return numbers.fill_null(len(index.keys))

    length = block_rows(len(found), bool(keys))
    blocks = blocks_of(
        table.read(positions, keys, lenient=lenient),
        positions,
        length,
        group_numbers if index else None,
    )
    ranks = _RankCounter(summaries)
    seen = summarise(
        blocks, Sample(len(found), min(_PICTURE_SAMPLE, sample_size(len(found)))), ranks
    )
    rows, moments, counts, sample = seen.rows, seen.moments, ranks.counts, seen.sample
    strangers = int(seen.groups.rows[len(index.keys) :].sum()) if index else 0
    if not rows:
        raise DataError(f"{table.label}: there are no rows to check")
    for at in lenient:
        table.log.invalid.pop(at, None)

    judge = Judge(max_psi, len(stats.numeric))
    columns = {
        name: ColumnCheck([] if allow_missing else ["absent"], absent=True)
        for name in stats.numeric
    }
    tables, warnings = {}, table.findings()
    for row, (name, values) in enumerate(zip(found, sample.sorted(moments))):
        new = moments[row].settled()
        columns[name] = _compare(summaries[row], stats.rows, new, counts[row], rows, judge)
        if new.count:
            tables[name] = Percentiles.of(values[~np.isnan(values)])
        if new.infinite:
            message = (
                f"infinite ({counted(int(new.infinite), 'value')}); they are counted as missing"
            )
            warnings.append(Finding("infinite", message, name))
    groups = UnseenGroups(False, strangers, list(unseen)[:_NAMED_GROUPS]) if index else None
    if groups and strangers:
        groups.drift = judge.compare(
            np.array([stats.rows, 0.0]), np.array([rows - strangers, strangers])
        )[1]
        if not groups.drift:
            warnings.append(Finding("unseen", f"unseen ({groups.describe()})"))
    return Check(rows, max_psi, columns, groups, warnings, tables)


def _compare(
    train: Summary, train_rows: int, new: Moments, counts: Floats, rows: int, judge: Judge
) -> ColumnCheck:
    count = int(new.count)
    result = ColumnCheck(count=count, missing_rate=1 - count / rows)
    result.missing_change = train.count / train_rows - count / rows
    if count and train.count:
        table, (below, through) = train.table, counts
        with np.errstate(all="ignore"):
            spread = train.moments.std()
            result.mean_shift = finite_or_none((new.mean - train.moments.mean) / spread)
            result.spread_ratio = finite_or_none(new.std() / spread)
        result.ks = float(
            abs(counts / count - np.array([table.below, table.through]) / table.size).max()
        )
        result.outside_range = float(below[0] + count - through[-1]) / count
        result.psi, drifted = judge.values(table, below, through, count)
        result.drift += ["values"] * drifted
    before = np.array([train.count, train_rows - train.count], float)
    now = np.array([count, rows - count], float)
    if judge.compare(before, now)[1] or (not count and judge.beyond_chance(before, now)):
        result.drift.append("missing")
    return result
