"""A stats file set to work on the columns of one table, and what it says of them at the end."""

from collections.abc import Collection, Iterator

import numpy as np

from normcli.arrays import Floats
from normcli.columns.key_values import Key, describe
from normcli.errors import (
    MEND,
    PLACE,
    DataError,
    Finding,
    Level,
    Place,
    counted,
    listed,
    option,
    quoted,
)
from normcli.jobs.applying.codings import coding_findings
from normcli.jobs.applying.column_map import ColumnMap
from normcli.options.applying import ApplyOptions
from normcli.options.methods import UNSCALED
from normcli.scaling.blocks.invalid import Origin
from normcli.scaling.blocks.output_columns import Header
from normcli.scaling.blocks.tally import BLANK_INFINITIES, TABLE, Tally
from normcli.scaling.diagnostics.beyond_range import BeyondRangeCounter
from normcli.scaling.diagnostics.off_scale import TrainingRanges
from normcli.scaling.stats.transform import Transform
from normcli.scaling.steps.kernel import restore_gaps

FATE_OF_INFINITIES = f" in the input); pass {BLANK_INFINITIES} to make them missing"
_COUNTED = {
    "empty": "left unscaled, since the training data had none); fit again",
    "lossy": "at a limit of winsorizing, a clip, a squash or a quantile map); whatever "
    "lay beyond the limit was lost and comes back as the limit",
}


class Scaler(ColumnMap):
    """No call changes it: what a run notices goes to that run's `Tally`.

    Its arrays have an entry for each column of the table.
    """

    def __init__(
        self,
        transform: Transform,
        header: Header,
        how: ApplyOptions,
        only: Collection[str] | None = None,
    ) -> None:
        super().__init__(transform, header, how, only)
        transform = self.transform
        self.numbers = np.full(len(header.names), -1)  # in the transform
        self.numbers[list(self.fitted)] = list(self.fitted.values())
        self.training = TrainingRanges(transform, self.numbers)
        self.beyond_range = BeyondRangeCounter(transform, self.numbers)
        # Labels pass unscaled, as do the columns that had no value, but both are looked at.
        labels, empty = np.zeros((2, len(transform.names) + 1), bool)
        if not (how.inverse or transform.is_imported):
            labels[[transform.numbers[name] for name in transform.labels]] = True
            labels[:-1] &= ~transform.has_steps
            for number in np.flatnonzero(transform.training.count == 0):
                empty[number] = transform.methods[number] != UNSCALED
        self.is_label, self.is_empty = labels[self.numbers], empty[self.numbers]
        marked = () if how.inverse else self.indicators
        looked_at = {*np.flatnonzero(self.is_label | self.is_empty).tolist(), *marked}
        self.consulted = sorted(looked_at.difference(self.output.scaled))
        self.absent_indicators = list(self._absent_indicators())

    def _absent_indicators(self) -> Iterator[Finding]:
        """A warning for each column whose filled gaps an inverse cannot restore."""
        for name, indicator in self.transform.indicators.items() if self.how.inverse else ():
            column = self.found.get(name, -1)
            is_filled = column in self.fitted and self.transform.fills[self.fitted[column]]
            if is_filled and column not in self.indicators:
                reason = f"the input lacks {quoted(indicator)}"
                message = f"lossy ({reason}); gaps that were filled stay filled"
                yield Finding("lossy", message, self.header.names[column])

    def with_gaps(
        self, column: int, y: Floats, marks: Floats, origin: Origin, tally: Tally
    ) -> Floats:
        """A scaled column, with the gaps that the `marks` of its indicator stand for."""
        restored, is_odd = restore_gaps(y, marks)
        if len(rows := np.flatnonzero(is_odd)):
            problem = "is neither 0 nor 1", "mend the indicator"
            tally.invalid.add([origin.invalid(self.indicators[column], rows, *problem)])
        return restored

    def note_unseen(
        self, tally: Tally, keys: list[Key], rows: int, first: Key, place: Place
    ) -> None:
        """Count some rows of groups that training lacked, or fail on the `first` of them."""
        if self.how.unseen == "error":
            raise DataError(
                f"{place}: the group {describe(first)} of "
                f"{listed(self.header.names[key] for key in self.keys)} was not in the training "
                f"data; pass {option('unseen', 'global')} to scale it with the global statistics"
            )
        tally.count("unseen", TABLE, rows)
        tally.note("unseen", TABLE, keys)

    def why_undefined(self, column: int) -> tuple[str, str]:
        """What is wrong with a number that has no result, and the remedy."""
        if self.how.inverse:
            problem = "has no inverse: it lies beyond the limit of what the scaling gives"
            return problem, "keep values inside that range"
        problem = f"is outside the domain of {self.transform.methods[self.fitted[column]]}"
        return problem, f"fit with {option('method', 'yeo-johnson')}"

    def findings(self, tally: Tally, in_place: bool = False) -> list[Finding]:
        """All that a run's tally shows. `in_place` says that the output will replace the input."""
        names, found = self.header.names, tally.findings(FATE_OF_INFINITIES)
        if not self.how.inverse:  # among scaled values, -99 is an ordinary number
            level: Level = "stop" if in_place else "warning"
            found += tally.extremes.missing_codes(names, self.training.range_of)
            found += self._label_findings(tally)
            found += self.training.off_scale(tally.extremes, names, level)
        for code, text in _COUNTED.items():
            for at, count in tally.by_column(code).items():
                found.append(Finding(code, f"{code} ({counted(count, 'value')} {text}", names[at]))
        if unseen := tally.examples.get((TABLE, "unseen")):
            message = (
                f"unseen ({counted(int(tally.counted('unseen', TABLE)), 'row')} in groups that the "
                f"training data lacks, such as {', '.join(map(describe, unseen))}); they got the "
                "global statistics"
            )
            found.append(Finding("unseen", message))
        found += coding_findings(self.codings, tally)
        return self.absent_indicators + found + self.beyond_range.findings(tally)

    def _label_findings(self, tally: Tally) -> Iterator[Finding]:
        """A stop for each label that held a code, and a warning for other new values."""
        for at in np.flatnonzero(self.is_label).tolist():
            name, trained = self.header.names[at], self.training.range_of(at)
            mend = {"columns": ["*", name]}
            if codes := tally.examples.get((at, "label-code")):
                _, place, value = codes[0]
                message = (
                    f"sentinel ({PLACE} holds {value:.9g}, in a label that is written as it is); "
                    f"if that means missing, fit again with {option('columns', ['*', name])} and "
                    f"name it with {option('na')}"
                )
                yield Finding("sentinel", message, name, level="stop", place=place)
            elif new := tally.examples.get((at, "new-label")):
                _, place, value = new[0]
                label = self.transform.labels[self.transform.names[self.fitted[at]]]
                message = (
                    f"binary (it was {label} in training, from {trained.low:g} to "
                    f"{trained.high:g}, so it is not scaled, but {PLACE} holds {value:.9g}); if it "
                    f"is a measurement, fit again with {MEND}"
                )
                yield Finding("binary", message, name, place=place, mend=mend)
