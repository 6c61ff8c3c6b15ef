"""The `normcli fit` command."""

from typing import Annotated, Any

from typer import Option

import normcli
from normcli.cli import flags
from normcli.cli.commands import declared_bundle
from normcli.cli.console import Console
from normcli.cli.output import save_stats
from normcli.options import ReadOptions
from normcli.options.fitting import FIT_OPTIONS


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

    def make(**saving: Any) -> "normcli.Stats":
        with console.progress("Fitting", scaled or "") as progress:
            return normcli.fit(
                inputs,
                **options,
                **saving,
                recipe=recipe,
                read=read,
                scaled=scaled,
                cluster=cluster,
                progress=progress,
            )

    save_stats(make, output, console)
