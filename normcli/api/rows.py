"""What arrays and dicts share: a quick way to scale them, and the table's way for all else."""

from collections.abc import Hashable
from typing import Any, Generic, TypeVar

import numpy as np
import polars as pl

from normcli.api.apply import apply_stats
from normcli.api.keywords import ApplyKeywords, apply_options, warner, write_options
from normcli.applying.rows import RowScaler
from normcli.columns.names import require_usable
from normcli.formats.frames.reader import StandInFrame
from normcli.options import Dtype, ReadOptions
from normcli.options.applying import ApplyOptions
from normcli.stats.model import StatsFile

_MOST_LAYOUTS = 64
# The keywords, and the values of `read`, with which a `RowScaler` computes what a table gets.
_QUICK = ApplyKeywords.__optional_keys__ - {"cluster", "precision", "progress", "to"}
_QUICK_READS = (ReadOptions(), ReadOptions(on_invalid="missing"))
_PER_CALL = ("ignore", "progress", "read", "warn")  # nothing is prepared for these
_ARRANGING = ("keep", "only_fitted", "suffix")

Plan = TypeVar("Plan")


class Rows(Generic[Plan]):
    """A stats file in one direction, prepared once for each layout of columns that it meets."""

    label: str  # what errors call the source
    has_rows: bool  # whether they also name a row of it

    def __init__(self, stats: StatsFile, inverse: bool) -> None:
        self._stats, self._inverse = stats, inverse
        self._prepared: dict[Hashable, Plan] = {}

    def _plan(self, layout: Any, how: ApplyOptions) -> Plan:
        """All that can be worked out before the values are known."""
        raise NotImplementedError

    def _prepare(self, key: Hashable, layout: Any, options: ApplyKeywords) -> Plan:
        """The plan for a layout, of which one is kept for each `key` and choice of options."""
        if options:
            key = key, repr([item for item in options.items() if item[0] not in _PER_CALL])
        if (plan := self._prepared.get(key)) is None:
            write_options(options)  # refuses bad values
            plan = self._plan(layout, apply_options(options, self._inverse))
            if len(self._prepared) >= _MOST_LAYOUTS:
                self._prepared.clear()
            self._prepared[key] = plan
        return plan

    def _scaler(self, names: list[str], how: ApplyOptions) -> RowScaler:
        require_usable(names, self.label)
        return RowScaler(self._stats, self._frame(dict.fromkeys(names, np.empty(0))), how)

    def _quickly(
        self, scaler: RowScaler, rows: Any, dtype: Dtype, options: ApplyKeywords, group: int = 0
    ) -> Any:
        """The results for rows of numbers, or None where only a table will do."""
        if options and not (
            options.keys() <= _QUICK and options.get("read", _QUICK_READS[0]) in _QUICK_READS
        ):
            return None
        if (done := scaler.scale_rows(rows, dtype, group)) is None:
            return None
        results, findings = done
        if findings or "warn" in options or "ignore" in options:
            warner(options)(findings)
        return results

    def _as_table(self, scaler: RowScaler, columns: dict[str, Any], options: ApplyKeywords) -> Any:
        """The same results, by way of a frame of these columns and with all its checks."""
        frame, stats = self._frame(columns), self._stats.model_copy(update={"outputs": None})
        plain: Any = {key: value for key, value in options.items() if key not in _ARRANGING}
        scaled = apply_stats(stats, frame, None, plain, inverse=self._inverse)
        results = [scaled[name].to_numpy() for name in scaler.results]
        return np.column_stack(results) if results else np.empty((len(frame), 0))

    def _frame(self, columns: dict[str, Any]) -> pl.DataFrame:
        return StandInFrame.of(columns, self.label, self.has_rows)
