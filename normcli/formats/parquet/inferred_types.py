"""The Parquet type of a CSV column that passes through, where one loses nothing."""

import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import chain

import polars as pl

from normcli.columns.numbers import MISSING
from normcli.storage.sources import temporary_files

Conversion = Callable[[pl.Expr], pl.Expr]
# A conversion, and its test that the text can be had back: 007 and 1.10 fail it.
_Type = tuple[Conversion, Conversion]


def _time(pattern: str) -> _Type:
    def convert(cell: pl.Expr) -> pl.Expr:
        return cell.str.to_datetime(pattern, time_unit="us", strict=False)

    return convert, lambda cell: convert(cell).dt.to_string(pattern) == cell


def _integer(cell: pl.Expr) -> pl.Expr:
    return cell.cast(pl.Int64, strict=False)


def _date(cell: pl.Expr) -> pl.Expr:
    return cell.str.to_date("%Y-%m-%d", strict=False)


def _is_float(cell: pl.Expr) -> pl.Expr:
    back = cell.cast(pl.Float64, strict=False).cast(pl.String)
    scientific = cell.str.contains(r"^-?[1-9](\.[0-9]{0,15}[1-9])?e[+-][0-9]{1,2}$")
    return (back == cell) | (back == cell + ".0") | scientific


_TYPES: list[_Type] = [
    (_integer, lambda cell: _integer(cell).cast(pl.String) == cell),
    (lambda cell: cell.cast(pl.Float64, strict=False), _is_float),
    (
        lambda cell: cell.str.to_lowercase().replace_strict(
            {"true": True, "false": False}, default=None
        ),
        lambda cell: cell.str.to_lowercase().is_in(["true", "false"]),
    ),
    (_date, lambda cell: _date(cell).cast(pl.String) == cell),
    _time("%Y-%m-%d %H:%M:%S"),
    _time("%Y-%m-%dT%H:%M:%S"),
]


def with_inferred_types(
    frames: Iterator[pl.DataFrame], floats: Mapping[str, pl.DataType], keys: Collection[str]
) -> Iterator[pl.DataFrame]:
    """The frames with their text typed. The last cell may decide, so the rows wait on disk.

    Text in one of the `floats` columns comes before its first number, and is missing. Among
    group `keys`, a marker such as NA is a value like any other.
    """
    first = next(frames)
    frames = chain([first], frames)
    if pl.String not in first.dtypes:
        yield from frames
        return
    possible: dict[str, list[_Type]] = {}
    sizes = []
    with temporary_files(), tempfile.TemporaryFile() as file:
        for frame in frames:
            for cells in frame:
                if cells.dtype == pl.String:
                    _narrow(possible, cells, [""] if cells.name in keys else MISSING)
            sizes.append(file.write(frame.write_ipc(None).getbuffer()))
        file.seek(0)
        conversions = [
            pl.when(~pl.col(name).str.to_lowercase().is_in(MISSING)).then(types[0][0](pl.col(name)))
            for name, types in possible.items()
            if types and name not in floats
        ]
        for size in sizes:
            frame = pl.read_ipc(file.read(size))
            late = [c.name for c in frame if c.dtype == pl.String and c.name in floats]
            blanks = [pl.lit(None, floats[name]).alias(name) for name in late]
            yield frame.with_columns(*conversions, *blanks)


def _narrow(possible: dict[str, list[_Type]], cells: pl.Series, markers: Collection[str]) -> None:
    """Drop those of a column's possible types that some of these cells do not fit."""
    cell, types = pl.col(cells.name), possible.get(cells.name, _TYPES)
    if not types:
        return
    filled = cells.to_frame().filter(~cell.str.to_lowercase().is_in(markers))
    for some in (filled.head(1), filled) if filled.height else ():  # one cell rules out most types
        fits = some.select(
            test(cell).fill_null(False).all().alias(str(index))
            for index, (_, test) in enumerate(types)
        )
        types = possible[cells.name] = [kind for kind, fit in zip(types, fits) if fit.item()]
