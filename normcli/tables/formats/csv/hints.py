"""The layout options that would mend a fault. Each is tried on the lines at hand first."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from normcli.errors import Hint, Mend, option
from normcli.errors import options as spelled
from normcli.options import WHITESPACE, ReadOptions
from normcli.tables.cells.evidence import KNOWN_UNITS
from normcli.tables.formats.csv.footer import NOTE, find_footer
from normcli.tables.formats.csv.header import header_is_data
from normcli.tables.formats.csv.layout import LABEL_HEADING, Layout, find_layout
from normcli.tables.formats.csv.lines import Excerpt
from normcli.tables.formats.csv.records import Malformed
from normcli.tables.formats.csv.rows import (
    SCORED_CELLS,
    SEPARATORS,
    Row,
    RowShape,
    is_word,
    split_lines,
    starts_another_table,
)
from normcli.tables.formats.csv.totals import SUMMARY_LABEL

_PROSE = re.compile(r"[^\W\d]{2} +[^\W\d]{2}")
_AMOUNT = re.compile(r"[^\w,;|#]*\d[\d.,]*(?<![.,])([eE][+-]?\d+)?( [a-z]{1,3})?[^\w,;|]*")
_UNIT = re.compile(
    rf"[\[(].*[\])]|.*[/%°µ^²³].*|\d+[sdn]|[\W_]*|{KNOWN_UNITS}|TS|RN|[ACFNS]|[mh]?(V|A|Pa|bar)|"
    r"(?i:deg.*|(milli|kilo)?(sec(ond)?|met(er|re)|gram|volt|watt|amp)s?|celsius|percent|units?|"
    r"avg|smp|tot|min|max)"
)
_MOST_TRIED = 12


def layout_hint(
    excerpt: Excerpt, options: ReadOptions, layout: Layout | None, line: int | None
) -> Hint | None:
    """The way out of a fault in this line or (None) in the names, under the `layout` in use."""
    above = _hint_on_top(excerpt.opening, options, layout, line)
    below = _hint_on_footer(excerpt, options, layout, line) if layout and line else None
    if above and below:
        return Hint(f"{above.text}; {below.text}", above.mend)
    return above or below


class _Stretch(NamedTuple):
    """Neighbouring rows of data, among those that one separator makes of a file's first lines."""

    separator: str
    shape: RowShape
    above: Sequence[Row]
    data: Sequence[Row]
    weight: int
    header: Row | None = None

    @property
    def is_table(self) -> bool:
        """Whether it has a header, and is no list of settings such as Latitude,39.8."""
        return bool(self.header) and (len(self.shape.figures) > 1 or 0 in self.shape.figures)

    def rank(self) -> tuple[bool, bool, int]:
        """How much the run is like the file's table. Of two lists of settings, the later is."""
        size = self.header.line if self.header and not self.is_table else self.weight
        return self.is_table, bool(self.header) and len(self.data) > 1, size


def _weight(rows: Sequence[Row]) -> int:
    """How many numbers some rows have. They count twice where there is nothing else."""
    cells = [cell for row in rows for cell in row.cells[:SCORED_CELLS]]
    numbers = sum(bool(_AMOUNT.fullmatch(cell.strip())) for cell in cells)
    return 2 * numbers if numbers == len(cells) else numbers


def _header_above(above: Sequence[Row], shape: RowShape) -> Row | None:
    """The row of names that ends these rows, or that only units follow."""
    header = None
    for row in reversed(above):
        is_short = row.width < shape.width and is_word(row.cells[-1])
        if abs(row.width - shape.width) > 1 or not (is_short or shape.is_names(row)):
            break
        is_adjacent = header and row.end == header.line and row.width in (header.width, shape.width)
        if header and not (is_adjacent and _holds_units(header, row)):
            break
        header = row
    return header


def _holds_units(row: Row, above: Row) -> bool:
    """Whether a row is less like a header than the one above it: units, tickers or a rule."""
    cells = [cell.strip().removeprefix("#") for cell in row.cells if cell.strip()]
    units = sum(bool(_UNIT.fullmatch(cell)) for cell in cells)
    has_fewer_names = len({*cells}) < max(row.filled, len({*above.cells} - {""}))
    return has_fewer_names or (2 * units >= row.filled and above.filled >= row.filled)


def _has_a_stray_word(row: Row, above: Row, shape: RowShape) -> bool:
    """Whether a row is data with one word for a figure, and no heading of one numeric column."""
    is_below_a_row = above.end == row.line and above.filled == shape.width
    if not is_below_a_row or shape.tally(row)[1] != 1:
        return False
    if shape.is_data(above):
        return True
    is_heading = LABEL_HEADING.fullmatch(row.cells[0]) or shape.width == 1 < len(above.text.split())
    return not (is_heading or any(_UNIT.fullmatch(row.cells[at].strip()) for at in shape.figures))


def _runs(lines: Sequence[str], separator: str) -> Iterator[_Stretch]:
    """Each run of data, with the header that it may have, and without one."""
    rows, start = split_lines(lines, separator, 1), 0
    for width, group in groupby(rows, lambda row: row.width):
        alike = list(group)
        # The last rows alone show the shape of a short table below a preamble of its width.
        for shape in dict.fromkeys([RowShape.of(alike, width), RowShape.of(alike[-2:], width)]):
            is_data = [
                not (row.text.startswith("#") or shape.is_names(row))
                or (at > 0 and _has_a_stray_word(row, alike[at - 1], shape))
                for at, row in enumerate(alike)
            ]
            for is_run, members in groupby(range(len(alike)), is_data.__getitem__):
                top, *rest = members
                data = alike[top : top + 1 + len(rest)]
                if is_run and any(map(shape.is_data, data)):
                    run = _Stretch(separator, shape, rows[: start + top], data, _weight(data))
                    if header := _header_above(run.above, shape):
                        yield run._replace(header=header)
                    yield run
        start += len(alike)


def _mend(run: _Stretch, options: ReadOptions) -> Mend | None:
    """The options under which a run might be read, unless they would skip what belongs to it."""
    mend, last = {"separator": run.separator}, run.above[-1] if run.above else None
    if last and run.header:
        skips = {"skip_rows": run.header.line - 1, "skip_after_header": last.line - run.header.line}
        return mend | skips if options.header else None
    # A damaged row, or a header that does not fit, is no reason to skip all that is above it.
    may_be_header = last and len(run.above) < 3 and last.filled > 1 and last.text[0] != "#"
    if may_be_header and options.header and run.separator != WHITESPACE:
        return None
    if any(run.shape.is_data(row) and row.text[0] != "#" for row in run.above):
        return None
    return mend | {"skip_rows": run.data[0].line - 1, "header": False, "skip_after_header": 0}


def _tried(lines: Sequence[str], options: ReadOptions, mend: Mend) -> Layout | None:
    """The layout under some other options, if it is one that can be read."""
    try:
        options = replace(options, **mend)
        layout = find_layout(lines[options.skip_rows or 0 :], options)
    except (Malformed, ValueError):
        return None
    return layout if len({*layout.names}) == len(layout.names) else None


def _likeliest_runs(lines: Sequence[str], in_use: str, header: Row | None) -> list[_Stretch]:
    """The runs that may be the file's table, best first. `header` is the one that is in use."""
    text = "".join(lines)
    marks = dict.fromkeys([in_use, *(mark for mark in SEPARATORS if mark in text), WHITESPACE])
    runs = [run for mark in marks for run in _runs(lines, mark)]
    runs = [run for run in runs if run.weight and (run.shape.width > 1 or run.separator == in_use)]
    current = next((run for run in runs if header and run.header == header), None)
    if current and current.is_table and len(current.data) > 1:  # so any other is a second table
        runs = [run for run in runs if run is current or run.separator != in_use]
    # A few lines with numbers, and more below them, are a part of the preamble.
    heaviest = max(runs, key=lambda run: run.weight, default=None)
    runs = [
        run
        for run in runs
        if run.is_table or (heaviest and heaviest.data[0].line < run.data[-1].end)
    ]
    return sorted(runs, key=_Stretch.rank, reverse=True)[:_MOST_TRIED]


def _hint_on_top(
    lines: Sequence[str], options: ReadOptions, layout: Layout | None, line: int | None
) -> Hint | None:
    if layout and line and line > layout.body_line:
        rows = split_lines(lines[line - 1 : line], layout.separator, line)
        if line > len(lines) or any(map(layout.shape.is_data, rows)):
            return None
    spanning = (row for row in (layout.body if layout else ()) if row.end > row.line + 1)
    if layout and any(row.line == line and row.width == layout.width for row in spanning):
        return None  # it starts a whole row, whose quoted lines are no preamble
    in_use = layout.separator if layout else options.separator or ","
    for run in _likeliest_runs(lines, in_use, layout.header if layout else None):
        if not (mend := _mend(run, options)) or not (found := _tried(lines, options, mend)):
            continue
        if found.body[:1] == run.data[:1] and found.width == run.shape.width:
            splits_alike = layout and (in_use, layout.width) == (found.separator, found.width)
            if splits_alike and line and line >= found.body_line:
                return None  # the line would be read as it was
            return _explained(_fewest(lines, options, mend, found), found)
    return None


def _fewest(lines: Sequence[str], options: ReadOptions, mend: Mend, found: Layout) -> Mend:
    """A mend without the options that its layout does not need."""
    for keyword in mend:
        fewer = {key: value for key, value in mend.items() if key != keyword}
        other = _tried(lines, options, fewer)
        if other and (other.names, other.body[:1]) == (found.names, found.body[:1]):
            mend = fewer
    return mend


def _explained(mend: Mend, layout: Layout) -> Hint | None:
    if not mend or header_is_data(layout):
        return None
    top, aligned = layout.header or layout.body[0], layout.separator == WHITESPACE
    last = layout.body_line - 1
    units = f"line {last} holds" if last == top.end else f"lines {top.end} to {last} hold"
    causes = {
        "separator": "spaces align the columns" if aligned else "the separator is another",
        "skip_rows": f"line {top.line} {'is the header' if layout.header else 'starts the data'}",
        "header": "there is no header",
        "skip_after_header": f"{units} units or the like" if last >= top.end else "it has no units",
    }
    return Hint(f"if {' and '.join(causes[key] for key in mend)}, pass {spelled(mend)}", mend)


def _hint_on_footer(
    excerpt: Excerpt, options: ReadOptions, layout: Layout, line: int
) -> Hint | None:
    if not 0 < (at := line - excerpt.ending_line) < len(excerpt.ending):
        return None
    below = split_lines(excerpt.ending[at : at + 8], layout.separator, line)
    after_blank = not split_lines(excerpt.ending[at - 1 : at], layout.separator, 1)
    is_table = starts_another_table(below, layout.shape, after_blank)
    footer = find_footer(excerpt, layout, line if is_table else None)
    if not footer or line < (first := footer.rows[0]).line:
        return None
    if not any(row.line < first.line and layout.shape.is_data(row) for row in layout.body):
        return None  # these lines are the table, and it is the preamble that was read
    mend = {"skip_footer": footer.length + (options.skip_footer or 0)}
    flag = option("skip_footer", mend["skip_footer"])
    if is_table:
        return Hint(f"to leave out the second table, from line {first.line} on, pass {flag}", mend)
    figures, words = layout.shape.tally(first)
    label = first.cells[0] if 0 in layout.shape.figures else ""
    is_summary = SUMMARY_LABEL.fullmatch(first.cells[0]) and (label or first.width < layout.width)
    is_text = _PROSE.search(label) or is_summary or NOTE.match(first.text)
    if footer.is_apart or len(footer.rows) > 1 or words > figures or is_text:
        cause = f"if the lines from {first.line} on are notes or totals below the data"
        return Hint(f"{cause}, pass {flag}", mend)
    if is_word(first.cells[0]) and not first.numbers:
        return Hint(f"is the file cut off? If this line is a note, pass {flag}", mend)
    return None
