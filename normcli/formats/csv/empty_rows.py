"""Dropped rows of bare separators: quietly at the end of a file, and else with a warning."""

from normcli.errors import Finding, counted, option
from normcli.formats.batch import Batch


class EmptyRowCounter:
    """Counts the rows that were dropped from the batches of one file."""

    def __init__(self) -> None:
        self._place = ""
        self._total = self._trailing = 0

    def add(self, batch: Batch) -> None:
        if batch.frame.height:
            self._trailing = 0
        if dropped := batch.empty_rows:
            self._place = self._place or dropped.place
            self._total += dropped.total
            self._trailing += dropped.trailing

    def findings(self) -> list[Finding]:
        inside = self._total - self._trailing
        message = (
            f"empty-rows ({counted(inside, 'row')} of bare separators dropped); the first is at "
            f"{self._place}: pass {option('keep_empty_rows', True)} to keep them as rows of "
            "missing values"
        )
        return [Finding("empty-rows", message)] if inside else []
