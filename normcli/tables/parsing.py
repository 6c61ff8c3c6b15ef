"""Turning the numeric columns of a batch into floats, whatever type they were read in."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from normcli.arrays import strip_slices
from normcli.columns import numbers
from normcli.errors import DataError, quoted
from normcli.formats.batch import Batch, slot


def parse_numbers(
    batch: Batch, numeric: Sequence[int], na: Sequence[str], names: Sequence[str], label: str
) -> None:
    """Make the `numeric` columns Float64, with `na` missing, and note their invalid cells."""
    batch.text = batch.frame
    texts: dict[int, pl.Series] = {}
    parsed: list[pl.Series] = []
    dtypes = dict(zip(batch.frame.columns, batch.frame.dtypes))
    for column in numeric:
        if isinstance(dtype := dtypes[slot(column)], pl.Float64) and not na:
            continue
        cells = batch.frame.get_column(slot(column))
        if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
            parsed.append(cells)
        elif dtype in (pl.String, pl.Categorical, pl.Enum):
            texts[column] = cells.cast(pl.String)
        else:
            raise DataError(
                f"{label}: column {quoted(names[column])} has the type {dtype}, "
                "which cannot be scaled"
            )
    columns = list(texts)
    for some in strip_slices(len(columns), batch.frame.height):
        parsed += _from_text(batch, {column: texts[column] for column in columns[some]}, na)
    markers = numbers.placeholders(na, batch.style).to_list() if na else []
    if parsed:
        batch.put(as_floats(values, markers) for values in parsed)


def _from_text(batch: Batch, texts: dict[int, pl.Series], na: Sequence[str]) -> list[pl.Series]:
    """Short columns are parsed as one, since a call to Polars costs more than their cells do."""
    cells, height, columns = numbers.stacked(texts.values()), batch.frame.height, list(texts)
    values, bad = numbers.parse(cells, batch.style, na)
    owners, starts = np.unique(bad.to_numpy() // max(1, height), return_index=True)
    for at, found in zip(owners, np.split(bad.to_numpy(), starts[1:])):
        remedy = numbers.remedy(cells[int(found[0])], batch.style)
        batch.note(columns[at], found % height, "is not a number", remedy)
    return [values.slice(at * height, height).alias(slot(c)) for at, c in enumerate(columns)]


def as_floats(values: pl.Series, markers: Sequence[float]) -> pl.Series:
    """Numbers as Float64, with null for the missing markers."""
    floats = values.cast(pl.Float64)
    if not markers:
        return floats
    held = pl.Series(markers)
    if values.dtype.is_float():  # a Float32 column holds -999.9 as the nearest Float32
        held = held.cast(values.dtype).cast(pl.Float64)
    missing = np.flatnonzero(np.isin(floats.to_numpy(), held.to_numpy()))
    return floats.clone().scatter(missing, None) if len(missing) else floats
