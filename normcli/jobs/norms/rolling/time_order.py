"""The guard that each group is one series whose time never goes backwards, from run to run."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from normcli.arrays import Indices, grown
from normcli.errors import (
    MEND,
    PLACE,
    Contradiction,
    DataError,
    Finding,
    Place,
    counted,
    listed,
    option,
    quoted,
)
from normcli.findings import Ignore, refusal
from normcli.jobs.norms.rolling.done_rows import DoneRows
from normcli.jobs.norms.rolling.segments import GroupedRows
from normcli.jobs.norms.rolling.several_series import FILE, RecentRows, Split
from normcli.jobs.norms.rolling.sorting import take_rows
from normcli.jobs.norms.rolling.time_cells import (
    TimeCells,
    signs,
    texts_of,
    within_a_clock_change,
)
from normcli.tables.cells.times import Integers
from normcli.tables.formats.batch import Batch, slot
from normcli.tables.time_columns import DATE_ORDERS

_NO_STEP = 2  # in place of a sign, for a group's first row


class _BackwardStep(NamedTuple):
    """A row whose time is earlier than that of the row before it in its group."""

    place: Place
    group: int
    time: Sequence[str]
    last: Sequence[str]
    is_repeated_hour: bool


def _shown(time: Sequence[str]) -> str:
    return quoted(" ".join(time))


class TimeOrder:
    """Follows each group's last time."""

    def __init__(
        self,
        cells: TimeCells,
        recent: RecentRows,
        names: Sequence[str],
        by: Sequence[str],
        of_group: Callable[[int], str],
        ignore: Ignore,
    ) -> None:
        """`names` are the table's, `by` its keys, and `of_group` words a group for a message."""
        self.cells, self._recent, self._ignore = cells, recent, ignore
        self._names, self._by, self._of_group = names, by, of_group
        self._ignored, width = ignore.codes_by_column([cells.name])[cells.name], len(cells.columns)
        self._last = np.zeros((0, 2 * width), np.int64)
        self._rows = np.zeros(0, np.intp)  # of each group, with a time
        self.texts = np.zeros((0, width), object)  # each group's last time, as written
        self.ties = np.zeros(0, np.intp)  # how many of its rows have had that time
        self._done_rows, self._stored_texts = DoneRows(), list[Sequence[str]]()
        self._state, self._done = "", self._last  # the times at which the groups began
        self._has_advanced = False
        self._repeats = self._repeats_examined = 0

    def resume(
        self,
        state: str,
        texts: Sequence[Sequence[str]],
        ties: Sequence[int],
        rows: Sequence[int],
    ) -> None:
        """Start from the times at which the groups stand in the file `state`."""
        self.ties = np.array(ties, np.intp)
        self._done_rows, self._stored_texts = DoneRows(ties, rows), list(texts)
        if texts:
            cells = [pl.Series(column, dtype=pl.String) for column in zip(*texts)]
            self._state, self._done = state, self.cells.read(cells, lambda _: Place(state))[0]
            self._last = self._done.copy()
            self.texts, self._rows = np.array(texts, object), np.ones(len(texts), np.intp)

    def admit(self, batch: Batch, groups: Indices, skip_done: bool) -> NDArray[np.bool_]:
        """Stop at a row that is out of order. Gives the rows that the state has not seen."""
        cells = self.cells.of(batch)
        times, known = self.cells.read(cells, batch.place)
        steps = np.ones(len(groups), np.int8)  # from its group's time in the state to each row
        stored = np.flatnonzero(groups < len(self._done))
        steps[stored] = signs(times[stored], self._done[groups[stored]])
        new = self._done_rows.new_rows(groups, steps) if skip_done else steps > 0
        if not skip_done and not new.all():
            row = int(new.argmin())
            time, last = (_shown(t) for t in (texts_of(cells, [row])[0], self.texts[groups[row]]))
            raise DataError(
                f"{PLACE}: the time {time}{self._of_group(groups[row])} is no later than {last}, "
                f"which {self._state} has reached; this input is already done, in whole or in "
                f"part. Pass {MEND} to drop the rows that are done, or start another state",
                place=batch.place(row),
                mend={"skip_done": True},
            )
        if len(rows := np.flatnonzero(new & known)):
            if len(rows) < len(groups):
                batch, groups, times = take_rows(batch, rows), groups[rows], times[rows]
            self._follow(batch, groups, times)
        return new

    def _follow(self, batch: Batch, groups: Indices, times: Integers) -> None:
        count, cells = int(groups.max()) + 1, self.cells.of(batch)
        self._rows, self.texts = grown(self._rows, count), grown(self.texts, count)
        grouped = GroupedRows(groups, self._rows)
        ends = grouped.starts + grouped.sizes - 1
        self._recent.add(batch.frame, groups, times)
        last = self._last = grown(self._last, count)
        times = times.take(grouped.order, axis=0)
        before = np.roll(times, 1, axis=0)
        before[grouped.starts], last[grouped.groups] = last[grouped.groups], times[ends]
        steps = signs(times, before)
        steps[grouped.starts[grouped.before == 0]] = _NO_STEP
        backward = (steps == -1).any() and self._backward_step(batch, grouped, steps, times, before)
        self._has_advanced |= bool((steps == 1).any())
        self._count_ties(grouped, steps)
        self._repeats += int((steps == 0).sum())
        if backward:
            self._stop(backward)
        if self._repeats > 4 * self._repeats_examined:
            self._stop_at_several_series()
        self._rows[grouped.groups] = grouped.after
        self.texts[grouped.groups] = texts_of(cells, grouped.order[ends])

    def _count_ties(self, grouped: GroupedRows, steps: NDArray[np.int8]) -> None:
        self.ties, ends = grown(self.ties, len(self._rows)), grouped.starts + grouped.sizes
        changes = np.append(-1, np.flatnonzero(steps))
        last = changes[changes.searchsorted(ends) - 1]
        earlier = self.ties[grouped.groups] + grouped.sizes
        self.ties[grouped.groups] = np.where(last >= grouped.starts, ends - last, earlier)

    def _backward_step(
        self,
        batch: Batch,
        grouped: GroupedRows,
        steps: NDArray[np.int8],
        times: Integers,
        before: Integers,
    ) -> _BackwardStep | None:
        """The batch's first that is not ignored. The arrays are in the order of `grouped`."""
        rows, repeated = grouped.order, np.zeros(len(steps), bool)
        seconds, earlier = map(self.cells.local_seconds, (times, before))
        if seconds is not None and earlier is not None:
            # A file that has its newest row first may well begin on such a night.
            has_advanced = self._has_advanced | (rows > rows[steps == 1].min(initial=len(rows)))
            repeated = within_a_clock_change(seconds, earlier) & has_advanced
        ignored = np.where(
            repeated, "repeated-hour" in self._ignored, "time-order" in self._ignored
        )
        if not len(found := np.flatnonzero((steps == -1) & ~ignored)):
            return None
        at = found[rows[found].argmin()]
        member = grouped.starts.searchsorted(at, "right") - 1
        row, group = int(rows[at]), int(grouped.groups[member])
        time, last = texts_of(self.cells.of(batch), rows[[at, at - 1]])
        last = self.texts[group].copy() if at == grouped.starts[member] else last
        return _BackwardStep(batch.place(row), group, time, last, repeated[at])

    def conclude(self) -> None:
        """Stop for what only the whole input shows."""
        if self._repeats > self._repeats_examined:
            self._stop_at_several_series()
        if doubt := self._done_rows.doubt():
            group, rows, reason = doubt
            message = (
                f"not-done ({counted(rows, 'row')}{self._of_group(group)} would be dropped as "
                f"done, since {self._state} has reached {_shown(self._stored_texts[group])}, but "
                f"{reason}); if that time was mistyped, start another state"
            )
            self._ignore.enforce([Finding("not-done", message, self.cells.name, level="stop")])

    def _stop(self, step: _BackwardStep) -> None:
        if step.is_repeated_hour:
            self._ignore.enforce([self.cells.repeated_hour(step.time, step.place)])
        self._stop_at_several_series()
        mend: dict[str, Any] = {"sort": True}
        remedy = f"pass {MEND} to put the rows in time order"
        split = self._recent.split_of_restarts()
        if split and split.keys == [FILE]:
            remedy += ", or, if each file is a series of its own, scale them one by one"
        elif split:
            [name] = self._named(split)
            mend, sort = {"by": [*self._by, name]}, option("sort", True)
            remedy = f"pass {MEND} if each {quoted(name)} is a series of its own, or else {sort}"
        elif not self._by:
            remedy += f", or name each row's series with {option('by')}"
        message = (
            f"time-order ({PLACE}: the time {_shown(step.time)}{self._of_group(step.group)} goes "
            f"backwards from {_shown(step.last)}, so rows would be scaled by their future); "
        )
        if self.cells.is_bare_number and not self.cells.strict:
            scale = option("columns", ["*", self.cells.name])
            remedy += f"; if it is a measurement and no time, pass {scale}"
        if self.cells.has_guessed_order:
            remedy += f"; if day and month have been mistaken for each other, pass {DATE_ORDERS}"
        self._enforce("time-order", message + remedy, step.place, mend)

    def _stop_at_several_series(self) -> None:
        self._repeats_examined = self._repeats
        if "several-series" in self._ignored or not (split := self._recent.split_of_repeats()):
            return
        mend: dict[str, Any] = {}
        if FILE in split.keys:
            parts = "file"
            remedy = (
                "scale the files one by one if each is a series, or else drop the repeated rows"
            )
        else:
            parts, remedy = listed(self._named(split)), f"pass {MEND}"
            mend = {"by": [*self._by, *self._named(split)]}
            mend |= {"sort": True} if split.unsorted else {}
        message = (
            f"several-series (the same times come once for each {parts}, so one series would be "
            f"scaled by another); {remedy}"
        )
        self._enforce("several-series", message, None, mend)

    def _named(self, split: Split) -> list[str]:
        names = {slot(column): self._names[column] for column in self._recent.columns}
        return [names[key] for key in split.keys]

    def _enforce(self, code: str, message: str, place: Place | None, mend: dict[str, Any]) -> None:
        stop = Finding(code, message, self.cells.name, level="stop", place=place, mend=mend)
        if self._ignore.remaining([stop]):
            raise refusal([stop], Contradiction if self.cells.has_guessed_order else DataError)
