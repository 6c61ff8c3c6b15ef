"""The Parquet type of a CSV column that passes through, where one loses nothing."""

from collections.abc import Callable, Collection, Sequence

import polars as pl

from normcli.columns.numbers import MISSING

Conversion = Callable[[pl.Expr], pl.Expr]


def _time(pattern: str) -> tuple[Conversion, Conversion]:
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


# Each type's conversion, and its test that the text can be had back: 007 and 1.10 fail it.
_TYPES: list[tuple[Conversion, Conversion]] = [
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


class InferredTypes:
    """Narrows each column's possible types as its cells go by."""

    def __init__(self, slots: Sequence[str], keys: Collection[str] = ()) -> None:
        """Among group `keys`, a marker such as NA is a value like any other."""
        self._keys = keys
        self._possible = {name: list(_TYPES) for name in slots}
        self._filled: set[str] = set()

    def observe(self, frame: pl.DataFrame) -> None:
        for name, types in self._possible.items():
            if not types:
                continue
            cell = pl.col(name)
            markers = [""] if name in self._keys else MISSING
            cells = frame.select(cell).filter(~cell.str.to_lowercase().is_in(markers))
            if cells.height:
                self._filled.add(name)
                for some in (cells.head(1), cells):  # one cell rules out most types
                    fits = some.select(
                        test(cell).fill_null(False).all().alias(str(index))
                        for index, (_, test) in enumerate(types)
                    )
                    types[:] = [kind for kind, fit in zip(types, fits) if fit.item()]

    def conversions(self) -> list[pl.Expr]:
        converted = []
        for name, types in self._possible.items():
            if types and name in self._filled:
                value = types[0][0](pl.col(name))
                present = ~pl.col(name).str.to_lowercase().is_in(MISSING)
                converted.append(pl.when(present).then(value).alias(name))
        return converted
