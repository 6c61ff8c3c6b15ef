"""What arrays and dicts share: a quick way to scale them, and the table's way for all else."""

from collections.abc import Collection, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl

from normcli.api.apply import ApplyOptions, application, apply_stats
from normcli.api.rewriting import warner, write_options
from normcli.columns.names import require_usable
from normcli.errors import DataError, message_of
from normcli.formats.frames.reader import FrameReader
from normcli.options import Dtype, ReadOptions
from normcli.serving import RowScaler
from normcli.stats.model import StatsFile

_MOST_LAYOUTS = 64
# The keywords, and the values of `read`, with which a `RowScaler` computes what a table gets.
_QUICK = frozenset(["allow_missing", "as_", "dtype", "ignore", "read", "unseen", "warn"])
_QUICK_READS = (ReadOptions(), ReadOptions(on_invalid="missing"))


class Rows:
    """A stats file in one direction, prepared once for each layout of columns that it meets."""

    label: str  # what errors call the source

    def __init__(self, stats: StatsFile, inverse: bool) -> None:
        self._stats, self._inverse = stats, inverse
        self._prepared: dict[Hashable, tuple[list[Any], RowScaler]] = {}

    def _prepare(
        self, layout: Hashable, columns: Collection[Any], options: ApplyOptions
    ) -> tuple[list[Any], RowScaler]:
        """The columns in the order in which this layout first had them, and their scaler."""
        if options:
            how = application(options, self._inverse)
            write_options(options)  # refuses bad values
            layout = layout, how.allow_missing, *how.stand_ins.items()
        if (known := self._prepared.get(layout)) is None:
            require_usable(names := [str(column) for column in columns], self.label)
            with self._errors_relabelled():
                scaler = RowScaler(self._stats, names, application(options, self._inverse))
            if len(self._prepared) >= _MOST_LAYOUTS:
                self._prepared.clear()
            known = self._prepared[layout] = list(columns), scaler
        return known

    def _quickly(
        self, scaler: RowScaler, rows: Any, dtype: Dtype, options: ApplyOptions, group: int = 0
    ) -> Any:
        """The results for rows of numbers, or None where only a table will do."""
        if options and not (
            options.keys() <= _QUICK and options.get("read", _QUICK_READS[0]) in _QUICK_READS
        ):
            return None
        if (done := scaler.scale_rows(rows, dtype, group)) is None:
            return None
        results, findings = done
        if findings or "warn" in options:
            warner(options)(findings)
        return results

    def _as_table(self, scaler: RowScaler, frame: pl.DataFrame, options: ApplyOptions) -> Any:
        """The same results, by way of a frame and with all its checks."""
        with self._errors_relabelled():
            scaled = apply_stats(self._stats, frame, None, options, inverse=self._inverse)
        columns = [scaled[name].to_numpy() for name in scaler.results]
        return np.column_stack(columns) if columns else np.empty((len(frame), 0))

    @contextmanager
    def _errors_relabelled(self) -> Iterator[None]:
        """Makes errors speak of what the user passed, and not of the frame that it became."""
        try:
            yield
        except DataError as error:
            if not (message := message_of(error)).startswith(FrameReader.label):
                raise
            raise DataError(self._relabelled(message.removeprefix(FrameReader.label))) from None

    def _relabelled(self, rest: str) -> str:
        return self.label + rest
