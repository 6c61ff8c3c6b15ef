"""The `normcli check` command."""

import os
from typing import Annotated

from typer import Option

import normcli
from normcli.cli import flags
from normcli.cli.console import Alarm, Console, say
from normcli.cli.output import print_table, refuse_overwriting_inputs
from normcli.errors import needs_extra
from normcli.options import ReadOptions, require
from normcli.storage.output import write_bytes


def check(
    read: ReadOptions,
    console: Console,
    stats: flags.StatsOption,
    inputs: flags.Inputs = None,
    column: Annotated[
        list[str] | None,
        Option(
            "-c",
            "--column",
            metavar="COLUMN",
            help="A name, comma list or pattern to check. Default: every fitted column.",
        ),
    ] = None,
    exclude: flags.Exclude = None,
    max_psi: Annotated[
        float, Option(metavar="X", help="The PSI above which a change is material.")
    ] = 0.25,
    allow_missing: flags.AllowMissing = False,
    unseen: flags.UnseenOption = "error",
    json: flags.Json = False,
    html: flags.Html = None,
) -> None:
    """Compare new data with the training data; exit 3 on drift.

    Drift is a change that is both material and beyond sampling noise, or anything that
    apply would refuse. Off a terminal, nothing is printed when all is well.

    $ normcli check today.csv -s stats.json --html drift.html
    $ normcli check one_day.csv -s stats.json --ignore values
    """
    require(not (json and html == "-"), "--json and --html cannot both use stdout")
    inputs = flags.piped(inputs, stats)
    if html:
        with needs_extra("report"):  # found missing now, and not after a long read
            import normcli.reports.page as _  # noqa: F401
        refuse_overwriting_inputs(html, [*inputs, stats], "an input")
    fitted = normcli.load(stats)
    with console.progress("Checking") as progress:
        result = fitted.check(
            inputs,
            columns=column or (),
            exclude=exclude or (),
            max_psi=max_psi,
            allow_missing=allow_missing,
            unseen=unseen,
            ignore=console.ignore.given,
            read=read,
            progress=progress,
        )
    if html:
        write_bytes(html, result.to_html().encode())
    if json:
        write_bytes("-", result.to_json().encode())
    elif os.isatty(1) and html != "-" and not console.quiet:
        print_table(result)
    for alarm in result.alarms:
        say("drift", alarm.heading + alarm.unspelled)
    console.warn(result.warnings)
    if result.drift:
        raise Alarm
