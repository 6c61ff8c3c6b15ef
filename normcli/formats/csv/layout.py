"""The separator and the header of a CSV, from its first lines."""

import re
import shlex
from typing import NamedTuple

from normcli.errors import counted
from normcli.formats.csv.first_rows import (
    NUMBER,
    SCORED_CELLS,
    SEPARATORS,
    Row,
    RowShape,
    split_rows,
    usual_width,
    without_comment_mark,
)
from normcli.formats.csv.records import Dialect, Malformed
from normcli.formats.csv.row_names import are_row_names
from normcli.limits import MOST_COLUMNS
from normcli.options import WHITESPACE, ReadOptions

LAYOUT_LINES = 50


class Layout(NamedTuple):
    """How a CSV is laid out: its dialect, its columns and where its header stands."""

    dialect: Dialect
    names: list[str]
    width: int  # fields in a row: one more than the names where rows end in a separator
    header_line: int  # this and the next two count lines from 0
    header_end: int
    body_line: int


def find_layout(text: str, eol: str, options: ReadOptions, first_line: int) -> Layout:
    """The layout of a file in which `text` starts at `first_line`."""
    skipped, separator = 0, _given_separator(options)
    if declared := re.match(rf'"?sep=([\t -~])"?[,;\t]*\r?{eol}', text, re.IGNORECASE):
        text, skipped = text[declared.end() :], 1
        separator = separator or declared[1]
    separator = separator or find_separator(text, eol, options)
    rows = split_rows(text, separator, eol)
    if not rows:
        some = options.skip_rows or options.skip_footer
        raise Malformed(
            0, "the file is empty" + ", but for the lines that are skipped" * bool(some)
        )
    if options.header and len(rows[0].cells) != usual_width(rows[1:] or rows):
        rows[0] = without_comment_mark(rows[0], separator)
    if options.header and options.skip_rows is None:
        rows = rows[_title_rows(rows) :]
    header = rows[0]
    if len(header.cells) > MOST_COLUMNS:
        raise Malformed(header.line, f"more than {MOST_COLUMNS:,} columns, which is the limit")
    blank_lines = text.count(eol, 0, len(text) - len(text.lstrip(" \r\n")))
    header_end = header.end if options.header else blank_lines
    body_line = header_end + (options.skip_after_header or 0)
    body = [row for row in rows if row.line >= body_line]
    usual = usual_width(body or [header])
    if not options.header:
        names = [f"column_{number}" for number in range(1, len(header.cells) + 1)]
    elif _lacks_a_heading(header, body):
        if not are_row_names(header, [row for row in body if len(row.cells) == usual]):
            raise _short_header(header, separator, first_line + skipped, skipped)
        names = ["", *header.cells]
    else:
        names = list(header.cells)
        while len(names) > 1 and not names[-1].strip() and _all_empty(body, len(names) - 1):
            names.pop()
    trailing = options.header and usual > len(names) and _all_empty(body, len(names))
    return Layout(
        Dialect("\t", eol, aligned=True) if separator == WHITESPACE else Dialect(separator, eol),
        names,
        usual if trailing else len(names),
        skipped + header.line,
        skipped + header_end,
        skipped + body_line,
    )


def _all_empty(rows: list[Row], start: int) -> bool:
    return not any(cell.strip() for row in rows for cell in row.cells[start:])


def _lacks_a_heading(header: Row, body: list[Row]) -> bool:
    """Whether rows of data follow the header, and as a rule have one field more."""
    width = len(header.cells) + 1
    if _all_empty(body, width - 1) or not len(body[0].cells) == usual_width(body) == width:
        return False
    return not RowShape.of(body, width).is_names(body[0])


def _short_header(header: Row, separator: str, first_line: int, offset: int) -> Malformed:
    mark = " " if separator == WHITESPACE else re.sub(r"[/&\\]", r"\\\g<0>", separator)
    script = shlex.quote(f'{first_line + header.line}s/^/""{mark}/')
    # A tab would not survive being shown and pasted.
    script = "$" + script.replace("\t", "\\t") if mark == "\t" else script
    return Malformed(
        offset + header.line,
        f"the header has {counted(len(header.cells), 'field')} and the rows have "
        f"{len(header.cells) + 1:,}",
        "add the heading that is missing. If the first field of each row is a row name, "
        f"pipe the file through sed {script}",
    )


def _given_separator(options: ReadOptions) -> str | None:
    return options.separator or ("\t" if options.format == "tsv" else None)


def find_separator(text: str, eol: str, options: ReadOptions) -> str:
    """The separator that the options give, or else the one that makes the most regular rows."""
    if given := _given_separator(options):
        return given
    lines = [line for line in text.split(eol) if line.strip()]
    values = lines[1:]
    if values and not set(lines[0]) & set(SEPARATORS) and all(map(NUMBER.fullmatch, values)):
        # One column of numbers, whose commas are theirs if most have one or a flag says so.
        mostly = 2 * sum("," in value for value in values) > len(values)
        return ";" if mostly or options.decimal_comma or options.thousands else ","

    if not any(separator in text for separator in SEPARATORS[1:]):
        return ","
    splits = {sep: split_rows(text, sep, eol) for sep in SEPARATORS if sep in text}
    splits = {sep: rows for sep, rows in splits.items() if any(len(r.cells) > 1 for r in rows)}

    def score(separator: str) -> float:
        rows = splits[separator]
        wide = [row for row in rows if len(row.cells) > 1]
        width = usual_width(wide)
        alike = [row for row in wide if len(row.cells) == width]
        numbers = sum(row.numbers for row in alike) / min(width, SCORED_CELLS)
        return (len(alike) + numbers) / len(rows) + (len(rows[0].cells) > 1) * 0.6

    return max(splits, key=score) if len(splits) > 1 else next(iter(splits), ",")


def _title_rows(rows: list[Row]) -> int:
    """How many rows are plainly a title or comments: one cell each, above a row of names."""
    if rows[0].filled > 1 and not rows[0].cells[0].strip().startswith("#"):
        return 0
    width = usual_width(rows[len(rows) // 2 :])
    for index, row in enumerate(rows[:-1]):
        first = row.cells[0].strip()
        comment = first.startswith("#") and len(row.cells) != width
        if not (comment or (row.filled == 1 and first and not row.numbers)):
            names = row.filled > 1 and not row.numbers and abs(len(row.cells) - width) <= 1
            return index if names else 0
    return 0
