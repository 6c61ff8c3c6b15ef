"""The `normcli export` command."""

import os
from typing import Annotated, Any, Literal

from typer import Option

import normcli
from normcli.cli import flags
from normcli.options import Dtype, SqlDialect, require
from normcli.storage.output import refuse_overwriting, write_bytes


def export(
    stats: flags.StatsArgument,
    to: Annotated[Literal["sql", "onnx", "c"], Option(help="What to write.")],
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
    as_: flags.StandIns = None,
    unseen: flags.UnseenOption = "error",
    dtype: Annotated[
        Dtype | None, Option(help="The type of an ONNX model's input and output. Default: float64.")
    ] = None,
    name: Annotated[
        str | None,
        Option(metavar="PREFIX", help="What the names in a C header begin with. Default: scaler."),
    ] = None,
) -> None:
    """Write the scaling as a SQL query, an ONNX model or a C header.

    $ normcli export stats.json --to sql --dialect postgres --table sales --keep id
    $ normcli export stats.json --to onnx --dtype float32 -o scaler.onnx
    $ normcli export stats.json --to c -o scaler.h
    """
    require(not keep or to == "sql", "--keep goes with --to sql")
    require(dtype is None or to == "onnx", "--dtype goes with --to onnx")
    require(name is None or to == "c", "--name goes with --to c")
    refuse_overwriting(output, [stats], "the stats file")
    fitted = normcli.load(*flags.piped([stats]))
    way: dict[str, Any] = {"inverse": inverse, "as_": flags.stand_ins(as_)}
    if to == "sql":
        sql = fitted.to_sql(table, dialect=dialect, keep=keep or (), unseen=unseen, **way)
        write_bytes(output, sql.encode())
    elif to == "c":
        header = fitted.to_c(name="scaler" if name is None else name, **way)
        write_bytes(output, header.encode())
    else:
        on_terminal = output == "-" and os.isatty(1)
        require(not on_terminal, "a model cannot be shown on a terminal; pass -o FILE")
        write_bytes(output, fitted.to_onnx(dtype=dtype or "float64", **way))
