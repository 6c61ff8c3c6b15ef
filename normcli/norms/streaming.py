"""What a normalization of a single pass notices on the way."""

from collections.abc import Iterator

from normcli.errors import Finding, counted
from normcli.formats.batch import Batch
from normcli.summaries.moments import Moments
from normcli.tables.numeric_columns import EvidenceCollector, NumericColumns
from normcli.tables.table import Table


class Watch:
    def __init__(self, table: Table, survey: NumericColumns) -> None:
        self._table, self._survey = table, survey
        self._columns = list(survey.candidates)
        self._lookout = EvidenceCollector(survey)
        self.moments = Moments.empty(len(self._columns))

    def over(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        for batch in batches:
            self._lookout.add(batch)
            if self._columns:
                self.moments = self.moments.merge(Moments.of(batch.matrix(self._columns)))
            yield batch

    def findings(self) -> list[Finding]:
        self._survey.conclude(self._table, self._lookout.evidence())
        infinite = [
            Finding(
                "infinite",
                f"infinite ({counted(int(count), 'value')}); they take no part in the statistics",
                self._table.names[column],
            )
            for column, count in zip(self._columns, self.moments.infinite)
            if count
        ]
        return [*self._table.findings(), *self._survey.findings(), *infinite]
