"""A lenient reading of a few lines of a CSV, by which data is told from names and notes."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple, Self

from normcli.columns.styles import MISSING
from normcli.limits import MOST_COLUMNS
from normcli.options import WHITESPACE
from normcli.tables.cells.numbers import LIKE_MISSING

SEPARATORS = ",\t;|"
NUMBER = re.compile(r"\s*[+\u2212-]?(\d[\d.,]*|[.,]\d+)([eEdD][+-]?\d+)?\s*")
SCORED_CELLS = 50
# How a number, an amount, a date or a time starts. 15s and 2nd are words.
_FIGURE = re.compile(r"[^\w\[#]*(?:[A-Z]{3} |[A-Z]{1,2}\$ ?)?\d++(?![^\W\d]+\W*$)")
_WORD = re.compile(r"[^\W\d_]|[%°]|[-=]{4}")  # a rule below the header counts as one
_YEAR = re.compile(r"\s*(1[89]|2[01])\d\d\s*")


class Row(NamedTuple):
    """A row that is not blank. It takes the lines from `line` up to `end`, counted from 1."""

    line: int
    end: int
    cells: list[str]
    text: str

    @property
    def width(self) -> int:
        return len(self.cells)

    @property
    def filled(self) -> int:
        return sum(map(bool, map(str.strip, self.cells)))

    @property
    def numbers(self) -> int:
        return sum(bool(NUMBER.fullmatch(cell)) for cell in self.cells[:SCORED_CELLS])

    @property
    def has_years(self) -> bool:
        """Whether its numbers are an evenly spaced series of years."""
        numbers = [cell for cell in self.cells[:SCORED_CELLS] if NUMBER.fullmatch(cell)]
        years = [int(cell) for cell in numbers if is_year(cell)]
        steps = {later - year for year, later in pairwise(years)}
        return len(years) == len(numbers) and steps in ({1}, {-1}, {5}, {10})


def split_rows(lines: Sequence[str], separator: str, first_line: int) -> list[Row]:
    """The rows that are not blank. This is lenient: faults are found when the body is read."""
    inside, aligned = '"((?:[^"]++|"")*+)"', separator == WHITESPACE
    if aligned:
        gap = r"([ \t]*\r*\n|[ \t]+)"
        field = re.compile(rf"[ \t]*+(?:{inside}{gap}|([^ \t\n]*+){gap})")
    else:
        stop = re.escape(separator + "\n")
        field = re.compile(rf" *{inside} *\r*([{stop}])|([^{stop}]*+)([{stop}])")
    text, starts = "\n".join([*lines, ""]), [0, *accumulate(len(line) + 1 for line in lines)]
    rows, at = [], 0
    while at < len(lines):
        cells: list[str] = []
        if '"' not in (plain := lines[at].rstrip("\r")):
            cells = _split_plain(plain, separator)
            end = at + 1
        else:
            position = starts[at]
            while len(cells) <= MOST_COLUMNS and (found := field.match(text, position)):
                bare = found[1] is None
                cells.append(found[3].rstrip("\r") if bare else found[1].replace('""', '"'))
                position = found.end()
                if found[0].endswith("\n"):
                    break
            end = bisect_left(starts, position, at + 1)
        if any(map(str.strip, cells)):
            row_text = text[starts[at] : starts[end]].strip()
            rows.append(Row(first_line + at, first_line + end, cells, row_text))
        at = end
    return rows


def _split_plain(line: str, separator: str) -> list[str]:
    """The cells of a line without quotes. Those beyond the limit stay in one piece."""
    if separator == WHITESPACE:
        return re.split(r"[ \t]+", line.strip(" \t"), maxsplit=MOST_COLUMNS)
    return line.split(separator, MOST_COLUMNS)


def split_lines(lines: Sequence[str], separator: str, first_line: int) -> list[Row]:
    """Each line that is not blank as a row of its own, for text in which a quote may stay open."""
    numbered = enumerate(lines, first_line)
    return [row for number, line in numbered for row in split_rows([line], separator, number)]


def usual_width(rows: Sequence[Row]) -> int:
    return Counter([len(row.cells) for row in rows]).most_common(1)[0][0]


def is_figure(cell: str) -> bool:
    """Whether a cell is a number, an amount, a date or a time."""
    return bool(_FIGURE.match(cell))


def is_year(cell: str) -> bool:
    return bool(_YEAR.fullmatch(cell))


def is_word(cell: str) -> bool:
    """Whether a cell is text, and neither a figure nor what might mark a missing one."""
    cell = cell.strip()
    if not _WORD.search(cell) or is_figure(cell):
        return False
    return not (cell.lower() in MISSING or cell.startswith(":") or re.match(LIKE_MISSING, cell))


class RowShape(NamedTuple):
    """What a row of data looks like: how many fields it has, and which of them hold figures."""

    width: int
    figures: tuple[int, ...]

    @classmethod
    def of(cls, rows: Sequence[Row], width: int) -> Self:
        """The shape of the rows of this width. The later ones decide, as names stand above."""
        alike = [row.cells[:SCORED_CELLS] for row in rows if row.width == width]
        columns = zip(*alike[len(alike) // 2 :][:SCORED_CELLS])
        counts = ((sum(map(is_figure, cells)), sum(map(is_word, cells))) for cells in columns)
        return cls(width, tuple(at for at, (n, words) in enumerate(counts) if n and n >= words))

    def tally(self, row: Row) -> tuple[int, int]:
        """How many figures and how many different words a row has where figures belong."""
        cells = [row.cells[at] for at in self.figures if at < row.width]
        return sum(map(is_figure, cells)), len(set(filter(is_word, cells)))

    def is_data(self, row: Row) -> bool:
        figures, words = self.tally(row)
        return row.width == self.width and figures > words and not row.has_years

    def is_names(self, row: Row) -> bool:
        """Whether a row has words, or a series of years, where the data has figures."""
        figures, words = self.tally(row)
        return words > figures or row.has_years


def starts_another_table(rows: Sequence[Row], shape: RowShape, after_blank: bool) -> bool:
    """Whether these rows start with a header and figures, perhaps below a title.

    `shape` is that of the table above them, in which one stray word makes no header.
    """
    for header, data in pairwise(rows[:4]):
        if header.width == shape.width and header.filled > 1 and not shape.is_names(header):
            return False
        is_foreign = after_blank or header.width != shape.width or shape.tally(header)[1] > 1
        data_shape = RowShape.of([data], header.width)
        if (
            is_foreign
            and header.filled > 1
            and data_shape.is_names(header)
            and data_shape.is_data(data)
        ):
            return True
    return False
