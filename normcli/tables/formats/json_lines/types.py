"""The Polars types that hold JSON values. Text holds whatever no other type does."""

from collections.abc import Iterable, Mapping
from itertools import chain, repeat
from types import NoneType
from typing import Any

import polars as pl

Types = dict[str, pl.DataType]

_MOST_FIELDS = 1000  # an object with more keys is a map, such as one from user ids
_DEEPEST = 20


def types_of(records: list[dict[str, Any]], depth: int = 0) -> Types:
    """The type of each key's values, in the order in which the keys first appear."""
    keys = dict.fromkeys(chain.from_iterable(records))
    if depth and len(keys) > _MOST_FIELDS:
        return {}
    return {key: _type_of(list(map(dict.get, records, repeat(key))), depth) for key in keys}


def _type_of(values: list[Any], depth: int) -> pl.DataType:
    kinds = set(map(type, values)) - {NoneType}
    if not kinds:
        return pl.Null()
    if kinds == {bool}:
        return pl.Boolean()
    if kinds == {int}:
        low, high = min(filter(None, values), default=0), max(filter(None, values), default=0)
        if low >= -(2**63) and high < 2**63:
            return pl.Int64()
        return pl.UInt64() if low >= 0 and high < 2**64 else pl.String()
    if kinds <= {int, float}:
        return pl.Float64()
    if kinds == {list} and depth < _DEEPEST:
        return pl.List(_type_of(list(chain.from_iterable(filter(None, values))), depth + 1))
    if kinds == {dict} and depth < _DEEPEST:
        fields = types_of(list(filter(None, values)), depth + 1)
        return pl.Struct(fields) if fields else pl.String()
    return pl.String()


def widened(known: Mapping[str, Any], more: Mapping[str, Any]) -> Types:
    """Types that hold the values of both."""
    return {**known} | {key: _wider(known.get(key, pl.Null()), one) for key, one in more.items()}


def _wider(first: Any, second: Any) -> pl.DataType:
    if first == second or second == pl.Null:
        return first  # type: ignore[no-any-return]
    if first == pl.Null:
        return second  # type: ignore[no-any-return]
    if first.is_numeric() and second.is_numeric():
        return pl.Float64() if first.is_float() or second.is_float() else pl.UInt64()
    if first == pl.List and second == pl.List:
        return pl.List(_wider(first.inner, second.inner))
    if first == pl.Struct and second == pl.Struct:
        fields = widened(first.to_schema(), second.to_schema())
        return pl.Struct(fields) if len(fields) <= _MOST_FIELDS else pl.String()
    return pl.String()


def has_untyped_list(dtypes: Iterable[Any]) -> bool:
    """Whether any holds a list that has only been seen empty, whose items Polars would drop."""
    return any(
        (dtype == pl.List and (dtype.inner == pl.Null or has_untyped_list([dtype.inner])))
        or (dtype == pl.Struct and has_untyped_list(dtype.to_schema().values()))
        for dtype in dtypes
    )
