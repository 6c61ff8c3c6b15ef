"""`apply`: a stats file's steps, as a change to a table."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from threading import Lock
from typing import Any

import numpy as np
import polars as pl

from normcli.arrays import Indices, strip, strip_slices
from normcli.columns.keys import Key, TrainedKeys, describe
from normcli.columns.marks import TRAINING, MarkEvidence
from normcli.columns.names import match, nearest
from normcli.columns.numbers import parse, placeholders
from normcli.diagnostics.beyond_range import BeyondRangeCounter
from normcli.errors import DataError, Finding, counted, listed, option
from normcli.formats.batch import Batch, slot
from normcli.indicators import Indicators
from normcli.methods.registry import UNSCALED
from normcli.options import ReadOptions, Unseen, require_choice
from normcli.predictions import for_predictions, require_inverse
from normcli.stats.model import Column, Reading, StatsFile
from normcli.steps.on_numpy import evaluate, invert
from normcli.steps.primitives import Step, join
from normcli.tables.forgotten_flags import recalling_layout
from normcli.tables.parsing import as_floats
from normcli.tables.rewrite import BLANK_INFINITIES, Rewrite, Scaled
from normcli.tables.table import Data, Progress, Table

_NAMED_KEYS = 3


@dataclass(frozen=True, kw_only=True)
class Application:
    """The options of `apply` that decide what is computed."""

    inverse: bool = False
    allow_missing: bool = False
    unseen: Unseen = "error"
    stand_ins: Mapping[str, str] = field(default_factory=dict)  # as `for_predictions` takes them

    def __post_init__(self) -> None:
        require_inverse(self.stand_ins, self.inverse)
        require_choice("unseen", self.unseen, Unseen)


def open_table(
    stats: StatsFile,
    data: Data,
    options: ReadOptions,
    progress: Progress | None = None,
    *,
    scaled: bool = False,
) -> AbstractContextManager[Table]:
    """New data, read with the training data's missing markers, number style and units."""
    names = [*stats.by, *stats.numeric] if stats.reading.units else []
    return open_like_training(stats.reading, names, data, options, progress, scaled=scaled)


@contextmanager
def open_like_training(
    reading: Reading,
    names: list[str],
    data: Data,
    options: ReadOptions,
    progress: Progress | None,
    *,
    scaled: bool = False,
) -> Iterator[Table]:
    """`names` are the columns that will be looked for. Those with a unit may hold amounts."""
    if not scaled:  # among scaled values, a marker such as -1 is an ordinary number
        options = replace(options, na=[*reading.na, *options.na])
    marks = MarkEvidence(doubtful=TRAINING if reading.doubtful_points else None)
    with (
        recalling_layout(reading.flags, data, options, scaled),
        Table(
            data, options, style=reading.style, marks=marks, live=True, progress=progress
        ) as table,
    ):
        units = {} if scaled else reading.units
        found = zip(names, match(names, table.names))
        held = {at: units[name] for name, at in found if name in units and at is not None}
        table.expect_amounts(held, trained=True)
        yield table


def locate(stats: StatsFile, table: Table) -> tuple[dict[str, int], list[int]]:
    """Where the fitted columns that the table has stand in it, and where the group keys do."""
    wanted = [*stats.by, *stats.numeric]
    found = {name: at for name, at in zip(wanted, match(wanted, table.names)) if at is not None}
    if absent := [name for name in stats.by if name not in found]:
        raise DataError(
            f"{table.label} lacks the {option('by')} column {listed(absent)}, so its groups "
            f"cannot be told; {nearest(absent[0], table.names)}"
        )
    keys = [found.pop(name) for name in stats.by]
    return found, keys


def refuse_absent(
    stats: StatsFile, table: Table, found: dict[str, int], allowed: bool, inverse: bool = False
) -> None:
    """Fail if the table lacks a required column or, if that is `allowed`, every fitted one."""
    absent = [name for name in (stats.required if found else stats.numeric) if name not in found]
    if not absent or (allowed and found):
        return
    remedies = [] if allowed else [f"pass {option('allow_missing', True)} to skip what is absent"]
    if inverse:
        targets = [name for name, column in stats.numeric.items() if column.target]
        example = option("as_", {"prediction": (targets or absent)[0]})
        remedies.append(f"name a column of predictions, as in {example}")
    if hint := table.first.hint():
        remedies = [*remedies, hint] if found else [hint]
    elif not found:
        remedies.append(
            f"check {option('separator')}, {option('skip_rows')} and {option('header', False)}"
        )
    problem = f"lacks {counted(len(absent), 'fitted column')}: {listed(absent)}"
    taken = set(found.values())
    spare = [name for at, name in enumerate(table.names) if at not in taken]
    near = get_close_matches(absent[0], spare) if found else spare
    seen = f" (it has {listed(near)})" if near else ""
    raise DataError(f"{table.label} {problem}{seen}; {', or '.join(remedies)}")


def lacked_values(column: Column) -> bool:
    """Whether a column was to be scaled, but had no value in the training data."""
    return not (column.summary.count or column.steps) and column.method != UNSCALED


def alike_columns(fitted: Mapping[int, Column], columns: Sequence[int]) -> list[list[int]]:
    """The columns in sets whose steps differ only in their parameters, and so can be joined."""
    alike = defaultdict(list)
    for at in columns:
        fields = (value for step in fitted[at].steps for value in vars(step).values())
        alike[tuple(value for value in fields if isinstance(value, str))].append(at)
    return list(alike.values())


class Scaler(Rewrite):
    """Runs the fitted steps on the columns of a table, or undoes them."""

    infinite_note = f" in the input); pass {BLANK_INFINITIES} to make them missing"

    def __init__(
        self, stats: StatsFile, table: Table, how: Application, earlier: Sequence[Finding] = ()
    ) -> None:
        """The `earlier` findings are reported with those of this run."""
        if how.stand_ins:
            stats = for_predictions(stats, how.stand_ins, table.names)
        found, self.keys = locate(stats, table)
        refuse_absent(stats, table, found, how.allow_missing, how.inverse)
        self.table, self._how = table, how
        self._fitted = {at: stats.columns[name] for name, at in found.items()}
        self.columns = sorted(at for at, column in self._fitted.items() if column.steps)
        self.consulted = [at for at, column in self._fitted.items() if lacked_values(column)]
        self._trained = TrainedKeys(stats.groups.keys) if stats.groups else None
        self._chains = self._joined_chains()
        self._indicators = Indicators(self._fitted, table.names, how.inverse)
        self.added, self.dropped = self._indicators.added, self._indicators.dropped
        self._earlier = [*earlier, *self._indicators.findings]
        self._counts: Counter[tuple[int, str]] = Counter()
        self._beyond_range = BeyondRangeCounter(stats, found)
        self._unseen_rows = 0
        self._unseen: list[Key] = []  # the first few in sorted order
        self._lock = Lock()

    def _joined_chains(self) -> list[tuple[list[int], list[Step]]]:
        """Columns with a chain that has an entry for each of them, or for each group of one."""
        if self._trained:
            return [([at], self._fitted[at].chain) for at in self.columns]
        alike = alike_columns(self._fitted, self.columns)
        return [(some, join([self._fitted[at].steps for at in some])) for some in alike]

    def scale(self, batch: Batch) -> Iterator[Scaled]:
        groups = self._group_numbers(batch, self._trained) if self._trained else None
        if self._how.inverse:
            self._indicators.restore_gaps(batch)
        else:
            self._blank_undefined(batch, groups)
            yield from self._indicators.mark_gaps(batch)
        for columns, chain in self._chains:
            values = batch.floats(columns)
            for which in strip_slices(len(columns), batch.frame.height):
                some, x = columns[which], strip(values, which)
                entries = np.arange(which.start, which.stop)[:, None] if groups is None else groups
                if self._how.inverse:
                    y, lost = invert(chain, x, entries)
                    for line in np.flatnonzero(lost.any(axis=1)):
                        self._count(some[line], "lossy", (lost[line] & np.isfinite(y[line])).sum())
                else:
                    y = evaluate(chain, x, entries)
                    self._beyond_range.add(some, x, groups)
                yield Scaled(some, x, y)
        for column in self.consulted:
            cells = batch.frame.get_column(slot(column))
            if cells.dtype == pl.String:
                cells = parse(cells, batch.style, self.table.options.na)[0]
            if cells.dtype.is_numeric():
                markers = placeholders(self.table.options.na, batch.style).to_list()
                self._count(column, "empty", as_floats(cells, markers).is_finite().sum())

    def _blank_undefined(self, batch: Batch, groups: Indices | None) -> None:
        """Make gaps of the invalid cells that are to be blanked, for a fill or an indicator."""
        for at in self.columns if self.table.options.on_invalid == "missing" else ():
            if (column := self._fitted[at]).indicator or column.fills:
                x = batch.values(at)
                undefined = np.isnan(evaluate(column.chain, x, groups)) & ~np.isnan(x)
                batch.reject(at, undefined, *self.why_undefined(at))

    def _group_numbers(self, batch: Batch, trained: TrainedKeys) -> Indices:
        """Each row's entry in a chain. An unseen group gets the last one, which is global."""
        cells = batch.keys(self.keys)
        groups = trained.find(cells)
        if groups.has_nulls() and self._how.unseen == "error":
            row = groups.is_null().arg_true()[0]
            raise DataError(
                f"{batch.place(row)}: the group {describe(cells.row(row))} of "
                f"{listed(self.table.names[key] for key in self.keys)} was not in the training "
                f"data; pass {option('unseen', 'global')} to scale it with the global statistics"
            )
        if groups.has_nulls():
            new = cells.filter(groups.is_null()).unique().sort(cells.columns).head(_NAMED_KEYS)
            with self._lock:
                self._unseen_rows += groups.null_count()
                self._unseen = sorted({*self._unseen, *new.rows()})[:_NAMED_KEYS]
        return groups.fill_null(len(trained.keys)).to_numpy().astype(np.intp)

    def _count(self, column: int, code: str, count: Any) -> None:
        with self._lock:
            self._counts[column, code] += int(count)

    def why_undefined(self, column: int) -> tuple[str, str]:
        if self._how.inverse:
            problem = "has no inverse: it lies on or beyond the limit of what the scaling gives"
            return problem, "keep values inside that range"
        problem = f"is outside the domain of {self._fitted[column].method}"
        return problem, f"fit with {option('method', 'yeo-johnson')}"

    def findings(self, noticed: list[Finding]) -> list[Finding]:
        texts = {
            "empty": "left unscaled, since the training data had none); fit again",
            "lossy": "at a limit of winsorizing, a clip, a squash or a quantile map); whatever "
            "lay beyond the limit was lost and comes back as the limit",
        }
        own = [
            Finding(code, f"{code} ({counted(count, 'value')} {texts[code]}", self.table.names[at])
            for (at, code), count in sorted(self._counts.items())
            if count
        ]
        if self._unseen:
            message = (
                f"unseen ({counted(self._unseen_rows, 'row')} in groups that the training data "
                f"lacks, such as {', '.join(map(describe, self._unseen))}); they got the global "
                "statistics"
            )
            own.append(Finding("unseen", message))
        return [*self._earlier, *noticed, *own, *self._beyond_range.findings(self.table.names)]
