"""Errors, warnings and progress on stderr. Off a terminal, a clean run prints nothing."""

import os
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from normcli.diagnostics.codes import Ignore
from normcli.errors import Finding, counted, listed, printable

if TYPE_CHECKING:
    from normcli.tables.table import Progress

_FOLD_ABOVE = 5
_PROGRESS_AFTER = 0.5
_COLOURS = {"error": "1;31", "drift": "1;31", "warning": "33"}
_AS_ADJECTIVE = ("skewed", "non-normal", "constant", "empty", "binary", "mixed", "mostly-missing")


class Alarm(Exception):
    """Drift, or a warning under --strict. It has been reported already."""


def say(kind: str, text: str) -> None:
    """Write the line `kind: text` to stderr."""
    label = f"{kind}:"
    if (
        kind in _COLOURS
        and os.isatty(2)
        and not os.environ.get("NO_COLOR")
        and os.environ.get("TERM") != "dumb"
    ):
        label = f"\x1b[{_COLOURS[kind]}m{label}\x1b[0m"
    with suppress(OSError, AttributeError):  # stderr may be closed
        sys.stderr.write(f"{label} {printable(text)}\n")


def folded(findings: list[Finding]) -> list[str]:
    """The most useful finding of each column, with a long list of one kind as one line."""
    first: dict[Any, Finding] = {}
    for finding in findings:
        first.setdefault(finding if finding.column is None else finding.column, finding)
    by_code: dict[str, list[Finding]] = defaultdict(list)
    for finding in first.values():
        by_code[finding.code].append(finding)
    lines: list[str] = []
    for code, alike in by_code.items():
        if len(alike) <= _FOLD_ABOVE:
            lines += map(str, alike)
        elif alike[0].column is None:
            lines.append(f"{alike[0]} (and {len(alike) - 1} more like it)")
        else:
            what = f"are {code}" if code in _AS_ADJECTIVE else f"have the warning {code}"
            names = listed(finding.column or "" for finding in alike)
            lines.append(f"{len(alike):,} columns {what}: {names} (as in {alike[0]})")
    return lines


@dataclass
class Console:
    """Reports warnings and progress on stderr, as --strict, --quiet and --ignore ask."""

    strict: bool
    quiet: bool
    ignore: Ignore = field(default_factory=Ignore)

    def __post_init__(self) -> None:
        self._bar: Any = None

    @property
    def watched(self) -> bool:
        """Whether someone at a terminal wants to see progress and summaries."""
        return os.isatty(2) and not self.quiet

    def warn(self, findings: list[Finding]) -> None:
        self._stop()
        findings = self.ignore.remaining(findings)
        for line in [] if self.quiet else folded(findings):
            say("warning", line)
        if findings and self.strict:
            count = counted(len(findings), "warning")
            say("error", f"--strict stops at {count}; no output file was written")
            raise Alarm

    def done(self, text: str) -> None:
        if self.watched:
            say("done", text)

    @contextmanager
    def progress(self, verb: str, output: str = "") -> Iterator["Progress | None"]:
        """A `progress` function that draws a bar on a long run, unless data shares the screen."""
        started = time.monotonic()

        def update(done: int, total: int | None) -> None:
            if self._bar is None and time.monotonic() - started > _PROGRESS_AFTER:
                self._bar = _start_bar(verb)
            if self._bar is not None:
                self._bar.update(self._bar.task_ids[0], completed=done, total=total)

        try:
            yield update if self.watched and not (output == "-" and os.isatty(1)) else None
        finally:
            self._stop()

    def _stop(self) -> None:
        if self._bar is not None:
            self._bar.stop()


def _start_bar(verb: str) -> Any:
    from rich import progress
    from rich.console import Console as Screen

    parts = (
        progress.SpinnerColumn(finished_text="…"),
        verb,
        progress.BarColumn(),
        progress.DownloadColumn(),
    )
    bar = progress.Progress(
        *parts, console=Screen(stderr=True), transient=True, redirect_stdout=False
    )
    bar.add_task(verb, total=None)
    bar.start()
    return bar
