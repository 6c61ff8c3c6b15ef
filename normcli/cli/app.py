"""The commands, assembled. None of them loads Polars until it runs."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module
from typing import Annotated

import typer

import normcli
from normcli.cli.commands import command, example

_COMMANDS = ("fit", "apply", "compare", "show", "check", "merge", "export", "norm")


def build_app(arguments: Sequence[str]) -> typer.Typer:
    """The program. It holds only the command that the arguments start with, if they name one."""
    app = typer.Typer(
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
        epilog=example(
            "normcli fit train.csv -o stats.json",
            "normcli apply test.csv -s stats.json -o scaled.csv",
        ),
    )
    app.callback(invoke_without_command=True)(_root)
    for name in [name for name in _COMMANDS if name in arguments[:1]] or _COMMANDS:
        module = import_module(f"normcli.cli.{name}")
        if name == "norm":
            app.add_typer(module.app, name=name)
        else:
            command(app, getattr(module, name))
    return app


def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    """Scale the columns of a table of any size.

    `fit` learns from the training data and saves a stats file. `apply` scales any table with it.
    """
    if version:
        typer.echo(f"normcli {normcli.__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        with redirect_stdout(sys.stderr):
            typer.echo(context.get_help())
        raise typer.Exit(2)
