"""What `apply` and every `norm` give the runner: a way to compute new values from a batch."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from normcli.arrays import Floats, Indices
from normcli.errors import DataError, Finding, listed, option
from normcli.findings import Ignore
from normcli.formats.batch import Batch
from normcli.tables.schema import Schema
from normcli.tables.table import Table
from normcli.tables.table_pass import ReadLog
from normcli.tables.tally import Tally

BLANK_INFINITIES = option("na", ["inf", "-inf"])


class Scaled(NamedTuple):
    """Some columns of a batch, before and after, as matrices with one line for each column.

    NaN is missing in `before`, and missing or undefined in `after`. The line of a list column
    holds its items end to end.
    """

    columns: Sequence[int]
    before: Floats
    after: Floats


class Added(NamedTuple):
    """A new column that is derived from one of the table's, whose float type it takes."""

    name: str
    source: int
    is_flag: bool = False  # it holds the integers 0 and 1


class Rewrite:
    """A change to some columns of a table. A subclass defines `scale`, or `scale_in_order`."""

    table: Table
    schema: Schema
    columns: Sequence[int]  # the numeric columns that change
    lists: Sequence[int] = ()  # the list columns that change
    keys: Sequence[int] = ()  # group keys
    consulted: Sequence[int] = ()  # further columns that are read and left as they are
    # New columns, written last. In `Scaled` they are numbered on from the table's own.
    added: Sequence[Added] = ()
    # Those of the `columns` that are written as they came, each with the added one for its results.
    beside: Mapping[int, int] = {}
    dropped: Sequence[int] = ()  # columns that are read as numbers, and not written
    selected: Sequence[int] | None = None  # the only columns that are written, in their order
    ignore = Ignore()  # the stops that the user has accepted
    ordered = False  # a row's result depends on other batches
    # None if the rows stay as they are. Else, of a frame, the numbers of the rows in each batch.
    source_rows: list[Indices] | None = None
    infinite_note = "); they take no part in the statistics"

    @cached_property
    def log(self) -> ReadLog:
        """What reading the input has found. The runner sets it when its pass is over."""
        return ReadLog()

    @cached_property
    def tally(self) -> Tally:
        """What has been noticed in the input so far."""
        return Tally(len(self.table.names))

    def written_columns(self) -> dict[int, str]:
        """The columns that are written, in order and by number. A taken new name is refused."""
        names = dict(enumerate(self.table.names))
        self._refuse_taken([new.name for new in self.added])
        names |= dict(enumerate((new.name for new in self.added), len(names)))
        if self.selected is not None:
            return {column: names[column] for column in self.selected}
        dropped = set(self.dropped)
        return {column: name for column, name in names.items() if column not in dropped}

    @cached_property
    def folded_into(self) -> dict[int, tuple[int, str]]:
        """For each position of a list and each result beside one: the output's number and name."""
        lists, width = self.table.lists.by_position, len(self.table.names)
        outputs = {at: (one.column, one.name) for at, one in lists.items()}
        beside: dict[str, int] = {}
        for at, new in self.beside.items():
            if at in lists:
                suffix = self.added[new - width].name.removeprefix(self.table.names[at])
                name = lists[at].name + suffix
                outputs[new] = beside.setdefault(name, new), name
        self._refuse_taken(beside)
        return outputs

    def output_names(self) -> dict[int, str]:
        """The `written_columns`, with the positions of each list as one column again."""
        written = self.written_columns().items()
        return dict(self.folded_into.get(at, (at, name)) for at, name in written)

    def _refuse_taken(self, new_names: Collection[str]) -> None:
        if taken := sorted({*new_names}.intersection(self.table.names)):
            raise DataError(
                f"{self.table.label} already has {listed(taken)}, which would be added; rename "
                "that column, or see whether the table has been scaled before"
            )

    def scale(self, batch: Batch) -> Iterable[Scaled]:
        """The results of one batch. It is called on any thread, in any order."""
        raise NotImplementedError

    def scale_in_order(self, batches: Iterator[Batch]) -> Iterator[tuple[Batch, Iterable[Scaled]]]:
        """Every row in order, with its results. Batches may be held back or sliced."""
        return ((batch, self.scale(batch)) for batch in batches)

    def observe(self, batch: Batch) -> None:
        """Take note of a batch for `findings`. It is called in the order of the rows."""

    def why_undefined(self, column: int) -> tuple[str, str]:
        """What is wrong with a number that has no result, and the remedy."""
        remedy = "store a null" if column in self.lists else f"pass {BLANK_INFINITIES}"
        return "gives an undefined result", f"{remedy} to make it missing"

    def judge_input(self) -> list[Finding]:
        """What the extremes of the whole input's `columns` say about it."""
        return self.tally.extremes.missing_codes(self.table.names)

    def findings(self, noticed: list[Finding]) -> list[Finding]:
        """All the warnings of a finished run, given those that the runner has `noticed`."""
        return noticed
