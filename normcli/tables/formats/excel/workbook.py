"""The parts of a workbook's archive, for what they declare beyond the cells' values."""

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple
from xml.etree import ElementTree

from normcli.errors import PLACE, DataError, Place, option
from normcli.storage.foreign import refuse_foreign
from normcli.storage.os_errors import os_errors_as_data_errors
from normcli.storage.streams import OpenSource

MOST_BYTES = 200 << 20  # of a sheet unpacked, and of its text spelled out
_BUILT_IN_PERCENT = ("9", "10")
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*\]')  # a percent sign in one multiplies nothing
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ElementTree.ParseError)


class Area(NamedTuple):
    """A rectangle of cells, counted from 0."""

    rows: slice
    columns: slice


class Workbook:
    """A whole .xlsx file in memory."""

    def __init__(self, opened: OpenSource) -> None:
        self.label, self.file = opened.source.label, io.BytesIO()
        with os_errors_as_data_errors(self.label):
            while self.file.tell() <= MOST_BYTES and self.file.write(opened.read(1 << 20)):
                pass
        try:
            if self.file.tell() > MOST_BYTES:
                raise self.too_large(f"{MOST_BYTES >> 20} MB")
            with self.reporting_damage():
                self._archive = zipfile.ZipFile(io.BytesIO(self.file.getvalue()))
            self._parts = {part.filename.lower(): part for part in self._archive.infolist()}
            self._root = self._xml("xl/workbook.xml")
        except DataError:
            refuse_foreign(opened.source, opened.start)
            raise
        targets, sheets = self._relations("xl/workbook.xml"), self._root.findall(".//{*}sheet")
        self._paths = {one.get("name", ""): targets.get(_relation_id(one), "") for one in sheets}
        self.sheets = list(self._paths)
        self.visible = [s.get("name", "") for s in sheets if s.get("state", "visible") == "visible"]

    def refusal(self, problem: str) -> DataError:
        return DataError(f"{PLACE}: {problem}", place=Place(self.label))

    def too_large(self, limit: str) -> DataError:
        return self.refusal(f"a sheet is held in memory, up to {limit}; save it as CSV")

    @contextmanager
    def reporting_damage(self, *others: type[Exception]) -> Iterator[None]:
        """A context that turns the errors of a broken archive into one that names the file."""
        kinds: tuple[type[Exception], ...] = (*_DAMAGE, *others)
        try:
            yield
        except kinds as error:
            reason = str(error).partition("\n")[0]
            raise self.refusal(
                f"damaged, cut off or not an .xlsx workbook ({reason}); "
                f"if it is text, pass {option('format', 'csv')}"
            ) from None

    def _read(self, path: str) -> bytes:
        with self.reporting_damage():
            part = self._parts[path.lower()]
            if part.file_size > MOST_BYTES:
                raise self.too_large(f"{MOST_BYTES >> 20} MB unpacked")
            return self._archive.read(part)

    def _xml(self, path: str) -> Any:
        with self.reporting_damage():
            return ElementTree.fromstring(self._read(path))

    def _relations(self, path: str, kind: str = "") -> dict[str, str]:
        """The paths of the parts that one part refers to, by their ids."""
        folder, name = posixpath.split(path)
        if (listing := f"{folder}/_rels/{name}.rels").lower() not in self._parts:
            return {}
        return {
            one.get("Id"): posixpath.normpath(posixpath.join("/", folder, one.get("Target")))[1:]
            for one in self._xml(listing)
            if one.get("Type", "").endswith(kind)
        }

    def sheet_xml(self, sheet: str) -> str:
        return self._read(self._paths[sheet]).decode(errors="replace")

    def holds_data(self, sheet: str) -> bool:
        """Whether a sheet has a value near its start. It is not unpacked in full."""
        with self.reporting_damage(), self._archive.open(self._paths[sheet]) as part:
            return bool(re.search(rb"<(\w+:)?(v|is|f)[ >]", part.read(MOST_BYTES >> 4)))

    def shared_strings_xml(self) -> str:
        path = "xl/sharedstrings.xml"
        return self._read(path).decode(errors="replace") if path in self._parts else ""

    @property
    def awaits_calculation(self) -> bool:
        """Whether the writer has left the formulas to the next program that opens the file."""
        settings = self._root.iterfind("{*}calcPr")
        return any(one.get("fullCalcOnLoad") in ("1", "true") for one in settings)

    @cached_property
    def percent_styles(self) -> list[int]:
        """The numbers of the cell styles that show 0.15 as 15%."""
        if "xl/styles.xml" not in self._parts:
            return []
        styles = self._xml("xl/styles.xml")
        codes = dict.fromkeys(_BUILT_IN_PERCENT, "%") | {
            one.get("numFmtId"): _LITERAL.sub("", one.get("formatCode", ""))
            for one in styles.iterfind("{*}numFmts/{*}numFmt")
        }
        formats = (one.get("numFmtId") for one in styles.iterfind("{*}cellXfs/{*}xf"))
        return [style for style, number in enumerate(formats) if "%" in codes.get(number, "")]

    def totals_rows(self, sheet: str) -> Iterator[Area]:
        """The rows that the sheet's tables declare to be their totals."""
        for table in map(self._xml, self._relations(self._paths[sheet], "/table").values()):
            corners = re.fullmatch(r"([A-Z]+)\d+:([A-Z]+)(\d+)", table.get("ref", ""))
            if corners and table.get("totalsRowCount", "0") != "0":
                left, right, end = *map(column_number, corners.groups()[:2]), int(corners[3])
                yield Area(slice(end - 1, end), slice(left - 1, right))


def _relation_id(sheet: Any) -> str:
    return next((value for key, value in sheet.items() if key.endswith("}id")), "")


def column_number(letters: str) -> int:
    """1 for A, and 27 for AA."""
    return sum((ord(letter) - ord("@")) * 26**place for place, letter in enumerate(letters[::-1]))


def cell_name(row: int, column: int) -> str:
    """A cell as a spreadsheet names it: B3 for row 2 and column 1, counted from 0."""
    letters, number = "", column + 1
    while number:
        number, last = divmod(number - 1, 26)
        letters = chr(ord("A") + last) + letters
    return f"{letters}{row + 1}"
