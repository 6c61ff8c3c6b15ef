"""The commands, assembled. None of them loads Polars until it runs."""

from typing import Annotated

import typer

import normcli
from normcli.cli import apply, check, export, fit, merge, norm, show
from normcli.cli.commands import command, example

app = typer.Typer(
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=example(
        "normcli fit train.csv -o stats.json",
        "normcli apply test.csv -s stats.json -o scaled.csv",
    ),
)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    """Scale the columns of CSV and Parquet files: exactly, in flat memory, with JSON state."""
    if version:
        typer.echo(f"normcli {normcli.__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help(), err=True)
        raise typer.Exit(2)


for function in (fit.fit, apply.apply, show.show, check.check, merge.merge, export.export):
    command(app, function)
app.add_typer(norm.app, name="norm")
