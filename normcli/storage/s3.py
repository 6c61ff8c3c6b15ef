"""Objects in S3. A failed request is an OSError, as it is for a local file.

This uses boto3 because PyArrow can neither abort an upload (closing or dropping its stream
publishes what has been sent), nor copy over 5 GB, nor read one version of an object.
"""

import errno
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, NamedTuple

from normcli.errors import DataError, UsageError
from normcli.storage.cleanup import cleaning_up

CHANGED = "the file changed while it was being read; run again once it is complete"
_LEAST_READ_AHEAD = 256 << 10
_MOST_READ_AHEAD = 8 << 20
_CACHE_BYTES = 32 << 20
_BODY_ATTEMPTS = 5  # as in boto3's own downloads


class Version(NamedTuple):
    """What tells one content of an object from the next."""

    size: int
    etag: str


def is_s3(path: str) -> bool:
    return path.startswith("s3://")


def locate(url: str) -> tuple[str, str]:
    """The bucket and the key."""
    if re.match(r"s3://([^/]*@|[^/:]*:)", url):
        raise UsageError(
            "an s3:// address cannot hold credentials; set AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY"
        )
    bucket, _, key = url.removeprefix("s3://").partition("/")
    return bucket, key


def names_object(url: str) -> bool:
    """Whether an address can be that of an object, and is not a bucket or a folder."""
    return bool(locate(url)[1]) and not url.endswith("/")


@cache
def _connect(variables: frozenset[tuple[str, str]]) -> Any:
    """A client for these AWS variables. It follows each bucket to its own region."""
    import boto3
    from botocore import UNSIGNED
    from botocore.config import Config

    session = boto3.Session(region_name=dict(variables).get("AWS_REGION"))
    config = Config(
        connect_timeout=5,
        retries={"mode": "standard"},
        signature_version=None if session.get_credentials() else UNSIGNED,  # for public buckets
    )
    return session.client("s3", config=config)


@contextmanager
def _client() -> Iterator[Any]:
    """A boto3 client, whose failures leave the block as OSErrors that hold no credentials."""
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield _connect(frozenset(item for item in os.environ.items() if item[0].startswith("AWS_")))
    except ClientError as error:
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        if status == 404:
            raise FileNotFoundError(errno.ENOENT, "no such bucket or key") from None
        number = {403: errno.EACCES, 412: errno.ESTALE, 416: errno.ESTALE}.get(status, errno.EIO)
        raise OSError(number, _redacted(str(error))) from None
    except BotoCoreError as error:
        raise OSError(errno.EIO, _redacted(str(error))) from None


def version_of(url: str) -> Version:
    """The object's present version. FileNotFoundError means that there is no such object."""
    bucket, key = locate(url)
    with _client() as client:
        head = client.head_object(Bucket=bucket, Key=key)
    return Version(head["ContentLength"], head["ETag"])


def exists(url: str) -> bool:
    """Whether there is an object at this address, as far as this user may know."""
    with suppress(FileNotFoundError, PermissionError):
        return names_object(url) and bool(version_of(url))
    return False


def objects(prefix: str) -> Iterator[tuple[str, Version]]:
    """The address and version of every object whose address starts with `prefix`."""
    return ((url, Version(item["Size"], item["ETag"])) for url, item in _listing(prefix))


def modification_times(prefix: str) -> dict[str, float]:
    """When each object whose address starts with `prefix` was written, in seconds since 1970."""
    return {url: item["LastModified"].timestamp() for url, item in _listing(prefix)}


def _listing(prefix: str) -> Iterator[tuple[str, Any]]:
    bucket, key = locate(prefix)
    with _client() as client:
        for page in client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=key):
            for item in page.get("Contents", []):
                if not item["Key"].endswith("/"):  # stands for a folder
                    yield f"s3://{bucket}/{item['Key']}", item


def possible_subfolders(folder: str, names: Iterable[str]) -> list[str]:
    """Those of the names that one request cannot rule out as subfolders of this folder."""
    bucket, key = locate(folder)
    with _client() as client:
        page = client.list_objects_v2(Bucket=bucket, Prefix=key, Delimiter="/")
    found = {item["Prefix"] for item in page.get("CommonPrefixes", [])}
    return [name for name in names if page["IsTruncated"] or f"{key}{name}/" in found]


class S3File(io.RawIOBase):
    """One version of an object, as a file. A request fails once the object has been replaced.

    It reads ahead, further the longer that reading stays sequential, and keeps the latest ranges:
    a Parquet reader takes turns between its columns.
    """

    def __init__(self, url: str, version: Version) -> None:
        self._url, self._version, self._position = url, version, 0
        self._cache: dict[range, bytes] = {}  # the oldest first

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._version.size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        end = self._version.size if size < 0 else min(self._position + size, self._version.size)
        pieces = []
        while self._position < end:
            cached = (span for span in self._cache if self._position in span)
            span = next(cached, None) or self._fetch(end)
            pieces.append(self._cache[span][self._position - span.start : end - span.start])
            self._position += len(pieces[-1])
        return b"".join(pieces)

    def close(self) -> None:
        self._cache.clear()
        super().close()

    def _fetch(self, end: int) -> range:
        """Add a range to the cache that covers the bytes from the position to `end`."""
        start, length = self._position, _LEAST_READ_AHEAD
        passed = [span for span in self._cache if span.stop <= start < span.stop + len(span)]
        if passed:
            latest = max(passed, key=lambda span: span.stop)
            start, length = latest.stop, min(4 * len(latest), _MOST_READ_AHEAD)
        span = range(start, min(max(end, start + length), self._version.size))
        while self._cache and sum(map(len, self._cache)) + len(span) > _CACHE_BYTES:
            del self._cache[next(iter(self._cache))]
        try:
            self._cache[span] = _download(self._url, self._version, span)
        except OSError as error:  # which the reader of a format would blame on the file's content
            is_gone = error.errno in (errno.ESTALE, errno.ENOENT)
            raise DataError(f"{self._url}: {CHANGED if is_gone else error.strerror}") from None
        return span


def _download(url: str, version: Version, span: range) -> bytes:
    """A range of an object's bytes. boto3 repeats a failed request, but not a broken body."""
    from botocore.exceptions import HTTPClientError, IncompleteReadError
    from urllib3.exceptions import SSLError

    bucket, key = locate(url)
    wanted = f"bytes={span.start}-{span.stop - 1}"
    with _client() as client:
        for _ in range(_BODY_ATTEMPTS):
            reply = client.get_object(Bucket=bucket, Key=key, Range=wanted, IfMatch=version.etag)
            with suppress(HTTPClientError, IncompleteReadError, SSLError):
                data: bytes = reply["Body"].read()
                if len(data) == len(span):
                    return data
    raise OSError(errno.EIO, f"the download broke off {_BODY_ATTEMPTS} times; check the network")


def upload(file: Any, url: str) -> None:
    """Replace an object with a file's bytes, whole or not at all."""
    _transfer(lambda manager: manager.upload(file, *locate(url)))


def upload_over(file: Any, url: str, earlier: Version) -> None:
    """Replace one version of an object, and fail if another run has replaced it first."""
    bucket, key = locate(url)
    try:
        with _client() as client:
            client.put_object(Bucket=bucket, Key=key, Body=file, IfMatch=earlier.etag)
    except OSError as error:
        raise OSError(error.errno, CHANGED) if error.errno == errno.ESTALE else error from None


def copy(source: str, target: str) -> None:
    """Replace an object with a copy of another, of any size, whole or not at all."""
    bucket, key = locate(source)
    _transfer(lambda manager: manager.copy({"Bucket": bucket, "Key": key}, *locate(target)))


def _transfer(start: Callable[[Any], Any]) -> None:
    from boto3.s3.transfer import TransferConfig, create_transfer_manager

    def abort() -> None:
        transfer.cancel()
        with suppress(Exception):
            transfer.result()  # returns once the server has dropped the parts

    config = TransferConfig(preferred_transfer_client="classic")
    with _client() as client, create_transfer_manager(client, config) as manager:
        transfer = start(manager)
        with cleaning_up(abort):
            transfer.result()


def delete(url: str) -> None:
    bucket, key = locate(url)
    with _client() as client:
        client.delete_object(Bucket=bucket, Key=key)


def delete_folder(url: str) -> None:
    for inside, _ in objects(f"{url}/"):
        delete(inside)


def _redacted(message: str) -> str:
    """The message without this process's credentials, which a server's error may quote."""
    for name in ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_ACCESS_KEY_ID"):
        if secret := os.environ.get(name):
            message = message.replace(secret, "***")
    return message
