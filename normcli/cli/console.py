"""Errors, warnings and progress on stderr. Off a terminal, a clean run prints nothing."""

import os
import sys
import time
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from normcli.cli.warning_lines import command_line, folded, wrapped
from normcli.errors import Finding, counted
from normcli.findings import Ignore

if TYPE_CHECKING:
    from normcli.errors import Progress, Warn

_PROGRESS_AFTER = 0.5
_COLOURS = {"error": "1;31", "drift": "1;31", "warning": "33"}


class Alarm(Exception):
    """Drift, or a warning under --strict. It has been reported already."""


def _screen_width() -> int | None:
    """The columns of the terminal on stderr, or None if there is none."""
    return (os.get_terminal_size(2).columns or 80) if os.isatty(2) else None


def say(kind: str, message: str) -> None:
    """Write `kind: message` to stderr: as one line, or wrapped to a terminal."""
    _write(_line(kind, message))


def _line(kind: str, message: str) -> str:
    line = wrapped(f"{kind}: {message}", _screen_width())
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb" or not os.isatty(2)
    if kind in _COLOURS and not plain:
        line = f"\x1b[{_COLOURS[kind]}m{kind}:\x1b[0m{line[len(kind) + 1 :]}"
    return line


def _height(text: str) -> int:
    return text.count("\n") + 1


def _write(line: str) -> None:
    with suppress(OSError, AttributeError):  # stderr may be closed
        sys.stderr.write(f"{line}\n")


@dataclass
class Console:
    """Reports warnings and progress on stderr, as --strict and --quiet ask."""

    strict: bool
    quiet: bool
    ignore: Ignore = field(default_factory=Ignore)

    def __post_init__(self) -> None:
        self._bar: Any = None
        self.unwritten = "no output file was written"  # what --strict leaves undone
        self.lines = 0  # that the warnings have taken

    @property
    def watched(self) -> bool:
        """Whether someone at a terminal wants to see progress and summaries."""
        return os.isatty(2) and not self.quiet

    def worded(self, findings: list[Finding], room: int | None = None) -> list[str]:
        """The lines that report some findings: on a terminal, at most `room` of them."""
        messages, mend, rest = folded([] if self.quiet else findings)
        blocks, last = ([_line("warning", text) for text in some] for some in (messages, rest))
        if mend:
            arguments = sys.argv[1:] if sys.argv[1:2] == ["fit"] else ["fit"]
            blocks.append(command_line(arguments, mend, _screen_width()))
            if room and sum(map(_height, blocks + last)) > room:
                blocks[-1] = command_line(arguments, {"method": "auto"}, _screen_width())
        blocks += last
        ends = list(accumulate(map(_height, blocks)))
        if room and os.isatty(2) and ends and ends[-1] > room:
            blocks = blocks[: max(1, bisect_left(ends, room))]
            blocks.append(_line("warning", "there is more to say, which a run with -o prints"))
        return "\n".join(blocks).splitlines()

    def warn(self, findings: list[Finding], room: int | None = None) -> None:
        self._stop()
        for line in self.worded(findings, room):
            self.lines += 1
            _write(line)
        if findings and self.strict:
            count = counted(len(findings), "warning")
            say("error", f"--strict stops at {count}; {self.unwritten}")
            raise Alarm

    def holding(self, warnings: list[Finding]) -> "Warn":
        """A `warn` function that keeps the warnings for later, unless --strict stops at them."""

        def warn(findings: list[Finding]) -> None:
            warnings.extend(self.ignore.remaining(findings))
            if warnings and self.strict:
                self.warn(warnings)  # which fails, before anything is written

        return warn

    def done(self, text: str) -> None:
        if self.watched:
            say("done", text)

    @contextmanager
    def progress(
        self, verb: str, output: str = "", in_bytes: bool = True
    ) -> Iterator["Progress | None"]:
        """A `progress` function that draws a bar on a long run, unless data shares the screen."""
        started = time.monotonic()

        def update(done: int, total: int | None) -> None:
            if self._bar is None and time.monotonic() - started > _PROGRESS_AFTER:
                self._bar = _start_bar(verb, in_bytes)
            if self._bar is not None:
                self._bar.update(self._bar.task_ids[0], completed=done, total=total)

        try:
            yield update if self.watched and not (output == "-" and os.isatty(1)) else None
        finally:
            self._stop()

    def _stop(self) -> None:
        if self._bar is not None:
            self._bar.stop()


def _start_bar(verb: str, in_bytes: bool) -> Any:
    from rich import progress
    from rich.console import Console as Screen

    spinner, screen = progress.SpinnerColumn(finished_text="…"), Screen(stderr=True)
    amount = progress.DownloadColumn() if in_bytes else progress.TaskProgressColumn()
    columns = spinner, verb, progress.BarColumn(), amount
    bar = progress.Progress(*columns, console=screen, transient=True, redirect_stdout=False)
    bar.add_task(verb, total=None)
    bar.start()
    return bar
