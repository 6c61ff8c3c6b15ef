"""The file in which `norm rolling` keeps each group's past. docs/time-series.md describes it."""

import json
import math
from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, PlainValidator, ValidationError, model_validator
from pydantic_core import to_json

from normcli.errors import DataError, printable, quoted
from normcli.jobs.norms.rolling.running import KINDS, LARGEST
from normcli.options.norms import RollingSettings
from normcli.scaling.blocks.extremes import ValueRange
from normcli.scaling.stats.model import Reading
from normcli.scaling.steps.fields import Model, check, first_fault
from normcli.storage.os_errors import os_errors_as_data_errors
from normcli.storage.output import open_output

FORMAT, VERSION = "normcli-rolling-state", 1


def _window(given: Any) -> Any:
    check(None, isinstance(given, list | np.ndarray), "expected a list of numbers")
    try:
        values = np.asarray(given, float)
    except (TypeError, OverflowError):
        raise ValueError("expected numbers") from None
    return check(values, values.ndim == 1 and not (abs(values) > LARGEST).any(), "bad numbers")


class Group(Model):
    """One group's past, by column: the `values` in its window, or else their `summaries`."""

    key: tuple[str, ...]
    time: list[str]  # of its last row, as it was written
    ties: Annotated[int, Field(ge=0, lt=2**53)] = 0  # the rows with that time, or 0 if unknown
    rows: Annotated[int, Field(gt=0, lt=2**53)]
    values: dict[str, Annotated[Any, PlainValidator(_window)]] = Field(default={})
    summaries: dict[str, dict[str, float]] = Field(default={})


class State(Model):
    format: str = FORMAT
    version: int = VERSION
    options: RollingSettings
    reading: Reading
    day_first: bool | None  # in dates like 01/02/2024, once one of them has shown it
    scaled: list[str]
    text: list[str]  # the columns that were left alone for what they held
    flags: dict[str, tuple[float, float]] = Field(default={})  # the flags among them, with values
    groups: list[Group]

    def range(self, column: str) -> ValueRange:
        """The range of a column's past. Where only moments are kept, three deviations stand in."""
        windows = [group.values[column] for group in self.groups if column in group.values]
        values = np.concatenate([[], *windows])
        values = values[~np.isnan(values)]
        found = ValueRange(values.min(initial=np.inf), values.max(initial=-np.inf), len(values))
        for summary in filter(None, (group.summaries.get(column) for group in self.groups)):
            if "low" not in summary:
                mean = summary["last"] - summary["lead"] / summary["weight"]
                reach = 3 * math.sqrt(summary["squares"] / summary["weight"])
                summary = summary | {"low": mean - reach, "high": mean + reach}
            found = found.merge(ValueRange(summary["low"], summary["high"], summary["count"]))
        return found

    @model_validator(mode="after")
    def _usable(self) -> Self:
        window, scaled = self.options.window, set(self.scaled)
        for group in self.groups:
            kept, other = (group.values, group.summaries)[:: 1 if window else -1]
            check(self, kept.keys() <= scaled and not other, "a group has other columns")
            lengths = {len(values) for values in group.values.values()}
            check(self, lengths <= {min(window or 0, group.rows)}, "a window has a wrong length")
            for name, summary in group.summaries.items():
                problem = f"no values can have the summary of {quoted(name)}"
                check(self, _is_possible(summary, group.rows, self.options), problem)
        shapes = {(len(group.key), len(group.time)) for group in self.groups}
        distinct = len({group.key for group in self.groups}) == len(self.groups)
        return check(self, distinct and len(shapes) <= 1, "bad keys or times")


def _is_possible(summary: dict[str, float], rows: int, options: RollingSettings) -> bool:
    """Whether the values in so many rows could give this summary."""
    if summary.keys() != set(KINDS[options.method].FIELDS):
        return False
    count = summary["count"]
    if not (0 < count <= rows and count.is_integer()):
        return False
    if options.method == "minmax":
        return -LARGEST <= summary["low"] <= summary["high"] <= LARGEST
    weight, last = summary["weight"], summary["last"]
    weighted_rightly = 0 < weight < math.inf if options.halflife else weight == count
    sums_in_range = abs(summary["lead"]) <= 4 * LARGEST * weight and abs(last) <= LARGEST
    return weighted_rightly and sums_in_range and 0 <= summary["squares"] < math.inf


def _compacted(entry: dict[str, Any]) -> dict[str, Any]:
    """A group's windows as arrays as soon as it is parsed, since lists take four times the room."""
    if isinstance(values := entry.get("values"), dict) and "rows" in entry:
        with suppress(ValueError):  # validation will say what is wrong, and where
            entry["values"] = {name: _window(window) for name, window in values.items()}
    return entry


def read_state(path: str) -> State | None:
    """The state, or None if there is no such file yet."""
    remedy = "restore it, or remove it and run the whole history again"
    with os_errors_as_data_errors(path):
        try:
            with open(path, "rb") as file:
                document = json.load(file, object_hook=_compacted)
        except FileNotFoundError:
            return None
        except (ValueError, RecursionError) as error:
            raise DataError(
                f"{path}: not a state file, or a damaged one ({error}); {remedy}"
            ) from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DataError(f"{path}: not a state file of norm rolling; name one, or a new file")
    if (version := document.get("version")) != VERSION:
        raise DataError(
            f"{path}: this normcli reads state version {VERSION}, not {printable(str(version))}; "
            "upgrade normcli"
        )
    try:
        return State.model_validate(document)
    except ValidationError as error:
        raise DataError(f"{path}: damaged state file ({first_fault(error)}); {remedy}") from None


def write_state(path: str, state: State, groups: Iterable[dict[str, Any]]) -> None:
    """Replace the file. The `groups` stand in for those of `state`, and take a line each."""
    head = state.model_dump(exclude={"groups"}) | {
        "reading": state.reading.model_dump(exclude_defaults=True)
    }
    with open_output(path) as output:
        output.write(to_json(head, indent=2).removesuffix(b"\n}") + b',\n  "groups": [')
        for at, group in enumerate(groups):
            output.write(b","[: at > 0] + b"\n    " + to_json(group, inf_nan_mode="null"))
        output.write(b"\n  ]\n}\n")
