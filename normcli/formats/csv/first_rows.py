"""A lenient reading of a few lines of a CSV, by which data is told from names and notes."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

from normcli.columns.numbers import MISSING
from normcli.options import WHITESPACE

SEPARATORS = ",\t;|"
NUMBER = re.compile(r"\s*[+-]?(\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?\s*")
SCORED_CELLS = 100
# How a number, an amount, a date or a time starts. 15s and 2nd are words.
_FIGURE = re.compile(r"[^\w\[]*(?:[A-Z]{3} |[A-Z]{1,2}\$ ?)?\d++(?![^\W\d]+\W*$)")
_LETTER = re.compile(r"[^\W\d_]|[%°]")
_YEAR = re.compile(r"\s*(1[89]|2[01])\d\d\s*")


class Row(NamedTuple):
    """A row that is not blank. It takes the lines from `line` up to `end`, counted from 0."""

    line: int
    end: int
    cells: list[str]
    text: str

    @property
    def filled(self) -> int:
        return sum(map(bool, map(str.strip, self.cells)))

    @property
    def numbers(self) -> int:
        return sum(bool(NUMBER.fullmatch(cell)) for cell in self.cells[:SCORED_CELLS])


def split_rows(text: str, separator: str, eol: str) -> list[Row]:
    """The rows that are not blank. This is lenient: faults are found when the body is read."""
    inside, aligned = '"((?:[^"]++|"")*+)"', separator == WHITESPACE
    if aligned:
        gap = rf"([ \t]*\r*{eol}|[ \t]+)"
        field = re.compile(rf"[ \t]*+(?:{inside}{gap}|([^ \t{eol}]*+){gap})")
    else:
        stop = re.escape(separator + eol)
        field = re.compile(rf" *{inside} *\r*([{stop}])|([^{stop}]*+)([{stop}])")
    rows, at, line = [], 0, 0
    while (end := text.find(eol, at)) >= 0:
        cells: list[str] = []
        start = at
        if '"' not in (plain := text[at:end].rstrip("\r")):
            cells = re.findall(r"[^ \t]+", plain) if aligned else plain.split(separator)
            at = end + 1
        else:
            while found := field.match(text, at):
                bare = found[1] is None
                cells.append(found[3].rstrip("\r") if bare else found[1].replace('""', '"'))
                at = found.end()
                if found[0].endswith(eol):
                    break
        row = Row(line, line + text.count(eol, start, at), cells, text[start:at].strip())
        line = row.end
        if any(map(str.strip, cells)):
            rows.append(row)
    return rows


def split_lines(lines: Sequence[str], separator: str) -> list[Row]:
    """Each line that is not blank as a row of its own, for text in which a quote may stay open."""
    return [
        row._replace(line=at, end=at + 1)
        for at, line in enumerate(lines)
        for row in split_rows(line + "\n", separator, "\n")
    ]


def usual_width(rows: Sequence[Row]) -> int:
    return Counter(len(row.cells) for row in rows).most_common(1)[0][0]


def without_comment_mark(row: Row, separator: str) -> Row:
    """A header such as `# x y`, in which white space would make a field of the mark."""
    marked = separator == WHITESPACE and len(row.cells) > 1 and row.cells[0] == "#"
    return row._replace(cells=row.cells[1:]) if marked else row


def is_figure(cell: str) -> bool:
    """Whether a cell is a number, an amount, a date or a time."""
    return bool(_FIGURE.match(cell))


def is_word(cell: str) -> bool:
    """Whether a cell is text, and neither a figure nor a marker of a missing one."""
    marker = cell.strip().lower() in MISSING or cell.lstrip().startswith(":")
    return not (marker or is_figure(cell)) and bool(_LETTER.search(cell))


@dataclass(frozen=True)
class RowShape:
    """What a row of data looks like: how many fields it has, and which of them hold figures."""

    width: int
    figures: Sequence[int]

    @classmethod
    def of(cls, rows: Sequence[Row], width: int) -> Self:
        """The shape of the rows of this width. The later ones decide, as names stand above."""
        alike = [row.cells[:SCORED_CELLS] for row in rows if len(row.cells) == width]
        columns = zip(*alike[len(alike) // 2 :][:SCORED_CELLS])
        counts = ((sum(map(is_figure, cells)), sum(map(is_word, cells))) for cells in columns)
        return cls(width, [at for at, (n, words) in enumerate(counts) if n and n >= words])

    def count(self, row: Row) -> tuple[int, int]:
        """How many figures and how many words a row has where figures belong."""
        cells = [row.cells[at] for at in self.figures if at < len(row.cells)]
        return sum(map(is_figure, cells)), sum(map(is_word, cells))

    def is_data(self, row: Row) -> bool:
        figures, words = self.count(row)
        return len(row.cells) == self.width and figures > words and not _has_years(row)

    def is_names(self, row: Row) -> bool:
        """Whether a row has words, or a series of years, where the data has figures."""
        figures, words = self.count(row)
        return words > figures or _has_years(row)


def _has_years(row: Row) -> bool:
    numbers = [cell for cell in row.cells[:SCORED_CELLS] if NUMBER.fullmatch(cell)]
    years = [int(cell) for cell in numbers if _YEAR.fullmatch(cell)]
    steps = {later - year for year, later in pairwise(years)}
    return len(years) == len(numbers) and steps in ({1}, {-1}, {5}, {10})
