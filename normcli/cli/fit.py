"""The `normcli fit` command."""

from typing import Annotated

from typer import Option

import normcli
from normcli.cli import flags
from normcli.cli.console import Console
from normcli.cli.output import refuse_overwriting_inputs, save_stats
from normcli.methods.registry import AUTO, METHODS
from normcli.options import ReadOptions, SquashKind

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
    ddof: Annotated[int, Option(metavar="0|1", help="1 gives the sample deviation.")] = 0,
    eps: flags.Eps = 0.0,
    range: Annotated[
        str, Option(metavar="LOW,HIGH", help="Where minmax puts the training range.")
    ] = "0,1",
    quantile_range: Annotated[
        str, Option(metavar="LOW,HIGH", help="The percentiles that robust divides by.")
    ] = "25,75",
    knots: Annotated[int, Option(metavar="N", help="The points of a quantile map.")] = 1000,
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
    cluster: flags.Cluster = None,
) -> None:
    """Learn each column's statistics from training data.

    $ normcli fit train.csv -x id -m income=robust -o stats.json
    """
    inputs = flags.piped(inputs)
    refuse_overwriting_inputs(output, inputs, "the training data")
    with console.progress("Fitting") as progress:
        stats = normcli.fit(
            inputs,
            method=flags.assignments("-m", method, str),
            columns=column or (),
            exclude=exclude or (),
            by=by or (),
            ddof=ddof,
            eps=eps,
            range=flags.pair("--range", range),
            quantile_range=flags.pair("--quantile-range", quantile_range),
            knots=knots,
            clip=clip,
            gamma=flags.assignments("--gamma", gamma, float),
            beta=flags.assignments("--beta", beta, float),
            squash=squash,
            for_activation=for_activation,
            read=read,
            cluster=cluster,
            progress=progress,
        )
    save_stats(stats, output, console)
