"""A folder that gets one output for each input, at the same relative path."""

import glob
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile

from normcli.errors import DataError, UsageError, option
from normcli.options import require
from normcli.storage import s3
from normcli.storage.cleanup import cleaning_up, temporary_name
from normcli.storage.extensions import in_format
from normcli.storage.listing import lies_in, version_of
from normcli.storage.locking import LockingUnsupported, locked
from normcli.storage.os_errors import os_errors_as_data_errors
from normcli.storage.output import scratch_folder
from normcli.storage.sources import Source, partitions_of

_STAGING = "-staging"


def names_folder(output: str) -> bool:
    """Whether an output is a folder: it ends in a slash, or is one already."""
    return (
        not s3.names_object(output)
        if s3.is_s3(output)
        else (output.endswith("/") or (output != "-" and os.path.isdir(output)))
    )


class OutputFolder:
    """normcli adds and replaces files here, and removes none but its own unfinished ones."""

    def __init__(self, path: str) -> None:
        self.path = path.rstrip("/") + "/"
        self._keys = partitions_of(self.path, "")

    def outputs(self, sources: Sequence[Source], form: str | None) -> list[str]:
        """The path for each input. None may be taken twice, or be read as an input later."""
        taken: dict[str, Source] = {}
        for source in sources:
            rule = f"a folder gets a file under each input's name, and {source.label} has none"
            require(source.path != "-" and not source.is_pipe, rule)
            other = taken.setdefault(self.path + in_format(self._relative(source), form), source)
            require(
                other is source,
                f"{other.label} and {source.label} would get the same name in {self.path}; rename "
                "one, or name a folder that holds both",
            )
        with os_errors_as_data_errors(self.path):
            self._refuse_feedback(taken)
            self._refuse_numbered_parts()
        return list(taken)

    def _relative(self, source: Source) -> str:
        """The path below its input. Hive folders just above that are kept, since they are data."""
        above = takewhile(lambda name: "=" in name, source.root.split("/")[-2::-1])
        new = [f"{name}/" for name in above if name.partition("=")[0] not in self._keys]
        return "".join(reversed(new)) + source.path.removeprefix(source.root).lstrip("/")

    def _refuse_feedback(self, outputs: dict[str, Source]) -> None:
        """An output below an input folder is passed over, unless that folder is in the output's."""
        inputs = {one.path if s3.is_s3(one.path) else one.version for one in outputs.values()}
        roots = {source.root for source in outputs.values() if source.is_in_folder}
        inner = [root for root in roots if lies_in(root, self.path)]
        for path in outputs:
            is_input = path in inputs or (os.path.isfile(path) and version_of(path) in inputs)
            require(
                not (is_input or any(lies_in(path, root) for root in inner)),
                f"the output {path} would be an input too; give {option('output')} another folder",
            )

    def _refuse_numbered_parts(self) -> None:
        """Those of a cluster in 0.2.0 hold, under other names, the rows that would be written."""
        if s3.is_s3(self.path):
            marks = [url for url, _ in s3.objects(f"{self.path}.part-")]
        else:
            require(not os.path.isfile(self.path[:-1]), f"{self.path[:-1]} is a file, not a folder")
            marks = glob.glob(glob.escape(self.path) + ".part-*")
        for mark in (mark for mark in sorted(marks) if mark.endswith(".normcli")):
            part = self.path + mark.removeprefix(f"{self.path}.").removesuffix(".normcli")
            if s3.exists(part) if s3.is_s3(part) else os.path.exists(part):
                raise UsageError(
                    f"{part} is a numbered part from an earlier normcli, and its rows would be "
                    f"there twice; move such parts away, or give {option('output')} a new folder"
                )

    def clear_abandoned(self) -> None:
        """Remove what killed runs have left unfinished. A live run holds a lock on its own."""
        for staging in glob.glob(f"{glob.escape(self.path)}.normcli-*{_STAGING}"):
            with suppress(DataError), locked(staging):
                shutil.rmtree(staging, ignore_errors=True)

    @contextmanager
    def staging(self) -> Iterator[str]:
        """A hidden folder in which outputs wait until they have been judged."""
        with ExitStack() as stack:
            staging = temporary_name(self.path) + _STAGING
            if s3.is_s3(self.path):
                stack.enter_context(cleaning_up(lambda: s3.delete_folder(staging)))
            else:
                with os_errors_as_data_errors(self.path):
                    os.makedirs(self.path, exist_ok=True)
                with suppress(LockingUnsupported):
                    stack.enter_context(locked(staging))
                stack.enter_context(scratch_folder(staging))
            yield staging
