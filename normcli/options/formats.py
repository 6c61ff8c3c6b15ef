"""Every file format by name. None is imported until it is used, so that `--help` stays quick."""

from importlib import import_module
from typing import Any, NamedTuple


class Format(NamedTuple):
    """How a kind of file is recognised, and the classes that read and write it."""

    extensions: tuple[str, ...]  # the first names the files that normcli makes
    reader: str
    writer: str | None = None
    magic: tuple[bytes, ...] = ()  # how such a file starts, in up to eight bytes
    binary: bool = True  # so it is never shown on a terminal, nor packed as .gz or .zst
    # Beside files of a usual format, a folder's files of this one are rarely part of its table.
    is_usual: bool = True
    options: tuple[str, ...] = ()  # those of `LAYOUT_OPTIONS` that it takes


_LAYOUT = ("skip_rows", "header", "skip_after_header", "skip_footer", "keep_empty_rows")
_TEXT = ("separator", "encoding", *_LAYOUT)
LAYOUT_OPTIONS = ("sheet", *_TEXT)
_CSV = "normcli.tables.formats.csv.reader.CsvReader", "normcli.tables.formats.csv.writer.CsvWriter"
_IPC = "normcli.tables.formats.arrow.ipc.Ipc"

FORMATS = {
    "csv": Format((".csv",), *_CSV, binary=False, options=_TEXT),
    "tsv": Format((".tsv", ".tab"), *_CSV, binary=False, options=_TEXT),
    "parquet": Format(
        (".parquet", ".pq", ".parq"),
        "normcli.tables.formats.parquet.reader.ParquetReader",
        "normcli.tables.formats.parquet.writer.ParquetWriter",
        magic=(b"PAR1\x15",),
    ),
    "arrow": Format(
        (".arrow", ".feather", ".ipc"),
        f"{_IPC}Reader",
        f"{_IPC}FileWriter",
        magic=(b"ARROW1\0\0",),
        is_usual=False,
    ),
    "arrow-stream": Format(
        (".arrows",), f"{_IPC}Reader", f"{_IPC}StreamWriter", magic=(b"\xff" * 4,), is_usual=False
    ),
    "jsonl": Format(
        (".jsonl", ".ndjson"),
        "normcli.tables.formats.json_lines.reader.JsonLinesReader",
        "normcli.tables.formats.json_lines.writer.JsonLinesWriter",
        binary=False,
        is_usual=False,
        options=("encoding",),
    ),
    "xlsx": Format(
        (".xlsx", ".xlsm"),
        "normcli.tables.formats.excel.reader.ExcelReader",
        magic=(b"PK\3\4",),
        is_usual=False,
        options=("sheet", *_LAYOUT),
    ),
}
DEFAULT_FORMAT = "csv"  # of an input that nothing else identifies, and of output to a terminal


def written_formats() -> list[str]:
    """The names of the formats that have a writer."""
    return [name for name, form in FORMATS.items() if form.writer]


def usual_extensions(names: list[str]) -> str:
    """The first extension of each of these formats, listed for a message."""
    *others, last = (FORMATS[name].extensions[0] for name in names)
    return f"{', '.join(others)} or {last}"


def import_class(dotted_name: str) -> Any:
    """The reader or the writer that a `Format` names."""
    module, _, name = dotted_name.rpartition(".")
    return getattr(import_module(module), name)
