"""What the commands do with a result: print it, or have it saved."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

import normcli
from normcli.cli.console import Console, say
from normcli.cli.flags import or_stdout
from normcli.cli.warning_lines import wrapped
from normcli.errors import Finding
from normcli.storage.output import write_bytes

if TYPE_CHECKING:
    from rich.console import Console as Screen


def _is_preview(output: str | None) -> bool:
    return output is None and os.isatty(1)


def _screen_room() -> int:
    """The lines of one screen, less those of the command, a closing note and the next prompt."""
    return max(8, (os.get_terminal_size(1).lines or 24) - 4)


@contextmanager
def table_output(output: str | None, console: Console, verb: str) -> Iterator[dict[str, Any]]:
    """The keywords with which `apply` or `norm` writes and reports, or else shows a preview."""
    from normcli.api.preview import Preview

    preview = Preview() if _is_preview(output) else None
    with console.progress(verb, "" if preview else or_stdout(output)) as progress:
        yield {
            "output": preview or or_stdout(output),
            "ignore": console.ignore.given,
            "warn": partial(console.warn, room=_screen_room() - 5 if preview else None),
            "progress": progress,
        }
    if preview:
        _print_within(preview, _screen_room() - console.lines)
        say("note", "nothing was saved; add -o FILE to save every row, or -o - to print them")


def save_stats(make: Callable[..., "normcli.Stats"], output: str | None, console: Console) -> None:
    """Have `fit` or `merge` save statistics, and make the report the last thing on the screen."""
    warnings: list[Finding] = []
    is_preview = _is_preview(output)

    path = None if is_preview else or_stdout(output)
    stats = make(output=path, ignore=console.ignore.given, warn=console.holding(warnings))
    if is_preview:
        room = _screen_room()
        for_warnings = max(room // 2, room - 4 - len(stats.columns))
        _print_within(stats, room - len(console.worded(warnings, for_warnings)))
        console.warn(warnings, for_warnings)
        say("note", "nothing was saved; add -o stats.json to save these statistics")
        return
    if console.watched:
        print_to_stderr(stats)
    console.warn(warnings)


def print_to_stderr(table: object) -> None:
    from rich.console import Console as Screen

    Screen(stderr=True, highlight=False).print(table, height=40)


def print_table(
    result: "normcli.Stats | normcli.CheckResult | normcli.Comparison",
    warnings: Sequence[Finding] = (),
) -> None:
    """Print a table, and the warnings below it, to stdout."""
    from rich.text import Text

    screen = _screen()
    lines = _rendered(screen, result)
    for finding in warnings:
        line = Text(wrapped(f"warning: {finding.heading}{finding.unspelled}", screen.width))
        line.stylize("yellow", 0, len("warning:"))
        lines += _rendered(screen, line, soft_wrap=True)
    print_lines(lines)


def _print_within(table: object, room: int) -> None:
    """Print as many of a table's rows as leave it within `room` lines."""
    screen = _screen()
    for rows in range(max(1, room), 0, -1):
        if len(lines := _rendered(screen, table, height=rows)) <= room:
            break
    print_lines(lines[: max(4, room)])


def _screen() -> "Screen":
    """In a pipe nothing is wrapped or cut, so that each line can be searched."""
    from rich.console import Console as Screen

    terminal = os.isatty(1)
    return Screen(highlight=False, force_terminal=terminal, width=None if terminal else 10_000)


def _rendered(screen: "Screen", what: object, **options: Any) -> list[str]:
    with screen.capture() as captured:
        screen.print(what, **options)
    return [line.rstrip() for line in captured.get().splitlines()]


def print_lines(lines: Iterable[str]) -> None:
    text = "".join(f"{line}\n" for line in lines)
    write_bytes("-", text.encode(getattr(sys.stdout, "encoding", "utf-8"), "replace"))
