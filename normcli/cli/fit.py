"""The `normcli fit` command."""

from typing import Annotated

from typer import Option

import normcli
from normcli.cli import flags
from normcli.cli.console import Console
from normcli.cli.output import refuse_overwriting_inputs, save_stats
from normcli.methods.registry import AUTO, METHODS
from normcli.options import ReadOptions, SquashKind
from normcli.storage.output import refuse_overwriting

_METHODS = f"{', '.join(METHODS)} or {AUTO}. Default: standard."


def fit(
    read: ReadOptions,
    console: Console,
    inputs: flags.Inputs = None,
    output: flags.Output = "-",
    method: Annotated[
        list[str] | None, Option("-m", "--method", metavar="[COLUMN=]METHOD", help=_METHODS)
    ] = None,
    column: flags.Columns = None,
    exclude: flags.Exclude = None,
    by: flags.By = None,
    together: flags.Together = None,
    target: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="What a model predicts: scaled, but new data may lack it."),
    ] = None,
    fill: Annotated[
        list[str] | None,
        Option(metavar="[COLUMN=]VALUE", help="Scale a gap as the mean, the median or a number."),
    ] = None,
    indicator: Annotated[
        bool, Option("--indicator", help="Add NAME_missing for each column that has gaps.")
    ] = False,
    winsorize: Annotated[
        list[str] | None,
        Option(metavar="[COLUMN=]LOW,HIGH", help="First hold values to these percentiles."),
    ] = None,
    ddof: Annotated[
        int | None, Option(metavar="0|1", help="1 gives the sample deviation. Default: 0.")
    ] = None,
    eps: Annotated[
        float | None, Option(metavar="E", help="Divide by sqrt(variance + E). Default: 0.")
    ] = None,
    range: Annotated[
        str | None,
        Option(metavar="LOW,HIGH", help="Where minmax puts the training range. Default: 0,1."),
    ] = None,
    quantile_range: Annotated[
        str | None,
        Option(metavar="LOW,HIGH", help="The percentiles that robust divides by. Default: 25,75."),
    ] = None,
    knots: Annotated[
        int | None, Option(metavar="N", help="The points of a quantile map. Default: 1000.")
    ] = None,
    clip: Annotated[bool, Option("--clip", help="Hold new values to the training range.")] = False,
    gamma: flags.Gamma = None,
    beta: flags.Beta = None,
    squash: Annotated[
        SquashKind | None, Option(help="Last, pass the result through this function.")
    ] = None,
    for_activation: Annotated[
        str | None,
        Option(
            metavar="NAME", help="Use the method that suits an activation, such as relu or tanh."
        ),
    ] = None,
    recipe: Annotated[
        str | None,
        Option(metavar="FILE", help="Make the choices of this TOML or stats file; flags win."),
    ] = None,
    cluster: flags.Cluster = None,
) -> None:
    """Learn each column's statistics from training data.

    $ normcli fit train.csv -x id -m income=robust -o stats.json
    $ normcli fit train.csv --target price --fill median --indicator -o stats.json
    $ normcli fit june.csv --recipe may.json -o june.json
    """
    inputs = flags.piped(inputs, recipe or "")
    if recipe and not recipe.endswith(".json"):  # a refit may well replace its own stats file
        refuse_overwriting(output, [recipe], "the recipe")
    refuse_overwriting_inputs(output, inputs, "the training data")
    with console.progress("Fitting") as progress:
        stats = normcli.fit(
            inputs,
            method=flags.assignments("-m", method, str),
            columns=column or (),
            exclude=exclude or (),
            by=by or (),
            together=[[selector] for selector in together or ()],
            target=target or (),
            fill=flags.assignments("--fill", fill, _fill),
            indicator=indicator or None,
            winsorize=flags.assignments("--winsorize", winsorize, _percentiles),
            ddof=ddof,
            eps=eps,
            range=None if range is None else flags.pair("--range", range),
            quantile_range=None
            if quantile_range is None
            else flags.pair("--quantile-range", quantile_range),
            knots=knots,
            clip=clip or None,
            gamma=flags.assignments("--gamma", gamma, float),
            beta=flags.assignments("--beta", beta, float),
            squash=squash,
            for_activation=for_activation,
            recipe=recipe,
            ignore=console.ignore.given,
            read=read,
            cluster=cluster,
            progress=progress,
        )
    save_stats(stats, output, console)


def _fill(text: str) -> str | float | None:
    try:
        return float(text)
    except ValueError:
        return None if text == "none" else text


def _percentiles(text: str) -> tuple[float, float] | None:
    return None if text == "none" else flags.pair("--winsorize", text)
