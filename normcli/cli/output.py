"""What the commands do with a result: print it, or save it without destroying an input."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import normcli
from normcli.cli.console import Console, say
from normcli.cli.flags import or_stdout
from normcli.cli.warning_lines import wrapped
from normcli.errors import DataError, Finding
from normcli.findings import Ignore
from normcli.storage.output import refuse_overwriting, write_bytes
from normcli.storage.s3 import is_s3
from normcli.storage.sources import find_sources

if TYPE_CHECKING:
    from rich.console import Console as Screen


def refuse_overwriting_inputs(output: str, inputs: Sequence[str], what: str) -> None:
    """Refuse an output that is an input, or one of the files in an input folder or pattern."""
    refuse_overwriting(output, inputs, what)
    if not (output == "-" or is_s3(output) or os.path.exists(output)):
        return
    if same_storage := [given for given in inputs if is_s3(given) == is_s3(output)]:
        with suppress(DataError):  # the run reports a missing input itself, after any bad option
            refuse_overwriting(output, [s.path for s in find_sources(same_storage)], what)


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


def save_stats(
    stats: "normcli.Stats",
    output: str | None,
    console: Console,
    save: Callable[[str | None], None] | None = None,
) -> None:
    """Save statistics and report on them, so that the report is the last thing on the screen.

    `save` takes the place of `stats.save`. It gets None where the statistics are only shown.
    """
    found = stats.warnings if console.strict or not console.quiet else []
    warnings = Ignore(stats.ignored).remaining(console.ignore.remaining(found))
    may_write = not (console.strict and warnings)
    if _is_preview(output):
        if save and may_write:
            save(None)
        room = _screen_room()
        for_warnings = max(room // 2, room - 4 - len(stats.columns))
        _print_within(stats, room - len(console.worded(warnings, for_warnings)))
        console.warn(warnings, for_warnings)
        say("note", "nothing was saved; add -o stats.json to save these statistics")
        return
    if may_write:
        (save or stats.save)(or_stdout(output))
    if console.watched:
        from rich.console import Console as Screen

        Screen(stderr=True, highlight=False).print(stats, height=40)
    console.warn(warnings)


def print_table(
    result: "normcli.Stats | normcli.CheckResult", warnings: Sequence[Finding] = ()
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
