"""What a file records of the scalings that it has had, held against those of a stats file."""

from collections.abc import Iterator

from normcli.columns.names import list_name, match
from normcli.errors import PLACE, Finding, Place, option
from normcli.jobs.applying.column_map import ColumnMap
from normcli.tables.formats.reader import Reader


class EarlierScalings:
    """Compares the digest of each column that a run changes with the digests in a file."""

    def __init__(self, columns: ColumnMap) -> None:
        self._columns = columns

    def _digests(self) -> dict[int, str]:
        """That of the steps which each changed column gets."""
        transform, digests = self._columns.transform, {}
        for column in self._columns.output.scaled:
            name = transform.names[self._columns.fitted[column]]
            digests[column] = transform.digests.get(name) or transform.digests[list_name(name)]
        return digests

    def _recorded(self, file: Reader, columns: list[int]) -> list[list[str]]:
        header, every = self._columns.header, [*map(list, file.scalings.values())]
        names = [header.names[header.lists.source(column)] for column in columns]
        distinct = list(dict.fromkeys(names))
        places = dict(zip(distinct, match(distinct, list(file.scalings))))
        return [[] if (at := places[name]) is None else every[at] for name in names]

    def stops(self, file: Reader) -> Iterator[Finding]:
        """A stop for each column that would be scaled twice, or brought back by other steps."""
        how, header = self._columns.how, self._columns.header
        if how.as_ or not file.scalings:
            return
        digests, place = self._digests(), Place(file.label)
        for (column, digest), earlier in zip(digests.items(), self._recorded(file, [*digests])):
            name = header.names[header.lists.source(column)]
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

    def after(self, file: Reader) -> dict[str, list[str]]:
        """The record of the run's results, by their names."""
        output, digests = self._columns.output, self._digests()
        names, record = output.names(), {}
        for (column, digest), earlier in zip(digests.items(), self._recorded(file, [*digests])):
            result = output.beside.get(column, column)
            if (name := names.get(output.folded_into.get(result, [result])[0])) is not None:
                record[name] = earlier[:-1] if self._columns.how.inverse else [*earlier, digest]
        return record
