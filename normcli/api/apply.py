"""What `Stats.apply` and `Stats.inverse` do with each kind of table."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import polars as pl

from normcli.api.rewriting import OutputOptions, rewrite_source, warner, write_options
from normcli.applying import Application, Scaler, lacked_values, locate, open_table
from normcli.columns.names import match
from normcli.errors import needs_extra, option
from normcli.formats.frames.conversion import as_paths, lazily, put_back
from normcli.options import ReadOptions, Unseen, require
from normcli.predictions import for_predictions
from normcli.stats.model import StatsFile
from normcli.storage.sources import find_sources
from normcli.tables.table import Data


class ApplyOptions(OutputOptions, total=False):
    """The flags of `normcli apply`."""

    allow_missing: bool
    unseen: Unseen
    cluster: str | None
    as_: Mapping[str, str]


def application(options: ApplyOptions, inverse: bool) -> Application:
    """Those of the keywords that decide what is computed. An unknown one is refused."""
    if unknown := options.keys() - ApplyOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    return Application(
        inverse=inverse,
        allow_missing=options.get("allow_missing", False),
        unseen=options.get("unseen", "error"),
        stand_ins=options.get("as_") or {},
    )


def apply_stats(
    stats: StatsFile, source: Any, output: Any, options: ApplyOptions, *, inverse: bool
) -> Any:
    """Scale a table, or undo that. Returns `output`, or without one the resulting frame."""
    how, options = application(options, inverse), {**options, "warn": warner(options)}
    if address := options.get("cluster"):
        paths = as_paths(source) or []
        require(paths, f"{option('cluster')} goes with paths, not frames")
        with needs_extra("cluster"):
            from normcli.cluster.apply import apply_on_cluster
        read, write = options.get("read", ReadOptions()), write_options(options)
        folder = "-" if output is None else os.fspath(output)
        sources = find_sources(paths)
        apply_on_cluster(address, stats, sources, folder, read, how, write, options["warn"])
        return output
    if isinstance(source, pl.LazyFrame) and output is None:
        return _apply_lazily(stats, source, how, options)
    return _apply(stats, source, output, how, options)


def _apply(
    stats: StatsFile, source: Any, output: Any, how: Application, options: OutputOptions
) -> Any:
    @contextmanager
    def start(data: Data) -> Iterator[Scaler]:
        read, progress = options.get("read", ReadOptions()), options.get("progress")
        with open_table(stats, data, read, progress, scaled=how.inverse) as table:
            yield Scaler(stats, table, how)

    used = None if how.stand_ins else [*stats.by, *stats.numeric, *stats.indicators.values()]
    return rewrite_source(start, source, output, options, stats.by, used)


def _apply_lazily(
    stats: StatsFile, source: pl.LazyFrame, how: Application, options: OutputOptions
) -> pl.LazyFrame:
    """A query that reads and scales only the columns that are asked of it."""
    # A run on no rows gives the output's types, and refuses a source that lacks a column.
    given = pl.DataFrame(schema=source.collect_schema())
    names, schema = given.columns, _apply(stats, given, None, how, options).schema
    stats = for_predictions(stats, how.stand_ins, names) if how.stand_ins else stats
    partly = replace(how, allow_missing=True, stand_ins={})
    with open_table(stats, given, ReadOptions()) as table:
        found, key_positions = locate(stats, table)
    # Names are matched once, against the whole source: these map its names to the fitted ones.
    keys = dict(zip((names[at] for at in key_positions), stats.by))
    scaled = {
        names[at]: name
        for name, at in found.items()
        if stats.columns[name].steps or lacked_values(stats.columns[name])
    }
    indicators = stats.indicators
    places = match(list(indicators.values()), names)
    flags = {name: names[at] for name, at in zip(indicators, places) if at is not None}

    def read(needed: set[str], rows: int | None) -> Iterator[pl.DataFrame]:
        changing = {n: f for n, f in scaled.items() if n in needed or indicators.get(f) in needed}
        inputs = {**keys, **changing} if changing else {}
        if how.inverse:
            inputs |= {flags[name]: indicators[name] for name in changing.values() if name in flags}
        else:
            changing |= {indicators[n]: indicators[n] for n in changing.values() if n in indicators}
        # Dropping the rest keeps the number of rows, which selecting no column would lose.
        unread = [at for at, name in enumerate(names) if name not in needed and name not in inputs]
        query = source.drop(pl.selectors.by_index(unread))
        for batch in (query if rows is None else query.head(rows)).collect_batches():
            if changing:
                given = pl.DataFrame({fitted: batch[name] for name, fitted in inputs.items()})
                done = _apply(stats, given, None, partly, options)
                batch = put_back(batch, pl.DataFrame({n: done[f] for n, f in changing.items()}))
            yield batch

    return lazily(read, schema)
