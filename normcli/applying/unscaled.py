"""Reading the numbers of columns that `apply` writes as they are, such as flags."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import polars as pl

from normcli.applying.layout import Layout
from normcli.arrays import Floats, strip_slices
from normcli.columns.cell_text import as_text
from normcli.columns.missing_codes import is_known_code
from normcli.columns.numbers import parse, without_markers
from normcli.errors import MEND, PLACE, Finding, option
from normcli.formats.batch import Batch, slot


class UnscaledColumns:
    """The `consulted` columns of a layout. A code for "missing" in a flag would reach the model."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._labels = layout, set(layout.labels)
        summaries = {at: layout.fitted[at].summary for at in layout.labels}
        self._ranges = {at: (one.min, one.max) for at, one in summaries.items()}

    def read(self, batch: Batch) -> Iterator[tuple[list[int], Floats]]:
        """Some columns at a time, with a line of values for each. It is called on any thread."""
        alike = defaultdict(list)  # a call to Polars costs more than a short column's cells
        for at in self._layout.consulted:
            alike[batch.frame.get_column(slot(at)).dtype].append(at)
        for columns in alike.values():
            for which in strip_slices(len(columns), batch.frame.height):
                yield columns[which], self._values(batch, columns[which])

    @np.errstate(invalid="ignore")
    def _values(self, batch: Batch, columns: list[int]) -> Floats:
        na, shape = self._layout.table.options.na, (len(columns), batch.frame.height)
        cells = pl.concat([batch.frame.get_column(slot(at)) for at in columns], rechunk=True)
        if not (cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null)):
            cells, words = parse(as_text(cells), batch.style, na)
            lines, rows = np.unravel_index(words.to_numpy(), shape)
            for line in np.unique(lines):
                if columns[line] in self._layout.indicators:
                    batch.note(columns[line], rows[lines == line], "is not a number")
        values = written = cells.cast(pl.Float64).to_numpy().reshape(shape)
        is_code = is_known_code(written)
        if na:
            values = without_markers(cells, na, batch.style).to_numpy()
            values = values.reshape(shape)
            is_code |= np.isnan(values) & ~np.isnan(written)
        for line in np.flatnonzero(is_code.any(axis=1)):
            if (at := columns[line]) in self._labels:
                row = int(is_code[line].argmax())
                seen = batch.file_number, batch.place(row), float(written[line, row])
                self._layout.tally.note((at, "flag-code"), [seen])
        low, high = np.array([self._ranges.get(at, (-np.inf, np.inf)) for at in columns]).T[
            ..., None
        ]
        is_new = (values < low) | (values > high) | (abs(values - np.rint(values)) > 0)
        for line in np.flatnonzero(is_new.any(axis=1)):
            if (at := columns[line]) in self._labels:
                row = int(is_new[line].argmax())
                seen = batch.file_number, batch.place(row), float(values[line, row])
                self._layout.tally.note((at, "new-label"), [seen])
        return values

    def findings(self) -> list[Finding]:
        """A stop for each label that held a code, and a warning for other new values."""
        return [*self._codes(), *self._new_values()]

    def _new_values(self) -> Iterator[Finding]:
        examples = self._layout.tally.examples
        for at in sorted(self._labels):
            if (at, "new-label") in examples and (at, "flag-code") not in examples:
                name, (low, high) = self._layout.table.names[at], self._ranges[at]
                _, place, value = examples[at, "new-label"][0]
                message = (
                    f"binary (it was {self._layout.fitted[at].label} in training, from {low:g} to "
                    f"{high:g}, so it is not scaled, but {PLACE} holds {value:.9g}); if it is a "
                    f"measurement, fit again with {MEND}"
                )
                yield Finding("binary", message, name, place=place, mend={"columns": ["*", name]})

    def _codes(self) -> list[Finding]:
        names, examples = self._layout.table.names, self._layout.tally.examples
        return [
            Finding(
                "sentinel",
                f"sentinel ({PLACE} holds {code:.9g}, in a label that is written as it is); if "
                f"that means missing, fit again with {option('columns', ['*', names[at]])} and "
                f"name it with {option('na')}",
                names[at],
                level="stop",
                place=place,
            )
            for at in sorted(self._labels)
            for _, place, code in examples.get((at, "flag-code"), [])[:1]
        ]
