"""The type in which a column of text can be stored, so that no cell loses anything."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from normcli.columns.styles import MISSING, ColumnType, NumberStyle

_DATETIME = "%Y-%m-%d %H:%M:%S"
_FEW_ROWS = 8


class _Type(NamedTuple):
    name: ColumnType
    convert: Callable[[pl.Expr], pl.Expr]  # a missing marker becomes null
    holds: Callable[[pl.Expr], pl.Expr]  # whether the text can be had back: not 007, nor 1.10


def _integer(cell: pl.Expr) -> pl.Expr:
    return cell.cast(pl.Int64, strict=False)


def _is_integer(cell: pl.Expr) -> pl.Expr:
    return _integer(cell).cast(pl.String) == cell


def _float(cell: pl.Expr) -> pl.Expr:
    return cell.cast(pl.Float64, strict=False).fill_nan(None)


def _is_float(cell: pl.Expr) -> pl.Expr:
    back = _float(cell).cast(pl.String)
    scientific = cell.str.contains(r"^-?[1-9](\.[0-9]{0,15}[1-9])?e[+-][0-9]{1,2}$")
    return (back == cell) | (back == cell + ".0") | scientific


def _boolean(cell: pl.Expr) -> pl.Expr:
    return cell.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)


def _date(cell: pl.Expr) -> pl.Expr:
    return cell.str.to_date("%Y-%m-%d", strict=False)


def _spaced(cell: pl.Expr) -> pl.Expr:
    return cell.str.replace("T", " ", literal=True)


def _datetime(cell: pl.Expr) -> pl.Expr:
    return _spaced(cell).str.to_datetime(_DATETIME, time_unit="us", strict=False)


_TEXT = _Type("text", lambda cell: cell, pl.Expr.is_not_null)
_FLOAT = _Type("float", _float, _is_float)
# From the narrowest on.
_TYPES = [
    _Type("empty", lambda cell: cell, pl.Expr.is_null),
    _Type("integer", _integer, _is_integer),
    _FLOAT,
    _Type("boolean", _boolean, lambda cell: _boolean(cell).is_not_null()),
    _Type("date", _date, lambda cell: _date(cell).cast(pl.String) == cell),
    _Type("datetime", _datetime, lambda c: _datetime(c).dt.to_string(_DATETIME) == _spaced(c)),
]
# pandas writes 1 as 1.0 on a day when a column of integers has a gap.
_KNOWN_INTEGER = _Type(
    "integer",
    lambda cell: _integer(cell.str.strip_suffix(".0")),
    lambda cell: _is_integer(cell.str.strip_suffix(".0")),
)


def _candidates(trained: ColumnType | None) -> list[_Type]:
    """The types to try before text. Only text is sure to hold whatever follows an empty column."""
    if trained == "integer":
        return [_KNOWN_INTEGER, _FLOAT]
    if trained == "empty":
        return []
    return [kind for kind in _TYPES if trained in (None, kind.name)]


class TypeFinder:
    """Finds the type of each text column: the `trained` one if it fits, else the narrowest."""

    def __init__(self, trained: Mapping[str, ColumnType], keys: Collection[str]) -> None:
        """Among group `keys`, a marker such as NA is a value like any other."""
        self._trained, self._keys = trained, keys
        self._possible: dict[str, list[_Type]] = {}

    def add(self, frame: pl.DataFrame, style: NumberStyle, last: bool = False) -> dict[str, int]:
        """Take in some rows. Returns the row at which a column first leaves its trained type.

        On the `last` rows, a column that fits one type is spared the tests of wider ones.
        """
        tried = 1 if last else None
        texts = [name for name, dtype in zip(frame.columns, frame.dtypes) if dtype == pl.String]
        for name in texts:
            self._possible.setdefault(name, _candidates(self._trained.get(name)))
        left: dict[str, int] = {}
        for kind in (_KNOWN_INTEGER, *_TYPES):
            # Beside decimal commas, 1.234 is no fraction.
            holds = _is_integer if kind is _FLOAT and style.decimal == "," else kind.holds
            for rows in (frame.head(_FEW_ROWS), frame):  # a few cells rule out most types
                names = [name for name in texts if kind in self._possible[name][:tried]]
                for name, row in self._misfits(rows, names, holds).items():
                    self._possible[name].remove(kind)
                    if kind.name == self._trained.get(name):
                        left[name] = row
        return left

    def _misfits(
        self, frame: pl.DataFrame, names: Sequence[str], holds: Callable[[pl.Expr], pl.Expr]
    ) -> dict[str, int]:
        """The first row that fails a test, in each of these columns that has one."""
        if not names or not frame.height:
            return {}
        # One below the other, the columns of a wide table take one query.
        cells, cell = pl.concat(map(frame.get_column, names)).to_frame("cell"), pl.col("cell")
        fails = cells.select(~holds(cell).fill_null(False) & (cell != "")).to_series().arg_true()
        if fails.is_empty():
            return {}
        marks = cells["cell"].gather(fails).str.to_lowercase().is_in(MISSING).to_numpy()
        columns, rows = np.divmod(fails.to_numpy(), frame.height)
        counts = ~marks | np.array([name in self._keys for name in names])[columns]
        found, first = np.unique(columns[counts], return_index=True)
        return {names[column]: int(row) for column, row in zip(found, rows[counts][first])}

    @property
    def undecided(self) -> bool:
        """Whether any column may yet prove to be something else than text."""
        return any(self._possible.values())

    def _best(self, name: str) -> _Type:
        return next(iter(self._possible[name]), _TEXT)

    def types(self) -> dict[str, ColumnType]:
        """The type of each column, by the rows so far."""
        return {name: self._best(name).name for name in self._possible}

    def conversion(self, name: str) -> pl.Expr:
        """A column's text as its type."""
        return self._best(name).convert(pl.col(name))


def type_of_dtype(dtype: pl.DataType) -> ColumnType | None:
    """What a typed column would be as text, where writers agree on that text."""
    if dtype.is_integer() or dtype.is_float():
        return "integer" if dtype.is_integer() else "float"
    names: dict[type, ColumnType] = {pl.Boolean: "boolean", pl.Date: "date", pl.Null: "empty"}
    return "text" if dtype in (pl.String, pl.Categorical, pl.Enum) else names.get(type(dtype))


def common_type(types: Iterable[ColumnType]) -> ColumnType:
    """The narrowest type that holds columns of all these types."""
    filled: set[ColumnType] = {name for name in types if name != "empty"}
    if len(filled) > 1:
        return "float" if filled == {"integer", "float"} else "text"
    return filled.pop() if filled else "empty"
