"""What `Stats.check` does, and the result that it returns."""

import json
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from normcli.errors import Progress, needs_extra
from normcli.findings import Ignore
from normcli.jobs.applying.reading import open_table
from normcli.jobs.checking.check import check
from normcli.jobs.checking.results import Check
from normcli.limits import SIZES
from normcli.options import ReadOptions
from normcli.options.applying import CheckOptions
from normcli.scaling.stats.model import StatsFile
from normcli.scaling.stats.transform import Transform
from normcli.tables.formats.frames.conversion import as_sources, to_polars
from normcli.tables.table import Data, rereadable

if TYPE_CHECKING:
    from rich.console import RenderableType


class CheckResult:
    """How new data compares with the training data. Print it to see a table.

    The attributes are the keys of `normcli check --json`, and `alarms`, which has a `Finding`
    for each thing that drifted.
    """

    def __init__(self, stats: StatsFile, found: Check) -> None:
        self._stats, self._found = stats, found
        self.alarms = found.alarms()
        self.drift = bool(self.alarms)
        self.rows = found.rows
        self.max_psi = found.max_psi
        self.columns = found.columns
        self.unseen_groups = found.unseen_groups
        self.warnings = found.warnings

    def __bool__(self) -> bool:
        raise TypeError("a CheckResult is neither true nor false; test its drift attribute")

    def __repr__(self) -> str:
        from normcli.jobs.reports.terminal import plain_text

        return "\n".join([plain_text(self), *(f"drift: {alarm}" for alarm in self.alarms)])

    def __rich__(self) -> "RenderableType":
        from normcli.jobs.reports.terminal import check_table

        return check_table(self._found)

    def to_json(self) -> str:
        """The text that `normcli check --json` prints."""
        return self._found.to_json().decode()

    def to_dict(self) -> dict[str, Any]:
        """The content of `to_json`, as plain dicts, lists and numbers.

        >>> stats.check(train).to_dict()["columns"]["age"]["mean_shift"]
        0.0
        """
        return dict(json.loads(self.to_json()))

    def to_html(self) -> str:
        """A self-contained page that pictures both sets of data. It needs the `report` extra."""
        with needs_extra("report"):
            from normcli.jobs.reports.page import check_page
        return check_page(self._stats, self._found)


def check_source(
    transform: Transform,
    source: Any,
    options: CheckOptions,
    ignore: Ignore,
    read: ReadOptions,
    progress: Progress | None,
) -> CheckResult:
    """Read paths or a frame once, and compare them with the training data."""
    stats = transform.file
    stats.require_statistics("check for drift")
    used = [*stats.by, *stats.lists, *stats.numeric, *filter(None, [stats.weights])]
    data: Data = as_sources(source) or to_polars(source, used, stats.by)
    # Only nested lists, which get passes of their own, need a pipe to be read again.
    kept = rereadable(data, SIZES.pipe_copy_bytes) if stats.lists else nullcontext(data)
    with kept as data, open_table(transform, data, read, progress) as table:
        return CheckResult(stats, check(transform, table, options, ignore))
