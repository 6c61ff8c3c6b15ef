"""What the commands need of the reports, beyond the methods of `Stats` and `CheckResult`."""

from collections.abc import Iterator
from importlib import import_module

from normcli.api.stats import Stats
from normcli.errors import needs_extra


def group_table(stats: Stats) -> Iterator[str]:
    """The lines of `Stats.group_summary` as aligned text."""
    from normcli.jobs.reports.summary import group_lines

    return group_lines(stats.group_summary())


def require_html() -> None:
    """Fail now, and not after a long read, if the packages that draw a page are missing."""
    with needs_extra("report"):
        import_module("normcli.jobs.reports.page")
