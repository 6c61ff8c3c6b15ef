"""The `normcli check` command."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from json import dumps
from typing import Annotated, Any

from typer import Option

import normcli
from normcli.cli import flags
from normcli.cli.commands import declared_bundle
from normcli.cli.console import Alarm, Console, say
from normcli.cli.output import print_table
from normcli.errors import FailedInputs, NormError, as_flags, counted, message_of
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
    each: Annotated[
        bool, Option("--each", help="Judge every input by itself; --json prints a line for each.")
    ] = False,
    json: flags.Json = False,
    html: flags.Html = None,
) -> None:
    """Compare new data with the training data; exit 3 on drift.

    Drift is a change that is both material and beyond sampling noise, or anything that
    apply would refuse. Off a terminal, nothing is printed when all is well.

    $ normcli check today.csv -s stats.json --html drift.html
    $ normcli check incoming/ -s stats.json --each --json
    $ normcli check one_day.csv -s stats.json --ignore values
    """
    require(not (json and html == "-"), "--json and --html cannot both use stdout")
    require(not (each and html), "--html pictures one check, so it does not go with --each")
    with _failure_as_json(json) as document:
        inputs = flags.piped(inputs, stats)
        if html:
            from normcli.api.reports import require_html

            require_html()
            refuse_overwriting_inputs(html, [*inputs, stats], "an input")
        fitted = normcli.load(stats)
        document["stats_digest"] = fitted.digest
        with console.progress("Checking") as progress:
            keywords = vars(options) | {"ignore": console.ignore.given, "progress": progress}
            found: Any = fitted.check(inputs, each=each, read=read, **keywords)
        if html:
            write_bytes(html, found.to_html().encode())
    results: list[normcli.CheckResult] = found if each else [found]
    if json:
        write_bytes("-", "".join(result.to_json() for result in results).encode())
    elif os.isatty(1) and html != "-" and not (each or console.quiet):
        print_table(found)
    _report(results, console)


@contextmanager
def _failure_as_json(json: bool) -> Iterator[dict[str, str]]:
    """A monitor that reads stdout gets a document, with what is known so far, also on an error."""
    document: dict[str, str] = {}
    try:
        yield document
    except (NormError, ImportError, OSError) as error:
        if json:
            document["error"] = as_flags(message_of(error))
            write_bytes("-", f"{dumps(document)}\n".encode())
        raise


def _report(results: list["normcli.CheckResult"], console: Console) -> None:
    """Say what has drifted. An input that could not be read outweighs that in the exit code."""
    for alarm in (alarm for result in results for alarm in result.alarms):
        say("drift", alarm.heading + alarm.unspelled)
    errors = [result.error for result in results if result.error]
    with suppress(Alarm) if errors else nullcontext():
        console.warn([finding for result in results for finding in result.warnings])
    if errors:
        raise FailedInputs(errors=errors)
    if any(result.drift for result in results):
        raise Alarm
    if results[0].input:
        console.done(f"no drift in {counted(len(results), 'input')}")
