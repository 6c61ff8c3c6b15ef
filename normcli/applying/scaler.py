"""`apply` on the batches of a table."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import polars as pl

from normcli.applying.layout import Layout
from normcli.applying.unscaled import UnscaledColumns
from normcli.arrays import Columns, Indices, strip, strip_slices
from normcli.columns.keys import TrainedKeys, describe
from normcli.diagnostics.beyond_range import BeyondRangeCounter
from normcli.diagnostics.off_scale import TrainingRanges
from normcli.errors import DataError, Finding, Level, counted, listed, option
from normcli.formats.batch import Batch, slot
from normcli.options.applying import ApplyOptions
from normcli.stats.model import StatsFile
from normcli.steps.kernel import find_faults, mark_gaps, restore_gaps, restore_whole, transform
from normcli.steps.on_numpy import OnNumpy, evaluate
from normcli.steps.primitives import Step, join
from normcli.tables.rewrite import BLANK_INFINITIES, Scaled
from normcli.tables.table import Table
from normcli.tables.tally import EXAMPLES

_UNSEEN = (None, "unseen")


class Scaler(Layout):
    """Runs the fitted steps on the columns of a table, or undoes them."""

    infinite_note = f" in the input); pass {BLANK_INFINITIES} to make them missing"

    def __init__(
        self,
        stats: StatsFile,
        table: Table,
        how: ApplyOptions,
        earlier: Sequence[Finding] = (),
        *,
        only: Collection[str] | None = None,
        in_place: bool = False,
    ) -> None:
        """The `earlier` findings are reported with those of this run.

        `in_place` says that the output will replace the input. `only` is as for `Layout`.
        """
        super().__init__(stats, table, how, only)
        groups = stats.groups if self.keys else None
        self._trained = TrainedKeys(groups.keys, groups.spellings) if groups else None
        self._chains = self._joined_chains()
        self._earlier, self._in_place = [*earlier, *self.absent_indicators()], in_place
        self._beyond_range = BeyondRangeCounter(self.stats, self.found)
        self._unscaled = UnscaledColumns(self)

    def _joined_chains(self) -> list[tuple[list[int], list[Step]]]:
        """Columns with a chain that has an entry for each of them, or for each group of one."""
        if self._trained:
            return [([at], self.fitted[at].chain) for at in self.columns]
        alike = self.alike_columns()
        return [(some, join([self.fitted[at].steps for at in some])) for some in alike]

    def scale(self, batch: Batch) -> Iterator[Scaled]:
        groups = self._group_numbers(batch, self._trained) if self._trained else None
        if self.how.inverse:
            self._restore_gaps(batch)
        else:
            self._blank_undefined(batch, groups)
            yield from self._watch(batch)
        for columns, chain in self._chains:
            values = batch.floats(columns)
            for which in strip_slices(len(columns), batch.frame.height):
                some, x = columns[which], strip(values, which)
                entries = np.arange(which.start, which.stop)[:, None] if groups is None else groups
                with np.errstate(all="ignore"):
                    y, lost = transform(chain, x, OnNumpy(entries), self.how.inverse)
                    if self.how.inverse:
                        whole = np.array([[self.fitted[at].has_whole_numbers] for at in some])
                        y = restore_whole(chain, y, x, OnNumpy(entries), whole)
                for at, cells in () if lost is None else zip(some, lost):
                    self.tally.count((at, "lossy"), cells.sum())
                if not self.how.inverse:
                    self._beyond_range.add(self.tally, some, x, groups)
                yield Scaled(some, x, y)

    def _watch(self, batch: Batch) -> Iterator[Scaled]:
        """Look at the columns that pass unscaled, and mark the gaps of any with an indicator."""
        for columns, values in self._unscaled.read(batch):
            yield from self._note_gaps(columns, values)
        watched = [at for at in {*self.empty, *self.indicators} if self.fitted[at].steps]
        if watched:
            yield from self._note_gaps(watched, batch.floats(watched))

    def _note_gaps(self, columns: list[int], values: Columns) -> Iterator[Scaled]:
        empty = set(self.empty)
        for at, x in zip(columns, values):
            if at in empty:
                self.tally.count((at, "empty"), np.isfinite(x).sum())
        if lines := [line for line, at in enumerate(columns) if at in self.indicators]:
            marks = mark_gaps([values[line] for line in lines])
            yield Scaled([self.indicators[columns[line]] for line in lines], marks, marks)

    def _restore_gaps(self, batch: Batch) -> None:
        restored = []
        for at, indicator in self.indicators.items():
            if not self.fitted[at].steps:  # its gaps were never filled
                continue
            values, odd = restore_gaps(batch.values(at), batch.values(indicator))
            batch.reject(indicator, odd, "is neither 0 nor 1", "mend the indicator")
            restored.append(pl.Series(slot(at), values))
        batch.put(restored)

    def _blank_undefined(self, batch: Batch, groups: Indices | None) -> None:
        """Make gaps of the invalid cells that are to be blanked, for a fill or an indicator."""
        for at in self.columns if self.table.options.on_invalid == "missing" else ():
            if (column := self.fitted[at]).indicator or column.fills:
                x = batch.values(at)
                if faults := find_faults(x, evaluate(column.chain, x, groups)):
                    batch.reject(at, faults.undefined, *self.why_undefined(at))

    def _group_numbers(self, batch: Batch, trained: TrainedKeys) -> Indices:
        """Each row's entry in a chain. An unseen group gets the last one, which is global."""
        cells = batch.keys(self.keys)
        groups = trained.find(cells)
        if groups.has_nulls() and self.how.unseen == "error":
            row = groups.is_null().arg_true()[0]
            raise DataError(
                f"{batch.place(row)}: the group {describe(cells.row(row))} of "
                f"{listed(self.table.names[key] for key in self.keys)} was not in the training "
                f"data; pass {option('unseen', 'global')} to scale it with the global statistics"
            )
        if groups.has_nulls():
            new = cells.filter(groups.is_null()).unique().sort(cells.columns).head(EXAMPLES)
            self.tally.count(_UNSEEN, groups.null_count())
            self.tally.note(_UNSEEN, new.rows())
        return groups.fill_null(len(trained.keys)).to_numpy().astype(np.intp)

    def why_undefined(self, column: int) -> tuple[str, str]:
        if self.how.inverse:
            problem = "has no inverse: it lies beyond the limit of what the scaling gives"
            return problem, "keep values inside that range"
        problem = f"is outside the domain of {self.fitted[column].method}"
        return problem, f"fit with {option('method', 'yeo-johnson')}"

    def judge_input(self) -> list[Finding]:
        if self.how.inverse:  # among scaled values, -99 is an ordinary number
            return []
        training, names = TrainingRanges(self.stats, self.found), self.table.names
        extremes = self.tally.extremes
        level: Level = "stop" if self._in_place else "warning"
        off_scale = training.off_scale(extremes.ranges(), names, level)
        in_flags = self._unscaled.findings()
        return [*extremes.missing_codes(names, training.ranges), *in_flags, *off_scale]

    def findings(self, noticed: list[Finding]) -> list[Finding]:
        texts = {
            "empty": "left unscaled, since the training data had none); fit again",
            "lossy": "at a limit of winsorizing, a clip, a squash or a quantile map); whatever "
            "lay beyond the limit was lost and comes back as the limit",
        }
        own = [
            Finding(code, f"{code} ({counted(count, 'value')} {texts[code]}", self.table.names[at])
            for code in texts
            for at, count in self.tally.by_column(code).items()
        ]
        if unseen := self.tally.examples.get(_UNSEEN):
            rows = counted(self.tally.counts[_UNSEEN], "row")
            message = (
                f"unseen ({rows} in groups that the training data "
                f"lacks, such as {', '.join(map(describe, unseen))}); they got the global "
                "statistics"
            )
            own.append(Finding("unseen", message))
        beyond_range = self._beyond_range.findings(self.tally, self.table.names)
        return [*self._earlier, *noticed, *own, *beyond_range]
