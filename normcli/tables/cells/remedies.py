"""What a cell that is no number holds, and the way to have it read."""

import re
from typing import NamedTuple

import polars as pl

from normcli.columns.styles import NumberStyle
from normcli.errors import option, quoted
from normcli.tables.cells import amounts, numbers
from normcli.tables.cells.evidence import FLAGGED_GAP
from normcli.tables.cells.marks import DOTS_OR_POINTS

_FIGURE = r"[+-]?[\d.,' ]*\d"
# Eurostat's flags: p is provisional, e estimated, b a break in the series, and so on.
_FLAGGED = re.compile(rf"{_FIGURE} (?!bn|ns|sec|pcs|pc)[bcdefnprsuz]{{1,3}}")
_DROP_FLAGS = """sed -E 's/([0-9:]) [bcdefimnprsuz@CN]+([[:cntrl:],;"]|$)/\\1\\2/g'"""
_BOUND = re.compile(rf"[<>≤≥~]=?\s*\D{{0,4}}{_FIGURE}\D{{0,8}}|{_FIGURE}\+")
_MULTIPLE = re.compile(rf"\W*{_FIGURE}\s?([kKMB]|bn|mn|Mio\.?|Mrd\.?)\W*")
_WITH_UNIT = re.compile(rf"{_FIGURE}\s?([^\d\s.,]\D{{0,7}})")


class Remedy(NamedTuple):
    """`problem` follows the quoted cell in a sentence."""

    problem: str = "is not a number"
    way_out: str | None = None
    may_blank: bool = True  # whether --on-invalid missing is fair advice, or would lose figures


def _other_marks(cell: str, style: NumberStyle) -> str | None:
    """The option under which a cell that is no number would be one."""
    cell = cell.strip().replace("\u2212", "-")
    comma, dots = option("decimal_comma", True), option("thousands", ".")
    if re.match(numbers.DOUBTFUL % ",", cell):
        return f"pass {option('thousands', ',')} if the comma groups digits, or {comma}"
    if style.decimal == "." and re.fullmatch(r"[+-]?[\d.]*,\d+", cell) and cell.count(".") < 5:
        return f"pass {comma} if the file is written so"
    if style.decimal == "," and re.fullmatch(r"[+-]?\d*\.\d+", cell):
        return f"other numbers here have a decimal comma; pass {dots} if it groups digits"
    for mark in ",. '_":
        if any(
            re.match(numbers.grouped(decimal, mark), cell) for decimal in ".," if decimal != mark
        ):
            return f"pass {option('thousands', mark)}"
    return None


def remedy(cell: str, style: NumberStyle, for_amounts: str) -> Remedy:
    """`for_amounts` is the way out for money or a percentage in a column that takes none."""
    cell, gaps = cell.strip(), option("na", [":"])
    if way_out := _other_marks(cell, style):
        return Remedy(way_out=way_out)
    if cell == ":":
        return Remedy("is no number, but Eurostat's mark of a missing one", f"pass {gaps}", False)
    if _FLAGGED.fullmatch(cell) or re.match(FLAGGED_GAP, cell):
        what = "a missing value" if cell.startswith(":") else "a number"
        way_out = f"pipe the file through {_DROP_FLAGS} to drop the flags, and pass {gaps} for gaps"
        return Remedy(f"is {what} with a flag after it, as Eurostat writes them", way_out, False)
    if amounts.split(pl.Series([cell])).figures.count():
        return Remedy("is an amount, and no plain number", for_amounts, False)
    if _BOUND.fullmatch(cell):
        return Remedy("is a bound or a guess, and no number", "write a number in its place")
    if _MULTIPLE.fullmatch(cell):
        return Remedy("is an abbreviated number", "write it out, as 5000 for 5k", False)
    if found := _WITH_UNIT.fullmatch(cell):
        way_out = f"bring the column to one unit and remove {quoted(found[1])} from its cells"
        return Remedy("is a number with a unit or a mark", way_out, False)
    return Remedy()


def remedy_for_amount(figure: str, unit: str, expected: str, style: NumberStyle) -> Remedy:
    """Why an amount is invalid in a column that takes amounts in the `expected` unit."""
    if unit and unit != expected:
        others = f"this column is in {quoted(expected)}" if expected else "this column has no unit"
        return Remedy(f"is in {quoted(unit)}, and {others}", "convert the column to one unit")
    if not style.thousands and re.match(numbers.DOUBTFUL % r"\.", figure):
        return Remedy("is in doubt", f"pass {DOTS_OR_POINTS}", False)
    flag = _other_marks(figure, style)
    return Remedy("is in doubt", flag, False) if flag else Remedy()
