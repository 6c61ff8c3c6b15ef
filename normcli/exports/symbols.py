"""Values that record the arithmetic done on them, for an exporter to write out."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

from normcli.stats.model import Column, StatsFile
from normcli.steps.arithmetic import Arithmetic, Value
from normcli.steps.primitives import Affine, run
from normcli.tables.numbers import PLAIN, NumberStyle, placeholders


def _operator(sign: str, reflected: bool = False) -> Callable[["Symbol", Any], Any]:
    def method(self: "Symbol", other: Any) -> Any:
        return self.on.binary(sign, *((other, self) if reflected else (self, other)))

    return method


class Symbol:
    def __init__(self, text: str, on: "Symbolic") -> None:
        self.text, self.on = text, on

    __add__, __radd__ = _operator("+"), _operator("+", True)
    __sub__, __rsub__ = _operator("-"), _operator("-", True)
    __mul__, __rmul__ = _operator("*"), _operator("*", True)
    __lt__, __le__, __eq__ = _operator("<"), _operator("<="), _operator("=")
    __gt__, __ge__ = _operator(">"), _operator(">=")


class Symbolic(Arithmetic):
    @abstractmethod
    def binary(self, sign: str, a: Value, b: Value) -> Symbol: ...

    def divide(self, a: Value, b: Value) -> Value:
        return self.binary("/", a, b)

    def scale(self, x: Symbol, column: Column, markers: list[float], inverse: bool) -> Value:
        for marker in markers if column.steps and not inverse else []:
            x = self.where(self.keep(x) == marker, self.undefined, self.keep(x))
        y = run(column.chain, x, self, inverse)
        if all(isinstance(step, Affine) for step in column.chain):
            return y
        # Powers and exponentials overflow on values of ordinary size, which `apply` refuses.
        y = self.keep(y)
        unbounded = self.where(self.call("abs", x) == math.inf, y, self.undefined)
        return self.where(self.call("abs", y) == math.inf, unbounded, y)


def missing_markers(stats: StatsFile) -> list[float]:
    reading = stats.reading
    style = NumberStyle(reading.decimal, reading.thousands) if reading.decimal else PLAIN
    return placeholders(reading.na, style).drop_nans().to_list()
