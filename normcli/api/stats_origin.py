"""Where a `Stats` came from: the file that it was read from, or else the time of its fit."""

import hashlib
import os
import time
from dataclasses import dataclass, field
from typing import Self

from normcli.errors import option
from normcli.options import require
from normcli.storage.freshness import WriteTime, WriteTimes
from normcli.storage.listing import version_of
from normcli.storage.os_errors import os_errors_as_data_errors
from normcli.storage.sources import Source


@dataclass(frozen=True)
class StatsOrigin:
    file: Source | None = None  # in the version that was read; a pipe has none
    digest: str | None = None  # the SHA-256 of its bytes
    made: float = field(default_factory=time.time)

    @classmethod
    def of(cls, file: Source, content: bytes | bytearray) -> Self:
        return cls(file, hashlib.sha256(content).hexdigest())

    def write_time(self) -> WriteTime | None:
        """The time that an output must be newer than to be done."""
        if self.file is None:
            return WriteTime(self.made, self.made)
        rule = (
            f"{option('skip_done', True)} goes by the time of the stats file, and a pipe has none"
        )
        require(self.file.version, rule)
        written = WriteTimes().of(self.file.path)
        self.file.require_current()
        return written


def current(path: str) -> Source:
    """A file in the version that it has now, wherever the working folder goes."""
    with os_errors_as_data_errors(path):
        version = version_of(path)
    return Source(path if path == "-" or "://" in path else os.path.abspath(path), version=version)
