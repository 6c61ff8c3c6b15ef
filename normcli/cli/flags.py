"""Options that several commands share, each declared once."""

import os
from typing import Annotated

import typer
from typer import Argument, Option

from normcli.cli.commands import bundle, declared_bundle
from normcli.cli.console import Console
from normcli.cli.help import panel_of
from normcli.errors import UsageError
from normcli.findings import Ignore
from normcli.options import ReadOptions, WriteOptions
from normcli.options.declaration import declared

Inputs = Annotated[
    list[str] | None,
    Argument(
        metavar="INPUT",
        help="Files, patterns, folders or s3:// addresses. None, or -, is stdin.",
        show_default=False,
    ),
]
Output = Annotated[
    str, Option("-o", "--output", metavar="FILE", help="Where to write; - is stdout.")
]
TableOutput = Annotated[
    str | None,
    Option(
        "-o",
        "--output",
        metavar="FILE",
        help="Where to write; - is stdout. Without it, a terminal shows the first rows.",
    ),
]
StatsOutput = Annotated[
    str | None,
    Option(
        "-o",
        "--output",
        metavar="FILE",
        help="Where to save the stats file; - is stdout. Without it, a terminal shows a summary.",
    ),
]
StatsOption = Annotated[
    str, Option("-s", "--stats", metavar="STATS", help="The stats file; - is stdin.")
]
StatsArgument = Annotated[str, Argument(metavar="STATS", help="The stats file; - is stdin.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Html = Annotated[
    str | None, Option("--html", metavar="FILE", help="Write a self-contained HTML report.")
]
Cluster = Annotated[
    str | None,
    Option(
        "--cluster",
        metavar="local|ADDRESS",
        help="Run on Dask: processes on this machine, or a scheduler.",
        rich_help_panel=panel_of("cluster"),
    ),
]


declared_bundle(ReadOptions, declared(ReadOptions))
declared_bundle(WriteOptions, declared(WriteOptions))


@bundle
def _console(
    strict: Annotated[
        bool,
        Option(
            "--strict",
            help="On any warning, write no output file and exit 3.",
            rich_help_panel=panel_of("strict"),
        ),
    ] = False,
    quiet: Annotated[
        bool,
        Option(
            "-q",
            "--quiet",
            help="Print no warnings, progress or summary.",
            rich_help_panel=panel_of("quiet"),
        ),
    ] = False,
    ignore: Annotated[
        list[str] | None,
        Option(
            metavar="[COLUMN=]CODE",
            help="Accept a warning, a stop or a kind of drift.",
            rich_help_panel=panel_of("ignore"),
        ),
    ] = None,
) -> Console:
    return Console(strict, quiet, Ignore(tuple(ignore or ())))


def or_stdout(output: str | None) -> str:
    return "-" if output is None else output


def piped(inputs: list[str] | None, *others: str) -> list[str]:
    """The inputs, or stdin for none. Refuses to read a keyboard, or stdin twice with `others`."""
    inputs = inputs or ["-"]
    readers = [*inputs, *others].count("-")
    if readers > 1:
        raise UsageError(
            "standard input can serve only one of INPUT and STATS; name a file for the other"
        )
    if readers and os.isatty(0):
        raise typer.BadParameter("name a file, or pipe one in", param_hint="INPUT")
    return inputs
