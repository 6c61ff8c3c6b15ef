"""Exact quantiles in flat memory.

The sample puts a narrow bracket around each wanted rank. A pass over the data counts what
lies below the bracket and keeps what lies inside, and the answer is selected from that. A
bracket that misses or overfills goes round again, so the sample decides how long this takes
and never what it returns.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from normcli.arrays import Floats
from normcli.errors import DataError
from normcli.limits import SIZES
from normcli.scaling.summaries.blocks import Block
from normcli.scaling.summaries.brackets import BracketCounts, Brackets
from normcli.scaling.summaries.moments import Moments
from normcli.scaling.summaries.weights import Sorted, paired, quantile_ranks

MOST_PASSES = 40  # each narrows a bracket many times over; terabytes need about 4
_HUGE = float(np.finfo(float).max)
# For a series and a bracket's edges: the levels, and which of their two neighbours, it should hold.
_Wanted = dict[tuple[int, float, float], list[tuple[int, int]]]


def _bracket(
    sample: Floats, rank: float, count: float, low: float, high: float
) -> tuple[float, float, float]:
    """Edges around a rank among `count` values, and about how many lie strictly between them."""
    share = rank / count
    size = len(sample)
    reach = SIZES.bracket_sigmas * math.sqrt(size * share * (1 - share)) + 3
    first, last = math.floor(share * size - reach), math.ceil(share * size + reach)
    low, high = sample[first] if first >= 0 else low, sample[last] if last < size else high
    inside = sample.searchsorted(high, "left") - sample.searchsorted(low, "right")
    return low, high, float(max(inside, 0) * count / max(size, 1))


class Guess:
    """Brackets drawn from the first rows, and filled during the first pass.

    Where the later rows resemble the first ones, no second pass is needed.
    """

    def __init__(self, head: Sequence[Block], levels: Mapping[int, Sequence[float]]) -> None:
        """`levels` are those wanted of each column."""
        edges: list[tuple[int, float, float]] = []
        self._places: dict[tuple[int, float], int] = {}
        weights, size = None, None
        if head[0].weights is not None:  # uneven weights tell less, and so need wider brackets
            weights = np.hstack([block.weights for block in head if block.weights is not None])
            size = max(
                2, int(Moments.of(Block([weights[None]], weights=weights)).effective_count[0])
            )
        for column, of_column in levels.items():
            values = np.concatenate([piece[column] for block in head for piece in block.pieces])
            values = Sorted.of(paired(values, weights)[np.isfinite(values)]).evened(size)
            for level in of_column:
                self._places[column, level] = len(edges)
                edges.append((column, *_bracket(values, level, 1, -_HUGE, _HUGE)[:2]))
        columns, low, high = map(np.array, zip(*edges))
        self._brackets = Brackets(columns, low, high, SIZES.bracket_values)
        self._tally: BracketCounts | None = None
        self._open = True

    def measure(self, block: Block, has_infinities: bool) -> BracketCounts | None:
        brackets = replace(self._brackets, has_infinities=has_infinities)
        return brackets(block) if self._open else None

    def add(self, tally: BracketCounts | None) -> None:
        if self._open and tally:
            self._tally = self._tally.merge(tally) if self._tally else tally
            if self._tally.halvings:
                self.close()

    def close(self) -> None:
        self._open, self._tally = False, None

    def value_at(self, column: int, level: float, rank: float) -> float | None:
        if not self._tally or (at := self._places.get((column, level))) is None:
            return None
        return self._tally.value_at(at, rank, self._brackets.low[at], self._brackets.high[at])


def exact_quantiles(
    levels: Sequence[float],
    sample: Sorted,
    moments: Moments,
    known: Callable[[int, float, float], float | None],
    share: float,
) -> Generator[Brackets, BracketCounts, Floats]:
    """Levels by series, interpolated as NumPy does. It yields the job of each pass that it needs.

    `known` may have a series' value at a level and rank already.
    `share` is the part of `SIZES.bracket_values` that these series may use.
    """
    total = moments.weight
    ranks, t = quantile_ranks(np.asarray(levels), total[:, None], moments.whole_weights[:, None])
    sizes = np.count_nonzero(~np.isnan(sample.values), axis=1)
    whole = sizes == moments.count
    flat = np.where(whole[:, None], ranks.reshape(len(ranks), -1), 0)
    found = sample.at_ranks(flat).reshape(ranks.shape)
    wanted: _Wanted = defaultdict(list)
    foreseen = 0.0
    for series in np.flatnonzero(~whole).tolist():
        values, count = sample.lines(series).evened()[: sizes[series]], moments.count[series]
        for level, pair in enumerate(ranks[series]):
            if None not in (both := [known(series, levels[level], rank) for rank in pair]):
                found[series, level] = both
                continue
            low, high, load = _bracket(
                values, pair[0] * (count / total[series]), count, -_HUGE, _HUGE
            )
            wanted[series, low, high] += [(level, 0), (level, 1)]
            foreseen += load
    for _ in range(MOST_PASSES):
        if wanted:
            wanted = dict(sorted(wanted.items()))
            owners, lows, highs = map(np.array, zip(*wanted))
            capacity = max(int(SIZES.bracket_values * share), 200 * len(wanted))
            halvings = math.ceil(math.log2(max(1, foreseen / capacity)))
            tally = yield Brackets(owners, lows, highs, capacity, moments.infinite.any(), halvings)
            wanted, foreseen = _narrow(wanted, tally, ranks, found)
    if wanted:
        raise DataError(
            f"the quantiles did not settle in {MOST_PASSES} passes; is the input changing?"
        )
    a, b = found[..., 0], found[..., 1]
    with np.errstate(all="ignore"):
        return np.asarray(np.where(t < 0.5, a + (b - a) * t, b - (b - a) * (1 - t)) + 0.0).T


def _narrow(
    asked: _Wanted, tally: BracketCounts, ranks: Floats, found: Floats
) -> tuple[_Wanted, float]:
    """Fill in what a pass has caught. Gives brackets for the rest, and how much they will hold."""
    wanted: _Wanted = defaultdict(list)
    foreseen = 0.0
    for bracket, ((series, low, high), places) in enumerate(asked.items()):
        under_low, to_low, under_high, to_high = tally.counts[:, bracket]
        narrower = {}
        for level, side in places:
            rank = ranks[series, level, side]
            if (value := tally.value_at(bracket, rank, low, high)) is not None:
                found[series, level, side] = value
            elif rank < under_low:
                wanted[series, -_HUGE, low].append((level, side))
            elif rank >= to_high:
                wanted[series, high, _HUGE].append((level, side))
            else:
                if level not in narrower:  # both neighbours of a quantile share a bracket
                    inside, among = Sorted.of(tally.inside(bracket)), under_high - to_low
                    narrower[level] = _bracket(inside.evened(), rank - to_low, among, low, high)
                    foreseen += narrower[level][2] if inside.weights is None else 0
                wanted[series, *narrower[level][:2]].append((level, side))
    return wanted, foreseen
