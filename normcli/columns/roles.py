"""The roles that a column can have, and which one its name and its numbers point to.

The last word of a name says what a column is, and the words before it say whose: `user_id` is an
id, and `id_count` is a count. Where the evidence is weak the column is a measurement, since
leaving one unscaled is the worse fault.
"""

import re
from functools import lru_cache
from typing import Literal

import numpy as np

from normcli.arrays import Floats

Role = Literal["measurement", "flag", "class", "category", "id", "time", "vector", "other"]

# Why a column is not scaled, in words that follow "left alone as".
ID, INDEX, CODE = "an id", "a row index", "a code"
DATE, EPOCH = "a date", "a time"
FLAG, CLASSES, BOOLEAN = "a flag", "a class label", "true or false"
CATEGORY, TEXT, MIXED, EMPTY = "a declared category", "text", "numbers among text", "empty"
LIST, OTHER_TYPE = "a list", "a type that holds no measurements"
FOLDER = "the name of a folder"
KEY, WEIGHTS, LEFT_OUT = "a group key", "the weights", "the options ask"
FIXED, UNKNOWN = "one value in the chosen rows", "unknown to the recipe"
ENCODED = "a category that is encoded"
OF_CATEGORIES = (TEXT, CATEGORY, CODE)
BY_OPTIONS = (KEY, WEIGHTS, LEFT_OUT, FIXED)
_ROLE_OF_REASON: dict[str, Role] = {
    ID: "id", INDEX: "id", DATE: "time", EPOCH: "time", FLAG: "flag", BOOLEAN: "flag",
    CLASSES: "class", CODE: "category", CATEGORY: "category", TEXT: "category", KEY: "category",
    FOLDER: "category", ENCODED: "category", LIST: "vector",
}  # fmt: skip

MOST_CLASSES = 20  # of a target, which may as well be a count

_WORD = re.compile(r"#|[A-Z]+s?(?![a-z])|[A-Z]?[^\W\d_A-Z]+")
_QUANTITY = re.compile(
    "avg|count|cnt|duration|elapsed|latency|len|length|lines|mean|n|num|nunique|of|per|since|sum|"
    "total"
)
_MEASURE = re.compile(
    "age|amount|cm|days|diameter|freq|hours|inch|kg|km|minutes|mm|months|pct|rate|ratio|score|"
    "seconds|size|weeks|years"
)
# Ids are coined freely, as in childid, but the English words that end in "id" are few.
_WORD_IN_ID = re.compile(
    r".*([au]id|[^e]oid|[an]cid|bid|(va|so|al)lid|[abdg]rid|[aeiu]pid|(hu|ti|ra)mid|[aio]vid|igid|ndid|chid)"
    r"|(n|num|s|eye)?[kl]id|a?mid|aphid"
)
_ID_WORD = re.compile(r"(u|uu|gu)?id|pk")
_CODE_WORD = re.compile(r".*code|cd|zip|postal|fips|isbn|ssn|sku|ean|upc")
# These end the name of a measurement too, such as heat_index, so the numbers must count up.
_COUNTER_WORD = re.compile(r"index|idx|key|number|nbr|no|nr")
_KIND_WORD = re.compile(
    r"type|kind|status|category|class|group|region|state|season|quarter|month|weekday|hour|year"
)
_CLASS_WORD = re.compile(r"labels?|class")
_TARGET_WORD = re.compile(r"target|outcome")
_EPOCH_WORD = re.compile(r"date|(date|unix)?time|(time)?stamp|ts|epoch|unix\w*|at|created|updated")
_MONTH_NAME = re.compile(r"date|month|period|yyyymm|(^|_)ym$", re.IGNORECASE)
# What pandas and readr call a saved index.
_INDEX_NAME = re.compile(r"unnamed: 0(\.[0-9]+)*|__index_level_[0-9]+__|\.\.\.1", re.IGNORECASE)
_ROW_NAME = re.compile(r"index|idx|level_0|row[ _]?(names?|num|number)", re.IGNORECASE)
# The least and the greatest value of the pairs of digits after a year.
_DATE_PARTS = [(1, 12), (1, 31), (0, 24), (0, 59), (0, 60)]
_TELLING_WORD = re.compile(
    "|".join(
        ["#|.*id|pk"]
        + [w.pattern for w in (_CODE_WORD, _COUNTER_WORD, _CLASS_WORD, _TARGET_WORD, _EPOCH_WORD)]
    )
)


def role_of(reason: str | None) -> Role:
    """The role of a column that is left alone for this reason, or (None) of one that is not."""
    return "measurement" if reason is None else _ROLE_OF_REASON.get(reason, "other")


def words_of(name: str) -> list[str]:
    """The words of a name in lower case, without digits and marks: `userID_2` gives user and id."""
    return [word.lower() for word in _WORD.findall(name)]


def has_telling_name(name: str) -> bool:
    """Whether a name could make anything but a measurement of a column of floats."""
    return _is_telling(name.strip().rstrip("0123456789") or name) or bool(
        _INDEX_NAME.fullmatch(name.strip())
    )


@lru_cache(1024)  # the names of a wide table mostly differ only in a last number
def _is_telling(name: str) -> bool:
    if name.lower() == "level_" or _ROW_NAME.fullmatch(name) or _MONTH_NAME.search(name):
        return True
    return any(map(_TELLING_WORD.fullmatch, words_of(name)))


def non_measurement(name: str, values: Floats) -> str | None:
    """The id, index, code or time that a column's name and first numbers show it to be, if any."""
    name = name.strip()
    if _INDEX_NAME.fullmatch(name):
        return INDEX
    if are_dates(name, values):
        return DATE
    if not has_telling_name(name):
        return None
    is_whole = bool((values == np.rint(values)).all())
    if _ROW_NAME.fullmatch(name) and is_whole and 0 < len(np.unique(values)) == len(values):
        return INDEX
    words = words_of(name)
    if not words or _names_a_quantity(words):
        return None
    if any(map(_EPOCH_WORD.fullmatch, words)) and _are_epoch_times(values):
        return EPOCH
    if not is_whole:
        return None
    if _names_an_id(words) or (_COUNTER_WORD.fullmatch(words[-1]) and _count_up(values)):
        return ID
    return CODE if _CODE_WORD.fullmatch(words[-1]) else None


def _names_a_quantity(words: list[str]) -> bool:
    """Whether a name is one such as id_count, n_id or visits_per_user_id, but not n_node_id."""
    if _ID_WORD.fullmatch(words[-1]) and not {"of", "per", "since"}.intersection(words):
        words = words[-2:]
    return any(map(_QUANTITY.fullmatch, words))


def names_an_id(name: str) -> bool:
    """Whether a column's name is that of an id, whatever it holds."""
    words = words_of(name)
    return bool(words) and not _names_a_quantity(words) and _names_an_id(words)


def _names_an_id(words: list[str]) -> bool:
    last = words[-1]
    if last == "#" or _ID_WORD.fullmatch(last):
        return True
    if last.endswith("id") and not _WORD_IN_ID.fullmatch(last):
        return True
    # id_customer is an id, and pipe_ID_mm is not.
    return any(map(_ID_WORD.fullmatch, words)) and not any(map(_MEASURE.fullmatch, words))


def _count_up(values: Floats) -> bool:
    """Whether whole numbers number rows or runs of rows, in order or shuffled."""
    if len(values) < 3:
        return False
    steps = np.diff(values)
    if ((steps == 0) | (steps == 1)).all():
        return True
    if values.min() not in (0, 1) or values.max() <= MOST_CLASSES:
        return False
    counts = np.unique(values, return_counts=True)[1]
    is_dense = len(counts) > 0.7 * values.max()
    is_flat = counts.std() <= 1.5 * np.sqrt(counts.mean())
    return bool((steps == 1).mean() >= 0.8 or (is_dense and is_flat and counts.min() > 1))


def _are_epoch_times(values: Floats) -> bool:
    """Whether these are seconds since 1970, or finer units, in the years from 1980 to 2096."""
    if not len(values):
        return False
    low, high = values.min(), values.max()
    return any(3e8 * unit < low and high < 4e9 * unit for unit in (1, 1e3, 1e6, 1e9))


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


def most_classes(name: str, is_target: bool) -> float:
    """How many whole numbers a column may have and be a class label. For most names it is 0."""
    words = words_of(name) or [""]
    if not any(map(_QUANTITY.fullmatch, words)):
        if _CLASS_WORD.fullmatch(words[-1]):
            return np.inf
        if _TARGET_WORD.fullmatch(words[-1]):
            return MOST_CLASSES
    return MOST_CLASSES if is_target else 0


def are_classes(name: str, is_target: bool, levels: float, count: float) -> bool:
    """Whether `count` whole numbers, of which `levels` differ, are few enough and recur."""
    return 0 < levels <= min(most_classes(name, is_target), count / 2)


def may_be_codes(name: str, levels: float, low: float, high: float) -> bool:
    """Whether so many whole numbers in this range could stand for categories as well as count."""
    words = words_of(name) or [""]
    if any(map(_QUANTITY.fullmatch, words)) or any(map(_MEASURE.fullmatch, words)):
        return False
    if _KIND_WORD.fullmatch(words[-1]):
        return levels <= 100 and high < 2200
    if words[-1] in ("key", "nbr", "no", "nr") and len(words) > 1:
        return True
    if words[-1] in ("index", "idx") and low == 0:
        return True
    return levels <= 5 and low >= -1 and high <= 7
