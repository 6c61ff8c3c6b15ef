"""What a file records of the scalings that it has had, held against those of a stats file."""

from collections.abc import Iterator
from typing import NamedTuple

from normcli.columns.names import list_name, match
from normcli.errors import PLACE, Finding, Place, option
from normcli.jobs.applying.column_map import ColumnMap
from normcli.tables.formats.reader import Reader


class _Change(NamedTuple):
    """Some columns that a run reads, those that it makes of them, and the digest of its steps."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    digest: str


class EarlierScalings:
    """Compares the digest of each column that a run changes with the digests in a file."""

    def __init__(self, columns: ColumnMap, file: Reader) -> None:
        self._columns, self._file = columns, file
        names, every = columns.header.names, list(file.scalings.values())
        places = match(names, list(file.scalings)) if every else []
        self._record = {name: every[at] for name, at in zip(names, places) if at is not None}

    def _changes(self) -> Iterator[_Change]:
        transform, header, output = (
            self._columns.transform,
            self._columns.header,
            self._columns.output,
        )
        written = output.names()
        for column in output.scaled:
            name, result = (
                transform.names[self._columns.fitted[column]],
                output.beside.get(column, column),
            )
            result = output.folded_into.get(result, [result])[0]
            yield _Change(
                (header.names[header.lists.source(column)],),
                (written[result],) if result in written else (),
                transform.digests.get(name) or transform.digests[list_name(name)],
            )
        for coding in self._columns.codings:
            inputs = tuple(header.names[column] for column in coding.inputs)
            outputs = tuple(added.name for added in coding.outputs.values())
            yield _Change(inputs, outputs, transform.digests[coding.name])

    def stops(self) -> Iterator[Finding]:
        """A stop for each column that would be scaled twice, or brought back by other steps."""
        how, place = self._columns.how, Place(self._file.label)
        if how.as_ or not self._file.scalings:
            return
        for (name, *_), _, digest in dict.fromkeys(self._changes()):
            earlier = self._record.get(name, [])
            if how.inverse and digest not in earlier[-1:]:
                what = "was scaled by other steps" if earlier else "is not scaled"
                message = (
                    f"other-stats ({PLACE} records that it {what}); pass the stats file that "
                    f"scaled it, or name a scaled column with {option('as_')}"
                )
                yield Finding("other-stats", message, name, level="stop", place=place)
            elif not how.inverse and digest in earlier:
                message = (
                    f"already-scaled ({PLACE} records that these statistics have scaled it); give "
                    "the raw data"
                )
                yield Finding("already-scaled", message, name, level="stop", place=place)

    def after(self) -> dict[str, list[str]]:
        """The record of the run's results, by their names."""
        record: dict[str, list[str]] = {}
        for (name, *_), outputs, digest in self._changes():
            earlier = list(self._record.get(name, []))
            digests = earlier[:-1] if self._columns.how.inverse else [*earlier, digest]
            record |= dict.fromkeys(outputs, digests)
        return record
