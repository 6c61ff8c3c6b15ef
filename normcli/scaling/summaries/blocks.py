"""Rows in blocks of a fixed length, so that no result depends on how they arrived."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from normcli.arrays import STRIP_CELLS, Columns, Floats, Indices, lies_by_rows, strip, strip_slices
from normcli.batching import RowCutter
from normcli.threads import in_order


class Mergeable(Protocol):
    def merge(self, other: Self, /) -> Self: ...


_TURNED_ROWS = 2048
T = TypeVar("T")
M = TypeVar("M", bound=Mergeable)


@dataclass(frozen=True)
class Block:
    """Some rows of some numeric columns. The values stay in the arrays that they were read into."""

    pieces: list[Columns]  # runs of rows, one after the other
    row_numbers: Any = None  # they decide the sample
    groups: Any = None  # each row's group number, where there are keys
    weights: Floats | None = None  # each row's, where the fit has them

    @property
    def width(self) -> int:
        return len(self.pieces[0])

    @property
    def height(self) -> int:
        return sum(len(piece[0]) for piece in self.pieces)

    @property
    def lies_by_rows(self) -> bool:
        return all(map(lies_by_rows, self.pieces))

    def size(self) -> int:
        """In bytes. With groups it counts their moments too, which can take half as much again."""
        return (8 if self.groups is None else 12) * self.width * self.height

    def strips(self) -> Iterator[tuple[slice, Floats]]:
        """A few columns at a time: which they are, and a matrix with one along each first index."""
        return ((which, self.strip(which)) for which in strip_slices(self.width, self.height))

    def strip(self, which: slice, spare: Floats | None = None) -> Floats:
        """Some columns as a matrix. Where pieces must be joined, that is done in `spare`."""
        parts = [strip(piece, which) for piece in self.pieces]
        if len(parts) == 1:
            return np.ascontiguousarray(parts[0], float)
        return np.concatenate(
            parts, 1, np.empty((len(parts[0]), self.height)) if spare is None else spare
        )

    def cut(self, length: int) -> list["Block"]:
        """The values in shorter blocks. Most lie within one piece, and so need no copy."""
        return list(into_blocks(map(Run, self.pieces), length))

    def by_rows(self) -> Floats:
        """A matrix with a row along each first index."""
        result, top = np.empty((self.height, self.width)), 0
        for part in self.cut(max(64, STRIP_CELLS // self.width)):  # it turns in the cache
            for piece in part.pieces:
                rows, top = result[top : top + len(piece[0])], top + len(piece[0])
                if isinstance(piece, list):
                    np.stack(piece, axis=1, out=rows)
                else:
                    rows[:] = piece.T
        return result

    def by_columns(self, wanted: Indices) -> Floats:
        """A new matrix with a line for each of these columns, which must be in rising order."""
        result, top = np.empty((len(wanted), self.height)), 0
        is_run = wanted[-1] - wanted[0] + 1 == len(wanted)
        lines: Any = slice(wanted[0], wanted[-1] + 1) if is_run else wanted
        for piece in self.pieces:
            height = len(piece[0])
            if isinstance(piece, list):
                np.stack([piece[at] for at in wanted], out=result[:, top : top + height])
            else:
                for first in range(0, height, _TURNED_ROWS):  # it turns in the cache
                    rows = piece[lines, first : first + _TURNED_ROWS]
                    result[:, top + first : top + first + rows.shape[1]] = rows
            top += height
        return result

    def columns(self, wanted: Indices) -> "Block":
        """The block with only these columns, which must be in rising order."""
        if len(wanted) == self.width:
            return self
        pieces = [
            [p[at] for at in wanted] if isinstance(p, list) else p[wanted] for p in self.pieces
        ]
        return replace(self, pieces=pieces)

    def weighted_by_last(self) -> "Block":
        """The block without its last column, which holds the weights."""
        weights = np.concatenate([piece[-1] for piece in self.pieces])
        return replace(self, pieces=[piece[:-1] for piece in self.pieces], weights=weights)

    def take(self, rows: Indices) -> Floats:
        """A matrix of the values in these rows, which must be in rising order."""
        if len(self.pieces) == 1 and isinstance(matrix := self.pieces[0], np.ndarray):
            if len(rows) == self.height:
                return matrix.copy("K")
            return matrix.T.take(rows, 0).T if self.lies_by_rows else matrix.take(rows, 1)
        taken, start = np.empty((self.width, len(rows))), 0
        for piece in self.pieces:
            first, last = rows.searchsorted([start, start + len(piece[0])])
            in_piece, start = rows[first:last] - start, start + len(piece[0])
            taken[:, first:last] = (
                [c.take(in_piece) for c in piece] if isinstance(piece, list) else piece[:, in_piece]
            )
        return taken

    def mapped(self, transform: Callable[[Floats, Indices], Floats]) -> "Block":
        """The finite values after a transform, which also gets the number of each one's column."""
        result, numbers = np.empty((self.width, self.height)), np.arange(self.width)[:, None]
        for which, values in self.strips():
            result[which] = transform(np.where(np.isinf(values), np.nan, values), numbers[which])
        return replace(self, pieces=[result])


def block_rows(columns: int, grouped: bool = False) -> int:
    # Merging costs the same for a group of any size, so groups get longer blocks.
    return min(max((1 << 20) // columns, 64), 1 << 16) * (2 if grouped else 1)


class Run(NamedTuple):
    """Some rows as they were read, perhaps with the number, the group and the weight of each."""

    values: Columns
    row_numbers: Any = None
    groups: Any = None
    weights: Any = None

    def height(self) -> int:
        return len(self.values[0])

    def cut(self, rows: slice) -> "Run":
        values = self.values
        values = [v[rows] for v in values] if isinstance(values, list) else values[:, rows]
        return Run(values, *(None if each is None else each[rows] for each in self[1:]))


def into_blocks(runs: Iterable[Run], length: int) -> Iterator[Block]:
    """Blocks of `length` rows, and then the rest."""
    rows = RowCutter(filter(Run.height, runs), Run.height)
    while parts := rows.take(length):
        pieces, *by_row = zip(*(run.cut(share) for run, share in parts))
        yield Block(
            [*pieces], *(None if runs[0] is None else np.concatenate(runs) for runs in by_row)
        )


def map_blocks(job: Callable[[Block], T], blocks: Iterable[Block]) -> Generator[T, None, None]:
    """A job's result on each block, in order. Several blocks are shared among threads."""
    if isinstance(blocks, list) and len(blocks) < 2:
        return (job(block) for block in blocks)
    return in_order(job, blocks, Block.size)


def fold_blocks(job: Callable[[Block], M], blocks: Iterable[Block]) -> M | None:
    """Run a job on every block, on several threads, and merge its results in order."""
    with closing(map_blocks(job, blocks)) as results:
        first = next(results, None)
        return first and reduce(lambda total, result: total.merge(result), results, first)
