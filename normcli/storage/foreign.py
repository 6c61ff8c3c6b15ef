"""Formats that normcli does not read, known by their first bytes, and how to convert each."""

import re
import shlex

from normcli.errors import DataError, printable
from normcli.storage.extensions import extension_of, format_of
from normcli.storage.sources import Source

_ARCHIVES = {
    rb"BZh[1-9]1AY": "a bzip2 archive; pipe it through bzcat",
    rb"\xfd7zXZ\x00": "an xz archive; pipe it through xzcat",
}
_ZIP = b"PK\x03\x04"
_SPREADSHEETS = (".xlsb", ".xls", ".ods")
_EXCEL = "import sys, pandas; pandas.read_excel(sys.argv[1]).to_csv(sys.argv[2], index=False)"
_POLARS = "import sys, polars; polars.read_%s.write_parquet(sys.argv[2])"
_ALL_ROWS = "(sys.argv[1], infer_schema_length=None)"
# Each with its name, and a Python program that converts it to a file with this extension.
_TABLES = {
    rb"\xd0\xcf\x11\xe0": ("an old or encrypted Excel workbook", _EXCEL, ".csv"),
    rb"FEA1\x00": (
        "a Feather file of version 1",
        "import sys, pandas; pandas.read_feather(sys.argv[1]).to_parquet(sys.argv[2])",
        ".parquet",
    ),
    rb"Obj\x01": ("an Avro file", _POLARS % "avro(sys.argv[1])", ".parquet"),
    rb'\s*\[\s*\{\s*"': ("a JSON array", _POLARS % f"json{_ALL_ROWS}", ".parquet"),
}


def refuse_foreign(source: Source, start: bytes) -> None:
    """Fail, with a way to convert it, if these first bytes show a format that is not read."""
    for magic, what in _ARCHIVES.items():
        if re.match(magic, start):
            raise DataError(f"{source.label}: this is {what}")
    if start.startswith(_ZIP) and format_of(source.path) != "xlsx":
        if (extension := extension_of(source.path)) in _SPREADSHEETS:
            raise _refusal(source, f"a spreadsheet ({extension})", _EXCEL, ".csv")
        raise DataError(f"{source.label}: this is a zip archive; pipe it through unzip -p")
    for magic, conversion in _TABLES.items():
        if re.match(magic, start):
            raise _refusal(source, *conversion)


def _refusal(source: Source, what: str, program: str, extension: str) -> DataError:
    path = "FILE" if source.size is None else printable(source.path)
    command = "python -c " + shlex.join([program, path, path + extension])
    form = "CSV" if extension == ".csv" else "Parquet"
    return DataError(
        f"{source.label}: this is {what}, which normcli does not read; "
        f"save it as {form}, as with: {command}"
    )
