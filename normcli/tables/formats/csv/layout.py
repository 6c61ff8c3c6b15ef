"""The one function that finds a CSV's separator, header and first row in its first lines."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from normcli.errors import counted, quoted, shell_word
from normcli.limits import MOST_COLUMNS
from normcli.options import WHITESPACE, ReadOptions
from normcli.tables.formats.csv.records import Malformed
from normcli.tables.formats.csv.rows import (
    NUMBER,
    SCORED_CELLS,
    SEPARATORS,
    Row,
    RowShape,
    is_word,
    split_lines,
    split_rows,
    usual_width,
)

LAYOUT_LINES = 50
# A heading of this kind stands above labels.
LABEL_HEADING = re.compile(
    r"(.*[\W_])?(id|name|key|label|code|date|time|day|month|gene|sample|item|product|sku|city|"
    r"country|state|region|station|user|customer|account|symbol|ticker|category|description)s?",
    re.IGNORECASE,
)
_SEP_LINE = re.compile(r'"?sep=([\t -~])"?[,;\t]*\r*', re.IGNORECASE)
_COMMENT_OR_BLANK = re.compile(r'\s*("?#|$)')
_MARK_TOUCHES_TEXT = re.compile(r'"?#[^\s#]')  # as in #id or #ff0000, which may be a cell


@dataclass(frozen=True)
class Layout:
    """How a CSV is laid out. Lines count from 1."""

    separator: str
    names: list[str]
    width: int  # fields in a row: more than the names where rows end in a separator
    header: Row | None
    body_line: int
    body: list[Row]  # its first rows

    @cached_property
    def shape(self) -> RowShape:
        """What its rows look like. A file without a fault is spared the cost of finding out."""
        return RowShape.of(self.body, self.width)


def lines_needed(lines: Sequence[str], options: ReadOptions) -> int:
    """How many lines `find_layout` looks at, as far as these first ones tell."""
    return _count_comments(lines, options) + LAYOUT_LINES + (options.skip_after_header or 0)


def _count_comments(lines: Sequence[str], options: ReadOptions) -> int:
    if options.skip_rows is not None:
        return 0
    return next((at for at, x in enumerate(lines) if not _COMMENT_OR_BLANK.match(x)), len(lines))


def find_layout(lines: Sequence[str], options: ReadOptions) -> Layout:
    """The layout of a file whose lines after `skip_rows` start so. Raises `Malformed` for none."""
    lines, first = lines[: lines_needed(lines, options)], (options.skip_rows or 0) + 1
    count = _count_comments(lines, options)
    count = 0 if count == len(lines) else count  # where each row starts with a #, none is a comment
    comments, lines = lines[:count], lines[count:]
    separator = options.separator or ("\t" if options.format == "tsv" else None)
    if declared := lines and _SEP_LINE.fullmatch(lines[0]):
        separator, comments, lines = separator or declared[1], [], lines[1:]
        first, count = first + count + 1, 0
    separator = separator or _likeliest_separator(lines, options)
    if not (rows := split_rows(lines, separator, first + count)):
        but = ", but for the lines that are skipped"
        raise Malformed(first, "the file is empty" + but * bool(first > 1 or options.skip_footer))
    rows = _from_header_on(split_lines(comments, separator, first), rows, separator, options)
    top, header = rows[0], rows[0] if options.header else None
    if top.width > MOST_COLUMNS:
        raise Malformed(top.line, f"more than {MOST_COLUMNS:,} columns, which is the limit")
    if header:
        body_line = header.end + (options.skip_after_header or 0)
    else:  # a first row of empty cells is a row too
        filled = (number for number, x in enumerate(lines, first + count) if x.strip(" \r"))
        body_line = min(top.line, next(filled))
    body = [row for row in rows if row.line >= body_line]
    usual = usual_width(body or [top])
    names = [f"column_{number}" for number in range(1, top.width + 1)]
    names = _names(header, body, separator) if header else names
    width = usual if header and usual > len(names) and _all_empty(body, len(names)) else len(names)
    return Layout(separator, names, width, header, body_line, body)


def _likeliest_separator(lines: Sequence[str], options: ReadOptions) -> str:
    """The separator that makes the most regular rows."""
    top, *values = [line for line in lines if line.strip()] or [""]
    if values and not set(top) & set(SEPARATORS) and all(map(NUMBER.fullmatch, values)):
        # One column of numbers, whose commas are theirs if most have one or a flag says so.
        mostly = 2 * sum("," in value for value in values) > len(values)
        return ";" if mostly or options.decimal_comma or options.thousands else ","
    text = "".join(lines)
    if not any(separator in text for separator in SEPARATORS[1:]):
        return ","
    splits = {mark: split_rows(lines, mark, 1) for mark in SEPARATORS if mark in text}
    splits = {mark: rows for mark, rows in splits.items() if any(row.width > 1 for row in rows)}

    def score(separator: str) -> float:
        rows = splits[separator]
        width = usual_width([row for row in rows if row.width > 1])
        alike = [row for row in rows if row.width == width]
        numbers = sum(row.numbers for row in alike) / min(width, SCORED_CELLS)
        return (len(alike) + numbers) / len(rows) + (rows[0].width > 1) * 0.6

    return max(splits, key=score) if len(splits) > 1 else next(iter(splits), ",")


def _from_header_on(
    comments: list[Row], rows: list[Row], separator: str, options: ReadOptions
) -> list[Row]:
    """The rows without the comments and the title above the header, which may be a comment."""
    if comments:
        shape = RowShape.of(rows, usual_width(rows))
        for row in reversed(comments):
            if not (_MARK_TOUCHES_TEXT.match(row.text) and all(map(shape.is_data, [row, rows[0]]))):
                break
            comments, rows = comments[:-1], [row, *rows]
        if options.header and (header := _commented_header(comments, rows, shape, options)):
            named = _without_comment_mark(header, separator)
            ends_in_separator = named.width == shape.width - 1 and not rows[-1].cells[-1]
            if named.width == shape.width or ends_in_separator:
                rows = [header, *rows]
    if not options.header:
        return rows
    if rows[0].width != usual_width(rows[1:] or rows):
        rows = [_without_comment_mark(rows[0], separator), *rows[1:]]
    return rows[_count_titles(rows) :] if options.skip_rows is None else rows


def _commented_header(
    comments: list[Row], rows: list[Row], shape: RowShape, options: ReadOptions
) -> Row | None:
    """The comment that stands where the header belongs, unless it is prose."""
    data = next((row for row in rows if not shape.is_names(row)), rows[0])
    last_end = data.line - (options.skip_after_header or 0)
    worded = [r for r in comments + rows if r.end <= last_end and re.search(r"[^\W_]", r.text)]
    if len(comments) == 1 and _MARK_TOUCHES_TEXT.match(comments[0].text):
        worded += [row for row in comments if not row.numbers]
    if not worded or worded[-1] not in comments:
        return None
    prose = ", " in worded[-1].text and ", " not in data.text and data.numbers < data.width
    return None if prose else worded[-1]


def _without_comment_mark(row: Row, separator: str) -> Row:
    """A header such as `# x y`, in which white space would make a field of the mark."""
    marked = separator == WHITESPACE and row.width > 1 and row.cells[0] == "#"
    return row._replace(cells=row.cells[1:]) if marked else row


def _count_titles(rows: list[Row]) -> int:
    """How many rows are plainly a title or comments: one cell each, above a row of names."""
    if rows[0].filled > 1 and not rows[0].text.lstrip('" ').startswith("#"):
        return 0
    width = usual_width(rows[len(rows) // 2 :])
    for index, row in enumerate(rows[:-1]):
        first = row.cells[0].strip()
        comment = first.startswith("#") and row.width != width
        if not (comment or (row.filled == 1 and first and not row.numbers)):
            is_names = row.filled > 1 and (not row.numbers or row.has_years)
            return index if is_names and abs(row.width - width) <= 1 else 0
    return 0


def _all_empty(rows: list[Row], start: int) -> bool:
    return not any(cell.strip() for row in rows for cell in row.cells[start:])


def _names(header: Row, body: list[Row], separator: str) -> list[str]:
    """The columns' names: none for a separator that ends each row, and "" for row names."""
    names, longer = list(header.cells), header.width + 1
    lacks_one = not _all_empty(body, header.width) and body[0].width == usual_width(body) == longer
    if lacks_one and not RowShape.of(body, longer).is_names(body[0]):
        body = [row for row in body if row.width == longer]
        if not _are_row_names(header, body, separator):
            raise _short_header(header, body, separator)
        return ["", *names]
    while len(names) > 1 and not names[-1].strip() and _all_empty(body, len(names) - 1):
        names.pop()
    return names


def _split_number(body: list[Row], separator: str, tail: str) -> str | None:
    """Two neighbouring cells of the first row, if in every row they could be one number."""
    number = re.compile(rf"\W*\d+,{tail}\W*")
    joined = ([",".join(pair) for pair in pairwise(row.cells[:SCORED_CELLS])] for row in body)
    columns = zip(*joined) if separator == "," else ()
    return next((cells[0] for cells in columns if all(map(number.fullmatch, cells))), None)


def _grouped_number(body: list[Row], separator: str) -> str | None:
    return _split_number(body, separator, r"(?<!\d{4},)\d{3}(\.\d+)?")


def _are_row_names(header: Row, body: list[Row], separator: str) -> bool:
    """Whether the first field of these rows surely names the row, as R writes it."""
    firsts, sample = [row.cells[0].strip() for row in body], body[0]
    if not all(firsts) or len(set(firsts)) < len(firsts):
        return False
    # R quotes names, even where they are row numbers, and never quotes a number.
    quoted_by_r = all(row.text.startswith('"') for row in (header, *body)) and any(
        NUMBER.fullmatch(cell) and f'"{cell}"' not in sample.text[len(firsts[0]) + 2 :]
        for cell in sample.cells[1:]
    )
    if quoted_by_r and all(map(str.isdigit, firsts)):
        return True
    comma_in_text = all(row.cells[1][:1] == " " != row.cells[-1][:1] for row in body)
    if comma_in_text or LABEL_HEADING.fullmatch(header.cells[0].strip()):
        return quoted_by_r and is_word(sample.cells[1])
    headings = {re.sub(r"\d+|^\w$", "", name) for name in header.cells}
    alike_headings = header.width > 1 and len(headings) == 1  # as in s1,s2, so none is a label's
    if not alike_headings and _grouped_number(body, separator):
        return False
    numbered = all(first[-1].isdigit() for first in firsts)
    in_doubt = not (alike_headings or numbered) and _split_number(body, separator, r"\d+")
    mostly_words = len(body) > 1 and 2 * sum(map(is_word, firsts)) > len(firsts)
    return quoted_by_r or (mostly_words and not in_doubt)


def _short_header(header: Row, body: list[Row], separator: str) -> Malformed:
    mark = " " if separator == WHITESPACE else re.sub(r"[/&\\]", r"\\\g<0>", separator)
    script = shell_word(f'{header.line}s/^/""{mark}/')
    way_out = (
        "add the heading that is missing. If the first field of each row is a row name, "
        f"pipe the file through sed {script}"
    )
    if number := _grouped_number(body, separator) or _split_number(body, separator, r"\d+"):
        way_out = f"if {quoted(number)} is one number, it needs quotes; else {way_out}"
    fields = counted(header.width, "field")
    return Malformed(
        body[0].line, f"the header has {fields} and the rows have {header.width + 1:,}", way_out
    )
