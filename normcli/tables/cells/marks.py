"""Which decimal and thousands marks a table uses, where its cells leave no doubt."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple, Self

import polars as pl

from normcli.columns.styles import NumberStyle
from normcli.errors import PLACE, DataError, Place, option, quoted
from normcli.options import ReadOptions
from normcli.tables.cells.amounts import without_units
from normcli.tables.cells.evidence import AFTER_NUMBER, BEFORE_NUMBER, MANY_VALUES
from normcli.tables.cells.numbers import (
    DOUBTFUL,
    LIKE_MISSING,
    by_column,
    grouped,
    is_missing,
    respelled,
)

TRAINING = "the training data"
DOTS_OR_POINTS = (
    f"{option('thousands', '.')} if the dots group digits, or "
    f"{option('thousands', ',')} if they are decimal points"
)
_NUMBER = r"[+-]?[0-9.,' \u00a0\u202f]*[0-9](?:[eE][+-]?[0-9]+)?"
_WITH_UNIT = f"{BEFORE_NUMBER}({_NUMBER}){AFTER_NUMBER}"
_MARKED = r"^\D{0,6}[0-9][0-9' ]*[.,][0-9][0-9.,]*(\D{0,10}|[eE].*)$"
_MILLIONS = r"^[+-]?[1-9][0-9]{0,2}(\.[0-9]{3}){2}$"  # one group more could be an IP address
_LIST = r"^[0-9]+,([0-9]|[0-9]{4,})?,[0-9,]+$"  # such as 1,2,3: its column's commas prove nothing


def _numbers(cells: pl.DataFrame, na: Sequence[str], units: bool) -> pl.DataFrame:
    """The `cell`, `number` and `row` of each number in a column that mostly holds numbers."""
    cell, found = pl.col("cell"), pl.col("number").is_not_null()
    bare = pl.when(cell.str.contains(f"^{_NUMBER}$")).then(cell)
    has_one_word = (cell.filter(~found).n_unique() == 1) & (cell.n_unique() > MANY_VALUES)
    return (
        by_column(cells.get_columns())
        .with_columns(row=pl.int_range(pl.len()) % max(1, cells.height))
        .filter(~is_missing(cell, na) & ~cell.str.contains(LIKE_MISSING))
        .with_columns(respelled(cell))
        .filter(~cell.str.contains(_LIST).any().over("column"))
        .with_columns(number=cell.str.extract(_WITH_UNIT) if units else bare)
        .filter(found & ((found.mean() >= 0.5) | has_one_word).over("column"))
    )


def _with_fraction(numbers: pl.Series, decimal: str, thousands: str) -> pl.Series:
    return numbers.str.contains(grouped(decimal, thousands)) & numbers.str.contains(f"\\{decimal}")


def _proves(numbers: pl.Series, decimal: str) -> pl.Series:
    """Which numbers can be read only with this decimal mark."""
    fraction = numbers.str.contains(rf"^[+-]?[0-9]*\{decimal}[0-9]+([eE][+-]?[0-9]+)?$")
    sure = fraction & ~numbers.str.contains(DOUBTFUL % f"\\{decimal}")
    for mark in (",."[decimal == ","], " ", "'"):
        sure |= _with_fraction(numbers, decimal, mark)
    if decimal == ".":  # the same test on points would count IP addresses
        sure |= numbers.str.contains(r"^[+-]?[1-9][0-9]{0,2}(,[0-9]{3}){2,}$")
    return sure


class MarkCounts(NamedTuple):
    """What the numbers in a table's first rows show."""

    marks: str = ""  # those that occur
    points: int = 0  # numbers that can be read only with a decimal point
    commas: int = 0  # and only with a decimal comma
    spaced: Sequence[NumberStyle] = ()  # styles such as 1 200,5 and 1'200.5 that occur
    may_hold_amounts: bool = True


def count_marks(cells: pl.DataFrame, na: Sequence[str] = ()) -> MarkCounts:
    numbers = _numbers(cells, na, units=False)["number"]
    marks = "".join(mark for mark in ".,' \u00a0\u202f" if numbers.str.contains(f"[{mark}]").any())
    points, commas = (int(_proves(numbers, decimal).sum()) for decimal in ".,")
    styles = product(".,", " '" if marks.strip(".,") else "")
    spaced = [NumberStyle(*style) for style in styles if _with_fraction(numbers, *style).any()]
    return MarkCounts(marks, points, commas, spaced)


def count_with_amounts(
    cells: pl.DataFrame, names: list[str], na: Sequence[str]
) -> MarkCounts | None:
    """`count_marks`, with the amounts in the named columns counted too; None if there are none."""
    if (figures := without_units(cells, names)) is None:
        return None
    bare, counts = count_marks(cells, na), count_marks(figures, na)
    # An amount can be read against the file's decimal mark, and a bare number cannot.
    if bare.commas > bare.points:
        return counts._replace(commas=counts.commas + counts.points)
    return counts._replace(points=counts.points + counts.commas) if bare.points else counts


def find_style(
    counts: MarkCounts, options: ReadOptions, usual: NumberStyle | None
) -> NumberStyle | None:
    """The style that the flags or the cells leave no doubt about.

    The `usual` style gives the thousands mark where the cells show none.
    """
    points, commas = counts.points, counts.commas
    if options.decimal_comma or options.thousands == ".":
        decimal = ","
    elif points or commas or options.thousands:
        decimal = "," if commas > points and options.thousands != "," else "."
    else:
        return None
    # In a file that uses both decimal marks, 1,234 stays in doubt.
    thousands = None if (commas if decimal == "." else points) else ",."[decimal == ","]
    if usual and usual.decimal == decimal and thousands and thousands not in counts.marks:
        thousands = usual.thousands or thousands
    for style in counts.spaced:
        if style.decimal == decimal:
            thousands = style.thousands
    return NumberStyle(decimal, options.thousands or thousands)


class Sighting(NamedTuple):
    """A cell, and where it stands."""

    place: Place
    cell: str

    def __str__(self) -> str:
        return f"{self.place} ({quoted(self.cell)})"


class MarkEvidence(NamedTuple):
    """What a run has seen for and against reading a number such as 2.000 as a fraction."""

    doubtful: Sighting | str | None = None  # the first such number that was read so, or TRAINING
    comma: Sighting | None = None  # the first sure decimal comma
    point: bool = False  # whether there is a sure decimal point

    @classmethod
    def of(
        cls, cells: pl.DataFrame, scaled: set[str], place: Callable[[int], Place], na: Sequence[str]
    ) -> Self:
        """Of some rows as text. A doubtful number counts only in a `scaled` column."""
        texts = [column for column in cells if column.dtype == pl.String]
        hits = by_column(texts).filter(pl.col("cell").str.contains(_MARKED)) if texts else None
        if hits is None or hits.is_empty():
            return cls()
        marked = [texts[at] for at in hits["column"].unique(maintain_order=True)]
        found = _numbers(pl.DataFrame(marked), na, units=True)
        numbers = found["number"]
        counted = found["column"].is_in([at for at, c in enumerate(marked) if c.name in scaled])

        def first(among: pl.Series) -> Sighting | None:
            earliest = found.filter(among).sort("row", "column").head(1).select("row", "cell")
            return next((Sighting(place(row), cell) for row, cell in earliest.rows()), None)

        doubtful = first(counted & numbers.str.contains(DOUBTFUL % r"\."))
        comma = first(_proves(numbers, ",") | numbers.str.contains(_MILLIONS))
        # Labels such as 1.6l have a point in any country, so only a bare number ends the doubt.
        return cls(
            doubtful, comma, bool((_proves(numbers, ".") & (numbers == found["cell"])).any())
        )

    def merge(self, later: "MarkEvidence") -> "MarkEvidence":
        return MarkEvidence(
            self.doubtful or later.doubtful, self.comma or later.comma, self.point or later.point
        )

    @property
    def in_doubt(self) -> bool:
        return bool(self.doubtful) and not self.point

    def require_agreement(self) -> None:
        if self.in_doubt and self.comma:
            action = "fit again with" if self.doubtful == TRAINING else "pass"
            raise DataError(
                f"{PLACE} ({quoted(self.comma.cell)}) has a decimal comma or dots between "
                f"thousands, but dots in {self.doubtful} were read as decimal points; "
                f"{action} {DOTS_OR_POINTS}",
                place=self.comma.place,
            )
