"""The `normcli fit` command."""

import os
from contextlib import ExitStack
from typing import Annotated, Any

from typer import Option

from normcli.cli import flags
from normcli.cli.commands import declared_bundle
from normcli.cli.console import Console
from normcli.cli.output import refuse_overwriting_inputs, save_stats
from normcli.errors import option
from normcli.options import ReadOptions, Request, require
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
    scaled: Annotated[
        str | None, Option(metavar="FILE", help="Also write the whole input here, scaled.")
    ] = None,
    cluster: flags.Cluster = None,
) -> None:
    """Learn each column's statistics from training data.

    $ normcli fit train.csv -o stats.json
    $ normcli fit train.csv -m income=robust -x label -o stats.json
    $ normcli fit train.csv --target price --fill median --indicator -o stats.json
    $ normcli fit all.csv --where 'split = train' -o stats.json --scaled all.parquet
    $ normcli fit june.csv --recipe may.json -o june.json
    """
    inputs = flags.piped(inputs, recipe or "")
    if recipe and not recipe.endswith(".json"):  # a refit may well replace its own stats file
        refuse_overwriting(output, [recipe], "the recipe")
    refuse_overwriting_inputs(flags.or_stdout(output), inputs, "the training data")
    if scaled:
        stats_path = flags.or_stdout(output)
        is_same = os.path.realpath(scaled) == os.path.realpath(stats_path)
        require(not is_same, f"{option('scaled')} and {option('output')} need two different files")
        refuse_overwriting(scaled, [recipe] if recipe else [], "the recipe")

    from normcli.api.fit import fitting, read_recipe  # which `--help` is spared

    request = Request.of(read_recipe(recipe), read=read, ignore=console.ignore.given, **options)
    with ExitStack() as stack:
        with console.progress("Fitting") as progress:
            fitted = stack.enter_context(fitting(inputs, request, scaled, cluster, progress))

        def save(path: str | None) -> None:
            with console.progress("Scaling", scaled or "") as progress:
                if path:
                    fitted.save(path, console.warn, progress)
                else:
                    fitted.write_scaled(console.warn, progress)

        save_stats(fitted.stats, output, console, save)
