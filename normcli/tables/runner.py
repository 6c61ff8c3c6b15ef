"""Reading a table, changing some of its columns and writing it again."""

import os
from collections.abc import Iterator, Sequence
from itertools import chain

import polars as pl

from normcli.errors import UsageError
from normcli.formats.batch import Batch, slot
from normcli.formats.csv.writer import write_csv
from normcli.options import Format, WriteOptions
from normcli.storage.extensions import codec_of, extension_of, format_of
from normcli.storage.output import open_output, refuse_overwriting
from normcli.tables.pipeline import Finisher, Rewrite
from normcli.tables.table import Table

# Under one of these names, CSV or Parquet would mislead whatever opens it next.
_NOT_WRITTEN = (
    ".xlsx", ".xls", ".ods", ".json", ".jsonl", ".ndjson", ".arrow", ".feather", ".ipc", ".orc",
    ".avro", ".npy", ".npz", ".pkl", ".h5", ".zip", ".bz2", ".xz", ".lz4", ".7z",
)  # fmt: skip


def output_format(table: Table, path: str | None, options: WriteOptions) -> Format:
    """By --to, else by extension, else as the input, but Parquet never goes to a terminal."""
    form = options.format or format_of(path or "")
    if not form and path and extension_of(path) in _NOT_WRITTEN:
        raise UsageError(
            f"{path}: normcli writes .csv, .tsv (either with .gz or .zst) and .parquet; "
            "choose one, or pass --to to keep this name"
        )
    terminal = path in (None, "-") and os.isatty(1)
    if form == "parquet" and terminal:
        raise UsageError("Parquet cannot be shown on a terminal; pass -o FILE, or --to csv")
    form = form or ("csv" if table.is_text or terminal else "parquet")
    if form == "parquet" and codec_of(path or ""):
        raise UsageError(f"{path}: Parquet is compressed inside; drop the last extension")
    return form


def write_table(table: Table, rewrite: Rewrite, path: str | None, options: WriteOptions) -> int:
    """Returns the number of rows."""
    form = output_format(table, path, options)
    # One file may be scaled in place. Among several, the output is likely an earlier run's.
    inputs = [source.path for source in table.sources if path in (None, "-") or not source.alone]
    refuse_overwriting(path, inputs, "an input")
    changed = {*rewrite.numeric, *rewrite.vectors}
    other = sorted(set(range(len(table.names))) - set(rewrite.numeric))
    prepare = None
    if table.sources and not table.is_text:
        from normcli.formats.parquet.writer import same_types

        prepare = same_types(
            table,
            [column for column in other if column not in changed],
            form,
            () if options.dtype else rewrite.numeric,
        )
    rows = 0

    def counted(batches: Iterator[Batch]) -> Iterator[Batch]:
        nonlocal rows
        for batch in rewrite.sequence(batches) if rewrite.sequence else batches:
            rows += batch.frame.height
            yield batch

    reading = table.read(rewrite.numeric, other, inspect=rewrite.inspect, prepare=prepare)
    with open_output(path) as output:
        first, batches = peek(counted(reading))
        finisher = Finisher(rewrite, options, first)
        if form == "parquet":
            from normcli.formats.parquet.writer import write_parquet

            write_parquet(table, first, batches, finisher, output)
        else:
            write_csv(table, batches, finisher, output, path or "", options)
        rewrite.finish()
    return rows


def collect(
    table: Table, rewrite: Rewrite, options: WriteOptions, keys: Sequence[int]
) -> pl.DataFrame:
    """The changed columns in memory, under their own names. `keys` are read and not returned."""
    first, batches = peek(table.read(rewrite.numeric, keys, inspect=rewrite.inspect))
    query = Finisher(rewrite, options, first)(pl.concat(batch.frame for batch in batches).lazy())
    frame = query.select(pl.col(slot(c)).alias(table.names[c]) for c in rewrite.numeric).collect()
    rewrite.finish()
    return frame


def peek(batches: Iterator[Batch]) -> tuple[Batch, Iterator[Batch]]:
    first = next(batches)
    return first, chain([first], batches)
