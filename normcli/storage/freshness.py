"""Whether an output is newer than the files that it is made from."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from normcli.storage import s3
from normcli.storage.os_errors import os_errors_as_data_errors

_TOGETHER = 2.0  # seconds within which files that are copied at once arrive in any order


class WriteTime(NamedTuple):
    """When a file's content was written, and when it came to be there, in seconds since 1970.

    `mv`, `cp -p` and `rsync` keep the first, so only the second shows that a file was swapped.
    """

    modified: float
    arrived: float

    def is_after(self, other: "WriteTime") -> bool:
        return self.modified > other.modified and self.arrived > other.arrived - _TOGETHER


class WriteTimes:
    """Looks up the times of files. In S3, one listing serves all those below a prefix."""

    def __init__(self) -> None:
        self._listings: dict[str, dict[str, float]] = {}

    def of(self, path: str, prefix: str = "") -> WriteTime | None:
        """None if there is no such file. `-` is standard input."""
        with os_errors_as_data_errors(path):
            if s3.is_s3(path):
                if (prefix := prefix or path) not in self._listings:
                    self._listings[prefix] = s3.modification_times(prefix)
                time = self._listings[prefix].get(path)
                return None if time is None else WriteTime(time, time)
            try:
                status = os.stat(0 if path == "-" else path)
            except (FileNotFoundError, NotADirectoryError):
                return None
        return WriteTime(status.st_mtime, status.st_ctime)


def is_done(output: WriteTime | None, inputs: Iterable[WriteTime | None]) -> bool:
    """Whether an output exists, and is newer than all its inputs."""
    return output is not None and all(time and output.is_after(time) for time in inputs)
