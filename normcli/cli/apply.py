"""The `normcli apply` command."""

import normcli
from normcli.cli import flags
from normcli.cli.console import Console
from normcli.cli.output import table_output
from normcli.errors import counted
from normcli.options import ReadOptions, WriteOptions
from normcli.storage.output import refuse_overwriting


def apply(
    read: ReadOptions,
    write: WriteOptions,
    console: Console,
    stats: flags.StatsOption,
    inputs: flags.Inputs = None,
    output: flags.TableOutput = None,
    inverse: flags.Inverse = False,
    as_: flags.StandIns = None,
    allow_missing: flags.AllowMissing = False,
    unseen: flags.UnseenOption = "error",
    cluster: flags.Cluster = None,
) -> None:
    """Scale a table with fitted statistics.

    Other columns, the row order and the row count stay as they are. With --cluster, the output
    is a folder that gets one part for each input.

    $ normcli apply test.csv -s stats.json -o scaled.parquet
    $ normcli apply predictions.csv -s stats.json --inverse --as 'pred_*=price'
    """
    inputs = flags.piped(inputs, stats)
    refuse_overwriting(output, [stats], "the stats file")
    fitted = normcli.load(stats)
    with table_output(output, console, "Scaling") as writing:
        (fitted.inverse if inverse else fitted.apply)(
            inputs,
            as_=flags.stand_ins(as_),
            allow_missing=allow_missing,
            unseen=unseen,
            dtype=write.dtype,
            precision=write.precision,
            to=write.to,
            read=read,
            cluster=cluster,
            **writing,
        )
    if output not in (None, "-"):
        origin = counted(fitted.rows, "training row") if fitted.rows else "an imported scaler"
        console.done(f"wrote {output}, with statistics from {origin}")
