"""Options that several commands share, each declared once."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from normcli.cli.commands import bundle
from normcli.cli.console import Console
from normcli.errors import UsageError, quoted
from normcli.findings import Ignore
from normcli.formats.registry import FORMATS, written_formats
from normcli.options import Dtype, OnInvalid, ReadOptions, Unseen, WriteOptions, require

if TYPE_CHECKING:
    _InputFormat = str
    _OutputFormat = str
else:
    _InputFormat, _OutputFormat = Literal[tuple(FORMATS)], Literal[tuple(written_formats())]

Inputs = Annotated[
    list[str] | None,
    Argument(
        metavar="[INPUT]...",
        help="Files, patterns, folders or s3:// addresses. None, or -, is stdin.",
        show_default=False,
    ),
]
Output = Annotated[
    str, Option("-o", "--output", metavar="FILE", help="Where to write; - is stdout.")
]
StatsOption = Annotated[
    str, Option("-s", "--stats", metavar="STATS", help="The stats file; - is stdin.")
]
StatsArgument = Annotated[str, Argument(metavar="STATS", help="The stats file; - is stdin.")]
Columns = Annotated[
    list[str] | None,
    Option(
        "-c",
        "--column",
        metavar="COLUMN",
        help="A name, comma list or pattern to scale. Default: every numeric column.",
    ),
]
Exclude = Annotated[
    list[str] | None, Option("-x", "--exclude", metavar="COLUMN", help="Columns to leave out.")
]
By = Annotated[
    list[str] | None,
    Option("--by", metavar="COLUMN", help="Use separate statistics for each value of this key."),
]
Together = Annotated[
    list[str] | None,
    Option(metavar="COLUMNS", help="Columns that share one set of statistics, as in open,close."),
]
Eps = Annotated[float, Option("--eps", metavar="E", help="Divide by sqrt(variance + E).")]
Gamma = Annotated[
    list[str] | None, Option("--gamma", metavar="[COLUMN=]G", help="Multiply the result by G.")
]
Beta = Annotated[list[str] | None, Option("--beta", metavar="[COLUMN=]B", help="Then add B.")]
Inverse = Annotated[bool, Option("--inverse", help="Undo the scaling.")]
StandIns = Annotated[
    list[str] | None,
    Option(
        "--as",
        metavar="COLUMNS=FITTED",
        help="With --inverse, undo a fitted column's scaling on these columns, and on no other.",
    ),
]
AllowMissing = Annotated[
    bool, Option("--allow-missing", help="Skip fitted columns that the input lacks.")
]
UnseenOption = Annotated[
    Unseen,
    Option(
        "--unseen",
        help="What a group that was not fitted gets: an error, or the global statistics.",
    ),
]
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
    ),
]


@bundle
def _reading(
    format: Annotated[
        _InputFormat | None,
        Option("--from", help="The input's format. Default: by content and extension."),
    ] = None,
    separator: Annotated[
        str | None,
        Option(
            metavar="CHAR",
            help="The field separator; \\t is a tab, and whitespace any run of spaces and tabs. "
            "Default: from the file.",
        ),
    ] = None,
    decimal_comma: Annotated[
        bool, Option("--decimal-comma", help="Read 1,5 as one and a half.")
    ] = False,
    thousands: Annotated[
        str | None, Option(metavar="CHAR", help="The mark that groups digits.")
    ] = None,
    skip_rows: Annotated[
        int | None, Option(metavar="N", help="Skip N lines above the header.")
    ] = None,
    skip_after_header: Annotated[
        int | None, Option(metavar="N", help="Skip N lines, such as units, below the header.")
    ] = None,
    skip_footer: Annotated[int | None, Option(metavar="N", help="Skip the last N lines.")] = None,
    no_header: Annotated[
        bool,
        Option("--no-header", help="The first row is data; columns are column_1, column_2, ..."),
    ] = False,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="The input's text encoding. Default: utf-8.")
    ] = None,
    na: Annotated[
        list[str] | None,
        Option(metavar="TOKEN", help="One more marker of a missing value, as in --na=-200."),
    ] = None,
    on_invalid: Annotated[
        OnInvalid | None,
        Option(help="What an unusable cell in a numeric column becomes. Default: error."),
    ] = None,
    keep_empty_rows: Annotated[
        bool, Option("--keep-empty-rows", help="Read a row of bare separators as missing values.")
    ] = False,
) -> ReadOptions:
    return ReadOptions(
        format=format,
        separator="\t" if separator in ("\\t", "tab") else separator,
        decimal_comma=decimal_comma,
        thousands=thousands,
        skip_rows=skip_rows,
        skip_after_header=skip_after_header,
        skip_footer=skip_footer,
        header=not no_header,
        encoding=ReadOptions.encoding if encoding is None else encoding,
        na=na or (),
        on_invalid=on_invalid or ReadOptions.on_invalid,
        keep_empty_rows=keep_empty_rows,
    )


@bundle
def _writing(
    to: Annotated[
        _OutputFormat | None,
        Option(help="The output's format. Default: by extension, else as the input."),
    ] = None,
    dtype: Annotated[
        Dtype | None,
        Option(help="The type of scaled columns. Default: float64, but float32 stays."),
    ] = None,
    precision: Annotated[
        int | None, Option(metavar="N", help="Round scaled values to N decimals.")
    ] = None,
) -> WriteOptions:
    return WriteOptions(format=to, dtype=dtype, precision=precision)


@bundle
def _console(
    strict: Annotated[
        bool, Option("--strict", help="On any warning, write no output file and exit 3.")
    ] = False,
    quiet: Annotated[
        bool, Option("-q", "--quiet", help="Print no warnings, progress or summary.")
    ] = False,
    ignore: Annotated[
        list[str] | None,
        Option(metavar="[COLUMN=]CODE", help="Accept a warning, a stop or a kind of drift."),
    ] = None,
) -> Console:
    return Console(strict, quiet, Ignore(tuple(ignore or ())))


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


def assignments(
    option: str, given: list[str] | None, kind: Callable[[str], Any]
) -> dict[str | None, Any]:
    """Parse `[COLUMN=]VALUE` into a dict by selector. A name may itself hold an equals sign."""
    result: dict[str | None, Any] = {}
    for text in given or []:
        selector, equals, value = text.rpartition("=")
        try:
            result[selector if equals else None] = kind(value)
        except UsageError:
            raise
        except ValueError:
            raise UsageError(f"{option}: {quoted(value)} is not a number") from None
    return result


def stand_ins(given: list[str] | None) -> dict[str, str]:
    """Parse the values of --as."""
    found = assignments("--as", given, str)
    require(None not in found, "--as takes COLUMNS=FITTED, as in --as 'pred_*=price'")
    return {str(selector): fitted for selector, fitted in found.items()}


def pair(option: str, text: str) -> tuple[float, float]:
    """Parse `LOW,HIGH`."""
    try:
        low, high = map(float, text.split(","))
    except ValueError:
        raise UsageError(f"{option} takes two numbers, LOW,HIGH, not {quoted(text)}") from None
    return low, high
