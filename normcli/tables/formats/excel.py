"""One sheet of an Excel workbook. It becomes CSV text, and is then read as any CSV is."""

import io
import re
import zipfile
import zlib
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import polars as pl

from normcli.columns.names import nearest
from normcli.columns.roles import CODE
from normcli.errors import PLACE, DataError, Hint, Place, listed, needs_extra, option, quoted
from normcli.options import ReadOptions, require
from normcli.storage.foreign import refuse_foreign
from normcli.storage.os_errors import os_errors_as_data_errors
from normcli.storage.sources import Source
from normcli.storage.streams import OpenSource
from normcli.tables.cells.marks import count_marks, find_style
from normcli.tables.formats.csv.reader import CsvReader

_MOST_BYTES = 200 << 20  # of a workbook, unpacked
_MOST_CELLS = 20_000_000  # from A1 to a sheet's last row and column, which calamine holds in full
_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c (?:[^>]* )?r="([A-Z]+)(\d+)"[^>/]*>')
# By calamine's names for them.
_ERRORS = {
    "Div0": "#DIV/0!", "NA": "#N/A", "Name": "#NAME?", "Null": "#NULL!", "Num": "#NUM!",
    "Ref": "#REF!", "Value": "#VALUE!",
}  # fmt: skip
_MOMENT = r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"
_NO_DAY, _MIDNIGHT = "1899-12-31 ", " 00:00:00"


class ExcelReader(CsvReader):
    """A line of the text is a row of the sheet, so the flags that skip lines work alike."""

    def __init__(self, opened: OpenSource, options: ReadOptions, live: bool) -> None:
        label = opened.source.label
        require(
            not options.separator and options.encoding == "utf-8",
            f"{label} is a workbook; {option('separator')} and {option('encoding')} go with text",
        )
        with opened:
            content = _workbook_bytes(opened)
        cells, has_points, codes = _sheet_cells(content, options.sheet, label)
        require(
            not (has_points and (options.decimal_comma or options.thousands == ".")),
            f"{label} stores numbers, and not their marks; drop {option('decimal_comma', True)} "
            f"and {option('thousands')}",
        )
        text = _Text(label, text=cells.write_csv(include_header=False).encode())
        super().__init__(OpenSource(text), replace(options, separator=","), live=False)
        self.declared = dict.fromkeys(codes, CODE)
        found = self.marks and find_style(self.marks, options, None)
        if has_points and not (found and found.decimal == "."):  # so 1.234 is never a thousand
            self.marks = count_marks(pl.DataFrame({"cell": ["0.5"]}))

    def _hint_at(self, line: int | None) -> Hint | None:
        hint = super()._hint_at(line)
        return None if hint and "separator" in hint.mend else hint


@dataclass(frozen=True)
class _Text(Source):
    """Text in memory, under the name of the workbook that it comes from."""

    text: bytes = b""
    size = None
    is_pipe = False

    def open(self) -> Any:
        return io.BytesIO(self.text)


def _refusal(label: str, problem: str) -> DataError:
    return DataError(f"{PLACE}: {problem}", place=Place(label))


def _damaged(label: str, error: Exception) -> DataError:
    reason = str(error).partition("\n")[0]
    way_out = f"if it is text, pass {option('format', 'csv')}"
    return _refusal(label, f"damaged, cut off or not an .xlsx workbook ({reason}); {way_out}")


def _too_large(label: str, limit: str) -> DataError:
    return _refusal(label, f"a sheet is held in memory, up to {limit}; save it as CSV")


def _workbook_bytes(opened: OpenSource) -> bytes:
    """The whole file, once it has proved to be a workbook that memory can hold."""
    label, content = opened.source.label, io.BytesIO()
    too_large = _too_large(label, f"a workbook of {_MOST_BYTES >> 20} MB unpacked")
    with os_errors_as_data_errors(label):
        while content.tell() <= _MOST_BYTES and content.write(opened.read(1 << 20)):
            pass
    if content.tell() > _MOST_BYTES:
        refuse_foreign(opened.source, opened.start)
        raise too_large
    try:
        with zipfile.ZipFile(content) as archive:
            archive.getinfo("xl/workbook.xml")
            parts = [part for part in archive.infolist() if part.filename.endswith(".xml")]
            if sum(part.file_size for part in parts) > _MOST_BYTES:
                raise too_large
            sheets = (part for part in parts if part.filename.startswith("xl/worksheets/"))
            if not all(_has_few_cells(archive.read(sheet)) for sheet in sheets):
                raise _too_large(label, f"{_MOST_CELLS:,} cells from A1 to its last one")
    except (zipfile.BadZipFile, KeyError, zlib.error, EOFError, RuntimeError) as error:
        refuse_foreign(opened.source, opened.start)
        raise _damaged(label, error) from None
    return content.getvalue()


def _has_few_cells(sheet: bytes) -> bool:
    """Whether a sheet's XML is within the limit. Its stated size counts formatted blanks too."""

    def fits(cells: list[tuple[bytes, bytes]]) -> bool:
        letters = max({column for column, _ in cells}, key=lambda x: (len(x), x), default=b"")
        width = sum((letter - ord("@")) * 26**at for at, letter in enumerate(letters[::-1]))
        return bool(width * max((int(row) for _, row in cells), default=0) <= _MOST_CELLS)

    stated = _DIMENSION.findall(sheet, 0, 4096)
    return bool(stated and fits(stated)) or fits(_FILLED_CELL.findall(sheet))


class _Sheet(NamedTuple):
    """The columns of a sheet that hold anything."""

    cells: pl.DataFrame  # as text
    has_points: bool  # some number has a decimal point
    codes: set[int]  # the columns that store only text, with a cell such as 007


def _sheet_cells(content: bytes, name: str | None, label: str) -> _Sheet:
    with needs_extra("excel"):
        import fastexcel
    try:
        book = fastexcel.read_excel(content)
        name = _chosen_sheet(book, name, label)

        def load(dtype: Any) -> Any:
            return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)

        batch, errors = load("string").to_arrow_with_errors()
        texts = _with_errors(pl.DataFrame(batch), errors.errors if errors else [])
        if texts.is_empty():
            raise _refusal(label, f"the sheet {quoted(name)} is empty")
        numbers = pl.DataFrame(load("float").to_arrow())
        columns = list(map(_with_all_digits, texts, numbers))
        are_codes = [cells.str.contains("^0[0-9]+$").any() for cells in columns]
        if any(are_codes) or any(cells.str.contains(_MOMENT).any() for cells in columns):
            moments = pl.DataFrame(load("datetime").to_arrow())
            columns = list(map(_with_short_dates, columns, moments))
            # Any stored number converts to a moment, and no such text does.
            are_codes = [
                padded and not of_column.count() for padded, of_column in zip(are_codes, moments)
            ]
    except fastexcel.FastExcelError as error:
        raise _damaged(label, error) from None
    has_points = any((cells != cells.round()).any() for cells in numbers)
    filled = [at for at, cells in enumerate(columns) if cells.count()]
    codes = {place for place, at in enumerate(filled) if are_codes[at]}
    return _Sheet(pl.DataFrame([columns[at] for at in filled]), has_points, codes)


def _chosen_sheet(book: Any, name: str | None, label: str) -> str:
    """The sheet of this name, or else the only visible one with data."""
    names: list[str] = book.sheet_names
    if name is not None:
        problem = f"{label} has no sheet {quoted(name)}; {nearest(name, names, 'sheets')}"
        require(name in names, f"{option('sheet')}: {problem}")
        return name
    sheets = (book.load_sheet(one, header_row=None) for one in names if len(names) > 1)
    filled = [sheet.name for sheet in sheets if sheet.height and sheet.visible == "visible"]
    if len(filled) > 1:
        problem = f"several sheets hold data ({listed(filled, 20)})"
        raise _refusal(label, f"{problem}; choose one, as with {option('sheet', filled[0])}")
    return str((filled or names)[0])


def _with_errors(texts: pl.DataFrame, errors: list[Any]) -> pl.DataFrame:
    """The cells with the text of each error, such as #DIV/0!, which fastexcel has made null."""
    marks = [
        (*error.position, _ERRORS.get(found[1] if found else "", "#ERROR!"))
        for error in errors
        for found in [re.search(r"Error\((\w+)\)", error.detail)]
    ]
    table = pl.DataFrame(marks, ["row", "column", "text"], orient="row")
    for (column,), own in table.group_by("column"):
        texts = texts.with_columns(texts.to_series(column).scatter(own["row"], own["text"]))
    return texts


def _with_all_digits(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """fastexcel rounds a number to nine decimals as it makes text of it."""
    is_rounded = (texts.cast(pl.Float64, strict=False) != numbers) & numbers.is_finite()
    return numbers.cast(pl.String).zip_with(is_rounded.fill_null(False), texts)


def _with_short_dates(texts: pl.Series, moments: pl.Series) -> pl.Series:
    """Times of day without Excel's day 0, and a column of dates without its midnights."""
    is_moment = moments.is_not_null() & texts.str.contains(_MOMENT).fill_null(False)
    short = texts.str.strip_prefix(_NO_DAY)
    if texts.filter(is_moment).str.ends_with(_MIDNIGHT).all():
        short = short.str.strip_suffix(_MIDNIGHT)
    return short.zip_with(is_moment, texts)
