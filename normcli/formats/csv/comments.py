"""The block of `#` lines above a table, the last of which may be its header."""

import re

from normcli.formats.csv.first_rows import (
    Row,
    RowShape,
    split_lines,
    usual_width,
    without_comment_mark,
)
from normcli.formats.csv.layout import LAYOUT_LINES, find_separator
from normcli.formats.csv.lines import Lines
from normcli.options import ReadOptions

_COMMENT_OR_BLANK = re.compile(r'\s*("?#|$)')
_MARK_TOUCHES_TEXT = re.compile(r'"?#[^\s#]')  # as in #id or #ff0000, which may be a cell


def count_comments(source: Lines, options: ReadOptions) -> int:
    """How many of the next lines are comments. Their separators and quotes mean nothing."""
    if not source.peek(LAYOUT_LINES).lstrip().startswith((b"#", b'"#')):
        return 0
    wanted, enough = LAYOUT_LINES, LAYOUT_LINES + (options.skip_after_header or 0)
    while True:
        lines = source.peek(wanted).decode(errors="replace").split(source.eol)[:-1]
        count = next((at for at, line in enumerate(lines) if not _COMMENT_OR_BLANK.match(line)), 0)
        if len(lines) < wanted or (count and count + enough <= wanted):
            break
        wanted = count + enough if count else 8 * wanted
    if not count:
        return 0
    text = "".join(line + source.eol for line in lines[count : count + enough])
    separator = find_separator(text, source.eol, options)
    rows = split_lines(lines[: count + enough], separator)
    comments, body = ([r for r in rows if (r.line < count) == above] for above in (True, False))
    if not body or not comments:
        return count
    shape = RowShape.of(body, usual_width(body))
    while comments and shape.is_data(body[0]) and _is_marked_data(comments[-1], shape):
        body.insert(0, comments.pop())
        count = body[0].line
    header = _commented_header(comments, body, shape, separator, options)
    return header.line if header and options.header else count


def _is_marked_data(row: Row, shape: RowShape) -> bool:
    return bool(_MARK_TOUCHES_TEXT.match(row.text)) and shape.is_data(row)


def _commented_header(
    comments: list[Row], body: list[Row], shape: RowShape, separator: str, options: ReadOptions
) -> Row | None:
    """The comment that stands where the header belongs, if it has a name for each column."""
    data = next((row for row in body if not shape.is_names(row)), body[0])
    last_end = data.line - (options.skip_after_header or 0)
    above = [row for row in comments + body if row.end <= last_end]
    worded = [row for row in above if re.search(r'[^\s#=*_"-]', row.text)]
    only = len(comments) == 1 and _MARK_TOUCHES_TEXT.match(comments[0].text)
    row = comments[0] if only and not comments[0].numbers else worded[-1] if worded else None
    if row not in comments:
        return None
    cells = without_comment_mark(row, separator).cells
    prose = ", " in row.text and ", " not in data.text and data.numbers < len(data.cells)
    fits = len(cells) == shape.width or (len(cells) == shape.width - 1 and not data.cells[-1])
    return row if fits and not prose else None
