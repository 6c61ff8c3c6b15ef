from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Option

from normcli.cli import flags
from normcli.cli.commands import bundle, command, example
from normcli.cli.console import Console
from normcli.options import Order, ReadOptions, Request, Settings, WriteOptions, require

if TYPE_CHECKING:
    from normcli.norms.whole import Job

app = typer.Typer(
    help="Normalize a table by its own statistics, as a network's layers do.",
    epilog=example("normcli norm unit embeddings.parquet -o unit.parquet"),
    rich_markup_mode=None,
)


@dataclass(frozen=True)
class Common:
    inputs: list[str]
    output: str
    request: Request
    read: ReadOptions
    write: WriteOptions
    console: Console

    @contextmanager
    def job(self) -> Iterator["Job"]:
        from normcli.norms.whole import Job

        with self.console.progress("Normalizing", self.output) as progress:
            yield Job(self.inputs, self.output, self.read, self.write, self.console.warn, progress)
        if self.output != "-":
            self.console.done(f"wrote {self.output}")

    def affine(
        self, eps: float, gamma: list[str] | None, beta: list[str] | None, **more: Any
    ) -> Request:
        return replace(
            self.request,
            gamma=list(flags.assignments("--gamma", gamma, float).items()),
            beta=list(flags.assignments("--beta", beta, float).items()),
            settings=Settings(eps=eps),
            **more,
        )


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
    request = Request(columns=column or (), exclude=exclude or ())
    return Common(flags.piped(inputs), output, request, read, write, console)


def batch(
    common: Common,
    batch_size: Annotated[
        int | None, Option(metavar="N", help="Rows in a batch. Default: the whole input.")
    ] = None,
    method: Annotated[
        Literal["standard", "minmax", "robust"], Option("-m", "--method", help="The scaler.")
    ] = "standard",
    eps: flags.Eps = 1e-5,
    gamma: flags.Gamma = None,
    beta: flags.Beta = None,
) -> None:
    """Each column, over each run of rows.

    $ normcli norm batch activations.csv --batch-size 32
    """
    from normcli.norms.batches import normalize_batches
    from normcli.norms.whole import normalize

    require(batch_size is None or batch_size > 0, "--batch-size must be 1 or more")
    request = common.affine(eps, gamma, beta, methods=[(None, method)])
    with common.job() as job:
        if batch_size:
            normalize_batches(job, request, batch_size)
        else:
            normalize(job, request)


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
    from normcli.norms.whole import normalize

    with common.job() as job:
        normalize(job, common.affine(eps, gamma, beta, by=by))


def layer(
    common: Common, eps: flags.Eps = 1e-5, gamma: flags.Gamma = None, beta: flags.Beta = None
) -> None:
    """Each row, to mean 0 and deviation 1.

    $ normcli norm layer features.csv -c 'f*'
    """
    from normcli.norms import rows

    with common.job() as job:
        rows.normalize_rows(job, common.affine(eps, gamma, beta), rows.layer(eps))


def unit(
    common: Common, order: Annotated[Order, Option(help="How length is measured.")] = "l2"
) -> None:
    """Each row, to length 1. A row of zeros stays zero.

    $ normcli norm unit embeddings.parquet -c vector -o unit.parquet
    """
    from normcli.norms import rows

    with common.job() as job:
        rows.normalize_rows(job, common.request, rows.unit(order))


def softmax(common: Common) -> None:
    """Each row, to positive shares that sum to 1.

    $ normcli norm softmax logits.csv -x id
    """
    from normcli.norms import rows

    with common.job() as job:
        rows.normalize_rows(job, common.request, rows.softmax)


def adain(
    common: Common,
    style: Annotated[str, Option(metavar="FILE", help="A table or a stats file.")],
    by: flags.By = None,
    eps: flags.Eps = 0.0,
) -> None:
    """Each column, to the mean and deviation of a style.

    $ normcli norm adain site_b.csv --style site_a.csv
    """
    from normcli.norms import whole

    flags.piped(common.inputs, style)
    with common.job() as job:
        whole.adain(job, common.affine(eps, None, None, by=by or ()), style)


for function in (batch, instance, layer, unit, softmax, adain):
    command(app, function)
