"""The first rows of a result, for a terminal. Nothing is written, and no state is advanced."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from typing import TYPE_CHECKING

import polars as pl

from normcli.errors import Warn
from normcli.options import WriteOptions
from normcli.tables.rewrite import Rewrite
from normcli.tables.runner import changed_frames

if TYPE_CHECKING:
    from rich.console import Console, ConsoleOptions, RenderableType

_ROWS = 10
# A file with fewer cells is read to its end, so that its warnings and stops are seen.
_MOST_CELLS = 2_000_000


class _Abandoned(Exception):
    """Ends a run as a failure would, so that it commits nothing."""


class Preview:
    """An `output` of `apply` or `norm` that keeps the first rows, and can then be printed."""

    def __init__(self) -> None:
        self.head = pl.DataFrame()
        self.changed: list[str] = []
        self.rows: int | None = None  # of the whole result, if the input was read to its end
        self.blank_rows = 0  # at the start, without any result, as while a window fills

    def __fspath__(self) -> str:
        return "-"

    def fill(
        self, start: Callable[[], AbstractContextManager[Rewrite]], write: WriteOptions, warn: Warn
    ) -> None:
        self.blank_rows = 0
        with suppress(_Abandoned), start() as rewrite:
            table, names = rewrite.table, rewrite.output.names()
            # More rows may be a long time coming down a pipe.
            is_piped = any(source.is_pipe for source in table.sources)
            enough = _ROWS if is_piped else max(_ROWS, _MOST_CELLS // len(names))
            scaled = {*map(table.lists.source, rewrite.output.scaled), *rewrite.output.whole_lists}
            self.changed = [names[at] for at in names if at in scaled or at >= len(table.names)]
            self._keep(changed_frames(rewrite, write, warn, whole=True), enough)
            raise _Abandoned

    def _keep(self, frames: Iterator[pl.DataFrame], enough: int) -> None:
        rows = 0
        for frame in frames:
            if rows < _ROWS:
                earlier = [self.head] if rows else []
                self.head = pl.concat([*earlier, frame], how="vertical_relaxed").head(_ROWS)
            if self.blank_rows == rows and self.changed:
                is_blank = frame[self.changed].select(pl.all_horizontal(pl.all().is_null()))
                self.blank_rows += int(is_blank.to_series().cum_min().sum())
            rows += frame.height
            if rows > enough:
                return
        self.rows = rows

    def __rich_console__(
        self, console: "Console", options: "ConsoleOptions"
    ) -> Iterator["RenderableType"]:
        from normcli.jobs.reports.first_rows import first_rows

        head = self.head.head(options.height or _ROWS)
        yield first_rows(head, self.changed, self.rows, options.max_width)
        if self.blank_rows >= head.height > 0:
            yield f"No row up to row {self.blank_rows:,} has a result."
