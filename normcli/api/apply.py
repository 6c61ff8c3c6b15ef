"""What `Stats.apply` and `Stats.inverse` do with each kind of table."""

import os
import tempfile
import warnings
from dataclasses import replace
from typing import Any, TypedDict

import polars as pl

from normcli.applying import Application, Scaler, locate, open_table
from normcli.errors import Finding, NormWarning, Warn, needs_extra
from normcli.formats.frames.conversion import as_paths, lazily, put_back, read_parquet, to_polars
from normcli.options import Dtype, Format, ReadOptions, Unseen, WriteOptions, require
from normcli.stats.model import StatsFile
from normcli.storage.sources import find_sources
from normcli.tables.runner import collect, write_table
from normcli.tables.table import Progress


class ApplyOptions(TypedDict, total=False):
    """The flags of `normcli apply`. `warn` gets the findings before any output counts."""

    allow_missing: bool
    unseen: Unseen
    dtype: Dtype | None
    precision: int | None
    to: Format | None
    read: ReadOptions
    cluster: str | None
    warn: Warn
    progress: Progress | None


def _warn(findings: list[Finding]) -> None:
    for finding in findings:
        warnings.warn(str(finding), NormWarning, stacklevel=2)


def apply_stats(
    stats: StatsFile, source: Any, output: Any, options: ApplyOptions, *, inverse: bool
) -> Any:
    """Scale a table, or undo that. Returns `output`, or without one the resulting frame."""
    if unknown := options.keys() - ApplyOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    how = Application(
        inverse=inverse,
        allow_missing=options.get("allow_missing", False),
        unseen=options.get("unseen", "error"),
        write=WriteOptions(
            format=options.get("to"),
            dtype=options.get("dtype"),
            precision=options.get("precision"),
        ),
    )
    read, warn = options.get("read", ReadOptions()), options.get("warn", _warn)
    cluster = options.get("cluster")
    if (paths := as_paths(source)) is None:
        require(output is None and not cluster, "output and cluster go with paths, not frames")
        return _on_frame(stats, source, how, read, warn)
    if output is None:
        with tempfile.TemporaryDirectory() as folder:
            path, options = os.path.join(folder, "scaled"), {**options, "to": "parquet"}
            return read_parquet(apply_stats(stats, paths, path, options, inverse=inverse))
    sources = find_sources(paths)
    if cluster:
        with needs_extra("cluster"):
            from normcli.cluster.apply import apply_on_cluster
        apply_on_cluster(cluster, stats, sources, os.fspath(output), read, how, warn)
        return output
    with open_table(stats, sources, read, options.get("progress"), scaled=inverse) as table:
        rewrite = Scaler(stats, table, how, warn).rewrite()
        write_table(table, rewrite, os.fspath(output), how.write)
    return output


def _on_frame(
    stats: StatsFile, source: Any, how: Application, read: ReadOptions, warn: Warn
) -> Any:
    if isinstance(source, pl.LazyFrame):
        return _lazily(stats, source, how, read, warn)
    by = stats.groups.by if stats.groups else []
    frame = to_polars(source, [*by, *stats.numeric])
    with open_table(stats, frame, read, scaled=how.inverse) as table:
        scaler = Scaler(stats, table, how, warn)
        changed = collect(table, scaler.rewrite(), how.write, [*scaler.keys, *scaler.unfitted])
    return put_back(source, changed)


def _lazily(
    stats: StatsFile, source: pl.LazyFrame, how: Application, read: ReadOptions, warn: Warn
) -> pl.LazyFrame:
    # A run on no rows gives the output's types, and refuses a source that lacks a column.
    empty = _on_frame(stats, pl.DataFrame(schema=source.collect_schema()), how, read, warn)
    with open_table(stats, empty, read) as table:
        found, keys = locate(stats, table)
    names, columns = empty.columns, stats.columns
    by = stats.groups.by if stats.groups else []
    partly = replace(how, allow_missing=True)
    return lazily(
        source,
        lambda frame: _on_frame(stats, frame, partly, read, warn),
        empty.schema,
        scaled={names[at]: name for name, at in found.items() if columns[name].method != "none"},
        keys={names[at]: name for name, at in zip(by, keys)},
    )
