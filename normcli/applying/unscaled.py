"""Reading the numbers of columns that `apply` writes as they are, such as flags."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import polars as pl

from normcli.applying.layout import Layout
from normcli.arrays import Floats, strip_slices
from normcli.columns.cell_text import as_text
from normcli.columns.missing_codes import is_known_code
from normcli.columns.numbers import parse, placeholders
from normcli.errors import PLACE, Finding, option
from normcli.formats.batch import Batch, slot
from normcli.tables.parsing import as_floats


class UnscaledColumns:
    """The `consulted` columns of a layout. A code for "missing" in a flag would reach the model."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._flags = layout, set(layout.flags)

    def read(self, batch: Batch) -> Iterator[tuple[list[int], Floats]]:
        """Some columns at a time, with a line of values for each. It is called on any thread."""
        alike = defaultdict(list)  # a call to Polars costs more than a short column's cells
        for at in self._layout.consulted:
            alike[batch.frame.get_column(slot(at)).dtype].append(at)
        for columns in alike.values():
            for which in strip_slices(len(columns), batch.frame.height):
                yield columns[which], self._values(batch, columns[which])

    def _values(self, batch: Batch, columns: list[int]) -> Floats:
        na, shape = self._layout.table.options.na, (len(columns), batch.frame.height)
        cells = pl.concat([batch.frame.get_column(slot(at)) for at in columns], rechunk=True)
        if not (cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null)):
            cells, words = parse(as_text(cells), batch.style, na)
            lines, rows = np.unravel_index(words.to_numpy(), shape)
            for line in np.unique(lines):
                if columns[line] in self._layout.indicators:
                    batch.note(columns[line], rows[lines == line], "is not a number")
        values = written = as_floats(cells, []).to_numpy().reshape(shape)
        is_code = is_known_code(written)
        if na:
            values = as_floats(cells, placeholders(na, batch.style).to_list()).to_numpy()
            values = values.reshape(shape)
            is_code |= np.isnan(values) & ~np.isnan(written)
        for line in np.flatnonzero(is_code.any(axis=1)):
            if (at := columns[line]) in self._flags:
                row = int(is_code[line].argmax())
                seen = batch.file_number, batch.place(row), float(written[line, row])
                self._layout.tally.note((at, "flag-code"), [seen])
        return values

    def findings(self) -> list[Finding]:
        """A stop for each flag that held a code."""
        names, examples = self._layout.table.names, self._layout.tally.examples
        return [
            Finding(
                "sentinel",
                f"sentinel ({PLACE} holds {code:.9g}, in a flag that is written as it is); if that "
                f"means missing, fit again with {option('columns', ['*', names[at]])} and name "
                f"it with {option('na')}",
                names[at],
                level="stop",
                place=place,
            )
            for at in sorted(self._flags)
            for _, place, code in examples.get((at, "flag-code"), [])[:1]
        ]
