"""What arrays and dicts share: one call of `apply` on blocks of floats that are at hand."""

import math
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

import numpy as np

from normcli.api.keywords import ApplyKeywords, apply_options, warner, write_options
from normcli.arrays import TILE_CELLS, lies_by_rows
from normcli.columns.styles import PLAIN, marker_values
from normcli.errors import Place
from normcli.jobs.applying.block_scaler import BlockScaler, Computed
from normcli.jobs.applying.scaler import Scaler
from normcli.options import Dtype, ReadOptions, require
from normcli.options.applying import ApplyOptions
from normcli.scaling.blocks.invalid import InvalidCells, Origin
from normcli.scaling.blocks.tally import Tally
from normcli.scaling.stats.transform import Transform
from normcli.scaling.steps.kernel import rounded
from normcli.threads import for_each

Plan = TypeVar("Plan")

_MOST_LAYOUTS = 64
_PER_CALL = ("ignore", "progress", "warn")  # nothing is prepared for these
_USUAL_READING = ReadOptions()


class Prepared(Generic[Plan]):
    """A transform in one direction, prepared once for each layout of columns that it meets."""

    def __init__(self, transform: Transform, inverse: bool) -> None:
        self.transform, self._inverse = transform, inverse
        self._plans: dict[Hashable, Plan] = {}

    def _plan(self, layout: Any, how: ApplyOptions, markers: list[float]) -> Plan:
        """All that can be worked out before the values are known. `markers` mean missing."""
        raise NotImplementedError

    def _prepare(self, key: Hashable, layout: Any, options: ApplyKeywords) -> Plan:
        """The plan for a layout, of which one is kept for each `key` and choice of options."""
        if options:
            key = key, repr([item for item in options.items() if item[0] not in _PER_CALL])
        if (plan := self._plans.get(key)) is None:
            write_options(options)  # refuses bad values
            for keyword in ("cluster", "skip_done"):
                require(
                    not options.get(keyword), f"{keyword}= goes with paths, not arrays or dicts"
                )
            reading, na = self.transform.reading, options.get("read", _USUAL_READING).na
            # Among scaled values, a marker of training such as -1 is an ordinary number.
            markers = marker_values(
                na if self._inverse else [*reading.na, *na], reading.style or PLAIN
            )
            plan = self._plan(layout, apply_options(options, self._inverse), markers)
            if len(self._plans) >= _MOST_LAYOUTS:
                self._plans.clear()
            self._plans[key] = plan
        return plan


class Call:
    """Scales the blocks of one array or dict, and then reports what they have shown."""

    __slots__ = ("_options", "_scaler", "_tally")

    def __init__(self, scaler: Scaler, options: ApplyKeywords) -> None:
        self._scaler, self._options = scaler, options
        self._tally: Tally | None = None  # most calls on a few rows have nothing to count

    @property
    def tally(self) -> Tally:
        if self._tally is None:
            stops = self._options.get("read", _USUAL_READING).on_invalid == "error"
            names = self._scaler.header.names
            self._tally = Tally(names, InvalidCells(names, stops))
        return self._tally

    @np.errstate(all="ignore")
    def scale(
        self,
        scaler: BlockScaler,
        given: Any,
        dtype: Dtype,
        origin: Callable[[], Origin],
        group: Any = None,
    ) -> Computed:
        """A small block's values and results, of which those that have steps are rounded."""
        block = scaler.compute(given, group)
        if not scaler.is_ordinary(block, dtype):
            block = self._inspected(scaler, block, dtype, origin(), group)
        return self._rounded(scaler, block) if self._options else block

    def scale_in_tiles(
        self,
        scaler: BlockScaler,
        given: Any,
        out: Any,
        origin: Origin,
        arrange: Callable[[Computed], Any],
    ) -> None:
        """Fill `out` from a large block, some rows at a time and on several threads.

        `arrange` gives the lines of `out` for some rows.
        """
        step = max(TILE_CELLS // len(given), 1 if lies_by_rows(given) else 256)
        tiles = 2 * math.ceil(given.shape[1] / step / 2)  # an even number, for equal shares
        step = math.ceil(given.shape[1] / tiles)
        dtype: Dtype = out.dtype.name
        is_alike = out.shape == given.shape and dtype == "float64"

        @np.errstate(all="ignore")
        def scale_tile(first: int) -> None:
            rows = slice(first, first + step)
            tile = Origin(
                lambda row: origin.place(first + row),
                lambda column, row: origin.cell(column, first + row),
            )
            part = out[:, rows]
            block = scaler.compute(given[:, rows], None, part if is_alike else None)
            block = self._inspected(scaler, block, dtype, tile, None)
            if (lines := arrange(self._rounded(scaler, block))) is not part:
                part[:] = lines

        _ = self.tally  # made before the threads share it
        for_each(scale_tile, range(0, given.shape[1], step))

    def _inspected(
        self, scaler: BlockScaler, block: Computed, dtype: Dtype, origin: Origin, group: Any
    ) -> Computed:
        tally, why_undefined = self.tally, self._scaler.why_undefined
        block = scaler.inspect(block, group, origin, tally)
        lines: Any = slice(None) if len(scaler.scaled) == len(scaler.columns) else scaler.scaled
        columns, values, results = scaler.columns[lines], block.values[lines], block.results[lines]
        if (
            checked := tally.checked(
                origin, columns, values, results, dtype, why_undefined, scale=scaler.scale
            )
        ) is not results:
            block = block._replace(results=block.results.copy())
            block.results[lines] = checked
        return block

    def _rounded(self, scaler: BlockScaler, block: Computed) -> Computed:
        if (decimals := self._options.get("precision")) is None:
            return block
        results = block.results.copy()
        results[scaler.scaled] = rounded(results[scaler.scaled], decimals)
        return block._replace(results=results)

    def finish(self) -> None:
        """Fail at a stop, or report the warnings."""
        scaler, options = self._scaler, self._options
        findings = scaler.findings(self._tally) if self._tally else scaler.absent_indicators
        if findings or "warn" in options or "ignore" in options:
            warner(options)(findings)


def has_decimal_points(transform: Transform, read: ReadOptions) -> bool:
    """Whether text such as 1.5 is a plain number: neither training nor an option says otherwise."""
    return transform.reading.decimal != "," and read == ReadOptions(on_invalid=read.on_invalid)


def place_in(label: str) -> Callable[[int], Place]:
    return lambda row: Place(label, row + 1, "row")
