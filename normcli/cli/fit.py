"""The `normcli fit` command."""

from typing import Annotated, Any

from typer import Option

import normcli
from normcli.cli import flags
from normcli.cli.commands import declared_bundle
from normcli.cli.console import Console
from normcli.cli.output import refuse_overwriting_inputs, save_stats
from normcli.options import ReadOptions
from normcli.options.fitting import FIT_OPTIONS
from normcli.storage.output import refuse_overwriting


class FitKeywords(dict[str, Any]):
    """The options of a fit that were given, as `normcli.fit` takes them."""


declared_bundle(FitKeywords, {key: FIT_OPTIONS[key] for key in FIT_OPTIONS if key != "ignore"})


def fit(
    options: FitKeywords,
    read: ReadOptions,
    console: Console,
    inputs: flags.Inputs = None,
    output: flags.StatsOutput = None,
    recipe: Annotated[
        str | None,
        Option(metavar="FILE", help="Make the choices of this TOML or stats file; flags win."),
    ] = None,
    cluster: flags.Cluster = None,
) -> None:
    """Learn each column's statistics from training data.

    $ normcli fit train.csv -o stats.json
    $ normcli fit train.csv -m income=robust -x label -o stats.json
    $ normcli fit train.csv --target price --fill median --indicator -o stats.json
    $ normcli fit june.csv --recipe may.json -o june.json
    """
    inputs = flags.piped(inputs, recipe or "")
    if recipe and not recipe.endswith(".json"):  # a refit may well replace its own stats file
        refuse_overwriting(output, [recipe], "the recipe")
    refuse_overwriting_inputs(flags.or_stdout(output), inputs, "the training data")
    with console.progress("Fitting") as progress:
        stats = normcli.fit(
            inputs,
            **options,
            recipe=recipe,
            ignore=console.ignore.given,
            read=read,
            cluster=cluster,
            progress=progress,
        )
    save_stats(stats, output, console)
