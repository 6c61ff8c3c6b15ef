"""The `normcli export` command."""

import json
import os
from typing import Annotated, Any, Literal

from typer import Option

import normcli
from normcli.cli import flags
from normcli.cli.commands import declared_bundle
from normcli.options import Dtype, SqlDialect, Unseen, require
from normcli.options.applying import Direction
from normcli.options.declaration import declared
from normcli.storage.output import refuse_overwriting, write_bytes

declared_bundle(Direction, declared(Direction))


def export(
    direction: Direction,
    stats: flags.StatsArgument,
    to: Annotated[Literal["sql", "onnx", "c", "json"], Option(help="What to write.")],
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
    """Write the scaling as a SQL query, an ONNX model, a C header or plain numbers.

    $ normcli export stats.json --to sql --dialect postgres --table sales --keep id
    $ normcli export stats.json --to onnx --dtype float32 -o scaler.onnx
    $ normcli export stats.json --to c -o scaler.h
    $ normcli export stats.json --to json
    """
    options: dict[str, dict[str, Any]] = {
        "sql": {"dialect": dialect, "table": table, "keep": keep or None, "unseen": unseen},
        "onnx": {"dtype": dtype},
        "c": {"name": name},
    }
    for kind, of_kind in options.items():
        for key, value in of_kind.items():
            require(value is None or kind == to, f"--{key} goes with --to {kind}")
    rule = "--to json takes no --inverse: its numbers serve both ways, as x = y * scale + center"
    require(not (to == "json" and direction.inverse), rule)
    on_terminal = to == "onnx" and output == "-" and os.isatty(1)
    require(not on_terminal, "a model cannot be shown on a terminal; pass -o FILE")
    refuse_overwriting(output, [stats], "the stats file")
    fitted = normcli.load(*flags.piped([stats]))
    if to == "json":
        write_bytes(output, (json.dumps(fitted.to_dict(), indent=2) + "\n").encode())
        return
    given = {key: value for key, value in options[to].items() if value is not None}
    given |= {"inverse": direction.inverse, "as_": dict(direction.as_), "ignore": ignore or ()}
    if to == "onnx":
        write_bytes(output, fitted.to_onnx(**given))
    else:
        text = fitted.to_sql(**given) if to == "sql" else fitted.to_c(**given)
        write_bytes(output, text.encode())
