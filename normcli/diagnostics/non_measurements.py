"""Columns whose numbers are not measurements: row ids, labels, and codes for a missing value."""

import re

import numpy as np

from normcli.stats.model import Summary

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uid)$|^id[\W_]|^unnamed: 0$|^$)|[a-z](Id|ID)$")
_COUNTER_NAME = re.compile(r"(?i:(^|[\W_])(index|idx|key|row|no|nr)$)")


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
