"""Holding later rows to what the first rows made of each column."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from normcli.arrays import has_fraction
from normcli.columns import roles
from normcli.columns.names import match
from normcli.errors import MEND, PLACE, Contradiction, Finding, option, quoted
from normcli.findings import Ignore, refusal
from normcli.tables.cells.numbers import is_missing, stacked
from normcli.tables.formats.batch import Batch, slot
from normcli.tables.parsing import numbers_of
from normcli.tables.profiles import profiles_of
from normcli.tables.schema import Schema
from normcli.tables.table import Table
from normcli.tables.unscaled_columns import mixed_finding

_SAMPLED_ROWS = 128  # of a batch, in the columns of words
# Without one in sight nothing is parsed, since each query waits for Polars' busy threads.
_FRACTION = re.compile(r"[.,\uff0e]\d|\d[eEdD]-")
_FEWEST_NUMBERS = 10  # among those, to show that such a column goes on with measurements


class SchemaGuard:
    """Raises `Contradiction` on a batch that belies a guess. Any thread may call it."""

    def __init__(
        self, table: Table, schema: Schema, ignore: Ignore, keeps_records: bool = False
    ) -> None:
        """A run that `keeps_records` of JSON lines whole needs no type for their other keys."""
        self._expected = list(table.expected) if keeps_records and schema.is_trained else None
        self._names, self._na, self._schema = table.names, table.options.na, schema
        self._ignore = ignore
        guesses = {at: one for at, one in enumerate(schema.fields) if one.is_guess}
        guesses = {at: one for at, one in guesses.items() if at not in schema.time}
        self._blind = [at for at, one in guesses.items() if one.evidence and one.evidence.is_blind]
        self._words = [at for at, one in guesses.items() if one.evidence and at not in self._blind]
        self._numbers = [at for at, one in guesses.items() if one.reason and not one.evidence]
        self.columns = [*self._blind, *self._words, *self._numbers]  # which a pass has to read

    def __call__(self, batch: Batch) -> Batch:
        """The same batch, once it has passed."""
        self._refuse_late_keys(batch)
        if not (self.columns and batch.text.height):
            return batch
        self._ignore.enforce(list(self._late_measurements(batch)))
        findings = [*self._first_values(batch), *self._other_numbers(batch)]
        if stops := self._ignore.remaining(findings):
            raise refusal(stops[:1], Contradiction)
        return batch

    def _refuse_late_keys(self, batch: Batch) -> None:
        for key, place in batch.late.items():
            if self._expected is None or match([key], self._expected) != [None]:
                raise Contradiction(
                    f"{PLACE}: the key {quoted(key)} is new, or has a new type; all the lines are "
                    f"searched for such keys if the input is a file, and {option('output')} too",
                    place=place,
                )

    def _first_values(self, batch: Batch) -> Iterator[Finding]:
        """A stop for each column whose first values are not of the kind that it was taken for."""
        filled = [at for at in self._blind if batch.text[slot(at)].count()]
        profiles = profiles_of(Batch(batch.text, batch.place, style=batch.style), filled, self._na)
        for column, (values, _, _, evidence, _) in profiles.items():
            name, is_scaled = self._names[column], self._schema[column].reason is None
            assert evidence
            is_plain = evidence.verdict in ("numeric", "empty")
            if is_scaled and (not is_plain or roles.non_measurement(name, values)):
                cell = pl.first()
                is_odd = (
                    cell == evidence.first_text[1]
                    if evidence.first_text
                    else ~is_missing(cell, self._na)
                )
                row = batch.text[[slot(column)]].select(is_odd).to_series().arg_true()[0]
                yield self._stop(batch, column, row, "empty", "were empty")
            elif not is_scaled and len(values) and evidence.verdict in ("numeric", "mixed"):
                numbers = numbers_of(batch.text[slot(column)], batch.style, self._na)
                yield self._stop(
                    batch, column, int(np.isnan(numbers).argmin()), "empty", "had no number"
                )

    def _other_numbers(self, batch: Batch) -> Iterator[Finding]:
        """A stop for each flag, class label or date in digits that holds another kind of number."""
        for column in self._numbers:
            field = self._schema[column]
            values = numbers_of(batch.text[slot(column)], batch.style, self._na)
            rows = np.flatnonzero(~np.isnan(values))
            if not len(rows) or self._holds(column, values[rows]):
                continue
            low, high = 0, len(rows)  # the first so many values hold, and so many do not
            while high - low > 1:
                middle = (low + high) // 2
                fits = self._holds(column, values[rows[:middle]])
                low, high = (middle, high) if fits else (low, middle)
            code = "identifier" if field.role == "time" else "binary"
            yield self._stop(batch, column, rows[low], code, f"were those of {field.reason}")

    def _holds(self, column: int, values: np.ndarray) -> bool:
        name, field = self._names[column], self._schema[column]
        if field.role == "time":
            return roles.are_dates(name, values)
        if field.role == "flag" and roles.fit_a_flag(np.append(field.levels, values)):
            return True
        levels = np.union1d(field.levels, values)
        return len(levels) <= roles.most_classes(name, False) and (levels == np.rint(levels)).all()

    def _late_measurements(self, batch: Batch) -> Iterator[Finding]:
        """The stop for each column that began with words and goes on with decimals."""
        if not self._words:
            return
        step = max(1, batch.text.height // _SAMPLED_ROWS)
        sample = batch.text[list(map(slot, self._words))].gather_every(step)
        cells = stacked(sample)
        if not _FRACTION.search(" ".join(filter(None, cells.to_list()))):
            return
        numbers = numbers_of(cells, batch.style, self._na).reshape(sample.width, -1)
        fractions = np.count_nonzero(has_fraction(numbers), axis=1)
        suspects = [self._words[at] for at in np.flatnonzero(fractions >= _FEWEST_NUMBERS)]
        rows = Batch(sample, lambda row: batch.place(row * step), style=batch.style)
        for column, profile in profiles_of(rows, suspects, self._na).items():
            first = self._schema[column].evidence
            if first and profile.evidence and profile.evidence.verdict == "numeric":
                yield mixed_finding(self._names[column], first.merge(profile.evidence), batch.style)

    def _stop(self, batch: Batch, column: int, row: int, code: str, began: str) -> Finding:
        name, cell = self._names[column], str(batch.text[slot(column)][int(row)])
        scale, leave = {"columns": ["*", name]}, {"exclude": [name]}
        if self._schema[column].reason is None:
            mend, way_out = leave, f"leave it alone with {MEND}"
        else:
            mend, way_out = scale, f"scale it with {MEND}, or pass {option('exclude', [name])}"
        message = f"{code} (its first rows {began}, but {PLACE} holds {quoted(cell)}); {way_out}"
        return Finding(code, message, name, level="stop", place=batch.place(int(row)), mend=mend)
