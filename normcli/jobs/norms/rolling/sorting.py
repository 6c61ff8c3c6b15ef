"""`--sort`: the rows in time order, in flat memory. Rows of one time keep their order.

The batches are parked, and a sample of their times marks out ranges of about one batch each. Every
batch is then cut into those ranges, and the pieces of each range are joined and sorted.
"""

import pickle
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from normcli.arrays import Indices
from normcli.errors import DataError, Finding, Place, option
from normcli.findings import Ignore
from normcli.jobs.norms.rolling.time_cells import (
    TimeCells,
    signs,
    sortable,
    texts_of,
    within_a_clock_change,
    within_an_hour,
)
from normcli.limits import SIZES
from normcli.storage.scratch import Parked, ScratchFile
from normcli.tables.cells.times import Integers
from normcli.tables.formats.batch import Batch

ROW = "row"  # a column of each batch, beside the table's own: the row's number in the input
_SAMPLES_IN_A_RANGE = 64


def take_rows(batch: Batch, rows: Indices) -> Batch:
    """Some rows of a batch, in this order."""
    return replace(
        batch,
        frame=batch.frame[rows],
        unparsed=batch.text[rows],
        place=lambda row: batch.place(int(rows[row])),
        arrow=_moved(batch.arrow, rows),
    )


def _moved(arrays: Mapping[str, Any], rows: Indices | None = None) -> dict[str, Any]:
    """Some or all rows of Arrow arrays, in types that can be joined. The writer casts them back."""
    if not arrays:  # and PyArrow is not loaded
        return {}
    from normcli.tables.formats.arrow.reordering import movable, take

    return {name: movable(x) if rows is None else take(x, rows) for name, x in arrays.items()}


def sorted_by_time(batches: Iterator[Batch], cells: TimeCells, ignore: Ignore) -> Iterator[Batch]:
    """The rows of batches that have the column `ROW`, oldest first."""
    with ScratchFile(in_memory=4 * SIZES.batch_bytes) as file:
        packer, steps = _Packer(), _Steps(cells)
        whole, samples = [], []
        for batch in batches:
            if not batch.frame.height:
                continue
            times = cells.read(cells.of(batch), batch.place)[0]
            steps.add(batch, times)
            keys = sortable(np.column_stack([times, batch.frame[ROW]]))
            packer.note_places(batch)
            whole.append(file.append(packer.pack(batch, keys)))
            samples.append(keys[_sample(batch)])
        if not whole:
            yield batch
            return
        ignore.enforce(steps.stops())
        splits = np.sort(np.concatenate(samples))
        splits = splits[_SAMPLES_IN_A_RANGE::_SAMPLES_IN_A_RANGE]

        def cut(parked: Parked) -> tuple[Parked, Indices]:
            """A batch as pieces, one after another, and the offset of the piece of each range."""
            batch, keys = packer.unpack(file.read(parked))
            order = np.argsort(keys, kind="stable")
            pieces = [
                packer.pack(take_rows(batch, rows), keys[rows]) if len(rows) else b""
                for rows in np.split(order, keys[order].searchsorted(splits))
            ]
            return file.append(b"".join(pieces)), np.cumsum([0, *map(len, pieces)])

        parked, offsets = zip(*map(cut, whole))
        for starts, stops in pairwise(np.array(offsets).T):
            spans = (
                parked[at].rows(starts[at], stops[at]) for at in np.flatnonzero(stops > starts)
            )
            if pieces := [packer.unpack(file.read(span)) for span in spans]:
                order = np.argsort(
                    np.concatenate([piece_times for _, piece_times in pieces]), kind="stable"
                )
                yield take_rows(packer.join([piece for piece, _ in pieces]), order)


def _sample(batch: Batch) -> NDArray[np.bool_]:
    """Some rows, each of which stands for about the same number of bytes in every batch."""
    size = batch.frame.estimated_size() + sum(array.nbytes for array in batch.arrow.values())
    step = SIZES.batch_bytes * batch.frame.height // (_SAMPLES_IN_A_RANGE * size)
    return (batch.frame[ROW].hash() % max(1, int(step)) == 0).to_numpy()


class _Packer:
    """Turns batches into bytes and back. They come back knowing the file and line of each row."""

    def __init__(self) -> None:
        self._tops: list[int] = []  # the first `ROW` of each batch of the input
        self._places: list[Callable[[int], Place]] = []

    def note_places(self, batch: Batch) -> None:
        """Take note of the next batch of the input."""
        self._tops.append(batch.frame[ROW][0])
        self._places.append(batch.place)

    def _place(self, row: int) -> Place:
        at = bisect_right(self._tops, row) - 1
        return self._places[at](row - self._tops[at])

    def pack(self, batch: Batch, keys: Any) -> bytes:
        """The rows of a batch, with what they are sorted by."""
        parsed = dict(zip(batch.frame.columns, batch.frame.dtypes))
        unparsed = [cells for cells in batch.text if cells.dtype != parsed[cells.name]]
        arrays = _moved(batch.arrow)
        return pickle.dumps((batch.frame, pl.DataFrame(unparsed), arrays, batch.style, keys))

    def unpack(self, packed: NDArray[np.uint8]) -> tuple[Batch, Any]:
        frame, unparsed, arrays, style, keys = pickle.loads(packed.data)
        text = pl.DataFrame(frame.to_dict() | unparsed.to_dict())
        return self._batch(frame, text, arrays, style), keys

    def _batch(self, frame: pl.DataFrame, text: pl.DataFrame, arrays: Any, style: Any) -> Batch:
        rows = frame[ROW]
        return Batch(
            frame, lambda row: self._place(rows[row]), arrow=arrays, style=style, unparsed=text
        )

    def join(self, batches: list[Batch]) -> Batch:
        first, errors = batches[0], [pl.exceptions.PolarsError]
        if first.arrow:
            import pyarrow as pa

            errors.append(pa.ArrowException)
        try:
            frame = pl.concat((batch.frame for batch in batches), how="vertical_relaxed")
            text = pl.concat((batch.text for batch in batches), how="vertical_relaxed")
            arrays = {
                name: pa.concat_arrays([batch.arrow[name].cast(array.type) for batch in batches])
                for name, array in first.arrow.items()
            }
        except tuple(errors):
            raise DataError(
                f"{option('sort', True)} cannot mix the rows of {first.place(0).source} with those "
                "of the other files, since a column's type differs; give it one type"
            ) from None
        return self._batch(frame, text, arrays, first.style)


class _Steps:
    """How the input goes from each time to the next.

    The counts are of steps that go back, stay and go on.
    """

    def __init__(self, cells: TimeCells) -> None:
        self._cells = cells
        self._last: list[Integers] = []
        self.counts, self._short_on_other_nights = np.zeros((2, 3), np.intp)
        self._at_a_change: dict[int, Finding] = {}  # the first step of each sort

    def add(self, batch: Batch, times: Integers) -> None:
        times = np.concatenate([*self._last, times])
        self._last, kinds = [times[-1:].copy()], signs(times[1:], times[:-1]) + 1
        self.counts += np.bincount(kinds, minlength=3)
        if (seconds := self._cells.local_seconds(times)) is None:
            return
        at_a_change = within_a_clock_change(seconds[1:], seconds[:-1])
        others = within_an_hour(seconds[1:], seconds[:-1]) & ~at_a_change
        self._short_on_other_nights += np.bincount(kinds[others], minlength=3)
        for kind in set(kinds[at_a_change].tolist()) - self._at_a_change.keys():
            row = int((at_a_change & (kinds == kind)).argmax()) + batch.frame.height - len(kinds)
            time = texts_of(self._cells.of(batch), [row])[0]
            self._at_a_change[kind] = self._cells.repeated_hour(time, batch.place(row))

    def stops(self) -> list[Finding]:
        """A stop if time stands or turns round when the clocks go back, and never else."""
        usual = 0 if self.counts[0] > self.counts[2] else 2
        return [
            stop
            for kind, stop in self._at_a_change.items()
            if kind != usual and not self._short_on_other_nights[kind]
        ]
