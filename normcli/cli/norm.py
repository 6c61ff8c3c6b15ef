"""The `normcli norm` commands."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import typer
from typer import Option

import normcli
from normcli.cli import flags
from normcli.cli.commands import bundle, command, example
from normcli.cli.console import Console
from normcli.options import Order, ReadOptions, WriteOptions

app = typer.Typer(
    help="Normalize a table by its own statistics: by row, batch, rank or trailing window.",
    epilog=example("normcli norm unit embeddings.parquet -o unit.parquet"),
    rich_markup_mode=None,
)
Method = Annotated[
    Literal["standard", "minmax", "robust"], Option("-m", "--method", help="The scaler.")
]


@dataclass(frozen=True)
class Common:
    """The flags that every kind of norm takes."""

    inputs: list[str]
    output: str
    console: Console
    options: dict[str, Any]

    def run(self, kind: Any, **options: Any) -> None:
        with self.console.progress("Normalizing", self.output) as progress:
            options |= {**self.options, "warn": self.console.warn, "progress": progress}
            ignore = self.console.ignore.given
            normcli.norm(kind, self.inputs, self.output, ignore=ignore, **options)
        if self.output != "-":
            self.console.done(f"wrote {self.output}")


def _affine(gamma: list[str] | None, beta: list[str] | None) -> dict[str, Any]:
    return {
        "gamma": flags.assignments("--gamma", gamma, float),
        "beta": flags.assignments("--beta", beta, float),
    }


@bundle
def _common(
    read: ReadOptions,
    write: WriteOptions,
    console: Console,
    inputs: flags.Inputs = None,
    output: flags.Output = "-",
    column: flags.Columns = None,
    exclude: flags.Exclude = None,
) -> Common:
    options = {"columns": column or (), "exclude": exclude or (), "read": read}
    written = {"to": write.format, "dtype": write.dtype, "precision": write.precision}
    return Common(flags.piped(inputs), output, console, {**options, **written})


def batch(
    common: Common,
    batch_size: Annotated[
        int | None, Option(metavar="N", help="Rows in a batch. Default: the whole input.")
    ] = None,
    method: Method = "standard",
    eps: flags.Eps = 1e-5,
    gamma: flags.Gamma = None,
    beta: flags.Beta = None,
) -> None:
    """Each column, over each run of rows.

    $ normcli norm batch activations.csv --batch-size 32
    """
    common.run("batch", batch_size=batch_size, method=method, eps=eps, **_affine(gamma, beta))


def instance(
    common: Common,
    by: Annotated[
        list[str], Option(metavar="KEY", help="The column that names each row's sample.")
    ],
    eps: flags.Eps = 1e-5,
    gamma: flags.Gamma = None,
    beta: flags.Beta = None,
) -> None:
    """Each column, within each sample.

    $ normcli norm instance pixels.parquet --by image -c r,g,b -o out.parquet
    """
    common.run("instance", by=by, eps=eps, **_affine(gamma, beta))


def layer(
    common: Common, eps: flags.Eps = 1e-5, gamma: flags.Gamma = None, beta: flags.Beta = None
) -> None:
    """Each row, to mean 0 and deviation 1.

    $ normcli norm layer features.csv -c 'f*'
    """
    common.run("layer", eps=eps, **_affine(gamma, beta))


def unit(
    common: Common, order: Annotated[Order, Option(help="How length is measured.")] = "l2"
) -> None:
    """Each row, to length 1. A row of zeros stays zero.

    $ normcli norm unit embeddings.parquet -c vector -o unit.parquet
    """
    common.run("unit", order=order)


def softmax(common: Common) -> None:
    """Each row, to positive shares that sum to 1.

    $ normcli norm softmax logits.csv -x id
    """
    common.run("softmax")


def adain(
    common: Common,
    style: Annotated[str, Option(metavar="FILE", help="A table or a stats file.")],
    by: flags.By = None,
    eps: flags.Eps = 0.0,
) -> None:
    """Each column, to the mean and deviation of a style.

    $ normcli norm adain site_b.csv --style site_a.csv
    """
    flags.piped(common.inputs, style)
    common.run("adain", style=style, by=by or (), eps=eps)


def rolling(
    common: Common,
    window: Annotated[int | None, Option(metavar="N", help="Look back over N rows.")] = None,
    expanding: Annotated[bool, Option("--expanding", help="Look back over all rows.")] = False,
    halflife: Annotated[
        float | None, Option(metavar="H", help="Look back with weights that halve every H rows.")
    ] = None,
    method: Method = "standard",
    by: flags.By = None,
    time: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            help="Each row's time; twice for a date and a time. Default: the evident column.",
        ),
    ] = None,
    sort: Annotated[bool, Option("--sort", help="Put the rows in time order first.")] = False,
    min_rows: Annotated[
        int | None,
        Option(
            metavar="N",
            help="With fewer earlier values a row is missing. Default: 10, or half a short window.",
        ),
    ] = None,
    include_current: Annotated[
        bool, Option("--include-current", help="Count each row in its own statistics.")
    ] = False,
    together: flags.Together = None,
    keep_scale: Annotated[
        bool, Option("--keep-scale", help="Add the columns NAME_center and NAME_scale.")
    ] = False,
    state: Annotated[
        str | None,
        Option(metavar="FILE", help="Go on from this file, and advance it."),
    ] = None,
    skip_done: Annotated[
        bool, Option("--skip-done", help="Drop the rows that the state has already seen.")
    ] = False,
) -> None:
    """Each row, by the earlier rows of its group.

    $ normcli norm rolling prices.csv --window 60 --by ticker
    """
    common.run(
        "rolling",
        window=window,
        expanding=expanding,
        halflife=halflife,
        method=method,
        by=by or (),
        time=time or (),
        min_rows=min_rows,
        include_current=include_current,
        together=[[members] for members in together or ()],
        keep_scale=keep_scale,
        state=state,
        sort=sort,
        skip_done=skip_done,
    )


def rank(common: Common, by: flags.By = None) -> None:
    """Each value, to its rank within its group, as a share between 0 and 1.

    $ normcli norm rank factors.csv --by date
    """
    common.run("rank", by=by or ())


for function in (batch, instance, layer, unit, softmax, adain, rolling, rank):
    command(app, function)
