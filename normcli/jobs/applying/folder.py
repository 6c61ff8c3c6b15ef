"""Scaling each input into a file of its own, here or on a cluster's workers.

A worker writes into a hidden folder. This process judges the file, and then gives it its name.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from normcli.errors import (
    DataError,
    FailedInputs,
    Finding,
    NormError,
    Progress,
    Warn,
    counted,
    message_of,
)
from normcli.findings import Ignore
from normcli.jobs.applying.reading import open_table
from normcli.jobs.applying.table_scaler import TableScaler
from normcli.jobs.each_input import in_input, naming, outcome, refuse_common_usage_error
from normcli.options import ReadOptions, WriteOptions
from normcli.options.applying import ApplyOptions
from normcli.scaling.stats.transform import Transform
from normcli.storage.output import publish
from normcli.storage.sources import Source
from normcli.tables.formats.opening import schema_of_file
from normcli.tables.formats.writer import FileSchema, Staged
from normcli.tables.inference import with_second_attempt
from normcli.tables.runner import write_table


class _Written(NamedTuple):
    findings: list[Finding]
    schema: FileSchema | None


@dataclass(frozen=True)
class FileScaling:
    """All that a worker needs to scale any one file."""

    transform: Transform
    read: ReadOptions
    how: ApplyOptions
    write: WriteOptions
    ignore: Ignore

    def __call__(self, source: Source, path: str, staged: Staged) -> list[_Written | NormError]:
        """The outcome, in a list: a cluster ends its run at a task that gives a bare error."""
        attempt = partial(self._attempt, source, path, staged)
        return [outcome(partial(with_second_attempt, [source], attempt))]

    def _attempt(self, source: Source, path: str, staged: Staged, is_second: bool) -> _Written:
        findings: list[Finding] = []
        more: Any = {
            "scaled": self.how.inverse,
            "as_": self.how.as_,
            "is_second_attempt": is_second,
        }

        def warn(found: list[Finding]) -> None:
            findings.extend(self.ignore.enforce(found))

        with open_table(self.transform, [source], self.read, **more) as table:
            scaler = TableScaler(self.transform, table, self.how)
            return _Written(findings, write_table(scaler, path, self.write, warn, staged))


# Runs tasks, each on the source beside it, and gives their results in order.
RunTasks = Callable[[Iterable[tuple[Source, Callable[[], Any]]]], Iterator[Any]]


class FolderRun:
    """Writes the outputs of some inputs. A failed one keeps its earlier file."""

    def __init__(
        self, scaling: FileScaling, warn: Warn, progress: Progress | None, stats: Source | None
    ) -> None:
        """No output is given its name once the `stats` file has changed."""
        self._scaling, self._warn, self._progress, self._stats = scaling, warn, progress, stats
        self._like: FileSchema | None = None
        self._errors: list[tuple[Source, NormError]] = []
        self._objection: Exception | None = None  # what `warn` has raised

    def take_schema(self, done: Iterable[str]) -> None:
        """Go by the first of the outputs that are done already which can be read."""
        for path in done:
            with suppress(DataError):
                self._like = schema_of_file(path)
                return

    def write(self, outputs: dict[str, Source], staging: str, run_tasks: RunTasks) -> None:
        """Raises `FailedInputs` once all the good inputs are written."""
        again = self._round(outputs, staging, run_tasks)
        self._round(again, staging, run_tasks)
        refuse_common_usage_error([error for _, error in self._errors], len(outputs))
        if errors := [naming(*failure) for failure in self._errors]:
            summary = f"{len(errors):,} of {counted(len(outputs), 'input')} failed"
            raise FailedInputs(f"{summary}: {message_of(errors[0])}", errors)
        if self._objection:
            raise self._objection

    def _round(
        self, outputs: dict[str, Source], staging: str, run_tasks: RunTasks
    ) -> dict[str, Source]:
        """Gives the outputs that were begun before the folder had a schema, and differ from it."""
        drawn: list[Staged] = []

        def tasks() -> Iterator[tuple[Source, Callable[[], Any]]]:
            for path, source in outputs.items():
                drawn.append(Staged(f"{staging}/{len(drawn)}.tmp", self._like))
                yield source, partial(self._scaling, source, path, drawn[-1])

        again, done = {}, 0
        total = sum(source.size or 0 for source in outputs.values())
        each = zip(outputs.items(), run_tasks(tasks()))
        for number, ((path, source), [written]) in enumerate(each):
            staged = drawn[number]
            if isinstance(written, NormError):
                self._errors.append((source, written))
            elif self._like and not staged.like and written.schema != self._like:
                again[path] = source
            else:
                self._conclude(source, path, staged, written)
            if self._progress:
                self._progress(done := done + (source.size or 0), total or None)
        return again

    def _conclude(self, source: Source, path: str, staged: Staged, written: _Written) -> None:
        try:
            if written.findings:
                self._warn([in_input(source, finding) for finding in written.findings])
        except Exception as objection:
            self._objection = self._objection or objection
            return
        # The output was last written before these checks, so any later change will look newer.
        if self._stats:
            self._stats.require_current()
        try:
            source.require_current()
            publish(staged.path, path)
        except DataError as error:
            self._errors.append((source, error))
        else:
            self._like = self._like or written.schema
