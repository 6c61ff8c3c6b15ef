"""Applying on workers: one part for each input, in a folder that is marked complete last."""

import os
import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from pyarrow.fs import FileSelector, FileType, LocalFileSystem

from normcli.applying import Application, Scaler, open_table
from normcli.cluster.client import absolute, connect, shareable
from normcli.errors import Finding, UsageError, Warn
from normcli.options import ReadOptions, require
from normcli.stats.model import StatsFile
from normcli.tables import s3
from normcli.tables.output import scratch_folder, write_bytes
from normcli.tables.sources import Source, format_of, naming
from normcli.tables.writing import write_table

MARKER = "_SUCCESS"
_PART = re.compile(r"part-\d{5,}-.*\.(csv|tsv|parquet)")


def apply_on_cluster(
    address: str,
    stats: StatsFile,
    sources: Sequence[Source],
    folder: str,
    read: ReadOptions,
    how: Application,
    warn: Warn,
) -> None:
    require(folder != "-", "--cluster writes one part for each input; name a folder with -o")
    sources, folder = shareable(sources), absolute(folder).rstrip("/")
    system, root = s3.locate(folder) if s3.is_s3(folder) else (LocalFileSystem(), folder)
    with naming(folder):
        if system.get_file_info(root).type == FileType.File:
            raise UsageError(f"{folder} is a file; with --cluster, -o names a folder")
        present = system.get_file_info(FileSelector(root, allow_not_found=True))
    earlier = [info for info in present if not info.base_name.startswith((".", "_"))]
    for info in earlier:
        require(
            _PART.fullmatch(info.base_name),
            f"{folder} holds other files, such as {info.base_name}; give -o a folder of its own",
        )
    with connect(address) as workers, _staging(system, folder) as staging:
        tasks = (
            partial(_write_part, stats, source, n, staging, read, how)
            for n, source in enumerate(sources)
        )
        parts = list(workers.map(tasks))
        warn([finding for _, findings in parts for finding in findings])
        with naming(folder):
            with suppress(FileNotFoundError):
                system.delete_file(f"{root}/{MARKER}")
            for info in earlier:
                system.delete_file(info.path)
            for name, _ in parts:
                system.move(f"{staging.removeprefix('s3://')}/{name}", f"{root}/{name}")
    write_bytes(f"{folder}/{MARKER}", b"")


@contextmanager
def _staging(system: Any, folder: str) -> Iterator[str]:
    """A hidden folder for the parts, so that a failed run leaves the earlier ones whole."""
    if not s3.is_s3(folder):
        with naming(folder):
            os.makedirs(folder, exist_ok=True)
        with scratch_folder(folder) as staging:
            yield staging
        return
    staging = f"{folder}/.normcli-{secrets.token_hex(6)}"
    try:
        yield staging
    finally:
        with suppress(OSError):
            system.delete_dir(staging.removeprefix("s3://"))


def _write_part(
    stats: StatsFile, source: Source, number: int, folder: str, read: ReadOptions, how: Application
) -> tuple[str, list[Finding]]:
    findings: list[Finding] = []
    with open_table(stats, [source], read, scaled=how.inverse) as table:
        form = how.write.format or format_of(source.path) or ("csv" if table.is_text else "parquet")
        name = f"part-{number:05d}-{os.path.basename(source.path).partition('.')[0][:100]}.{form}"
        write_table(
            table,
            Scaler(stats, table, how, findings.extend).rewrite(),
            f"{folder}/{name}",
            how.write,
        )
    return name, findings
