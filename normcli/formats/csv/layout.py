"""The separator and the header of a CSV, from its first lines."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from normcli.formats.csv.records import Dialect, Malformed
from normcli.limits import MOST_COLUMNS
from normcli.options import ReadOptions

_SEPARATORS = ",\t;|"
_NUMBER = re.compile(r"\s*[+-]?(\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?\s*")
_SCORED_CELLS = 100


class _Row(NamedTuple):
    line: int
    end: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, map(str.strip, self.cells)))

    @property
    def numbers(self) -> int:
        return sum(bool(_NUMBER.fullmatch(cell)) for cell in self.cells[:_SCORED_CELLS])


@dataclass(frozen=True)
class Layout:
    """How a CSV is laid out: its dialect, its columns and where its header stands."""

    dialect: Dialect
    names: list[str]
    width: int  # fields in a row: one more than the names where rows end in a separator
    header_line: int  # this and the next two count lines from 0
    body_line: int
    other_header: int | None  # a later line that looks more like the header


def find_layout(text: str, eol: str, options: ReadOptions) -> Layout:
    skipped, separator = 0, options.separator or ("\t" if options.format == "tsv" else None)
    if declared := re.match(rf'"?sep=([\t -~])"?[,;\t]*\r?{eol}', text, re.IGNORECASE):
        text, skipped = text[declared.end() :], 1
        separator = separator or declared[1]
    separator = separator or _find_separator(text, eol, options)
    rows = _split(text, separator, eol)
    if not rows:
        raise Malformed(0, "the file is empty")
    if options.header and options.skip_rows is None:
        rows = rows[_title_rows(rows) :]
    header, body = rows[0], rows[options.header :]
    if len(header.cells) > MOST_COLUMNS:
        raise Malformed(header.line, f"more than {MOST_COLUMNS:,} columns, which is the limit")
    names = list(header.cells)
    usual = _usual_width(body or rows)
    while len(names) > 1 and not names[-1].strip() and _all_empty(body, len(names) - 1):
        if not options.header and len(names) < len(header.cells):
            break
        names.pop()
    trailing = usual > len(names) and _all_empty(body, len(names))
    if not options.header:
        names = [f"column_{number}" for number in range(1, len(header.cells) + 1)]
        trailing = False
    other = next((row for row in body if len(row.cells) == usual and row.filled > 1), None)
    if other and (other.filled <= header.filled or other.numbers == other.filled):
        other = None
    blank_lines = text.count(eol, 0, len(text) - len(text.lstrip(" \r\n")))
    return Layout(
        Dialect(separator, eol),
        names,
        usual if trailing else len(names),
        skipped + header.line,
        skipped + (header.end if options.header else blank_lines),
        other and skipped + other.line,
    )


def _all_empty(rows: list[_Row], start: int) -> bool:
    return not any(cell.strip() for row in rows for cell in row.cells[start:])


def _split(text: str, separator: str, eol: str) -> list[_Row]:
    """The rows that are not blank. This is lenient: faults are found when the body is read."""
    stop = re.escape(separator + eol)
    field = re.compile(rf' *"((?:[^"]++|"")*+)" *\r*([{stop}])|([^{stop}]*+)([{stop}])')
    rows, at, line = [], 0, 0
    while (end := text.find(eol, at)) >= 0:
        cells, start = [], at
        if '"' not in text[at:end]:
            cells, at = text[at:end].rstrip("\r").split(separator), end + 1
        else:
            while found := field.match(text, at):
                plain = found[1] is None
                cells.append(found[3].rstrip("\r") if plain else found[1].replace('""', '"'))
                at = found.end()
                if found[0].endswith(eol):
                    break
        row = _Row(line, line + text.count(eol, start, at), cells)
        line = row.end
        if any(map(str.strip, cells)):
            rows.append(row)
    return rows


def _usual_width(rows: list[_Row]) -> int:
    return Counter(len(row.cells) for row in rows).most_common(1)[0][0]


def _find_separator(text: str, eol: str, options: ReadOptions) -> str:
    lines = [line for line in text.split(eol) if line.strip()]
    values = lines[1:]
    if values and not set(lines[0]) & set(_SEPARATORS) and all(map(_NUMBER.fullmatch, values)):
        # One column of numbers, whose commas are theirs if most have one or a flag says so.
        mostly = 2 * sum("," in value for value in values) > len(values)
        return ";" if mostly or options.decimal_comma or options.thousands else ","

    if not any(separator in text for separator in _SEPARATORS[1:]):
        return ","
    splits = {sep: _split(text, sep, eol) for sep in _SEPARATORS if sep in text}
    splits = {sep: rows for sep, rows in splits.items() if any(len(r.cells) > 1 for r in rows)}

    def score(separator: str) -> float:
        rows = splits[separator]
        wide = [row for row in rows if len(row.cells) > 1]
        width = _usual_width(wide)
        alike = [row for row in wide if len(row.cells) == width]
        numbers = sum(row.numbers for row in alike) / min(width, _SCORED_CELLS)
        return (len(alike) + numbers) / len(rows) + (len(rows[0].cells) > 1) * 0.6

    return max(splits, key=score) if len(splits) > 1 else next(iter(splits), ",")


def _title_rows(rows: list[_Row]) -> int:
    """How many rows are plainly a title or comments: one cell each, above a row of names."""
    if rows[0].filled > 1 and not rows[0].cells[0].strip().startswith("#"):
        return 0
    width = _usual_width(rows[len(rows) // 2 :])
    for index, row in enumerate(rows[:-1]):
        first = row.cells[0].strip()
        comment = first.startswith("#") and len(row.cells) != width
        if not (comment or (row.filled == 1 and first and not row.numbers)):
            names = row.filled > 1 and not row.numbers and abs(len(row.cells) - width) <= 1
            return index if names else 0
    return 0
