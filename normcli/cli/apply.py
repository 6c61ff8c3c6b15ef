"""The `normcli apply` command."""

from typing import Annotated

from typer import Option

import normcli
from normcli.cli import flags
from normcli.cli.commands import declared_bundle
from normcli.cli.console import Console
from normcli.cli.output import table_output
from normcli.errors import counted
from normcli.options import ReadOptions, WriteOptions
from normcli.options.applying import ApplyOptions
from normcli.options.declaration import declared
from normcli.storage.output import refuse_overwriting
from normcli.storage.output_folder import names_folder

declared_bundle(ApplyOptions, declared(ApplyOptions))


def apply(
    how: ApplyOptions,
    read: ReadOptions,
    write: WriteOptions,
    console: Console,
    stats: flags.StatsOption,
    inputs: flags.Inputs = None,
    output: Annotated[
        str | None,
        Option(
            "-o",
            "--output",
            metavar="FILE|FOLDER/",
            help="Where to write; - is stdout. Without it, a terminal shows the first rows.",
        ),
    ] = None,
    skip_done: Annotated[
        bool,
        Option("--skip-done", help="Leave out an input whose output is newer than it and STATS."),
    ] = False,
    cluster: flags.Cluster = None,
) -> None:
    """Scale a table with fitted statistics.

    Other columns, the row order and the row count stay as they are. A folder as the output
    gets a file for each input, at the same relative path.

    $ normcli apply test.csv -s stats.json -o scaled.parquet
    $ normcli apply new.csv -s stats.json --only-fitted --keep id -o features.parquet
    $ normcli apply incoming/ -s stats.json --to parquet -o lake/ --skip-done
    $ normcli apply predictions.csv -s stats.json --inverse --as 'pred_*=price'
    """
    inputs = flags.piped(inputs, stats)
    refuse_overwriting(output, [stats], "the stats file")
    fitted = normcli.load(stats)
    if output and (cluster or names_folder(output)):
        console.unwritten = "that input's file was not written"
    with table_output(output, console, "Scaling") as writing:
        keywords = vars(how) | vars(write) | writing
        scale = fitted.inverse if keywords.pop("inverse") else fitted.apply
        scale(inputs, read=read, cluster=cluster, skip_done=skip_done, **keywords)
    if output not in (None, "-"):
        origin = counted(fitted.rows, "training row") if fitted.rows else "an imported scaler"
        state = f"{output} is up to date" if skip_done else f"wrote {output}"
        console.done(f"{state}, with statistics from {origin}")
