"""Recognising rows whose numbers have no mark but a point, without the cost of parsing them."""

import re

from normcli.tables.cells.marks import MarkCounts
from normcli.tables.formats.csv.records import Dialect

_FRACTION = re.compile(rb"\.[0-9]")
_NUMBER = rb"-?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?\r?"
_SURE_POINT = re.compile(rb"-?(?![1-9][0-9]{0,2}\.[0-9]{3}\r?$)[0-9]+\.[0-9]+([eE][+-]?[0-9]+)?\r?")
# A mark that may stand inside a number. The last two bytes end the no-break spaces.
_OTHER_MARKS = {mark: re.compile(b"%c[0-9.,]++(?!:)" % mark) for mark in b",' \xa0\xaf"}
_LINES_SEARCHED = 20


def has_marks(rows: bytes, dialect: Dialect) -> bool:
    """Whether any cell may hold a point or a comma."""
    return b"." in rows or (b"," in rows and (dialect.separator != "," or b'"' in rows))


def has_other_marks(rows: bytes, dialect: Dialect) -> bool:
    """Whether any cell may be a number with a comma, a space or an apostrophe in it."""
    for mark, pattern in _OTHER_MARKS.items():
        is_separator = mark == ord(dialect.separator)
        cells = b'"'.join(rows.split(b'"')[1::2]) if is_separator else rows
        if mark in cells and pattern.search(cells):
            return True
    return False


def plain_marks(rows: bytes, dialect: Dialect) -> MarkCounts | None:
    """What `count_marks` would conclude, or None where that takes a look at every cell."""
    if has_other_marks(rows, dialect):
        return None
    separator = dialect.separator.encode()
    has_units = b"$" in rows or b"%" in rows or not rows.isascii()
    if not _FRACTION.search(rows):
        return MarkCounts(may_hold_amounts=has_units)
    bare, eol = b'"'.join(rows.split(b'"')[::2]), dialect.eol.encode()  # with quoted text left out
    for line in bare.split(eol, _LINES_SEARCHED)[:-1]:
        for column, cell in enumerate(line.split(separator)):
            if _SURE_POINT.fullmatch(cell):
                # One sure point decides, if it stands in a column that mostly holds numbers.
                stop = re.escape(separator + eol)
                before = b"%b(?:[^%b]*+%b){%d}" % (eol, stop, re.escape(separator), column)
                numbers = re.findall(b"%b%b(?=[%b])" % (before, _NUMBER, stop), eol + bare)
                counts = MarkCounts(".", points=1, may_hold_amounts=has_units)
                return counts if 2 * len(numbers) >= bare.count(eol) else None
    return None
