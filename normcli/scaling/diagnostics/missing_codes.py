"""Finding codes for a missing value in the summary of a training column."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import chain

from normcli.arrays import Floats
from normcli.columns.missing_codes import HIGHEST_PLAIN, LOWEST_PLAIN, far_codes, is_known_code
from normcli.scaling.stats.model import Summary

_FEWEST_OTHERS = 5  # different values, to show how far a column reaches
_NINES = re.compile(r"-?99+(\.9+)?")


def sure_codes(summary: Summary) -> list[float]:
    """The well-known codes that lie far outside the rest of a column. Once is enough."""
    table = summary.percentiles
    if not table or (table.values[0] > LOWEST_PLAIN and table.values[-1] < HIGHEST_PLAIN):
        return []
    known = is_known_code(table.values)
    if known.all():
        return []
    rest, count = table.values[~known].tolist(), table.size - table.equal[known].sum()
    return far_codes(table.values[known].tolist(), rest[0], rest[-1], float(count))


def likely_codes(summary: Summary) -> list[float]:
    """The repeated values at either end that lie so far from the rest as to suggest "missing"."""
    if not summary.percentiles:
        return []
    values, ties = summary.percentiles.values, summary.percentiles.equal
    if not ((ties[0] > 1 and values[0]) or (ties[-1] > 1 and values[-1])):
        return []
    # There may be two codes at an end, such as 998 and 999, and one at the other end too.
    for low, high in ((2, 2), (2, 1), (1, 2), (2, 0), (0, 2), (1, 1), (1, 0), (0, 1)):
        ends = [*range(low), *range(-high, 0)]
        rest = values[low : len(values) - high]
        if low + high < len(values) and all(_is_code(values[at], ties[at], rest) for at in ends):
            return [float(values[at]) for at in ends]
    return []


def shared_codes(summaries: Mapping[str, Summary]) -> dict[str, list[float]]:
    """By column, the far values that recur in several columns, and so are no measurements.

    A real floor or ceiling recurs too, but the other values come right up to it.
    """
    summaries = {name: summary for name, summary in summaries.items() if summary.count}
    likely = {name: likely_codes(summary) for name, summary in summaries.items()}
    apart = {name: {*likely[name], *_far_ends(summary)} for name, summary in summaries.items()}
    surely, perhaps = (Counter(chain(*found.values())) for found in (likely, apart))
    codes = {value for value, columns in perhaps.items() if surely[value] >= 2 or columns >= 3}
    return {name: sorted(values & codes) for name, values in apart.items() if values & codes}


def _far_ends(summary: Summary) -> list[float]:
    """The repeated extremes that lie further from the other values than those spread."""
    values, ties = summary.table.values, summary.table.equal
    if len(values) <= _FEWEST_OTHERS or max(ties[0], ties[-1]) < 3:
        return []
    ends = [(values[0], ties[0], values[1:]), (values[-1], ties[-1], values[:-1])]
    return [
        float(value)
        for value, repeats, rest in ends
        if value and repeats >= 3 and max(rest[0] - value, value - rest[-1]) > rest[-1] - rest[0]
    ]


def _is_code(value: float, repeats: int, rest: Floats) -> bool:
    if repeats < 2 or value == 0:
        return False
    gap, span = max(rest[0] - value, value - rest[-1]), rest[-1] - rest[0]
    if _NINES.fullmatch(f"{value:.7g}"):
        if gap > span:
            return True
    elif repeats < 3 or len(rest) < _FEWEST_OTHERS:
        return False
    # Among values that are never negative, a negative one need not be as far.
    negative = value <= -9 and rest[0] >= 0 and gap > 3 * span / len(rest)
    return bool(negative or gap > 5 * span)
