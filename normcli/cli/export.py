"""The `normcli export` command."""

import os
from typing import Annotated, Any, Literal

from typer import Option

import normcli
from normcli.cli import flags
from normcli.options import Dtype, SqlDialect, Unseen, require
from normcli.storage.output import refuse_overwriting, write_bytes


def export(
    stats: flags.StatsArgument,
    to: Annotated[Literal["sql", "onnx", "c"], Option(help="What to write.")],
    output: flags.Output = "-",
    dialect: Annotated[SqlDialect | None, Option(help="The SQL dialect. Default: duckdb.")] = None,
    table: Annotated[
        str | None,
        Option(
            metavar="NAME", help="The table to select from; a dot follows a schema. Default: data."
        ),
    ] = None,
    keep: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Another column to select as it is, such as an id."),
    ] = None,
    inverse: flags.Inverse = False,
    as_: flags.StandIns = None,
    unseen: Annotated[
        Unseen | None,
        Option(help="What a query gives a group that was not fitted. Default: error."),
    ] = None,
    dtype: Annotated[
        Dtype | None, Option(help="The type of an ONNX model's input and output. Default: float64.")
    ] = None,
    name: Annotated[
        str | None,
        Option(metavar="PREFIX", help="What the names in a C header begin with. Default: scaler."),
    ] = None,
    ignore: Annotated[
        list[str] | None,
        Option(metavar="[COLUMN=]CODE", help="Export in spite of a stop with this code."),
    ] = None,
) -> None:
    """Write the scaling as a SQL query, an ONNX model or a C header.

    $ normcli export stats.json --to sql --dialect postgres --table sales --keep id
    $ normcli export stats.json --to onnx --dtype float32 -o scaler.onnx
    $ normcli export stats.json --to c -o scaler.h
    """
    options: dict[str, dict[str, Any]] = {
        "sql": {"dialect": dialect, "table": table, "keep": keep or None, "unseen": unseen},
        "onnx": {"dtype": dtype},
        "c": {"name": name},
    }
    for kind, own in options.items():
        for key, value in own.items():
            require(value is None or kind == to, f"--{key} goes with --to {kind}")
    on_terminal = to == "onnx" and output == "-" and os.isatty(1)
    require(not on_terminal, "a model cannot be shown on a terminal; pass -o FILE")
    refuse_overwriting(output, [stats], "the stats file")
    fitted = normcli.load(*flags.piped([stats]))
    given = {key: value for key, value in options[to].items() if value is not None}
    given |= {"inverse": inverse, "as_": flags.stand_ins(as_), "ignore": ignore or ()}
    if to == "onnx":
        write_bytes(output, fitted.to_onnx(**given))
    else:
        text = fitted.to_sql(**given) if to == "sql" else fitted.to_c(**given)
        write_bytes(output, text.encode())
