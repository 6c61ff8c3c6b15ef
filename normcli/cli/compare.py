"""The `normcli compare` command."""

from typing import Annotated, Any

from typer import Option

import normcli
from normcli.cli import flags
from normcli.cli.commands import declared_bundle
from normcli.cli.console import Console, say
from normcli.cli.declared_flags import assignments
from normcli.cli.output import print_table, print_to_stderr
from normcli.errors import Finding
from normcli.options import ReadOptions, require
from normcli.options.fitting import COMPARE_OPTIONS
from normcli.storage.output import write_bytes


class CompareKeywords(dict[str, Any]):
    """The options of `fit` that were given, as `normcli.compare` takes them."""


declared_bundle(CompareKeywords, COMPARE_OPTIONS)


def compare(
    options: CompareKeywords,
    read: ReadOptions,
    console: Console,
    target: Annotated[
        str, Option(metavar="COLUMN", help="What the models predict: a number or a class.")
    ],
    inputs: flags.Inputs = None,
    output: Annotated[
        str | None,
        Option("-o", "--output", metavar="FILE", help="Save the winner's stats file; - is stdout."),
    ] = None,
    method: Annotated[
        list[str] | None,
        Option(
            "-m",
            "--method",
            metavar="[COLUMN=]METHOD",
            help="Also try this method of fit. One for a column goes with each added method.",
        ),
    ] = None,
    time: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="Split the rows in order of this, or at random for none. Default: a date.",
        ),
    ] = None,
    json: flags.Json = False,
) -> None:
    """Find the scaling with which models predict a target best.

    A few scalings are tried by cross-validation on a sample of the rows.

    $ normcli compare train.csv --target price -o stats.json
    $ normcli compare train.csv --target churn --categories onehot -m yeo-johnson
    """
    require(not (json and output == "-"), "--json and -o cannot both use stdout")
    inputs, warnings = flags.piped(inputs), list[Finding]()
    with console.progress("Comparing", in_bytes=False) as progress:
        found = normcli.compare(
            inputs,
            target=target,
            method=_candidates(method or []),
            time=time,
            **options,
            read=read,
            output=output,
            ignore=console.ignore.given,
            warn=console.holding(warnings),
            progress=progress,
        )
    console.warn(warnings)
    if json:
        write_bytes("-", found.to_json().encode())
    elif output != "-":
        print_table(found)
    elif console.watched:
        print_to_stderr(found)
    if output is None and console.watched:
        say("note", "nothing was saved; add -o stats.json to save the winner's statistics")
    elif output != "-":
        console.done(f"wrote {output}")


def _candidates(texts: list[str]) -> list[dict[str | None, str]]:
    """One for each method that is given alone, each with the methods of single columns."""
    of_columns = assignments([text for text in texts if "=" in text])
    added = [{None: text, **of_columns} for text in texts if "=" not in text]
    return added or ([of_columns] if of_columns else [])
