"""Values that record the arithmetic done on them, for an exporter to write out."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from normcli.columns.lists import with_whole_lists
from normcli.columns.styles import PLAIN, marker_values
from normcli.errors import DataError, listed, option
from normcli.jobs.applying.predictions import for_predictions
from normcli.options.applying import Direction
from normcli.options.methods import UNSCALED
from normcli.scaling.stats.model import Column, StatsFile
from normcli.scaling.steps.arithmetic import Arithmetic, Value
from normcli.scaling.steps.primitives import Affine, run


def _operator(sign: str, reflected: bool = False) -> Callable[["Symbol", Any], Any]:
    def method(self: "Symbol", other: Any) -> Any:
        return self.on.binary(sign, *((other, self) if reflected else (self, other)))

    return method


class Symbol:
    """An SQL or C expression, or the name of an ONNX tensor, with Python's operators."""

    def __init__(self, text: str, on: "Symbolic") -> None:
        self.text, self.on = text, on

    __add__, __radd__ = _operator("+"), _operator("+", True)
    __sub__, __rsub__ = _operator("-"), _operator("-", True)
    __mul__, __rmul__ = _operator("*"), _operator("*", True)
    __lt__, __le__, __eq__ = _operator("<"), _operator("<="), _operator("=")
    __gt__, __ge__ = _operator(">"), _operator(">=")


class Signature(NamedTuple):
    """The columns that an export takes and gives, each with its position."""

    inputs: dict[str, int]
    outputs: dict[str, int]
    inverse: bool

    @classmethod
    def of(cls, stats: StatsFile, inverse: bool) -> Self:
        scaled = {name: at for at, name in enumerate(stats.output_names)}
        raw = [name for name in stats.numeric if name in scaled or not inverse]
        unscaled = {name: at for at, name in enumerate(raw)}
        return cls(scaled, unscaled, True) if inverse else cls(unscaled, scaled, False)


class Symbolic(Arithmetic):
    """Arithmetic that writes formulas down for another engine to compute."""

    @abstractmethod
    def binary(self, sign: str, a: Value, b: Value) -> Symbol: ...

    def divide(self, a: Value, b: Value) -> Value:
        return self.binary("/", a, b)

    def parameter(self, value: Any) -> Value:
        return float(value)

    def scale(
        self,
        cell: Callable[[str], Symbol],
        name: str,
        column: Column,
        markers: list[Value],
        signature: Signature,
    ) -> dict[str, Value]:
        """The outputs that come from a column, by name: its own, and any indicator.

        `cell` reads an input. A value equal to one of the markers is missing.
        """
        results, indicator = {}, column.indicator

        def value() -> Value:
            x = cell(name)
            for marker in markers:
                x = self.where(self.keep(x) == marker, self.undefined, self.keep(x))
            if signature.inverse and indicator in signature.inputs:
                x = self.where(cell(indicator) == 1.0, self.undefined, x)
            return self.keep(x)

        if name in signature.outputs and column.steps:
            results[name] = self._run(value(), column, signature.inverse)
        elif name in signature.outputs:
            results[name] = cell(name)
        if indicator in signature.outputs:
            x = value()
            results[indicator] = self.where(x == x, 0.0, 1.0)
        return results

    def _run(self, x: Symbol, column: Column, inverse: bool) -> Value:
        y = run(column.chain, x, self, inverse)
        if all(isinstance(step, Affine) for step in column.chain):
            return y
        # Powers and exponentials overflow on values of ordinary size, which `apply` refuses.
        y = self.keep(y)
        unbounded = self.where(self.call("abs", x) == math.inf, y, self.undefined)
        return self.where(self.call("abs", y) == math.inf, unbounded, y)


def exported(stats: StatsFile, direction: Direction) -> StatsFile:
    """The part of a stats file that an export holds: its features, or the given predictions."""
    if direction.as_:
        stats = for_predictions(stats, direction.as_)
    encoded = {name: one for name, one in stats.encoded.items() if not one.target}
    if not (stats.features or encoded):
        target = next(iter(stats.numeric | stats.encoded))
        raise DataError(
            "the stats file has no feature to export; to bring predictions back, pass "
            f"{option('inverse', True)} {option('as_', {'prediction': target})}"
        )
    untouched = Column(method=UNSCALED, steps=[], warnings=[])  # a position that was left out
    features = stats.features
    columns = {
        name: features.get(name, untouched) for name in with_whole_lists(features, stats.lists)
    }
    return stats.model_copy(update={"columns": columns, "together": [], "categories": encoded})


def refuse_groups(stats: StatsFile, language: str) -> None:
    """Fail on statistics by group, for an export whose input is numbers alone."""
    if stats.groups:
        raise DataError(
            f"statistics {option('by')} {listed(stats.by)} cannot be written as {language}: an "
            f"array of numbers holds no group keys; export to SQL, or fit without {option('by')}"
        )


def refuse_categories(stats: StatsFile, language: str) -> None:
    """Fail on encoded categories, for an export whose input is numbers alone."""
    if encoded := [name for name, category in stats.encoded.items() if not category.target]:
        raise DataError(
            f"the categories {listed(encoded)} cannot be written as {language}, which takes only "
            f"numbers; export to SQL, or fit without {option('categories')}"
        )


def missing_markers(stats: StatsFile, inverse: bool) -> list[float]:
    """The numbers that stand for a missing value. Scaled data has none."""
    if inverse:
        return []
    return marker_values(stats.reading.na, stats.reading.style or PLAIN)


def as_float32(number: float) -> float:
    """The nearest Float32, which is infinite beyond that type's range."""
    with np.errstate(over="ignore"):
        return float(np.float32(number))


def with_float32(markers: list[float]) -> list[float]:
    """The markers and their Float32 roundings, for an engine that sees only doubles.

    A rounding that could be real data is left out: 999999999 rounds to 1000000000.
    """
    rounded = [x for x in map(as_float32, markers) if not x.is_integer() or abs(x) > 2**53]
    return list(dict.fromkeys([*markers, *filter(math.isfinite, rounded)]))
