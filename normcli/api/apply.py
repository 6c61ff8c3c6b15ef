"""What `Stats.apply` and `Stats.inverse` do with each kind of table."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import polars as pl

from normcli.api.arrays import Arrays
from normcli.api.keywords import ApplyKeywords, OutputOptions, apply_options, warner, write_options
from normcli.api.rewriting import rewrite_source
from normcli.jobs.applying.reading import open_table
from normcli.jobs.applying.table_scaler import TableScaler
from normcli.options import ReadOptions
from normcli.options.applying import ApplyOptions
from normcli.scaling.stats.transform import Transform
from normcli.storage.output import is_same_file
from normcli.tables.formats.frames.conversion import (
    as_matrix,
    has_one_float_type,
    lazily,
    with_values,
)
from normcli.tables.runner import changed_frames
from normcli.tables.table import Data, Table


def apply_stats(
    transform: Transform, source: Any, output: Any, options: ApplyKeywords, *, inverse: bool
) -> Any:
    """Scale a table, or undo that. Returns `output`, or without one the resulting frame."""
    how, options = apply_options(options, inverse), {**options, "warn": warner(options)}
    if isinstance(source, pl.LazyFrame) and output is None:
        return _apply_lazily(transform, source, how, options)
    return _apply(transform, source, output, how, options)


def apply_to_floats(arrays: Arrays, source: Any, options: ApplyKeywords) -> Any:
    """A pandas frame whose columns have one type of float, scaled as the matrix that it is.

    None is for any other table, and for options that go by its columns.
    """
    transform = arrays.transform
    if (
        transform.groups
        or transform.encoded
        or transform.lists
        or options.keys() & {"dtype", "keep", "suffix", "cluster"}
    ):
        return None
    if not has_one_float_type(source) or (matrix := as_matrix(source)) is None:
        return None
    scaler = arrays.named(matrix.label, matrix.names, options)
    if scaler.names != matrix.names:
        return None
    return with_values(source, scaler.scale(matrix.values, options))


def labels_of_array(transform: Transform, array: Any, options: ApplyKeywords, inverse: bool) -> Any:
    """An array of predictions, of which some are the numbers of levels, brought back."""
    names = list(options["as_"])
    frame = pl.DataFrame(array.reshape(-1, len(names)), names, orient="row")
    result = apply_stats(transform, frame, None, options, inverse=inverse)
    return result.to_numpy().reshape(array.shape)


def _apply(
    transform: Transform, source: Any, output: Any, how: ApplyOptions, options: OutputOptions
) -> Any:
    @contextmanager
    def start(data: Data, is_second: bool) -> Iterator[TableScaler]:
        with _opened(transform, data, how, options, is_second) as table:
            in_place = output is not None and any(
                is_same_file(os.fspath(output), one.path) for one in table.sources
            )
            yield TableScaler(transform, table, how, in_place=in_place)

    used = [
        *transform.by,
        *transform.lists,
        *transform.fitted_names,
        *transform.indicators.values(),
    ]
    is_selected = transform.outputs and how.inverse
    needs_all = how.as_ or how.keep or how.suffix or is_selected or transform.encoded
    return rewrite_source(start, source, output, options, transform.by, None if needs_all else used)


def _opened(
    transform: Transform,
    data: Data,
    how: ApplyOptions,
    options: OutputOptions,
    is_second: bool = False,
) -> AbstractContextManager[Table]:
    read, progress = options.get("read", ReadOptions()), options.get("progress")
    return open_table(
        transform,
        data,
        read,
        progress,
        scaled=how.inverse,
        as_=how.as_,
        is_second_attempt=is_second,
    )


def _apply_lazily(
    transform: Transform, source: pl.LazyFrame, how: ApplyOptions, options: OutputOptions
) -> pl.LazyFrame:
    """A query that reads and scales only the columns that are asked of it."""
    # A run on no rows gives the output's types, and refuses a source that lacks a column.
    empty = pl.DataFrame(schema=source.collect_schema())
    schema = _apply(transform, empty, None, how, {**options, "warn": lambda _: None}).schema

    def read(needed: set[str], rows: int | None) -> Iterator[pl.DataFrame]:
        query = source if rows is None else source.head(rows)
        if not needed:  # dropping all keeps the number of rows, which selecting none would lose
            yield from query.drop(pl.selectors.all()).collect_batches()
            return
        with _opened(transform, query, how, options) as table:
            scaler = TableScaler(transform, table, how, only=needed)
            frames = changed_frames(scaler, write_options(options), options["warn"], whole=True)
            # A query that has its rows asks no further, and the findings come after the last.
            yield from frames if rows is None else list(frames)

    return lazily(read, schema)
