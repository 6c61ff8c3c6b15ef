"""The schema: what each column of a table is, and how its cells are read.

It is made once, before the first pass, and never changes. A later row that it does not fit raises
`Contradiction`, on which a run either starts over with another schema or stops.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from normcli.columns.roles import Role, role_of
from normcli.columns.styles import ColumnType, NumberStyle
from normcli.tables.cells.evidence import Evidence
from normcli.tables.cells.marks import MarkEvidence
from normcli.tables.file_style import FileStyle


@dataclass(frozen=True)
class Field:
    """One column of a schema."""

    reason: str | None = None  # why it is not scaled, or None for a measurement
    unit: str | None = None  # of the amounts that it may hold; empty for those such as (300)
    type: ColumnType | None = None  # in which a column of text is stored, if training has told
    day_first: bool | None = None  # of dates such as 01/02/2024
    levels: tuple[float, ...] = ()  # the values of a flag or a class label
    evidence: Evidence | None = None  # the kinds of cell in its first rows, if they are text
    is_guess: bool = False  # it rests on the first rows, and later ones may contradict it

    @property
    def is_open(self) -> bool:
        """Whether all the rows could give another field. A column with words stays one of text."""
        return self.is_guess and (not self.evidence or self.evidence.is_blind)

    @property
    def role(self) -> Role:
        return role_of(self.reason)


@dataclass(frozen=True)
class Schema:
    """A field for each column of a table, and the way in which its files write numbers."""

    fields: tuple[Field, ...]
    first_file: FileStyle
    usual_style: NumberStyle | None = None  # for a later file that leaves its own in doubt
    marks: MarkEvidence = field(default_factory=MarkEvidence)  # as training left them
    is_trained: bool = False  # a stats file has chosen the columns
    time: tuple[int, ...] = ()  # the columns that order the rows, coarsest first

    def __getitem__(self, column: int) -> Field:
        return self.fields[column]

    @classmethod
    def of_cells(cls, width: int, first_file: FileStyle) -> Self:
        """The schema that is known before any column has been looked at."""
        return cls((Field(),) * width, first_file, first_file.lasting)

    @property
    def style(self) -> NumberStyle:
        """The number style of the first file."""
        return self.first_file.style

    def having(self, *roles: Role) -> list[int]:
        """The columns that have one of these roles."""
        return [column for column, one in enumerate(self.fields) if one.role in roles]

    @cached_property
    def units(self) -> dict[int, str]:
        """The unit of each column that may hold amounts."""
        return {at: one.unit for at, one in enumerate(self.fields) if one.unit is not None}
