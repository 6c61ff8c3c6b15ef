"""Writing CSV."""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import polars as pl

from normcli.errors import DataError, quoted
from normcli.options import WriteOptions
from normcli.tables.batch import Batch, slot
from normcli.tables.csv_part import CsvPart
from normcli.tables.output import Output
from normcli.tables.pipeline import Finisher, as_lazy
from normcli.tables.sources import codec_of, format_of
from normcli.tables.table import Table


def write_csv(
    table: Table,
    batches: Iterator[Batch],
    finisher: Finisher,
    output: Output,
    path: str,
    options: WriteOptions,
) -> None:
    separator = _separator(table, path, options)
    header = table.options.header or not table.is_text
    slots = [slot(column) for column in range(len(table.names))]
    # A missing value alone in its row is written as "", since a blank line may be dropped.
    null = '""' if len(slots) == 1 else ""

    def until_pause(batch: Batch | None) -> Iterator[pl.DataFrame]:
        while batch is not None:
            yield _as_text(table, batch, finisher)
            batch = None if batch.pause else next(batches, None)

    with _packed(output, codec_of(path)) as file:
        # A sink holds rows back until more come, so it ends whenever a pipe falls silent.
        for batch in batches:
            query = finisher(as_lazy(until_pause(batch)), rounded=False).select(slots)
            if header:
                file.write(pl.DataFrame(schema=table.names).write_csv(separator=separator).encode())
                header = False
            query.sink_csv(
                file,
                include_header=False,
                separator=separator,
                decimal_comma=table.first.style.decimal == ",",
                float_precision=options.precision,
                null_value=null,
            )


def _separator(table: Table, path: str, options: WriteOptions) -> str:
    asked = options.format or format_of(path)
    if asked == "tsv":
        return "\t"
    if not isinstance(table.first, CsvPart):
        return ","
    was_tsv = (table.options.format or format_of(table.label)) == "tsv"
    separator = table.first.dialect.separator
    converting = options.format == "csv" or (asked == "csv" and was_tsv)
    return "," if separator == "\t" and converting else separator


def _packed(output: Output, codec: str | None) -> Any:
    if codec is None:
        return nullcontext(output)
    import pyarrow as pa

    return pa.CompressedOutputStream(pa.PythonFile(output, "w"), codec)


def _as_text(table: Table, batch: Batch, finisher: Finisher) -> pl.DataFrame:
    """Untouched columns become text, so that --precision and a decimal comma pass them by."""
    if table.is_text:
        return batch.frame
    texts = []
    for column, name in enumerate(table.names):
        cells = batch.frame.get_column(slot(column))
        if cells.name in finisher.types and not cells.dtype.is_nested():
            continue
        try:
            if cells.dtype.is_nested():
                raise pl.exceptions.InvalidOperationError
            timed = cells.dtype == pl.Duration
            texts.append(cells.dt.to_string("iso") if timed else cells.cast(pl.String))
        except pl.exceptions.PolarsError:
            raise DataError(
                f"{table.label}: CSV cannot hold the nested or binary column {quoted(name)}; "
                "pass --to parquet"
            ) from None
    return batch.frame.with_columns(texts)
