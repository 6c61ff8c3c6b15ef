"""Writing CSV."""

from collections.abc import Iterator
from contextlib import nullcontext
from io import BytesIO
from typing import Any

import numpy as np
import polars as pl

from normcli.columns.cell_text import as_text
from normcli.errors import DataError, quoted
from normcli.formats.batch import Batch, slot
from normcli.formats.csv.reader import CsvReader
from normcli.formats.csv.records import Dialect
from normcli.options import WriteOptions
from normcli.storage.output import Output
from normcli.storage.sources import codec_of, format_of
from normcli.tables.pipeline import Finisher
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
    with _packed(output, codec_of(path)) as file:
        for batch in batches:
            query = finisher(_as_text(table, batch, finisher).lazy(), rounded=False)
            frame = query.select(slots).collect()
            if header:
                names = pl.DataFrame([[name or None for name in table.names]], orient="row")
                file.write(names.write_csv(include_header=False, separator=separator).encode())
                header = False
            text = BytesIO()
            frame.write_csv(
                text,
                include_header=False,
                separator=separator,
                decimal_comma=table.first.style.decimal == ",",
                float_precision=options.precision,
            )
            marked = slots.index(next(iter(finisher.types), slots[0]))
            file.write(_mark_empty_rows(text.getvalue(), frame, separator, marked))


def _mark_empty_rows(text: bytes, frame: pl.DataFrame, separator: str, column: int) -> bytes:
    """Write "" in one cell of each row that is all missing, since readers drop a bare one."""
    if not all(cells.has_nulls() for cells in frame):
        return text
    starts = Dialect(separator, "\n").row_starts(text)
    cells = starts[:-1][np.diff(starts) == frame.width] + column
    return np.insert(np.frombuffer(text, np.uint8), cells.repeat(2), ord('"')).tobytes()


def _separator(table: Table, path: str, options: WriteOptions) -> str:
    asked = options.format or format_of(path)
    if asked == "tsv":
        return "\t"
    if not isinstance(table.first, CsvReader):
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
            texts.append(cells.dt.to_string("iso") if timed else as_text(cells))
        except pl.exceptions.PolarsError:
            raise DataError(
                f"{table.label}: CSV cannot hold the nested or binary column {quoted(name)}; "
                "pass --to parquet"
            ) from None
    return batch.frame.with_columns(texts)
