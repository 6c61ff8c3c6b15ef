"""The cells of an array or a dict that only a table's parser can read, such as $1,200.00."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from normcli.arrays import Floats
from normcli.jobs.applying.reading import open_like_training, trained_schema
from normcli.jobs.applying.scaler import Scaler
from normcli.options import ReadOptions
from normcli.scaling.blocks.tally import Tally
from normcli.tables.formats.frames.cells import number_column
from normcli.tables.formats.frames.reader import StandInFrame
from normcli.tables.table_pass import TablePass


def parsed_cells(
    scaler: Scaler,
    cells: Mapping[int, Sequence[Any]],
    read: ReadOptions,
    tally: Tally,
    has_rows: bool,
) -> Floats:
    """A line of numbers for each of some columns. Invalid cells go to the `tally`."""
    header, reading, inverse = scaler.header, scaler.transform.reading, scaler.how.inverse
    height = len(next(iter(cells.values())))
    columns = {
        name: number_column(cells.get(at, [None] * height)) for at, name in enumerate(header.names)
    }
    frame = StandInFrame.of(columns, header.label, has_rows)
    with open_like_training(reading, frame, read, None, inverse) as table:
        schema = trained_schema(reading, table, scaler.found, inverse)
        table_pass = TablePass(table, schema, list(cells))
        values = np.hstack([batch.floats(list(cells)) for batch in table_pass])
    tally.invalid.merge(table_pass.log.invalid)
    return values
