"""Finding the notes and totals that stand below a CSV's last row of data."""

import re
from typing import NamedTuple

from normcli.options import WHITESPACE
from normcli.tables.formats.csv.layout import Layout
from normcli.tables.formats.csv.lines import Excerpt
from normcli.tables.formats.csv.rows import Row, split_lines
from normcli.tables.formats.csv.totals import SUMMARY_LABEL

NOTE = re.compile(r"""["']?(```|[-=_~.]{3,}\W*$|[#*©]|\(c\)|[^\W\d][\w .]*: |\(?\d+ rows?\b)""")


class Footer(NamedTuple):
    """The rows below the last row of data, and the value of `skip_footer` that leaves them out."""

    rows: list[Row]
    length: int
    is_apart: bool  # a blank line stands above it


def find_footer(excerpt: Excerpt, layout: Layout, table_line: int | None = None) -> Footer | None:
    """The notes that end a file, and the second table among them that starts at `table_line`."""
    rows = split_lines(excerpt.ending, layout.separator, excerpt.ending_line)
    rows = [row for row in rows if row.line >= layout.body_line]
    for at in reversed(range(len(rows))):
        after_blank = at > 0 and rows[at - 1].end < rows[at].line
        is_above = table_line is None or rows[at].line < table_line
        if is_above and _is_last_data(rows[at], after_blank, layout):
            last, notes = rows[at], rows[at + 1 :]
            length = excerpt.lines_from(last.end)
            return Footer(notes, length, notes[0].line > last.end) if notes else None
    return None


def _is_last_data(row: Row, after_blank: bool, layout: Layout) -> bool:
    """Whether a row near the end is data, if perhaps damaged, and so no part of a footer."""
    figures, words = layout.shape.tally(row)
    is_summary = 0 in layout.shape.figures and SUMMARY_LABEL.fullmatch(row.cells[0])
    if row.text.startswith(("```", "# ")) or is_summary:
        return False
    if row.width != layout.width:
        return row.width > layout.width and figures > words and not NOTE.match(row.text)
    if NOTE.match(row.text) or after_blank:
        return figures > words
    is_prose = any(len(cell.split()) > 2 for cell in row.cells) or layout.separator == WHITESPACE
    return figures > words or not (words if is_prose else row.filled == 1 < layout.width)
