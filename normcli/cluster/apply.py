"""Applying on workers: one part for each input, in a folder that is marked complete last."""

import os
from collections.abc import Sequence
from functools import partial

from normcli.applying.options import ApplyOptions
from normcli.applying.reading import open_table
from normcli.applying.scaler import Scaler
from normcli.cluster.client import absolute, connect, shareable
from normcli.cluster.parts import PartsFolder
from normcli.errors import Finding, Warn, option
from normcli.formats.registry import FORMATS
from normcli.options import ReadOptions, WriteOptions, require
from normcli.stats.model import StatsFile
from normcli.storage.extensions import format_of
from normcli.storage.sources import Source
from normcli.tables.runner import write_table


def apply_on_cluster(
    address: str,
    stats: StatsFile,
    sources: Sequence[Source],
    folder: str,
    read: ReadOptions,
    how: ApplyOptions,
    write: WriteOptions,
    warn: Warn,
) -> None:
    """Scale each source into a part of `folder`. A failed run leaves the earlier parts whole."""
    require(
        folder != "-",
        f"{option('cluster')} writes one part for each input; "
        f"name a folder with {option('output')}",
    )
    sources, output = shareable(sources), PartsFolder(absolute(folder).rstrip("/"))
    output.own_parts()  # refuses other people's files before any work is done
    for source in sources:
        require(
            not output.holds(source.path),
            f"the output folder holds an input ({source.path}); "
            f"give {option('output')} another folder",
        )
    with connect(address) as workers, output.staging() as staging:
        tasks = (
            partial(_write_part, stats, source, n, staging, read, how, write)
            for n, source in enumerate(sources)
        )
        parts = list(workers.map(tasks))
        warn([finding for _, findings in parts for finding in findings])
        output.publish(staging, [name for name, _ in parts])


def _write_part(
    stats: StatsFile,
    source: Source,
    number: int,
    folder: str,
    read: ReadOptions,
    how: ApplyOptions,
    write: WriteOptions,
) -> tuple[str, list[Finding]]:
    findings: list[Finding] = []
    with open_table(stats, [source], read, scaled=how.inverse) as table:
        form = FORMATS[write.format or format_of(source.path) or table.first.format]
        stem = os.path.basename(source.path).partition(".")[0][:100]
        name = f"part-{number:05d}-{stem}{form.extensions[0]}"
        write_table(Scaler(stats, table, how), f"{folder}/{name}", write, findings.extend)
    return name, findings
