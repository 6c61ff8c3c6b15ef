"""The `normcli apply` command."""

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

declared_bundle(ApplyOptions, declared(ApplyOptions))


def apply(
    how: ApplyOptions,
    read: ReadOptions,
    write: WriteOptions,
    console: Console,
    stats: flags.StatsOption,
    inputs: flags.Inputs = None,
    output: flags.TableOutput = None,
    cluster: flags.Cluster = None,
) -> None:
    """Scale a table with fitted statistics.

    Other columns, the row order and the row count stay as they are. With --cluster, the output
    is a folder that gets one part for each input.

    $ normcli apply test.csv -s stats.json -o scaled.parquet
    $ normcli apply new.csv -s stats.json --only-fitted --keep id -o features.parquet
    $ normcli apply predictions.csv -s stats.json --inverse --as 'pred_*=price'
    """
    inputs = flags.piped(inputs, stats)
    refuse_overwriting(output, [stats], "the stats file")
    fitted = normcli.load(stats)
    with table_output(output, console, "Scaling") as writing:
        keywords = vars(how) | vars(write) | writing
        scale = fitted.inverse if keywords.pop("inverse") else fitted.apply
        scale(inputs, read=read, cluster=cluster, **keywords)
    if output not in (None, "-"):
        origin = counted(fitted.rows, "training row") if fitted.rows else "an imported scaler"
        console.done(f"wrote {output}, with statistics from {origin}")
