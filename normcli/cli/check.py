"""The `normcli check` command."""

import os

import normcli
from normcli.cli import flags
from normcli.cli.commands import declared_bundle
from normcli.cli.console import Alarm, Console, say
from normcli.cli.output import print_table
from normcli.options import ReadOptions, require
from normcli.options.applying import CheckOptions
from normcli.options.declaration import declared
from normcli.storage.output import refuse_overwriting_inputs, write_bytes

declared_bundle(CheckOptions, declared(CheckOptions))


def check(
    options: CheckOptions,
    read: ReadOptions,
    console: Console,
    stats: flags.StatsOption,
    inputs: flags.Inputs = None,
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
        from normcli.api.reports import require_html

        require_html()
        refuse_overwriting_inputs(html, [*inputs, stats], "an input")
    fitted = normcli.load(stats)
    with console.progress("Checking") as progress:
        result = fitted.check(
            inputs,
            **vars(options),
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
