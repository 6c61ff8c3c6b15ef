"""Refusing tables such as Delta Lake's, whose log alone says which files are current."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

from normcli.errors import DataError
from normcli.storage import s3
from normcli.storage.listing import Listing

# By the folder that a format keeps its log in: its name, and how a file's name there ends.
_LOGS = {
    "_delta_log": ("a Delta Lake", ("",)),
    "_spark_metadata": ("a Spark streaming", ("",)),
    ".hoodie": ("a Hudi", ("",)),
    "metadata": ("an Iceberg", (".metadata.json", ".metadata.json.gz")),
}


def refuse_table_formats(listings: Iterable[Listing]) -> None:
    """Fail if any of the files lies in such a table, at whatever depth."""
    folders = {folder for listing in listings for folder in _folders_to_search(listing)}
    for root in sorted({root for folder in folders for root in _possible_roots(folder)}):
        for log in _possible_logs(root):
            kind, endings = _LOGS[log]
            if _holds(f"{root}/{log}/", endings):
                raise DataError(
                    f"{root} is {kind} table, whose files may hold outdated or repeated rows; "
                    "export its current rows to Parquet or CSV (with Spark, DuckDB or Polars) "
                    "and pass those"
                )


def _folders_to_search(listing: Listing) -> set[str]:
    """The folders in and above which a log could lie."""
    # A listing of S3 shows all that is below its folder, which saves a request for each subfolder.
    if s3.is_s3(listing.folder) and not any(map(_is_in_log, listing.others)):
        return {listing.folder.rstrip("/")}
    files = (path for path, version in listing.files.items() if version and path != "-")
    return set(map(os.path.dirname, files))


def _is_in_log(path: str) -> bool:
    return any(f"/{log}/" in path and path.endswith(ends) for log, (_, ends) in _LOGS.items())


def _possible_roots(folder: str) -> Iterator[str]:
    """The folder and those above it."""
    names = (folder if s3.is_s3(folder) else os.path.realpath(folder)).split("/")
    ends = range(3 if s3.is_s3(folder) else 1, len(names) + 1)
    return ("/".join(names[:end]) for end in ends)


def _possible_logs(root: str) -> list[str]:
    with suppress(PermissionError):  # it may lie above what this user may list
        return s3.possible_subfolders(f"{root}/", _LOGS) if s3.is_s3(root) else list(_LOGS)
    return []


def _holds(folder: str, endings: tuple[str, ...]) -> bool:
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        names = (url for url, _ in s3.objects(folder)) if s3.is_s3(folder) else os.listdir(folder)
        return any(name.endswith(endings) for name in names)
    return False
