import os
from typing import Annotated

from typer import Option

import normcli
from normcli.cli import flags
from normcli.cli.console import Alarm, Console, say
from normcli.errors import needs_extra
from normcli.options import ReadOptions, require


def check(
    read: ReadOptions,
    console: Console,
    stats: flags.StatsOption,
    inputs: flags.Inputs = None,
    max_psi: Annotated[
        float, Option(metavar="X", help="The PSI above which a change is material.")
    ] = 0.25,
    allow_missing: flags.AllowMissing = False,
    json: flags.Json = False,
    html: flags.Html = None,
) -> None:
    """Compare new data with the training data; exit 3 on drift.

    Drift is a change that is both material and beyond sampling noise. Off a terminal, nothing
    is printed when all is well.

    $ normcli check today.csv -s stats.json --html drift.html
    """
    from normcli.applying import open_table
    from normcli.checking.check import check as compare
    from normcli.storage.output import refuse_overwriting, write_bytes
    from normcli.storage.sources import find_sources

    require(0 <= max_psi < float("inf"), "--max-psi must be a finite number, 0 or more")
    require(not (json and html == "-"), "--json and --html cannot both use stdout")
    inputs = flags.piped(inputs, stats)
    if html:
        with needs_extra("report"):
            from normcli.reports.page import check_page
        refuse_overwriting(html, [*inputs, stats], "an input")
    fitted = normcli.load(stats)._file
    with (
        console.progress("Checking") as progress,
        open_table(fitted, find_sources(inputs), read, progress) as table,
    ):
        result = compare(fitted, table, max_psi, allow_missing)
    if html:
        write_bytes(html, check_page(fitted, result).encode())
    if json:
        write_bytes("-", result.to_json())
    elif os.isatty(1) and html != "-" and not console.quiet:
        from normcli.reports.terminal import check_table, print_out

        print_out(check_table(result))
    for alarm in result.alarms():
        say("drift", str(alarm))
    console.warn(result.warnings)
    if result.alarms():
        raise Alarm
