"""Numbers parked on disk between passes, so that text is parsed only once."""

from collections.abc import Iterator

import numpy as np

from normcli.arrays import Indices
from normcli.scaling.summaries.blocks import Block
from normcli.storage.scratch import Parked, ScratchFile


class Spill(ScratchFile):
    """Some columns of every block of the first pass."""

    def __init__(self, columns: Indices) -> None:
        super().__init__()
        self._columns = columns
        self._blocks: list[tuple[Parked, Parked | None, Parked | None]] = []  # as in `Block`

    def add(self, block: Block) -> None:
        values = self.reserve((len(self._columns), block.height))
        for which, strip in block.columns(self._columns).strips():
            self.write(values.rows(which.start, which.stop), strip)
        groups = None if block.groups is None else self.append(block.groups.astype(np.int32))
        weights = None if block.weights is None else self.append(block.weights)
        self._blocks.append((values, groups, weights))

    def blocks(self, columns: Indices) -> Iterator[Block]:
        for values, *by_row in self._blocks:
            groups, weights = (self.read(parked) if parked else None for parked in by_row)
            block = Block([self.read(values)], None, groups, weights)
            yield block.columns(self._columns.searchsorted(columns))
