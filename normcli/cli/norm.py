"""The `normcli norm` commands, which are made from the options that each kind declares."""

from typing import Any

import typer

import normcli
from normcli.cli import flags
from normcli.cli.commands import command, declared_bundle, example
from normcli.cli.console import Console
from normcli.cli.output import table_output
from normcli.options import ReadOptions, WriteOptions
from normcli.options.norms import NORM_OPTIONS

app = typer.Typer(
    help="Normalize a table by its own statistics: by row, batch, rank or trailing window.",
    epilog=example("normcli norm unit embeddings.parquet -o unit.parquet"),
)

# What each kind does, and the arguments of an example.
_HELP = {
    "batch": ("Each column, over each run of rows.", "activations.csv --batch-size 32"),
    "instance": (
        "Each column, within each sample. It needs --by.",
        "pixels.parquet --by image -c r,g,b -o out.parquet",
    ),
    "layer": ("Each row, less its mean, over sqrt(variance + --eps).", "features.csv -c 'f*'"),
    "unit": (
        "Each row, to length 1. A row of zeros stays zero.",
        "embeddings.parquet -c vector -o unit.parquet",
    ),
    "softmax": ("Each row, to positive shares that sum to 1.", "logits.csv"),
    "adain": (
        "Each column, to the mean and deviation of a --style.",
        "site_b.csv --style site_a.csv",
    ),
    "rolling": (
        "Each row, by the earlier rows of its group.",
        "prices.csv --window 60 --by ticker",
    ),
    "rank": (
        "Each value, to its rank within its group, as a share between 0 and 1.",
        "factors.csv --by date",
    ),
}


def _add_command(kind: Any, summary: str, arguments: str) -> None:
    class Keywords(dict[str, Any]):
        """The options of this kind that were given, as `normcli.norm` takes them."""

    def run(
        options: Keywords,
        read: ReadOptions,
        write: WriteOptions,
        console: Console,
        inputs: flags.Inputs = None,
        output: flags.TableOutput = None,
    ) -> None:
        inputs = flags.piped(inputs, options.get("style", ""))
        with table_output(output, console, "Normalizing") as writing:
            normcli.norm(kind, inputs, read=read, **vars(write), **options, **writing)
        if output not in (None, "-"):
            console.done(f"wrote {output}")

    taken = NORM_OPTIONS[kind]
    declared_bundle(Keywords, {keyword: taken[keyword] for keyword in taken if keyword != "ignore"})
    run.__name__, run.__doc__ = kind, f"{summary}\n\n$ normcli norm {kind} {arguments}"
    command(app, run)


for _kind in NORM_OPTIONS:
    _add_command(_kind, *_HELP[_kind])
