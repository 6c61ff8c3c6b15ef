"""Numbers that measure nothing, and so are not scaled: ids, row indexes, dates and flags."""

import re

import numpy as np

from normcli.arrays import Floats

ID, INDEX, DATE, FLAG = "an id", "a row index", "a date", "a flag"

_ID_OWNERS = (
    "account|building|case|client|cust|customer|device|doc|driver|employee|emp|event|game|geo|"
    "household|invoice|item|listing|loan|location|member|movie|node|object|obs|order|parcel|"
    "passenger|patient|person|player|post|product|record|region|row|sample|school|sensor|session|"
    "shop|site|station|store|student|subj|subject|team|track|transaction|trip|unique|user|vehicle|"
    "vendor|zone"
)
_ID_WORD = re.compile(rf"(?:{_ID_OWNERS}|u|uu|gu)?id[0-9]*")
_QUANTITY = re.compile("avg|count|len|length|mean|n|nunique|per|since|sum|total")
# These make a measurement of id_age_days or pipe_ID_mm, but not of rate_id.
_MEASURE = re.compile(
    "age|amount|cm|days|diameter|freq|hours|inch|kg|km|minutes|mm|months|pct|rate|ratio|score|"
    "seconds|size|weeks|years"
)
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z0-9])(?=[A-Z])")
# What pandas and readr call a saved index.
_INDEX_NAME = re.compile(r"unnamed: 0(\.[0-9]+)*|__index_level_[0-9]+__|\.\.\.1", re.IGNORECASE)
# These may as well head a measurement, so the numbers must not repeat.
_COUNTER_NAME = re.compile(r"index|idx|level_0|row[ _]?(names?|num|number)", re.IGNORECASE)
_MONTH_NAME = re.compile(r"date|month|period|yyyymm|(^|_)ym$", re.IGNORECASE)
# The least and the greatest value of the pairs of digits after a year.
_DATE_PARTS = [(1, 12), (1, 31), (0, 24), (0, 59), (0, 60)]


def _names_an_id(name: str) -> bool:
    words = [word.lower() for word in _WORD_BREAK.split(name) if word]
    if not any(map(_ID_WORD.fullmatch, words)) or any(map(_QUANTITY.fullmatch, words)):
        return False
    return bool(_ID_WORD.fullmatch(words[-1])) or not any(map(_MEASURE.fullmatch, words))


def has_telling_name(name: str) -> bool:
    """Whether `kind_by_name` could find an id or an index under this name."""
    name = name.strip()
    has_id = "id" in name.lower() and _names_an_id(name)
    return has_id or bool(_INDEX_NAME.fullmatch(name) or _COUNTER_NAME.fullmatch(name))


def kind_by_name(name: str, values: Floats) -> str | None:
    """`ID` or `INDEX`, if a column's name says so and its first numbers do not say otherwise."""
    name = name.strip()
    if _INDEX_NAME.fullmatch(name):
        return INDEX
    if (values != np.rint(values)).any():
        return None
    if _COUNTER_NAME.fullmatch(name):
        return INDEX if 0 < len(np.unique(values)) == len(values) else None
    return ID if _names_an_id(name) else None


def are_dates(name: str, values: Floats) -> bool:
    """Whether all these numbers are dates as in 20240130, with or without a time after them.

    Months, as in 202401, are like many a price, so they need a name that says what they are.
    """
    if not len(values) or not 18e4 < values[0] < 22e12 or (values != np.rint(values)).any():
        return False
    pairs = (len(str(int(values[0]))) - 4) // 2
    if pairs == 1 and not _MONTH_NAME.search(name):
        return False
    rest = values
    for least, greatest in reversed(_DATE_PARTS[:pairs]):
        rest, part = np.divmod(rest, 100)
        if part.min() < least or part.max() > greatest:
            return False
    return bool(rest.min() >= 1800 and rest.max() < 2200)


def fit_a_flag(values: Floats) -> bool:
    """Whether a flag could hold all these numbers: 0 and 1, or -1 and 1. NaN is a gap."""
    others = values[(values != 1) & ~np.isnan(values)]
    return bool((others == 0).all() or (others == -1).all())
