"""What `apply` and every `norm` give the runner: a way to compute new values from a batch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import polars as pl

from normcli.arrays import Floats, Indices
from normcli.errors import Finding
from normcli.findings import Ignore
from normcli.scaling.blocks.output_columns import OutputColumns
from normcli.scaling.blocks.tally import BLANK_INFINITIES, Tally
from normcli.tables.formats.batch import Batch
from normcli.tables.formats.reader import Reader
from normcli.tables.list_columns import Vectors
from normcli.tables.schema import Schema
from normcli.tables.table import Table


class Scaled(NamedTuple):
    """Some columns of a batch, before and after, as matrices with one line for each column.

    NaN is missing in `before`, and missing or undefined in `after`. A list whose items all change
    has one line, which holds them end to end.
    """

    columns: Sequence[int]
    before: Floats
    after: Floats
    vectors: Vectors | None = None  # where the columns are positions of a list
    scale: Callable[[Floats], Floats] | None = None  # the monotonic function that was applied


class Rewrite:
    """A change to some columns of a table. A subclass defines `scale`, or `scale_in_order`."""

    ordered = False  # a row's result depends on other batches
    fate_of_infinities = "); they take no part in the statistics"

    def __init__(
        self,
        table: Table,
        schema: Schema,
        output: OutputColumns,
        *,
        keys: Sequence[int] = (),
        consulted: Sequence[int] = (),
        ignore: Ignore | None = None,
    ) -> None:
        """The group `keys` and the `consulted` columns are read, and left as they are."""
        self.table, self.schema, self.output = table, schema, output
        self.keys, self.consulted, self.ignore = keys, consulted, ignore or Ignore()
        self.log = table.new_log(schema)
        self.tally = Tally(table.names, self.log.invalid)
        # None if the rows stay as they are. Else the numbers of a frame's rows, by batch.
        self.source_rows: list[Indices] | None = None

    def scale(self, batch: Batch) -> Iterable[Scaled]:
        """The results of one batch. It is called on any thread, in any order."""
        raise NotImplementedError

    def recode(self, batch: Batch) -> Iterable[tuple[int, pl.Series]]:
        """The added columns that hold no floats, with their numbers. It is called as `scale` is."""
        return ()

    def scale_in_order(self, batches: Iterator[Batch]) -> Iterator[tuple[Batch, Iterable[Scaled]]]:
        """Every row in order, with its results. Batches may be held back or sliced."""
        raise NotImplementedError

    def stops_in(self, file: Reader) -> list[Finding]:
        """What speaks against changing a file, before its rows are read."""
        return []

    def scalings(self) -> dict[str, list[str]]:
        """By name, the digests of all that will have scaled each column of results."""
        return {}

    def why_undefined(self, column: int) -> tuple[str, str]:
        """What is wrong with a number that has no result, and the remedy."""
        remedy = "store a null" if column in self.output.whole_lists else f"pass {BLANK_INFINITIES}"
        return "gives an undefined result", f"{remedy} to make it missing"

    def findings(self) -> list[Finding]:
        """What the values of a finished run have shown."""
        codes = self.tally.extremes.missing_codes(self.table.names)
        return self.tally.findings(self.fate_of_infinities) + codes
