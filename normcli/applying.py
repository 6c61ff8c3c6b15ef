"""`apply`: a stats file's steps, as a change to a table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from threading import Lock
from typing import Any

import numpy as np
import polars as pl

from normcli.columns.keys import Key, TrainedKeys, describe
from normcli.columns.marks import TRAINING, MarkEvidence
from normcli.columns.names import match, nearest
from normcli.columns.numbers import NumberStyle, parse
from normcli.errors import DataError, Finding, Warn, counted, listed
from normcli.formats.batch import Batch, slot
from normcli.options import ReadOptions, Unseen, WriteOptions, require_choice
from normcli.stats.model import StatsFile
from normcli.steps.on_numpy import evaluate, unrecoverable
from normcli.steps.on_polars import GROUP, stages
from normcli.tables.pipeline import Rewrite, largest_value
from normcli.tables.table import Progress, Table

_NAMED_KEYS = 3


@dataclass(frozen=True, kw_only=True)
class Application:
    inverse: bool = False
    allow_missing: bool = False
    unseen: Unseen = "error"
    write: WriteOptions = field(default_factory=WriteOptions)

    def __post_init__(self) -> None:
        require_choice("unseen", self.unseen, Unseen)


def open_table(
    stats: StatsFile,
    sources: Any,
    options: ReadOptions,
    progress: Progress | None = None,
    *,
    scaled: bool = False,
) -> Table:
    """New data, read with the training data's missing markers and number style."""
    reading = stats.reading
    style = None
    if reading.decimal:
        style = NumberStyle(reading.decimal, reading.thousands, reading.separator)
    if not scaled:  # among scaled values, a marker such as -1 is an ordinary number
        options = replace(options, na=[*reading.na, *options.na])
    marks = MarkEvidence(doubtful=TRAINING if reading.doubtful_points else None)
    return Table(
        sources,
        options,
        style=style,
        marks=marks,
        live=True,
        progress=progress,
    )


def locate(stats: StatsFile, table: Table) -> tuple[dict[str, int], list[int]]:
    """Where the fitted columns that the table has stand in it, and where the group keys do."""
    by = stats.groups.by if stats.groups else []
    wanted = [*by, *stats.numeric]
    found = {name: at for name, at in zip(wanted, match(wanted, table.names)) if at is not None}
    if absent := [name for name in by if name not in found]:
        raise DataError(
            f"{table.label} lacks the --by column {listed(absent)}, so its groups cannot be "
            f"told; {nearest(absent[0], table.names)}"
        )
    keys = [found.pop(name) for name in by]
    return found, keys


def refuse_absent(stats: StatsFile, table: Table, found: dict[str, int], allowed: bool) -> None:
    absent = [name for name in stats.numeric if name not in found]
    if not absent or (allowed and found):
        return
    remedies = [] if allowed else ["pass --allow-missing to skip what is absent"]
    if not found:
        remedies.append("check --separator, --skip-rows and --no-header")
    problem = f"lacks {counted(len(absent), 'fitted column')}: {listed(absent)}"
    taken = set(found.values())
    spare = [name for at, name in enumerate(table.names) if at not in taken]
    near = get_close_matches(absent[0], spare) if found else spare
    seen = f" (it has {listed(near)})" if near else ""
    raise DataError(table.hinted(f"{table.label} {problem}{seen}; {', or '.join(remedies)}"))


class Scaler:
    """Checks each batch on its way into the query, where a row's line is still known."""

    def __init__(self, stats: StatsFile, table: Table, how: Application, warn: Warn) -> None:
        found, self.keys = locate(stats, table)
        refuse_absent(stats, table, found, how.allow_missing)
        self._table, self._how, self._warn = table, how, warn
        columns = {at: stats.columns[name] for name, at in found.items()}
        self._chains = {at: column.chain for at, column in columns.items() if column.steps}
        self._methods = {at: column.method for at, column in columns.items()}
        self.unfitted = [
            at for at, c in columns.items() if not c.summary.count and c.method != "none"
        ]
        self._index = TrainedKeys(stats.groups.keys) if stats.groups else None
        self._safe: dict[int, tuple[float, float]] = {}
        self._counts: Counter[tuple[int, str]] = Counter()
        self._unseen_rows = 0
        self._unseen: list[Key] = []  # the first few in sorted order
        self._lock = Lock()

    def rewrite(self) -> Rewrite:
        chains = {slot(column): chain for column, chain in self._chains.items()}
        return Rewrite(
            sorted(self._chains),
            keys=self.keys,
            inspect=self._inspect,
            stages=stages(chains, self._how.inverse),
            finish=lambda: self._warn(
                [*self._table.findings(), *self._findings(), *self._unseen_findings()]
            ),
        )

    def _inspect(self, batch: Batch) -> None:
        groups = self._number_groups(batch, self._index) if self._index else slice(None)
        for column in self._chains:
            if self._index or not self._extremes_pass(batch, column):
                self._check(batch, column, batch.values(column), groups)
        for column in self.unfitted:
            cells = batch.frame.get_column(slot(column))
            if cells.dtype == pl.String:
                cells = parse(cells, batch.style, self._table.options.na)[0]
            if cells.dtype.is_numeric():
                self._count(column, "empty", cells.cast(pl.Float64).is_finite().sum())

    def _number_groups(self, batch: Batch, index: TrainedKeys) -> Any:
        cells = batch.keys(self.keys)
        groups = index.find(cells)
        if groups.has_nulls() and self._how.unseen == "error":
            row = groups.is_null().arg_true()[0]
            raise DataError(
                f"{batch.place(row)}: the group {describe(cells.row(row))} of "
                f"{listed(self._table.names[key] for key in self.keys)} was not in the training "
                "data; pass --unseen global to scale it with the global statistics"
            )
        if groups.has_nulls():
            new = cells.filter(groups.is_null()).unique().sort(cells.columns).head(_NAMED_KEYS)
            with self._lock:
                self._unseen_rows += groups.null_count()
                self._unseen = sorted({*self._unseen, *new.rows()})[:_NAMED_KEYS]
        groups = groups.fill_null(len(index.keys))
        batch.put([groups.alias(GROUP)])
        return groups.to_numpy()

    def _extremes_pass(self, batch: Batch, column: int) -> bool:
        """Steps are monotonic: if the least and the greatest value are fine, all are."""
        cells = batch.frame.get_column(slot(column))
        low: Any = cells.min()
        high: Any = cells.max()
        safe = self._safe.get(column, (np.inf, -np.inf))
        if low is None or np.isnan(low) or (safe[0] <= low and high <= safe[1]):
            return True
        ends, chain = np.array([min(low, safe[0]), max(high, safe[1])]), self._chains[column]
        results = abs(evaluate(chain, ends, inverse=self._how.inverse))
        fine = np.isfinite(ends) & (results <= largest_value(batch, column, self._how.write))
        if not fine.all() or (self._how.inverse and unrecoverable(chain, ends).any()):
            return False
        self._safe[column] = (ends[0], ends[1])
        return True

    def _check(self, batch: Batch, column: int, x: Any, groups: Any) -> None:
        chain, inverse, method = self._chains[column], self._how.inverse, self._methods[column]
        y = evaluate(chain, x, groups, inverse)
        undefined = np.isnan(y) & ~np.isnan(x)
        if inverse:
            self._count(column, "lossy", (unrecoverable(chain, x, groups) & np.isfinite(y)).sum())
            problem = "has no inverse: it lies on or beyond the limit of what the scaling gives"
            batch.reject(column, undefined, problem, "keep values inside that range")
        else:
            batch.reject(
                column, undefined, f"is outside the domain of {method}", "fit with -m yeo-johnson"
            )
        huge = np.isfinite(x) & (abs(y) > largest_value(batch, column, self._how.write))
        batch.reject(column, huge, "gives a result too large for the output type")
        self._count(column, "infinite", (np.isinf(x) & ~undefined).sum())

    def _count(self, column: int, code: str, count: Any) -> None:
        with self._lock:
            self._counts[column, code] += int(count)

    def _unseen_findings(self) -> list[Finding]:
        message = (
            f"unseen ({counted(self._unseen_rows, 'row')} in groups that the training data lacks, "
            f"such as {', '.join(map(describe, self._unseen))}); they got the global statistics"
        )
        return [Finding("unseen", message)] if self._unseen else []

    def _findings(self) -> Sequence[Finding]:
        texts = {
            "infinite": "in the input); pass --na inf --na=-inf to make them missing",
            "empty": "left unscaled, since the training data had none); fit again",
            "lossy": "at a limit of a clip, a squash or a quantile map); whatever lay beyond "
            "the limit was lost and comes back as the limit",
        }
        return [
            Finding(
                code, f"{code} ({counted(count, 'value')} {texts[code]}", self._table.names[column]
            )
            for (column, code), count in sorted(self._counts.items())
            if count
        ]
