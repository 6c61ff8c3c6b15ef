"""Objects in S3. A failed request is an OSError, as it is for a local file.

This uses boto3 because PyArrow can neither abort an upload (closing or dropping its stream
publishes what has been sent), nor copy over 5 GB, nor read one version of an object.
"""

import errno
import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, NamedTuple

from normcli.errors import DataError, UsageError
from normcli.storage.cleanup import cleaning_up

CHANGED = "the file changed while it was being read; run again once it is complete"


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
        request_checksum_calculation="when_required",  # not every server takes the others
        signature_version=None if session.get_credentials() else UNSIGNED,  # for public buckets
    )
    return session.client("s3", config=config)


@contextmanager
def _client() -> Iterator[Any]:
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield _connect(frozenset(item for item in os.environ.items() if item[0].startswith("AWS_")))
    except ClientError as error:
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        if status == 404:
            raise FileNotFoundError(errno.ENOENT, "no such bucket or key") from None
        number = {403: errno.EACCES, 412: errno.ESTALE, 416: errno.ESTALE}.get(status, errno.EIO)
        raise OSError(number, str(error)) from None
    except BotoCoreError as error:
        raise OSError(str(error)) from None


def version_of(url: str) -> Version:
    bucket, key = locate(url)
    with _client() as client:
        head = client.head_object(Bucket=bucket, Key=key)
    return Version(head["ContentLength"], head["ETag"])


def objects(prefix: str) -> Iterator[tuple[str, Version]]:
    """The address and version of every object whose address starts with `prefix`."""
    bucket, key = locate(prefix)
    with _client() as client:
        for page in client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=key):
            for item in page.get("Contents", []):
                if not item["Key"].endswith("/"):  # stands for a folder
                    yield f"s3://{bucket}/{item['Key']}", Version(item["Size"], item["ETag"])


class Reader(io.RawIOBase):
    """One version of an object, as a file. A read fails once the object has been replaced."""

    def __init__(self, url: str, version: Version) -> None:
        self._url, self._version, self._position = url, version, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._version.size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        end = self._version.size if size < 0 else min(self._position + size, self._version.size)
        if end <= self._position:
            return b""
        bucket, key = locate(self._url)
        span = f"bytes={self._position}-{end - 1}"
        try:
            with _client() as client:
                reply = client.get_object(
                    Bucket=bucket, Key=key, Range=span, IfMatch=self._version.etag
                )
                data: bytes = reply["Body"].read()
        except OSError as error:
            if error.errno in (errno.ESTALE, errno.ENOENT):
                raise DataError(f"{self._url}: {CHANGED}") from None
            raise
        self._position += len(data)
        return data


def upload(file: Any, url: str) -> None:
    """Replace an object with a file's bytes, whole or not at all."""
    _transfer(lambda manager: manager.upload(file, *locate(url)))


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


def redacted(message: str) -> str:
    """A server's error may quote the credentials that it refused."""
    for name in ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_ACCESS_KEY_ID"):
        if secret := os.environ.get(name):
            message = message.replace(secret, "***")
    return message
