"""What arrays and dicts share: a quick way to scale them, and the table's way for all else."""

from collections.abc import Collection, Hashable
from typing import Any

import numpy as np
import polars as pl

from normcli.api.apply import ApplyKeywords, apply_options, apply_stats
from normcli.api.rewriting import warner, write_options
from normcli.applying.rows import RowScaler
from normcli.columns.names import require_usable
from normcli.formats.frames.reader import StandInFrame
from normcli.options import Dtype, ReadOptions
from normcli.stats.model import StatsFile

_MOST_LAYOUTS = 64
# The keywords, and the values of `read`, with which a `RowScaler` computes what a table gets.
_QUICK = frozenset(["allow_missing", "as_", "dtype", "ignore", "read", "unseen", "warn"])
_QUICK_READS = (ReadOptions(), ReadOptions(on_invalid="missing"))


class Rows:
    """A stats file in one direction, prepared once for each layout of columns that it meets."""

    label: str  # what errors call the source
    has_rows: bool  # whether they also name a row of it

    def __init__(self, stats: StatsFile, inverse: bool) -> None:
        self._stats, self._inverse, self._by = stats, inverse, stats.by
        self._prepared: dict[Hashable, tuple[list[Any], RowScaler]] = {}

    def _prepare(
        self, layout: Hashable, columns: Collection[Any], options: ApplyKeywords
    ) -> tuple[list[Any], RowScaler]:
        """The columns in the order in which this layout first had them, and their scaler."""
        if options:
            how = apply_options(options, self._inverse)
            write_options(options)  # refuses bad values
            layout = layout, how.allow_missing, *how.stand_ins.items()
        if (known := self._prepared.get(layout)) is None:
            require_usable(names := [str(column) for column in columns], self.label)
            empty = self._frame(dict.fromkeys(names, np.empty(0)))
            scaler = RowScaler(self._stats, empty, apply_options(options, self._inverse))
            if len(self._prepared) >= _MOST_LAYOUTS:
                self._prepared.clear()
            known = self._prepared[layout] = list(columns), scaler
        return known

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
        scaled = apply_stats(stats, frame, None, options, inverse=self._inverse)
        results = [scaled[name].to_numpy() for name in scaler.results]
        return np.column_stack(results) if results else np.empty((len(frame), 0))

    def _frame(self, columns: dict[str, Any]) -> pl.DataFrame:
        return StandInFrame.of(columns, self.label, self.has_rows)
