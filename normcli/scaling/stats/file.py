"""Reading and writing the stats file."""

import json
from collections.abc import Callable
from contextlib import suppress
from io import BytesIO
from itertools import repeat
from typing import Any

import numpy as np
from pydantic import ValidationError
from pydantic_core import to_json

from normcli.errors import DataError, option
from normcli.limits import SIZES, Sizes
from normcli.options import AfterMethod, BeforeMethod
from normcli.scaling.stats.model import FORMAT, VERSION, Column, Distribution, StatsFile
from normcli.scaling.steps.fields import first_fault
from normcli.scaling.steps.primitives import Interpolate, Step
from normcli.storage.os_errors import os_errors_as_data_errors
from normcli.storage.sources import Source

_TOO_LARGE = f"over the limit of {Sizes.stats_file_bytes >> 20} MB for a stats file"
_REFUSAL = f"the statistics are {_TOO_LARGE}; use fewer groups, columns or {option('knots')}"
# Keys that are left out while they say nothing.
_USUAL: dict[str, Any] = {
    "numeric": True, "auto": None, "after": vars(AfterMethod()), "before": vars(BeforeMethod()),
    "sampled": False, "approximate": False, "reshaped": None, "groups": None, "separator": None,
    "target": False, "indicator": None, "together": [], "excluded": [], "doubtful_points": False,
    "imported": None, "units": {}, "flags": {}, "ignore": [], "left_alone": {}, "where": [],
    "first": None, "asked": None, "center": True, "outputs": None,
}  # fmt: skip
_NESTED = (dict, list, tuple)


class KnotBudget:
    """Counts the bytes of quantile maps as they are made, to refuse an oversized fit early."""

    def __init__(self, stored: bool) -> None:
        self._left = SIZES.stats_file_bytes if stored else np.inf

    def spend(self, steps: list[Step]) -> None:
        """`steps` are those of many series."""
        for step in steps:
            for x, y in zip(step.x, step.y) if isinstance(step, Interpolate) else []:
                self._left -= len(to_json([x.tolist(), y.tolist()]))
                if self._left < 0:
                    raise DataError(_REFUSAL)


def to_bytes(stats: StatsFile) -> bytes:
    """The content of a stats file. One that would be too large to read is refused."""
    if len(data := serialized(stats)) > SIZES.stats_file_bytes:
        raise DataError(_REFUSAL)
    return data


def serialized(stats: StatsFile) -> bytes:
    """The statistics as JSON of any size, which `from_bytes` reads."""
    document = _without_usual(stats.model_dump(exclude={"columns": {"__all__"}}))
    document |= {"columns": stats.columns, "reading": _without_usual(document["reading"])}
    _without_usual(document["options"])
    if stats.imported:  # what is not known is left out
        del document["rows"], document["options"]

    def entry(column: Column) -> dict[str, Any]:
        dumped = _without_usual(column.model_dump(exclude={"summary"} if stats.imported else None))
        return (
            dumped | {"groups": _without_usual(dumped["groups"])} if "groups" in dumped else dumped
        )

    text = BytesIO()
    _write(document, b"\n", text.write, entry)
    text.write(b"\n")
    return text.getvalue()


def _without_usual(part: dict[str, Any]) -> dict[str, Any]:
    for key in _USUAL.keys() & part.keys():
        if part[key] == _USUAL[key]:
            del part[key]
    return part


def _write(
    value: Any, newline: bytes, write: Callable[[bytes], Any], entry: Callable[[Column], Any]
) -> None:
    """Indented JSON, in which a mend, or a list of numbers or words, stays on one line.

    A column becomes its `entry` only when its turn comes, which keeps a wide table's memory low.
    """
    inner, is_dict = newline + b"  ", isinstance(value, dict)
    opening = b"{" if is_dict else b"["
    for key, item in value.items() if is_dict else zip(repeat(None), value):
        write(opening + inner + (b"" if key is None else to_json(key) + b": "))
        kind, opening = type(item), b","
        if kind is np.ndarray:
            write(to_json(item.tolist()))
        elif kind is Column:
            _write(entry(item), inner, write, entry)
        elif kind in _NESTED and item and _takes_lines(key, item):
            _write(item, inner, write, entry)
        else:
            write(to_json(item))
    write(newline + (b"}" if is_dict else b"]"))


def _takes_lines(key: str | None, item: Any) -> bool:
    return key != "mend" if type(item) is dict else not isinstance(item[0], str | float | int)


def _compacted(entry: dict[str, Any]) -> Any:
    """A percentile table or a column as soon as it is parsed, since plain JSON takes more room."""
    if "below" in entry or "steps" in entry:
        with suppress(ValueError):  # validation of the whole will say what is wrong, and where
            return Distribution.from_json(entry) if "below" in entry else Column(**entry)
    return entry


def from_bytes(data: bytes | bytearray, label: str) -> StatsFile:
    try:
        document = json.loads(data, object_hook=_compacted)
    except (ValueError, RecursionError) as error:
        raise DataError(
            f"{label}: not a stats file, or a damaged one ({error}); fit again"
        ) from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DataError(f"{label}: not a normcli stats file; make one with normcli fit")
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise DataError(f"{label}: damaged stats file (it has no valid version); fit again")
    if version > VERSION:
        raise DataError(
            f"{label}: stats version {version} is newer than this normcli, which reads up to "
            f"{VERSION}; upgrade normcli"
        )
    try:
        return StatsFile.model_validate(document)
    except ValidationError as error:
        raise DataError(f"{label}: damaged stats file ({first_fault(error)}); fit again") from None


def read_stats(source: Source) -> StatsFile:
    return from_bytes(read_bytes(source), source.label)


def read_bytes(source: Source) -> bytearray:
    """All of a file that is no larger than a stats file may be."""
    size, data = source.size or 0, bytearray()
    with source.open() as file, os_errors_as_data_errors(source.label):
        while max(size, len(data)) <= SIZES.stats_file_bytes and (more := file.read(1 << 22)):
            data += more
    if max(size, len(data)) > SIZES.stats_file_bytes:
        raise DataError(f"{source.label}: {_TOO_LARGE}")
    return data
