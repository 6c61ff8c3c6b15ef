"""Where the table most likely stands in a file's first lines. It is only ever a suggestion."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from normcli.columns.evidence import KNOWN_UNITS
from normcli.formats.csv.first_rows import (
    SCORED_CELLS,
    SEPARATORS,
    Row,
    RowShape,
    is_word,
    split_lines,
    without_comment_mark,
)
from normcli.options import WHITESPACE

_CANDIDATES = 8
_AMOUNT = re.compile(r"[^\w,;|]*\d[\d.,]*(?<![.,])([eE][+-]?\d+)?( [a-z]{1,3})?[^\w,;|]*")
_UNIT = re.compile(
    rf"[\[(].*[\])]|.*[/%°µ^²³].*|\d+[sdn]|[\W_]*|{KNOWN_UNITS}|TS|RN|[ACFNS]|[mh]?(V|A|Pa|bar)|"
    r"(?i:deg.*|(milli|kilo)?(sec(ond)?|met(er|re)|gram|volt|watt|amp)s?|celsius|percent|units?|"
    r"avg|smp|tot|min|max)"
)


class LikelyLayout(NamedTuple):
    """Lines count from 0."""

    separator: str
    header: int | None
    data: int  # the line of the first row of data
    units: int = 0  # the lines between the two that are not blank
    other_header: int | None = None  # an earlier line that could as well be the header


class _Table(NamedTuple):
    """A run of data among the `rows` that one separator makes of the lines."""

    separator: str
    rows: Sequence[Row]
    shape: RowShape
    start: int  # among the rows


def likely_layout(lines: Sequence[str], separator: str) -> LikelyLayout | None:
    """The layout under which the most numbers stand in regular rows. `separator` wins a tie."""
    text = "".join(lines)
    marks = dict.fromkeys([separator, *(mark for mark in SEPARATORS if mark in text), WHITESPACE])
    splits = {mark: split_lines(lines, mark) for mark in marks}
    counts = Counter({(mark, w): n for mark in marks for w, n in _numbers(splits[mark]).items()})
    ranked = [(mark, splits[mark], width) for (mark, width), _ in (+counts).most_common()]
    richest = next(filter(None, (_longest_table(*one) for one in ranked[:_CANDIDATES])), None)
    found = richest and _above_the_data(richest, separator)
    above = lines[found.data - 1].strip() if found and found.data else ""
    if richest and richest.separator == "\t" and "\t" not in above and " " in above:
        spaced = _longest_table(WHITESPACE, splits[WHITESPACE], richest.shape.width)
        other = spaced and _above_the_data(spaced, separator)  # a header with spaces for tabs
        found = other if other and other.header is not None else found
    # A long preamble can hold more numbers than the short table below it.
    named = len(richest.shape.figures) if richest and found and found.header is not None else 0
    for last in filter(None, (_last_table(*one) for one in ranked)):
        later = _above_the_data(last, separator)
        if later and len(last.shape.figures) > named and later.header is not None:
            return later if not found or later.header > found.data else found
    return found


def _longest_table(separator: str, rows: Sequence[Row], width: int) -> _Table | None:
    shape = RowShape.of(rows, width)
    if not (runs := _runs(rows, shape)):
        return None
    [(start, length)] = runs.most_common(1)
    # A few lines with numbers, and much else below them, are part of a preamble.
    rest = [len(row.cells) == width for row in rows[start:]]
    plain = 4 * sum(rest) >= len(rest) and (length > 1 or len(rest) <= 2)
    return _Table(separator, rows, shape, start) if plain else None


def _last_table(separator: str, rows: Sequence[Row], width: int) -> _Table | None:
    if len(rows) < 3 or {len(row.cells) for row in rows[-2:]} != {width}:
        return None
    shape = RowShape.of(rows[-2:], width)
    runs = _runs(rows, shape)
    return _Table(separator, rows, shape, max(runs)) if runs and runs[max(runs)] > 1 else None


def _above_the_data(table: _Table, usual_separator: str) -> LikelyLayout | None:
    """The header and the units above a table's data, unless they are in doubt."""
    separator, rows, shape, start = table
    width, resplit = shape.width, separator != usual_separator
    data, above = rows[start], [without_comment_mark(row, separator) for row in rows[:start]]
    heads = _heading_rows(above, shape)
    earlier = above[: len(above) - len(heads)]
    stray_data = width > 1 and any(map(shape.is_data, earlier))
    if not heads:
        # A damaged row, or a header that does not fit, is no reason to skip all that is above it.
        named = 0 < len(above) < 3 and above[-1].filled > 1 < width and separator != WHITESPACE
        cut = not resplit and start == len(rows) - 1
        doubt = stray_data or cut or (named and not above[-1].text.startswith("#"))
        return None if doubt else LikelyLayout(separator, None, data.line)
    at = len(heads) - 1
    while at and _holds_units(heads[at], heads[0]):
        at -= 1
    header = heads[at]
    set_apart = not earlier or earlier[-1].end < header.line or len(shape.figures) > 1
    if (stray_data and not set_apart) or any(row.cells == header.cells for row in earlier):
        return None
    names = [cell for cell in header.cells if cell.strip()]
    if len(set(names)) < len(names):
        return LikelyLayout(separator, None, data.line)
    rival = heads[at - 1] if at and heads[at - 1].filled >= header.filled else None
    other = rival.line if rival and not rival.numbers and not rival.text.startswith("#") else None
    return LikelyLayout(separator, header.line, data.line, heads[-1].line - header.line, other)


def _numbers(rows: Sequence[Row]) -> Counter[int]:
    """How many numbers stand in the rows of each width. A row of nothing else counts one more."""
    numbers: Counter[int] = Counter()
    for row in rows:
        cells = row.cells[:SCORED_CELLS]
        count = sum(bool(_AMOUNT.fullmatch(cell)) for cell in cells)
        numbers[len(row.cells)] += count + (count == len(cells) > 1)
    return numbers


def _runs(rows: Sequence[Row], shape: RowShape) -> Counter[int]:
    """The length of each run of data, by its first row. Missing values do not end a run."""
    runs: Counter[int] = Counter()
    start = None
    for at, row in enumerate(rows):
        if shape.is_data(row) and not row.text.startswith("#"):
            runs[start := at if start is None else start] += 1
        elif len(row.cells) != shape.width or shape.is_names(row):
            start = None
    return runs


def _heading_rows(above: Sequence[Row], shape: RowShape) -> list[Row]:
    """The adjacent rows just above the data that could be its header and its units."""
    heads: list[Row] = []
    for row in reversed(above):
        # Row names or a trailing separator make a header one field shorter or longer.
        slack = int(not heads and (shape.width > 2 or not row.line)) if row.cells[-1].strip() else 1
        fits = abs(len(row.cells) - shape.width) <= slack
        figures, words = shape.count(row)
        aside = not heads and (row.text.startswith("#") or not (figures or words))
        if heads and row.end < heads[0].line:
            break
        if not ((fits and (shape.is_names(row) or not figures)) or aside):
            break
        heads.insert(0, row)
    if shape.width == 1:  # any line would fit, so only the last can count
        heads = [row for row in heads[-1:] if not row.text.startswith("#")]
    while heads and not _may_be_header(heads[0], shape):
        heads.pop(0)
    return heads


def _may_be_header(row: Row, shape: RowShape) -> bool:
    short = len(row.cells) == shape.width - 1 and is_word(row.cells[-1])
    fits = abs(len(row.cells) - shape.width) <= 1 and row.filled <= shape.width
    return short or (fits and shape.is_names(row))


def _holds_units(row: Row, top: Row) -> bool:
    """Whether a row is less like a header than the `top` one: units, tickers, gaps or a rule."""
    cells = [cell.strip().removeprefix("#") for cell in row.cells[: len(top.cells)]]
    units = sum(bool(_UNIT.fullmatch(cell)) for cell in cells if cell)
    distinct = len({*cells} - {""})
    fewer = distinct < max(row.filled, len({*top.cells} - {""}))
    return fewer or (units > 0 and 2 * units >= row.filled and top.filled >= row.filled)
