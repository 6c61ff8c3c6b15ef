"""The columns of 0 and 1 that mark gaps: `apply` adds them, and its inverse reads them."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from normcli.columns.names import match
from normcli.errors import Finding, quoted
from normcli.formats.batch import Batch, slot
from normcli.stats.model import Column
from normcli.tables.rewrite import Added, Scaled


class Indicators:
    """The indicators of a table with these `names`, whose `fitted` columns are given by position.

    `places` maps a column to its indicator, which is `added`, or read and then `dropped`.
    """

    def __init__(self, fitted: Mapping[int, Column], names: Sequence[str], inverse: bool) -> None:
        wanted = {at: column.indicator for at, column in fitted.items() if column.indicator}
        new = range(len(names), len(names) + len(wanted))
        places = match(list(wanted.values()), names) if inverse else new
        self.places = {at: place for at, place in zip(wanted, places) if place is not None}
        self.added = [] if inverse else [Added(n, at, is_flag=True) for at, n in wanted.items()]
        self.dropped = list(self.places.values()) if inverse else []
        self.findings = [
            Finding(
                "lossy",
                f"lossy (the input lacks {quoted(name)}); gaps that were filled stay filled",
                names[at],
            )
            for at, name in wanted.items()
            if at not in self.places and fitted[at].fills
        ]

    def mark_gaps(self, batch: Batch) -> Iterator[Scaled]:
        if self.places:
            gaps = np.isnan(batch.floats(list(self.places))).astype(float)
            yield Scaled(list(self.places.values()), gaps, gaps)

    def restore_gaps(self, batch: Batch) -> None:
        restored = []
        for at, indicator in self.places.items():
            flags = batch.values(indicator)
            odd = (flags != 0) & (flags != 1) & ~np.isnan(flags)
            batch.reject(indicator, odd, "is neither 0 nor 1", "mend the indicator")
            values = np.where(flags == 1, np.nan, batch.values(at))
            restored.append(pl.Series(slot(at), values))
        batch.put(restored)
