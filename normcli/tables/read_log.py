"""What a pass over a table has met on its way without failing."""

from dataclasses import dataclass, field

from normcli.columns.styles import NumberStyle
from normcli.errors import Finding
from normcli.scaling.blocks.invalid import InvalidCells
from normcli.tables.cells.marks import MarkEvidence


@dataclass
class ReadLog:
    """The invalid cells, number marks, findings and units of some files."""

    invalid: InvalidCells
    marks: MarkEvidence
    findings: list[Finding] = field(default_factory=list)
    units: dict[str, str] = field(default_factory=dict)  # of the columns that held amounts

    def add_marks(self, marks: MarkEvidence, style: NumberStyle) -> None:
        """Set the marks of a batch beside those of the earlier ones."""
        self.marks = self.marks.merge(marks)
        if style.decimal == ",":
            self.marks.require_agreement()

    def merge(self, other: "ReadLog") -> None:
        self.invalid.merge(other.invalid)
        self.findings += other.findings
        self.marks = self.marks.merge(other.marks)
        self.units |= other.units
