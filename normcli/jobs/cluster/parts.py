"""The folder of parts that a cluster writes, on disk or in S3."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from normcli.errors import UsageError, option
from normcli.options import require
from normcli.storage import s3
from normcli.storage.cleanup import cleaning_up, temporary_name
from normcli.storage.os_errors import os_errors_as_data_errors
from normcli.storage.output import scratch_folder, write_bytes

_SUCCESS = "_SUCCESS"
# Marks a part as normcli's. It is empty because Polars reads every other file in a folder.
_TAG = ".{}.normcli"


@dataclass(frozen=True)
class PartsFolder:
    """An output folder in which normcli replaces its own parts, and nothing else."""

    path: str

    def holds(self, path: str) -> bool:
        """Whether a file lies in this folder."""
        resolve = str if s3.is_s3(path) else os.path.realpath
        return resolve(path).startswith(resolve(self.path) + "/")

    def own_parts(self) -> set[str]:
        """The names of an earlier run's parts. Fails if the folder holds anything else."""
        names = self._names()
        parts = {name for name in names if not name.startswith(".")} - {_SUCCESS}
        others = sorted(name for name in parts if _TAG.format(name) not in names)
        if others:
            raise UsageError(
                f"{self.path} holds other files, such as {others[0]}; "
                f"give {option('output')} a folder of its own"
            )
        return parts

    @contextmanager
    def staging(self) -> Iterator[str]:
        """A hidden folder for the parts, so that a failed run leaves the earlier ones whole."""
        if s3.is_s3(self.path):
            staging = temporary_name(self.path)
            with cleaning_up(lambda: s3.delete_folder(staging)):
                yield staging
        else:
            with os_errors_as_data_errors(self.path):
                os.makedirs(self.path, exist_ok=True)
            with scratch_folder(self.path) as staging:
                yield staging

    def publish(self, staging: str, names: Sequence[str]) -> None:
        """Move the staged parts in, drop the earlier ones, and mark the folder complete."""
        earlier = self.own_parts()
        move, delete = (s3.copy, s3.delete) if s3.is_s3(self.path) else (os.replace, os.unlink)
        # Tags come first and go last, so that the next run knows whatever this one leaves.
        for name in names:
            write_bytes(f"{self.path}/{_TAG.format(name)}", b"")
        with os_errors_as_data_errors(self.path):
            with suppress(FileNotFoundError):
                delete(f"{self.path}/{_SUCCESS}")
            for name in names:
                move(f"{staging}/{name}", f"{self.path}/{name}")
            for name in earlier.difference(names):
                delete(f"{self.path}/{name}")
                delete(f"{self.path}/{_TAG.format(name)}")
        write_bytes(f"{self.path}/{_SUCCESS}", b"")

    def _names(self) -> set[str]:
        """What the folder holds. Fails if its path is that of a file."""
        with os_errors_as_data_errors(self.path):
            is_file = s3.exists(self.path) if s3.is_s3(self.path) else os.path.isfile(self.path)
            remedy = f"with {option('cluster')}, {option('output')} names a folder"
            require(not is_file, f"{self.path} is a file; {remedy}")
            if s3.is_s3(self.path):
                return {url.removeprefix(f"{self.path}/") for url, _ in s3.objects(f"{self.path}/")}
            return set(os.listdir(self.path) if os.path.isdir(self.path) else ())
