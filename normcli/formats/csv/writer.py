"""Writing CSV, with the separator and the decimal mark of the input."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext, suppress
from itertools import chain
from typing import Any, BinaryIO, cast

import numpy as np
import polars as pl

from normcli.columns.cell_text import as_text
from normcli.errors import DataError, option, quoted
from normcli.formats.batch import Batch, slot
from normcli.formats.csv.reader import CsvReader
from normcli.formats.csv.records import Dialect
from normcli.formats.reader import Reader
from normcli.formats.writer import Chunks
from normcli.options import ReadOptions, WriteOptions
from normcli.storage.extensions import codec_of, format_of
from normcli.storage.output import Output


class CsvWriter:
    """Writes the table whose first file is `source`. An ending of .gz or .zst compresses it."""

    def __init__(
        self,
        source: Reader,
        names: Mapping[int, str],
        path: str,
        read: ReadOptions,
        write: WriteOptions,
    ) -> None:
        self._source, self._codec, self._precision = source, codec_of(path), write.precision
        self._names = {slot(column): name for column, name in names.items()}
        self._from_text = isinstance(source, CsvReader)
        self._separator = _separator(source, path, read, write)
        self._header = b""
        if read.header or not self._from_text:
            row = pl.DataFrame([[name or None for name in names.values()]], orient="row")
            self._header = row.write_csv(include_header=False, separator=self._separator).encode()

    def encode(self, batch: Batch, changed: dict[str, pl.Series]) -> list[bytes]:
        frame = pl.DataFrame([self._cells(batch, name, changed) for name in self._names])
        text = Chunks()
        frame.write_csv(
            cast(BinaryIO, text),
            include_header=False,
            separator=self._separator,
            decimal_comma=self._source.style.decimal == ",",
            float_precision=self._precision,
        )
        if not all(frame.to_series(column).has_nulls() for column in range(frame.width)):
            return text.take()
        marked = next((at for at, name in enumerate(self._names) if name in changed), 0)
        return [_mark_empty_rows(b"".join(text.take()), frame.width, self._separator, marked)]

    def _cells(self, batch: Batch, name: str, changed: dict[str, pl.Series]) -> pl.Series:
        """Untouched columns become text, so that --precision and a decimal comma pass them by."""
        cells = changed[name] if name in changed else batch.frame.get_column(name)
        if self._from_text or (name in changed and not cells.dtype.is_nested()):
            return cells
        if not cells.dtype.is_nested():
            with suppress(pl.exceptions.PolarsError):
                return cells.dt.to_string("iso") if cells.dtype == pl.Duration else as_text(cells)
        raise DataError(
            f"{self._source.label}: CSV cannot hold the nested or binary column "
            f"{quoted(self._names[name])}; pass {option('to', 'parquet')}"
        )

    def write(self, pieces: Iterator[list[bytes]], output: Output) -> None:
        with _compressed(output, self._codec) as file:
            # The header waits for the first rows, so that an error in those leaves no output.
            for text in chain([self._header], next(pieces), chain.from_iterable(pieces)):
                file.write(text)


def _mark_empty_rows(text: bytes, width: int, separator: str, column: int) -> bytes:
    """Write "" in one cell of each row that is all missing, since readers drop a bare one."""
    starts = Dialect(separator, "\n").row_starts(text)
    cells = starts[:-1][np.diff(starts) == width] + column
    return np.insert(np.frombuffer(text, np.uint8), cells.repeat(2), ord('"')).tobytes()


def _separator(source: Reader, path: str, read: ReadOptions, write: WriteOptions) -> str:
    asked = write.format or format_of(path)
    if asked == "tsv":
        return "\t"
    if not isinstance(source, CsvReader) or source.dialect.aligned:
        return ","
    was_tsv = (read.format or format_of(source.label)) == "tsv"
    separator = source.dialect.separator
    converting = write.format == "csv" or (asked == "csv" and was_tsv)
    return "," if separator == "\t" and converting else separator


def _compressed(output: Output, codec: str | None) -> Any:
    if codec is None:
        return nullcontext(output)
    import pyarrow as pa

    return pa.CompressedOutputStream(pa.PythonFile(output, "w"), codec)
