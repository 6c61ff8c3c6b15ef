"""Which files a folder or a pattern stands for, by the same rules on disk and in S3."""

import glob
import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from normcli.errors import DataError, UsageError
from normcli.storage import s3
from normcli.storage.extensions import format_of, may_hold_rows

# What tells one content of a file from the next. It starts with the size.
Version = tuple[Any, ...]

_WILDCARD = re.compile(r"[*?\[]")
# The folder that each table format keeps its log in, and how a file's name there ends.
_LOGS: dict[str, tuple[str, str | tuple[str, ...]]] = {
    "a Delta Lake": ("_delta_log", ""),
    "a Hudi": (".hoodie", ""),
    "an Iceberg": ("metadata", (".metadata.json", ".metadata.json.gz")),
}


def version_of(path: str) -> Version | None:
    """None for a pipe or a device. `-` is standard input."""
    if s3.is_s3(path):
        return s3.version_of(path)
    status = os.stat(0 if path == "-" else path)
    regular = stat.S_ISREG(status.st_mode)
    return (status.st_size, status.st_mtime_ns, status.st_ino) if regular else None


def expand(given: str) -> tuple[str, dict[str, Version | None]]:
    """The folder that an input starts from, and its files in name order.

    A name that exists is never taken for a pattern.
    """
    if not s3.is_s3(given) and (scheme := re.match(r"\w+://", given)):
        raise UsageError(f"{scheme[0]} addresses are not supported; pipe the file in, or use s3://")
    folder = given.rstrip("/") + "/"
    wildcard = _WILDCARD.search(given)
    if _may_be_file(given):
        try:
            return given[: given.rfind("/") + 1], {given: version_of(given)}
        except FileNotFoundError:
            if not (wildcard or s3.is_s3(given)):
                raise
    found = dict(_tables(_files_under(folder), folder))
    if not found and wildcard and not os.path.isdir(given):
        folder = given[: given.rfind("/", 0, wildcard.start()) + 1]
        pattern = folder + given.removeprefix(folder).replace("[^", "[!")
        matches = _match_objects(pattern, folder) if s3.is_s3(given) else _match_files(pattern)
        found = {path: version for path, version in matches if not _hidden(path, folder)}
        if not found:
            raise DataError(f"{given}: no file has this name or matches this pattern")
    if not found:
        what = "no such key, and this prefix" if s3.is_s3(given) else "this folder"
        raise DataError(f"{given}: {what} holds no .csv, .tsv or .parquet file")
    return folder, dict(sorted(found.items()))


def _may_be_file(given: str) -> bool:
    if s3.is_s3(given):
        return bool(s3.locate(given)[1]) and not given.endswith("/")
    return given == "-" or not os.path.isdir(given)


def _files_under(folder: str) -> Iterator[tuple[str, Version | None]]:
    def fail(error: OSError) -> None:
        raise error  # a subfolder that cannot be listed would be rows silently left out

    if s3.is_s3(folder):
        yield from s3.objects(folder)
    elif os.path.isdir(folder):
        for root, _, names in os.walk(folder, onerror=fail, followlinks=True):
            for path in (os.path.join(root, name) for name in names):
                if may_hold_rows(path, 1) and not _hidden(path, folder):
                    yield path, _listed_version(path)


def _listed_version(path: str) -> Version | None:
    try:
        return version_of(path)
    except OSError as error:  # such as a broken link, which the folder's name would not reveal
        raise DataError(f"{path}: {error.strerror}") from None


def _tables(
    files: Iterable[tuple[str, Version | None]], folder: str
) -> Iterator[tuple[str, Version | None]]:
    for path, version in files:
        if may_hold_rows(path, version[0] if version else 0) and not _hidden(path, folder):
            yield path, version


def _match_files(pattern: str) -> Iterator[tuple[str, Version | None]]:
    for path in glob.glob(pattern, recursive=True):
        if os.path.isdir(path):
            yield from _tables(_files_under(path), path)
        elif version := _listed_version(path):
            yield path, version


def _match_objects(pattern: str, folder: str) -> Iterator[tuple[str, Version | None]]:
    wanted = pattern.removeprefix(folder).split("/")
    for path, version in s3.objects(_WILDCARD.split(pattern)[0]):
        if _matches(path.removeprefix(folder).split("/"), wanted, may_hold_rows(path, version[0])):
            yield path, version


def _matches(names: Sequence[str], wanted: Sequence[str], is_table: bool) -> bool:
    """Whether a pattern matches a path or, for a table's file, one of the folders on that path."""
    if not names:
        return not wanted
    if not any(wanted):
        return is_table
    if wanted[0] == "**":
        return len(wanted) == 1 or any(
            _matches(names[start:], wanted[1:], is_table) for start in range(len(names))
        )
    return fnmatchcase(names[0], wanted[0]) and _matches(names[1:], wanted[1:], is_table)


def _hidden(path: str, base: str) -> bool:
    """Markers such as _SUCCESS and .crc files, and the work folders of other writers."""
    parts = path.removeprefix(base).split("/")
    marked = parts[:-1] if format_of(path) else parts  # _2020.csv is a table like any other
    working = any(part.startswith("_") and "=" not in part for part in marked)
    return working or any(part.startswith(".") for part in parts)


def refuse_table_formats(paths: Iterable[str]) -> None:
    """Stop at files of a Delta, Iceberg or Hudi table, whose log alone says which are current."""
    folders = {os.path.dirname(path) for path in paths}
    roots = set()
    for folder in folders:
        names = (folder if s3.is_s3(folder) else os.path.realpath(folder)).split("/")
        ends = range(3 if s3.is_s3(folder) else 1, len(names) + 1)
        roots |= {"/".join(names[:end]) for end in ends if "=" not in names[end - 1]}
    for root in sorted(roots):
        for kind, (log, ending) in _LOGS.items():
            if _holds(f"{root}/{log}/", ending):
                raise DataError(
                    f"{root} is {kind} table, whose files also hold replaced and deleted rows; "
                    "export its current rows to Parquet or CSV (with Spark, DuckDB or Polars) "
                    "and pass those"
                )


def _holds(folder: str, ending: str | tuple[str, ...]) -> bool:
    # It may be absent, or lie above what this user may list.
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        names = (url for url, _ in s3.objects(folder)) if s3.is_s3(folder) else os.listdir(folder)
        return any(name.endswith(ending) for name in names)
    return False
