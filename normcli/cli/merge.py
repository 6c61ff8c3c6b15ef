"""The `normcli merge` command."""

from functools import partial
from typing import Annotated

from typer import Argument, Option

import normcli
from normcli.cli import flags
from normcli.cli.console import Console
from normcli.cli.output import save_stats


def merge(
    console: Console,
    stats: Annotated[list[str], Argument(metavar="STATS...", help="Stats files; - is stdin.")],
    output: flags.StatsOutput = None,
    skip_done: Annotated[
        bool, Option("--skip-done", help="Leave out a fit that another one holds already.")
    ] = False,
) -> None:
    """Combine fits of shards or days, without their data.

    Methods that rest on moments come out as from one fit of all the data. Those that rest on
    quantiles are marked approximate. Runs that merge onto one file take turns.

    $ normcli fit today.csv | normcli merge stats.json - -o stats.json --skip-done
    """
    save_stats(partial(normcli.merge, *flags.piped(stats), skip_done=skip_done), output, console)
