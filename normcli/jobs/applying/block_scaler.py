"""The kernel of `apply`, which files, frames, arrays, lists and single rows all reach.

A block is a matrix with a line for each column. It may lie in memory by rows or by columns.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from normcli.arrays import Floats, Indices, has_fraction, line_extremes
from normcli.columns.missing_codes import HIGHEST_PLAIN, LOWEST_PLAIN, is_known_code
from normcli.jobs.applying.scaler import Scaler
from normcli.options import Dtype
from normcli.scaling.blocks.invalid import Origin
from normcli.scaling.blocks.tally import Tally
from normcli.scaling.diagnostics.off_scale import FEWEST_VALUES
from normcli.scaling.steps.kernel import Mask, all_fit, find_faults, restore_whole, transform
from normcli.scaling.steps.on_numpy import OnLines, OnNumpy
from normcli.scaling.steps.primitives import Step


class Computed(NamedTuple):
    """A block on its way through the steps."""

    given: Any  # as it came, perhaps as Float32
    values: Floats  # with NaN for the missing markers
    results: Floats  # the values themselves, in a column that has no steps
    lost: Mask | None  # where an inverse has met a limit


class _AlikeLines(NamedTuple):
    """The lines of a block that share their steps."""

    lines: Indices
    steps: list[Step]
    first_entries: Indices  # of each line, where the steps have one for each group
    on: OnLines


class BlockScaler:
    """Scales the blocks that hold some columns of a table. No call changes it."""

    def __init__(
        self, scaler: Scaler, columns: Sequence[int], markers: Sequence[float] = ()
    ) -> None:
        """`markers` are numbers that mean missing, and that the blocks may still hold."""
        self._scaler, self._markers, self._inverse = scaler, markers, scaler.how.inverse
        self.columns, transform = np.array(columns, np.intp), scaler.transform
        self._numbers = numbers = scaler.numbers[self.columns]
        chains, places = (np.append(each, -1)[numbers] for each in transform.chain_numbers)
        self._parts = []
        for number in sorted(set(chains.tolist()) - {-1}):
            lines, steps = np.flatnonzero(chains == number), transform.chains[number].steps
            if not transform.groups:
                steps = [step.take(places[lines], checked=False) for step in steps]
            first_entries = places[lines, None] * transform.entries_per_column
            self._parts.append(_AlikeLines(lines, steps, first_entries, OnLines()))
        self._is_uniform = len(self._parts) == 1 and chains.min() >= 0
        self.scaled = np.flatnonzero(chains >= 0)  # the lines that have steps
        self._labels = np.flatnonzero(scaler.is_label[self.columns])
        self._empty = np.flatnonzero(scaler.is_empty[self.columns])
        self._least, self._most, self._mean = scaler.training.figures[:, self.columns]
        self._floor, self._ceiling = self._ordinary_bounds()

    def compute(self, given: Any, groups: Any = None, out: Any = None) -> Computed:
        """The results of a block, perhaps in `out`. `groups` has each row's.

        The caller silences NumPy's warnings.
        """
        values = given.astype(float, copy=False)
        for marker in self._markers:  # rounded to the block's own type
            values = np.where(given == marker, np.nan, values)
        if self._is_uniform:
            return Computed(given, values, *self._run(self._parts[0], values, groups, out))
        results, lost = values.copy("K"), None
        for part in self._parts:
            results[part.lines], some_lost = self._run(part, values[part.lines], groups)
            if some_lost is not None:
                lost = np.zeros(values.shape, bool) if lost is None else lost
                lost[part.lines] = some_lost
        return Computed(given, values, results, lost)

    @property
    def scale(self) -> Callable[[Floats], Floats] | None:
        """The steps as a function of a block, if every line has them and there are no groups."""
        if len(self.scaled) < len(self.columns) or self._scaler.transform.groups:
            return None
        return np.errstate(all="ignore")(lambda block: self.compute(block).results)

    def _run(
        self, part: _AlikeLines, x: Floats, groups: Any, out: Any = None
    ) -> tuple[Floats, Mask | None]:
        shape, whole = x.shape, None
        on: OnNumpy = part.on if out is None or self._inverse else part.on.into(out)
        if self._inverse:
            whole = self._scaler.transform.whole[self._numbers[part.lines], None]
        if groups is not None:
            entries = np.broadcast_to(part.first_entries + groups, shape)
            x, on = x.ravel(), OnNumpy(entries.ravel())
            whole = None if whole is None else whole.repeat(shape[1])
        y, lost = transform(part.steps, x, on, self._inverse)
        if whole is not None:
            y = restore_whole(part.steps, y, x, on, whole)
        if groups is None:
            return y, lost
        return y.reshape(shape), None if lost is None else lost.reshape(shape)

    def _ordinary_bounds(self) -> tuple[Floats, Floats]:
        """For each line, the bounds within which a value is no code, and needs no count."""
        largest = np.full(len(self.columns), np.finfo(float).max)
        if self._inverse:  # among scaled values, -99 is an ordinary number
            return -largest, largest
        floor, ceiling = np.fmin(self._least, LOWEST_PLAIN), np.fmax(self._most, HIGHEST_PLAIN)
        low, high = self._scaler.beyond_range.limits(self.columns)
        floor, ceiling = np.fmax(floor, low), np.fmin(ceiling, high)
        floor[self._labels] = self._least[self._labels]
        ceiling[self._labels] = self._most[self._labels]
        floor[self._empty] = np.inf
        return floor, ceiling

    def is_ordinary(self, block: Computed, dtype: Dtype) -> bool:
        """Whether a block that is a run's only one has nothing to note. It takes microseconds."""
        given, values, results, lost = block
        if values.shape[1] == 1:
            low = high = values[:, 0]
        else:
            low, high, _ = line_extremes(values)
        if lost is not None or np.count_nonzero((low < self._floor) | (high > self._ceiling)):
            return False
        if not all_fit(results, dtype) and find_faults(values, results, dtype):
            return False
        if len(self._labels) and (given[self._labels] != np.rint(values[self._labels])).any():
            return False
        if self._inverse or values.shape[1] < FEWEST_VALUES:
            return True
        # Only a column that misses the training mean can be off scale.
        return not np.count_nonzero((high < self._mean) | (low > self._mean))

    def inspect(self, block: Computed, groups: Any, origin: Origin, tally: Tally) -> Computed:
        """Note what a block shows, apart from its faults. Gives it with any new gaps filled."""
        if block.lost is not None:
            tally.count("lossy", self.columns, block.lost.sum(axis=1))
        if self._inverse:
            return block
        if not tally.invalid.stops:
            block = self._with_undefined_as_gaps(block, groups, origin, tally)
        self._scaler.beyond_range.add(tally, self.columns, block.values, groups)
        if len(self._empty):
            present = np.isfinite(block.values[self._empty]).sum(axis=1)
            tally.count("empty", self.columns[self._empty], present)
        if len(self._labels):
            self._note_new_labels(block, origin, tally)
        return block

    def _with_undefined_as_gaps(
        self, block: Computed, groups: Any, origin: Origin, tally: Tally
    ) -> Computed:
        """A value without a result is blanked first, so that a fill or an indicator sees a gap."""
        if not (faults := find_faults(block.values, block.results)):
            return block
        for line in np.flatnonzero(faults.undefined.any(axis=1)).tolist():
            column, rows = int(self.columns[line]), np.flatnonzero(faults.undefined[line])
            tally.invalid.add([origin.invalid(column, rows, *self._scaler.why_undefined(column))])
        return self.compute(np.where(faults.undefined, np.nan, block.given), groups)

    def _note_new_labels(self, block: Computed, origin: Origin, tally: Tally) -> None:
        """A label is written as it is, so a code for missing in it would reach the model."""
        lines = self._labels
        given, values = block.given[lines].astype(float), block.values[lines]
        is_code = is_known_code(given) | (np.isnan(values) & ~np.isnan(given))
        is_new = (values < self._least[lines, None]) | (values > self._most[lines, None])
        is_new |= has_fraction(values)
        for word, cells in [("label-code", is_code), ("new-label", is_new)]:
            for line in np.flatnonzero(cells.any(axis=1)).tolist():
                row = int(cells[line].argmax())
                seen = origin.file_number, origin.place(row), float(given[line, row])
                tally.note(word, int(self.columns[lines[line]]), [seen])
