"""Reading and writing the stats file."""

import json
from contextlib import suppress
from typing import Any

import numpy as np
from pydantic import ValidationError
from pydantic_core import to_json

from normcli.errors import DataError, option
from normcli.limits import LARGEST_STATS_FILE
from normcli.options import After, Before
from normcli.stats.model import FORMAT, VERSION, Distribution, StatsFile
from normcli.steps.fields import first_fault
from normcli.steps.primitives import Interpolate, Step
from normcli.storage.sources import Source, naming
from normcli.threads import collector_paused

_TOO_LARGE = f"over the limit of {LARGEST_STATS_FILE >> 20} MB for a stats file"
_REFUSAL = f"the statistics are {_TOO_LARGE}; use fewer groups, columns or {option('knots')}"
# Keys that are left out while they say nothing.
_USUAL: dict[str, Any] = {
    "numeric": True, "auto": None, "after": vars(After()), "sampled": False,
    "approximate": False, "reshaped": None, "groups": None, "separator": None,
    "target": False, "before": vars(Before()), "indicator": None, "together": [], "excluded": [],
    "doubtful_points": False, "imported": None, "units": {}, "flags": {},
}  # fmt: skip


class KnotBudget:
    """Counts the bytes of quantile maps as they are made, to refuse an oversized fit early."""

    def __init__(self, stored: bool) -> None:
        self._left = LARGEST_STATS_FILE if stored else np.inf

    def spend(self, steps: list[Step]) -> None:
        """`steps` are those of many series."""
        for step in steps:
            for x, y in zip(step.x, step.y) if isinstance(step, Interpolate) else []:
                self._left -= len(to_json([x.tolist(), y.tolist()]))
                if self._left < 0:
                    raise DataError(_REFUSAL)


@collector_paused()
def to_bytes(stats: StatsFile) -> bytes:
    document = stats.model_dump()
    columns = list(document["columns"].values())
    if stats.imported:  # what is not known is left out
        del document["rows"], document["options"]
        for column in columns:
            del column["summary"]
    for part in (
        document,
        document["reading"],
        *columns,
        *(c["groups"] for c in columns if c["groups"]),
    ):
        for key in [key for key in _USUAL if key in part and part[key] == _USUAL[key]]:
            del part[key]
    pieces: list[bytes] = []
    _write(document, b"\n", pieces)
    data = b"".join([*pieces, b"\n"])
    if len(data) > LARGEST_STATS_FILE:
        raise DataError(_REFUSAL)
    return data


def _write(value: Any, newline: bytes, pieces: list[bytes]) -> None:
    """Indented JSON, in which a list of numbers or words stays on one line."""
    inner, is_dict = newline + b"  ", isinstance(value, dict)
    opening, closing = (b"{", b"}") if is_dict else (b"[", b"]")
    for key, item in value.items() if is_dict else enumerate(value):
        start, kind = opening + inner + (to_json(key) + b": " if is_dict else b""), type(item)
        if (
            kind in (dict, list, tuple)
            and item
            and (kind is dict or not isinstance(item[0], str | float))
        ):
            pieces.append(start)
            _write(item, inner, pieces)
        else:
            pieces += start, to_json(item.tolist() if kind is np.ndarray else item)
        opening = b","
    pieces.append(newline + closing)


def _compacted(entry: dict[str, Any]) -> Any:
    """A percentile table as arrays as soon as it is parsed, since lists take ten times the room."""
    if "below" in entry:
        with suppress(ValueError):  # validation will say what is wrong, and where
            return Distribution.from_json(entry)
    return entry


@collector_paused()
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
    with source.open() as file, naming(source.label):
        while max(size, len(data)) <= LARGEST_STATS_FILE and (more := file.read(1 << 22)):
            data += more
    if max(size, len(data)) > LARGEST_STATS_FILE:
        raise DataError(f"{source.label}: {_TOO_LARGE}")
    return data
