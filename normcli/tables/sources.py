"""From the INPUT arguments to the files that they stand for."""

import glob
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

from normcli.errors import DataError, UsageError
from normcli.options import Format
from normcli.tables import s3

_FORMATS: dict[str, Format] = {
    ".csv": "csv", ".tsv": "tsv", ".tab": "tsv", ".parquet": "parquet", ".pq": "parquet",
    ".parq": "parquet",
}  # fmt: skip
_CODECS = {".gz": "gzip", ".zst": "zstd"}
_WILDCARD = re.compile(r"[*?\[]")


def codec_of(path: str) -> str | None:
    return _CODECS.get(os.path.splitext(path)[1].lower())


def format_of(path: str) -> Format | None:
    stem = os.path.splitext(path)[0] if codec_of(path) else path
    return _FORMATS.get(os.path.splitext(stem)[1].lower())


@contextmanager
def naming(label: str) -> Iterator[None]:
    """Report an operating-system error as a problem with this file."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DataError(f"{label}: {s3.redacted(error.strerror or str(error))}") from None


def temporary_files() -> Any:
    return naming(f"temporary file in {tempfile.gettempdir()} (set TMPDIR to move it)")


def spool(file: Any, start: bytes = b"") -> Any:
    """Copy what cannot be read twice into a file that has no name and so is never left behind."""
    with temporary_files():
        copy = tempfile.TemporaryFile()  # noqa: SIM115
        copy.write(start)
        shutil.copyfileobj(file, copy, 1 << 20)
        copy.seek(0)
    return copy


@dataclass(frozen=True)
class Source:
    """One file, pipe or object; `-` is standard input."""

    path: str
    partitions: dict[str, str | None] = field(default_factory=dict)
    row_groups: range | None = None
    copy: Any = None

    @property
    def label(self) -> str:
        return "stdin" if self.path == "-" else self.path

    @property
    def size(self) -> int | None:
        """In bytes, where it is a local regular file."""
        if self.path == "-" or s3.is_s3(self.path):
            return None
        with naming(self.label):
            status = os.stat(self.path)
        return status.st_size if stat.S_ISREG(status.st_mode) else None

    @property
    def is_pipe(self) -> bool:
        return self.copy is None and self.size is None and not s3.is_s3(self.path)

    def open(self) -> Any:
        with naming(self.label):
            if self.copy is not None:
                os.lseek(self.copy.fileno(), 0, os.SEEK_SET)
                return open(self.copy.fileno(), "rb", buffering=0, closefd=False)
            if s3.is_s3(self.path):
                system, path = s3.locate(self.path)
                return system.open_input_file(path)
            if self.path == "-":
                return open(0, "rb", buffering=0, closefd=False)
            return open(self.path, "rb", buffering=0)

    def rereadable(self) -> "Source":
        if not self.is_pipe:
            return self
        with self.open() as file:
            return replace(self, copy=spool(file))


def find_sources(inputs: Sequence[str]) -> list[Source]:
    """Expand folders and patterns. A name that exists is never taken for a pattern."""
    if list(inputs).count("-") > 1:
        raise UsageError("standard input (-) can be read only once")
    sources, plain = [], []
    for given in inputs or ["-"]:
        with naming(given):
            base, paths = _expand(given)
        sources += [Source(path, _partitions(path, base)) for path in paths]
        if base is None:
            plain.append(given)
    if len(plain) == len(sources) > 1:
        # The shell has expanded a pattern: its fixed part is what the files have in common.
        levels = takewhile(lambda names: len(set(names)) == 1, zip(*(p.split("/") for p in plain)))
        common = "".join(f"{names[0]}/" for names in levels)
        return [Source(path, _partitions(path, common)) for path in plain]
    return sources


def _expand(given: str) -> tuple[str | None, list[str]]:
    remote = s3.is_s3(given)
    if not remote and (scheme := re.match(r"\w+://", given)):
        raise UsageError(f"{scheme[0]} addresses are not supported; pipe the file in, or use s3://")
    wildcard = _WILDCARD.search(given)
    if wildcard and not os.path.lexists(given):
        base = given[: given.rfind("/", 0, wildcard.start()) + 1]
        if remote:
            depth = given.count("/")
            found = [
                path
                for path in s3.files_under(base) or []
                if path == given or (path.count("/") == depth and PurePosixPath(path).match(given))
            ]
        else:
            found = glob.glob(given, recursive=True)
            inside = [file for path in found if os.path.isdir(path) for file in _tables(path)]
            found = [path for path in found if os.path.isfile(path)] + inside
        paths = sorted({path for path in found if not _hidden(path, base)})
        if not paths:
            raise DataError(f"{given}: no file has this name or matches this pattern")
        return base, paths
    below = s3.files_under(given) if remote else _tables(given) if os.path.isdir(given) else None
    if below is None:
        return None, [given]
    paths = sorted(path for path in below if format_of(path) and not _hidden(path, given))
    if not paths:
        raise DataError(f"{given}: this folder holds no .csv, .tsv or .parquet file")
    return given, paths


def _tables(folder: str) -> list[str]:
    def fail(error: OSError) -> None:
        raise error  # a subfolder that cannot be listed would be rows silently left out

    walk = os.walk(folder, onerror=fail, followlinks=True)
    return [
        os.path.join(root, name) for root, _, names in walk for name in names if format_of(name)
    ]


def _hidden(path: str, base: str) -> bool:
    """Markers such as _SUCCESS and .crc files, and the work folders of other writers."""
    parts = path.removeprefix(base).split("/")
    marked = parts[:-1] if format_of(path) else parts  # _2020.csv is a table like any other
    working = any(part.startswith("_") and "=" not in part for part in marked)
    return working or any(part.startswith(".") for part in parts)


def _partitions(path: str, base: str | None) -> dict[str, str | None]:
    folders = [] if base is None else path.removeprefix(base).split("/")[:-1]
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
    return {
        unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, value in pairs
    }
