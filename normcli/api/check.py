"""What `Stats.check` does, and the result that it returns."""

import json
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from normcli.errors import NormError, Progress, as_flags, message_of, needs_extra, option
from normcli.findings import Ignore
from normcli.jobs.applying.reading import open_table
from normcli.jobs.checking.check import check
from normcli.jobs.checking.results import Check
from normcli.jobs.each_input import in_input, naming, outcome, refuse_common_usage_error
from normcli.limits import SIZES
from normcli.options import ReadOptions, require
from normcli.options.applying import CheckOptions
from normcli.scaling.stats.transform import Transform
from normcli.storage.sources import as_paths, find_sources
from normcli.tables.formats.frames.conversion import as_sources, to_polars
from normcli.tables.table import Data, rereadable

if TYPE_CHECKING:
    from rich.console import RenderableType

    from normcli.api.stats import Stats


class CheckResult:
    """How new data compares with the training data. Print it to see a table.

    The attributes are the keys of `normcli check --json`, and `alarms`, which has a `Finding`
    for each thing that drifted. With `each`, `input` is the path of the one file that was judged,
    and `error` says why that could not be done.
    """

    def __init__(
        self, stats: "Stats", found: Check, input: str | None = None, error: NormError | None = None
    ) -> None:
        self._stats, self._found = stats, found
        self.input, self.error = input, error
        self.alarms = found.alarms()
        self.drift = bool(self.alarms)
        self.rows = found.rows
        self.max_psi = found.max_psi
        self.columns = found.columns
        self.unseen_groups = found.unseen_groups
        self.warnings = found.warnings

    @property
    def stats_digest(self) -> str:
        """The SHA-256 of the stats file, as `sha256sum` gives it."""
        return self._stats.digest

    def __bool__(self) -> bool:
        raise TypeError("a CheckResult is neither true nor false; test its drift attribute")

    def __repr__(self) -> str:
        from normcli.jobs.reports.terminal import plain_text

        if self.error:
            return f"error: {self.error}"
        return "\n".join([plain_text(self), *(f"drift: {alarm}" for alarm in self.alarms)])

    def __rich__(self) -> "RenderableType":
        from normcli.jobs.reports.terminal import check_table

        return check_table(self._found)

    def to_json(self) -> str:
        """The text that `normcli check --json` prints."""
        return json.dumps(self.to_dict(), indent=None if self.input else 2) + "\n"

    def to_dict(self) -> dict[str, Any]:
        """The content of `to_json`, as plain dicts, lists and numbers.

        >>> stats.check(train).to_dict()["columns"]["age"]["mean_shift"]
        0.0
        """
        named = {"input": self.input} if self.input else {}
        found = (
            {"error": as_flags(message_of(self.error))} if self.error else self._found.document()
        )
        return named | {"stats_digest": self.stats_digest} | found

    def to_html(self) -> str:
        """A self-contained page that pictures both sets of data. It needs the `report` extra."""
        require(not self.input, f"a page pictures one check; leave out {option('each', True)}")
        with needs_extra("report"):
            from normcli.jobs.reports.page import check_page
        return check_page(self._stats._file, self._found)


def check_source(
    stats: "Stats",
    source: Any,
    options: CheckOptions,
    ignore: Ignore,
    read: ReadOptions,
    progress: Progress | None,
) -> CheckResult:
    """Read paths or a frame once, and compare them with the training data."""
    file = stats._file
    used = [*file.by, *file.lists, *file.numeric, *file.categories, *filter(None, [file.weights])]
    data: Data = as_sources(source) or to_polars(source, used, file.by)
    return CheckResult(stats, _checked(stats._transform, data, options, ignore, read, progress))


def check_each(
    stats: "Stats",
    source: Any,
    options: CheckOptions,
    ignore: Ignore,
    read: ReadOptions,
    progress: Progress | None,
) -> list[CheckResult]:
    """A result for each file. That of one which cannot be read holds the error."""
    paths = as_paths(source) or []
    require(paths, f"{option('each', True)} goes with paths, not frames")
    sources, results, errors = find_sources(paths), [], []
    done, total = 0, sum(one.size or 0 for one in sources)
    for one in sources:
        found = outcome(partial(_checked, stats._transform, [one], options, ignore, read, None))
        if isinstance(found, NormError):
            errors.append(found)
            nothing = Check(one.label, 0, options.max_psi, {}, None, False, [], {})
            results.append(CheckResult(stats, nothing, one.label, naming(one, found)))
        else:  # without the samples for pictures, of which thousands would fill the memory
            warnings = [in_input(one, finding) for finding in found.warnings]
            found = replace(found, samples={}, warnings=warnings)
            results.append(CheckResult(stats, found, one.label))
        if progress:
            progress(done := done + (one.size or 0), total or None)
    refuse_common_usage_error(errors, len(sources))
    return results


def _checked(
    transform: Transform,
    data: Data,
    options: CheckOptions,
    ignore: Ignore,
    read: ReadOptions,
    progress: Progress | None,
) -> Check:
    # Only nested lists, which get passes of their own, need a pipe to be read again.
    kept = rereadable(data, SIZES.pipe_copy_bytes) if transform.lists else nullcontext(data)
    with kept as data, open_table(transform, data, read, progress) as table:
        return check(transform, table, options, ignore)
