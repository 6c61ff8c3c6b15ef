"""Telling several series in one table from one series whose times merely repeat."""

import re
from collections import deque
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from normcli.arrays import Indices
from normcli.jobs.norms.rolling.time_cells import sortable
from normcli.tables.cells.times import Integers
from normcli.tables.formats.batch import slot
from normcli.tables.time_columns import PARTS_OF_A_DAY, PARTS_OF_A_YEAR, plain_name

FILE = "file"  # a column of each batch, beside the table's own: the number of the row's file
_RECENT_ROWS = 30_000
_MOST_CANDIDATES, _MOST_KEYS = 32, 3
# These number the rows of one time, and name no series.
_NO_KEY = re.compile(
    "|".join([*PARTS_OF_A_YEAR, *PARTS_OF_A_DAY, r"year|side|direction|seq\w*|(.* )?time"])
)


class Split(NamedTuple):
    """Columns that part the rows into series, and whether those still need sorting."""

    keys: list[str]  # slots, or `FILE`
    unsorted: bool = False


class RecentRows:
    """The last few thousand rows, in which to look for the columns that name a row's series."""

    def __init__(
        self, names: Sequence[str], taken: Collection[int], scaled: Collection[int]
    ) -> None:
        """The `taken` columns are keys or times. A `scaled` one is the last to be suspected."""
        free = [c for c, name in enumerate(names) if not _NO_KEY.fullmatch(plain_name(name))]
        free = sorted((c for c in free if c not in taken), key={*scaled}.__contains__)
        self.columns = free[:_MOST_CANDIDATES]
        self._scaled = {slot(column) for column in scaled}
        self._pieces: deque[tuple[pl.DataFrame, Indices, Integers]] = deque()
        self._rows = 0

    def add(self, frame: pl.DataFrame, groups: Indices, times: Integers) -> None:
        self._pieces.append((frame[[*map(slot, self.columns), FILE]], groups, times))
        self._rows += len(groups)
        while self._rows - len(self._pieces[0][1]) >= _RECENT_ROWS:
            self._rows -= len(self._pieces.popleft()[1])

    def _table(self) -> tuple[pl.DataFrame, list[str]]:
        """The rows with their `group` and the rank of their `time`, and the possible keys."""
        frames, groups, times = zip(*self._pieces)
        names = [name for name in frames[0].columns if _may_be_key(frames[-1][name])]
        texts = (frame[names].cast(pl.String, strict=False) for frame in frames)
        ranks = np.unique(sortable(np.concatenate(times)), return_inverse=True)[1]
        rows = pl.concat(texts).with_columns(group=np.concatenate(groups), time=ranks)
        return rows.with_columns(pl.col("time").rank("dense").over("group")), names

    def split_of_repeats(self) -> Split | None:
        """The columns under which no time repeats, and each key is there from time to time.

        Trades in one second differ in their id or size too, but the next second has other ones.
        """
        rows, names = self._table()
        tied = rows.filter(pl.len().over("group", "time") > 1, _later_time_exists())
        repeats, times = _repeats(rows, []), tied.n_unique(["group", "time"])
        # Two prices may well come twice by chance.
        names = [name for name in names if times > (name in self._scaled)]
        keys: list[str] = []
        while len(keys) < _MOST_KEYS:
            steady = [n for n in names if n not in keys and _recur(rows, tied, [*keys, n])]
            if not steady:
                break
            keys.append(min(steady, key=lambda name: _repeats(rows, [*keys, name])))
            if _repeats(rows, keys) <= repeats // 50:
                return Split(keys, _goes_backwards(rows, keys))
        return None

    def split_of_restarts(self) -> Split | None:
        """A column that has one value after another, and within which time never goes back."""
        rows, names = self._table()
        for name in names:
            runs = rows[name].rle_id().n_unique()
            if runs == rows[name].n_unique() <= len(rows) / 3 and not _goes_backwards(rows, [name]):
                return Split([name])
        return None


def _may_be_key(cells: pl.Series) -> bool:
    if cells.dtype.is_float():
        return bool((cells == cells.floor()).all())
    return cells.dtype.is_integer() or cells.dtype in (
        pl.String,
        pl.Categorical,
        pl.Enum,
        pl.Boolean,
    )


def _later_time_exists() -> pl.Expr:
    return pl.col("time") < pl.col("time").max().over("group")


def _repeats(rows: pl.DataFrame, keys: list[str]) -> int:
    return len(rows) - rows.n_unique(["group", "time", *keys])


def _recur(rows: pl.DataFrame, tied: pl.DataFrame, keys: list[str]) -> bool:
    """Whether the keys of the `tied` rows are mostly there at the next time too."""
    following = tied.with_columns(pl.col("time") + 1)
    found = following.join(rows, ["group", "time", *keys], how="semi", nulls_equal=True)
    return 3 * len(found) >= 2 * len(tied)


def _goes_backwards(rows: pl.DataFrame, keys: list[str]) -> bool:
    earlier = pl.col("time") < pl.col("time").shift().over("group", *keys)
    return bool(rows.select(earlier.any()).item())
