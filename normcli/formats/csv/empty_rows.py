"""Dropped rows of bare separators: quietly at the end of a file, and else with a warning."""

from typing import NamedTuple

from normcli.errors import Finding, counted


class EmptyRows(NamedTuple):
    """The rows of bare separators that were dropped from one batch."""

    place: str  # of the first
    total: int
    trailing: int  # how many of them follow the batch's last row


class EmptyRowCounter:
    """Watches the batches of one file."""

    def __init__(self) -> None:
        self._place = ""
        self._total = self._trailing = 0

    def add(self, rows: int, dropped: EmptyRows | None) -> None:
        if rows:
            self._trailing = 0
        if dropped:
            self._place = self._place or dropped.place
            self._total += dropped.total
            self._trailing += dropped.trailing

    def findings(self) -> list[Finding]:
        inside = self._total - self._trailing
        message = (
            f"empty-rows ({counted(inside, 'row')} of bare separators dropped); the first is at "
            f"{self._place}: pass --keep-empty-rows to keep them as rows of missing values"
        )
        return [Finding("empty-rows", message)] if inside else []
