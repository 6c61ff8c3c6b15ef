"""Objects in S3, through PyArrow and the usual AWS variables."""

import errno
import os
import re
from functools import cache
from typing import Any

from normcli.errors import UsageError


def is_s3(path: str) -> bool:
    return path.startswith("s3://")


def locate(url: str) -> tuple[Any, str]:
    """The file system, and the object's path in it."""
    if re.match(r"s3://([^/]*@|[^/:]*:)", url):
        raise UsageError(
            "an s3:// address cannot hold credentials; set AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY"
        )
    variables = tuple(sorted(item for item in os.environ.items() if item[0].startswith("AWS_")))
    return _connect(variables), url.removeprefix("s3://").rstrip("/")


@cache
def _connect(variables: tuple[tuple[str, str], ...]) -> Any:
    from pyarrow.fs import S3FileSystem

    given = dict(variables)
    return S3FileSystem(
        region=given.get("AWS_REGION") or given.get("AWS_DEFAULT_REGION"),
        endpoint_override=given.get("AWS_ENDPOINT_URL_S3") or given.get("AWS_ENDPOINT_URL"),
        connect_timeout=5,
    )


def files_under(url: str) -> list[str] | None:
    """Every object under a prefix, or None where the address is an object itself."""
    from pyarrow.fs import FileSelector, FileType

    system, path = locate(url)
    kind = system.get_file_info(path).type
    if kind == FileType.NotFound:
        raise FileNotFoundError(errno.ENOENT, "no such bucket or key")
    if kind == FileType.File:
        return None
    found = system.get_file_info(FileSelector(path, recursive=True))
    return [f"s3://{info.path}" for info in found if info.is_file]


def redacted(message: str) -> str:
    """A server's error may quote the credentials that it refused."""
    for name in ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_ACCESS_KEY_ID"):
        if secret := os.environ.get(name):
            message = message.replace(secret, "***")
    return message
