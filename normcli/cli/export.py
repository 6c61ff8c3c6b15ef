"""The `normcli export` command."""

import os
from typing import Annotated, Literal

from typer import Option

import normcli
from normcli.cli import flags
from normcli.options import SqlDialect, require
from normcli.storage.output import refuse_overwriting, write_bytes


def export(
    stats: flags.StatsArgument,
    to: Annotated[Literal["sql", "onnx"], Option(help="What to write.")],
    output: flags.Output = "-",
    dialect: Annotated[SqlDialect, Option(help="The SQL dialect.")] = "duckdb",
    table: Annotated[
        str, Option(metavar="NAME", help="The table to select from; a dot follows a schema.")
    ] = "data",
    keep: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Another column to select as it is, such as an id."),
    ] = None,
    inverse: flags.Inverse = False,
    unseen: flags.UnseenOption = "error",
) -> None:
    """Write the scaling as a SQL query or an ONNX model.

    $ normcli export stats.json --to sql --dialect postgres --table sales --keep id
    $ normcli export stats.json --to onnx -o scaler.onnx
    """
    refuse_overwriting(output, [stats], "the stats file")
    fitted = normcli.load(*flags.piped([stats]))
    if to == "sql":
        sql = fitted.to_sql(table, dialect=dialect, keep=keep or (), inverse=inverse, unseen=unseen)
        write_bytes(output, sql.encode())
    else:
        require(not keep, "--keep goes with --to sql")
        on_terminal = output == "-" and os.isatty(1)
        require(not on_terminal, "a model cannot be shown on a terminal; pass -o FILE")
        write_bytes(output, fitted.to_onnx(inverse=inverse))
