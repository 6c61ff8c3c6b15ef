"""Columns whose numbers are not measurements: row ids, labels, and codes for a missing value."""

import re

import numpy as np

from normcli.arrays import Floats
from normcli.stats.model import Summary

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uid)$|^id[\W_]|^unnamed: 0$|^$)|[a-z](Id|ID)$")
_COUNTER_NAME = re.compile(r"(?i:(^|[\W_])(index|idx|key|row|no|nr)$)")
_NINES = re.compile(r"-?99+(\.9+)?")


def is_named_identifier(name: str, summary: Summary) -> bool:
    """Whether a column holds whole numbers under a name such as `id`, or unique ones as `row`."""
    if not summary.whole or summary.count < 3 or summary.min == summary.max:
        return False
    return bool(_ID_NAME.search(name) or (_COUNTER_NAME.search(name) and _is_unique(summary)))


def is_identifier(name: str, summary: Summary) -> bool:
    """Whether a column looks like a row id: by its name, or by being unique and dense."""
    # Allowing for the gaps that a random split leaves.
    dense = summary.count >= 20 and (summary.max or 0) - (summary.min or 0) < 1.6 * summary.count
    return is_named_identifier(name, summary) or (summary.whole and dense and _is_unique(summary))


def _is_unique(summary: Summary) -> bool:
    table = summary.table
    return bool(table.equal.max() <= np.ceil(summary.count / table.size))


def is_binary(summary: Summary) -> bool:
    """Whether a column holds just the two values of a label or a flag."""
    if summary.count < 4 or not summary.whole:
        return False
    table = summary.table
    return not table.gaps.any() and table.values.tolist() in ([0, 1], [-1, 1], [1, 2])


def sentinels(summary: Summary) -> list[float]:
    """The repeated values at either end that lie so far from the rest as to mean "missing"."""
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


def _is_code(value: float, repeats: int, rest: Floats) -> bool:
    if repeats < 2 or value == 0:
        return False
    gap, span = max(rest[0] - value, value - rest[-1]), rest[-1] - rest[0]
    if _NINES.fullmatch(f"{value:.7g}"):
        if gap > span:
            return True
    elif repeats < 3 or len(rest) < 5:
        return False
    # Among values that are never negative, a negative one need not be as far.
    negative = value <= -9 and rest[0] >= 0 and gap > 3 * span / len(rest)
    return bool(negative or gap > 5 * span)
