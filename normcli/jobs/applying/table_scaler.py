"""`apply` on the batches of a table: it cuts each into blocks for the kernel."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from normcli.arrays import STRIP_CELLS, Indices, strip
from normcli.columns.lists import ListColumn
from normcli.columns.styles import marker_values
from normcli.errors import Finding, option
from normcli.jobs.applying.block_scaler import BlockScaler
from normcli.jobs.applying.earlier_scalings import EarlierScalings
from normcli.jobs.applying.reading import trained_schema
from normcli.jobs.applying.scaler import Scaler
from normcli.jobs.applying.table_encoder import decode, encode
from normcli.options.applying import ApplyOptions
from normcli.scaling.blocks.invalid import Origin
from normcli.scaling.blocks.tally import EXAMPLES
from normcli.scaling.stats.transform import Transform
from normcli.scaling.steps.kernel import mark_gaps
from normcli.tables.cells.cell_text import as_text
from normcli.tables.cells.keys import TrainedKeys
from normcli.tables.cells.numbers import parse
from normcli.tables.formats.batch import Batch, slot
from normcli.tables.formats.reader import Reader
from normcli.tables.list_columns import Vectors
from normcli.tables.rewrite import Rewrite, Scaled
from normcli.tables.table import Table


class TableScaler(Rewrite):
    """Runs the fitted steps on the columns of a table, or undoes them."""

    def __init__(
        self,
        transform: Transform,
        table: Table,
        how: ApplyOptions,
        earlier: Sequence[Finding] = (),
        *,
        only: Collection[str] | None = None,
        in_place: bool = False,
    ) -> None:
        """The `earlier` findings are reported with those of this run.

        `in_place` says that the output will replace the input. `only` is as for `ColumnMap`.
        """
        self._scaler = scaler = Scaler(transform, table.header, how, only)
        schema = trained_schema(scaler.transform.reading, table, scaler.found, scaled=how.inverse)
        self._plain = table.lists.split(scaler.output.scaled)[0]
        self._unscaled = table.lists.split(scaler.consulted)[0]
        self._lists = table.lists.split([*scaler.output.scaled, *scaler.consulted])[1]
        consulted = [*self._unscaled, *(one.column for one in self._lists)]
        consulted += [column for coding in scaler.codings for column in coding.inputs]
        super().__init__(table, schema, scaler.output, keys=scaler.keys, consulted=consulted)
        groups = scaler.transform.groups if scaler.keys else None
        self._trained_keys = TrainedKeys(groups.keys, groups.spellings) if groups else None
        self._earlier, self._in_place = earlier, in_place
        self._markers = marker_values(table.options.na, schema.style)
        self._block_scaler = cache(self._new_block_scaler)

    def _new_block_scaler(self, columns: Sequence[int], has_markers: bool) -> BlockScaler:
        return BlockScaler(self._scaler, columns, self._markers if has_markers else ())

    def scale(self, batch: Batch) -> Iterator[Scaled]:
        groups = self._group_numbers(batch, self._trained_keys) if self._trained_keys else None
        values, origin = batch.floats(self._plain), batch.origin
        # Few widths occur, so that few scalers are prepared.
        width = 1 << max(0, (STRIP_CELLS // max(1, batch.frame.height)).bit_length() - 1)
        for first in range(0, len(self._plain), width):
            lines = slice(first, first + width)
            scaler = self._block_scaler(tuple(self._plain[lines]), False)
            yield from self._scale_block(scaler, strip(values, lines), groups, batch, origin)
        for columns, block in self._unscaled_blocks(batch):
            scaler = self._block_scaler(columns, True)
            yield from self._scale_block(scaler, block, groups, batch, origin)
        for one in self._lists:
            yield from self._scale_list(one, batch, groups)

    def recode(self, batch: Batch) -> Iterator[tuple[int, pl.Series]]:
        convert = decode if self._scaler.how.inverse else encode
        for coding in self._scaler.codings:
            yield from zip(coding.outputs, convert(coding, batch, self.tally), strict=True)

    def _scale_list(
        self, one: ListColumn, batch: Batch, groups: Indices | None
    ) -> Iterator[Scaled]:
        vectors, scaler = Vectors.of(one, batch), self._block_scaler(one.positions, True)
        groups = None if groups is None else groups[vectors.rows]
        yield from self._scale_block(
            scaler, vectors.values.T, groups, batch, vectors.origin, vectors
        )

    def _scale_block(
        self,
        scaler: BlockScaler,
        given: Any,
        groups: Indices | None,
        batch: Batch,
        origin: Origin,
        vectors: Vectors | None = None,
    ) -> Iterator[Scaled]:
        """The results and indicators of a block, which is some columns or a list's `vectors`."""
        columns, indicators = scaler.columns.tolist(), self._scaler.indicators
        marked = [line for line, at in enumerate(columns) if at in indicators] if indicators else []
        if marked and self._scaler.how.inverse:
            given = given.copy()
            for line in set(marked).intersection(scaler.scaled.tolist()):
                marks = batch.values(indicators[columns[line]])
                given[line] = self._scaler.with_gaps(
                    columns[line], given[line], marks, batch.origin, self.tally
                )
        with np.errstate(all="ignore"):
            block = scaler.inspect(
                scaler.compute(given, groups, None if self.table.sources else _room_for(given)),
                groups,
                origin,
                self.tally,
            )
        if len(scaler.scaled) == len(columns):
            yield Scaled(columns, block.values, block.results, vectors, scaler.scale)
        elif len(lines := scaler.scaled):
            yield Scaled(
                scaler.columns[lines].tolist(), block.values[lines], block.results[lines], vectors
            )
        if marked and not self._scaler.how.inverse:
            marks = mark_gaps(block.values[marked])
            yield Scaled([indicators[columns[line]] for line in marked], marks, marks)

    def _unscaled_blocks(self, batch: Batch) -> Iterator[tuple[tuple[int, ...], Any]]:
        """The numbers in the columns that are only looked at, such as flags. Words are gaps."""
        alike = defaultdict(list)  # a call to Polars costs more than a short column's cells
        for at in self._unscaled:
            alike[batch.frame.get_column(slot(at)).dtype].append(at)
        for dtype, columns in alike.items():
            shape = len(columns), batch.frame.height
            cells = pl.concat([batch.frame.get_column(slot(at)) for at in columns], rechunk=True)
            if not (dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
                cells, words = parse(as_text(cells), batch.style, self.table.options.na)
                lines, rows = np.unravel_index(words.to_numpy(), shape)
                marked = (at for at in np.unique(lines) if columns[at] in self._scaler.indicators)
                problem = "is not a number", f"if it marks a missing value, pass {option('na')}"
                self.tally.invalid.add(
                    [
                        batch.origin.invalid(columns[at], rows[lines == at], *problem)
                        for at in marked
                    ]
                )
            floats = cells if dtype == pl.Float32 else cells.cast(pl.Float64)
            yield tuple(columns), floats.to_numpy().reshape(shape)

    def _group_numbers(self, batch: Batch, trained: TrainedKeys) -> Indices:
        """Each row's group. An unseen one gets the last number, which stands for all rows."""
        cells = batch.keys(self.keys)
        groups = trained.find(cells)
        if groups.has_nulls():
            row = groups.is_null().arg_true()[0]
            new = cells.filter(groups.is_null()).unique().sort(cells.columns).head(EXAMPLES).rows()
            rows, first = groups.null_count(), cells.row(row)
            self._scaler.note_unseen(self.tally, new, rows, first, batch.place(row))
        return groups.fill_null(len(trained.keys)).to_numpy().astype(np.intp)

    def stops_in(self, file: Reader) -> list[Finding]:
        return list(EarlierScalings(self._scaler, file).stops())

    def scalings(self) -> dict[str, list[str]]:
        return EarlierScalings(self._scaler, self.table.first).after()

    def why_undefined(self, column: int) -> tuple[str, str]:
        return self._scaler.why_undefined(column)

    def findings(self) -> list[Finding]:
        return [*self._earlier, *self._scaler.findings(self.tally, self._in_place)]


def _room_for(block: Any) -> Any:
    """Memory for a long column's results, from Arrow's pool, which keeps what is freed.

    NumPy would ask the system for new pages each time, which takes as long as the scaling.
    """
    if block.shape[0] > 1 or block.size < STRIP_CELLS // 4:
        return None
    import pyarrow as pa

    return np.frombuffer(pa.allocate_buffer(8 * block.size)).reshape(block.shape)
