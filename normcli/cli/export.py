import os
from typing import Annotated, Literal

from typer import Option

import normcli
from normcli.cli import flags
from normcli.errors import needs_extra
from normcli.options import SqlDialect, require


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
    from normcli.storage.output import refuse_overwriting, write_bytes

    refuse_overwriting(output, [stats], "the stats file")
    fitted = normcli.load(*flags.piped([stats]))._file
    if to == "sql":
        from normcli.exports.sql import to_sql

        data = to_sql(fitted, dialect, table, keep or [], inverse, unseen).encode()
    else:
        require(not keep, "--keep goes with --to sql")
        require(
            output != "-" or not os.isatty(1), "a model cannot be shown on a terminal; pass -o FILE"
        )
        with needs_extra("onnx"):
            from normcli.exports.onnx import to_onnx
        data = to_onnx(fitted, inverse)
    write_bytes(output, data)
