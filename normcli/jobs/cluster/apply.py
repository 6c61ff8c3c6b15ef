"""Applying on workers: one part for each input, in a folder that is marked complete last."""

import os
from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from normcli.errors import Finding, Warn, option
from normcli.jobs.applying.reading import open_table
from normcli.jobs.applying.table_scaler import TableScaler
from normcli.jobs.cluster.client import absolute, connect, shareable
from normcli.jobs.cluster.parts import PartsFolder
from normcli.options import ReadOptions, WriteOptions, require
from normcli.options.applying import ApplyOptions
from normcli.options.formats import FORMATS
from normcli.scaling.blocks.tally import Tally
from normcli.scaling.stats.model import StatsFile
from normcli.scaling.stats.transform import Transform
from normcli.storage.extensions import format_of
from normcli.storage.sources import Source
from normcli.tables.cells.marks import MarkEvidence
from normcli.tables.read_log import ReadLog
from normcli.tables.runner import input_findings, write_table


class _WrittenPart(NamedTuple):
    """What a worker says of a part that it has written."""

    name: str
    columns: tuple[str, ...]
    log: ReadLog
    tally: Tally
    output_findings: list[Finding]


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
    transform = Transform.of(stats)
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
        names, findings, marks = [], [], MarkEvidence()
        # A tally goes by position, so only parts with the same columns in one order merge.
        merged: dict[tuple[str, ...], TableScaler] = {}
        for source, part in zip(sources, workers.map(tasks), strict=True):
            if part.columns not in merged:
                with open_table(
                    transform, [source], read, scaled=how.inverse, as_=how.as_
                ) as table:
                    merged[part.columns] = TableScaler(transform, table, how)
            merged[part.columns].log.merge(part.log)
            merged[part.columns].tally.merge(part.tally)
            marks = marks.merge(part.log.marks)
            names.append(part.name)
            findings += part.output_findings
        marks.require_agreement()
        warn([*chain.from_iterable(map(input_findings, merged.values())), *findings])
        output.publish(staging, names)


def _write_part(
    stats: StatsFile,
    source: Source,
    number: int,
    folder: str,
    read: ReadOptions,
    how: ApplyOptions,
    write: WriteOptions,
) -> _WrittenPart:
    """Scale one source into `folder`. Its findings are judged with those of the other parts."""
    findings: list[Finding] = []
    transform = Transform.of(stats)
    with open_table(transform, [source], read, scaled=how.inverse, as_=how.as_) as table:
        form = FORMATS[write.to or format_of(source.path) or table.first.format]
        stem = os.path.basename(source.path).partition(".")[0][:100]
        name = f"part-{number:05d}-{stem}{form.extensions[0] if form.writer else ''}"
        scaler = TableScaler(transform, table, how)
        write_table(scaler, f"{folder}/{name}", write, findings.extend)
    of_input = set(input_findings(scaler))
    of_output = [finding for finding in findings if finding not in of_input]
    return _WrittenPart(name, tuple(table.names), scaler.log, scaler.tally, of_output)
