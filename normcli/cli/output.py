"""What the commands do with a result: print it, or save it without destroying an input."""

import os
from collections.abc import Sequence
from contextlib import suppress

import normcli
from normcli.cli.console import Console
from normcli.cli.warning_lines import wrapped
from normcli.errors import DataError, Finding
from normcli.findings import Ignore
from normcli.storage.output import refuse_overwriting, write_bytes
from normcli.storage.s3 import is_s3
from normcli.storage.sources import find_sources


def refuse_overwriting_inputs(output: str, inputs: Sequence[str], what: str) -> None:
    """Refuse an output that is an input, or one of the files in an input folder or pattern."""
    refuse_overwriting(output, inputs, what)
    if same_storage := [given for given in inputs if is_s3(given) == is_s3(output)]:
        with suppress(DataError):  # the run reports a missing input itself, after any bad option
            refuse_overwriting(output, [s.path for s in find_sources(same_storage)], what)


def save_stats(stats: "normcli.Stats", output: str, console: Console) -> None:
    """Save statistics and report on them, so that the report is the last thing on the screen."""
    warnings = Ignore(stats.ignored).remaining(console.ignore.remaining(stats.warnings))
    if not (console.strict and warnings):
        stats.save(output)
    if console.watched:
        from rich.console import Console as Screen

        Screen(stderr=True, highlight=False).print(stats, height=40)
    console.warn(warnings)


def print_table(
    result: "normcli.Stats | normcli.CheckResult", warnings: Sequence[Finding] = ()
) -> None:
    """Print to stdout. In a pipe nothing is wrapped or cut, so that each line can be searched."""
    from rich.console import Console as Screen
    from rich.text import Text

    terminal = os.isatty(1)
    screen = Screen(highlight=False, force_terminal=terminal, width=None if terminal else 10_000)
    with screen.capture() as captured:
        screen.print(result)
        for finding in warnings:
            line = Text(wrapped(f"warning: {finding.heading}{finding.unspelled}", screen.width))
            line.stylize("yellow", 0, len("warning:"))
            screen.print(line, soft_wrap=True)
    lines = "".join(f"{line.rstrip()}\n" for line in captured.get().splitlines())
    write_bytes("-", lines.encode(screen.encoding, "replace"))
