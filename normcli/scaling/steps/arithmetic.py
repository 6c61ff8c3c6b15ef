"""What a step may compute with. Each step is written once, for NumPy, Polars, SQL and ONNX."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

# An array or an expression. It has + - * with its own kind and with floats, and < <= > >= ==.
Value = Any

# Wichura's algorithm AS 241 (1988), highest power first: numerator, then denominator.
MIDDLE_REACH = 0.425
_MIDDLE = (
    (2509.0809287301226727, 33430.575583588128105, 67265.770927008700853, 45921.953931549871457,
     13731.693765509461125, 1971.5909503065514427, 133.14166789178437745, 3.387132872796366608),
    (5226.495278852854561, 28729.085735721942674, 39307.89580009271061, 21213.794301586595867,
     5394.1960214247511077, 687.1870074920579083, 42.313330701600911252, 1.0),
)  # fmt: skip
_TAILS = (
    (7.7454501427834140764e-4, 0.0227238449892691845833, 0.24178072517745061177,
     1.27045825245236838258, 3.64784832476320460504, 5.7694972214606914055,
     4.6303378461565452959, 1.42343711074968357734),
    (1.05075007164441684324e-9, 5.475938084995344946e-4, 0.0151986665636164571966,
     0.14810397642748007459, 0.68976733498510000455, 1.6763848301838038494,
     2.05319162663775882187, 1.0),
)  # fmt: skip


class Arithmetic(ABC):
    """The operations that formulas are written in. Each engine has a subclass.

    A comparison with a missing value is false. So that it stays missing, give `where` the
    constant as its first branch and the value as its second.
    """

    @property
    @abstractmethod
    def undefined(self) -> Value:
        """The result outside a step's domain."""

    @abstractmethod
    def parameter(self, value: Any) -> Value:
        """A step's parameter for each row, from a float or an array with one for each group."""

    @abstractmethod
    def divide(self, a: Value, b: Value) -> Value: ...

    @abstractmethod
    def where(self, condition: Value, then: Value, otherwise: Value) -> Value: ...

    @abstractmethod
    def call(self, name: str, x: Value) -> Value:
        """Apply the function with this name: abs, sqrt, log or exp."""

    @abstractmethod
    def interpolate(self, x: Value, xs: Any, ys: Any) -> Value:
        """Interpolate linearly between rising knots, and hold the end values beyond them.

        With groups, `xs` and `ys` are lists with an array of knots for each group.
        """

    def affine(self, x: Value, center: Value, scale: Value) -> Value:
        return self.divide(x - center, scale)

    def keep(self, x: Value) -> Value:
        """Name a result that is used more than once."""
        return x

    def negligible_as_zero(self, x: Value) -> Value:
        """The argument of a power series, with 0 for a value too small to change the sum.

        Only SQL needs to replace it: PostgreSQL raises an error when a product underflows.
        """
        return x

    def fill(self, x: Value, value: Value) -> Value:
        """The value where x is missing, and else x."""
        return self.where(x == x, x, value)

    def clip(self, x: Value, low: Value, high: Value) -> Value:
        return self.where(x < low, low, self.where(x > high, high, x))

    def only(self, allowed: Value, x: Value) -> Value:
        """The value where the condition holds, and undefined elsewhere."""
        return self.keep(self.where(allowed, x, self.undefined))

    def signed(self, x: Value, magnitude: Value) -> Value:
        """The magnitude with the sign of x."""
        return self.where(x < 0.0, -1.0, 1.0) * magnitude

    def _polynomial(self, x: Value, coefficients: Sequence[float]) -> Value:
        result = x * coefficients[0] + coefficients[1]
        for index, coefficient in enumerate(coefficients[2:], 2):
            result = (result if index % 12 else self.keep(result)) * x + coefficient
        return result

    # The rest serve targets that lack these functions, to a relative error of about 1e-13.

    def log1p(self, x: Value) -> Value:
        series = x * self._polynomial(self.negligible_as_zero(x), (0.2, -0.25, 1 / 3, -0.5, 1.0))
        return self.where(self.call("abs", x) < 1e-3, series, self.call("log", x + 1.0))

    def expm1(self, x: Value) -> Value:
        x = self.keep(x)
        series = x * self._polynomial(self.negligible_as_zero(x), (1 / 24, 1 / 6, 0.5, 1.0))
        return self.where(self.call("abs", x) < 1e-3, series, self.call("exp", x) - 1.0)

    def asinh(self, x: Value) -> Value:
        size = self.keep(self.call("abs", x))
        small = self.keep(self.where(size > 1e8, 1e8, size))
        excess = self.divide(small * small, self.call("sqrt", small * small + 1.0) + 1.0)
        rest = self.call("log", self.where(size > 1e8, size * 1e-8, 1.0))
        return self.signed(x, self.log1p(self.keep(small + excess)) + rest)

    def sinh(self, x: Value) -> Value:
        grown = self.keep(self.expm1(self.call("abs", x)))
        ratio = self.where(grown > 1e20, 1.0, self.divide(grown, grown + 1.0))  # not inf / inf
        return self.signed(x, (grown + ratio) * 0.5)

    def tanh(self, x: Value) -> Value:
        grown = self.keep(self.expm1(self.clip(x, -20.0, 20.0) * 2.0))
        return self.divide(grown, grown + 2.0)

    def probit(self, p: Value) -> Value:
        """The normal quantile function, for p from 1e-10 to 1 - 1e-10."""
        q = self.keep(p - 0.5)
        return self.where(self.call("abs", q) <= MIDDLE_REACH, self._middle(q), self._tails(p, q))

    def _middle(self, q: Value) -> Value:
        r = self.keep(0.180625 - q * q)
        return q * self.divide(*(self._polynomial(r, row) for row in _MIDDLE))

    def _tails(self, p: Value, q: Value) -> Value:
        beyond = self.where(q > 0.0, 1.0 - p, p)
        r = self.keep(self.call("sqrt", self.call("log", beyond) * -1.0) - 1.6)
        return self.signed(q, self.divide(*(self._polynomial(r, row) for row in _TAILS)))

    def normal_cdf(self, z: Value) -> Value:
        """The normal distribution function, for z from -5.3 to 5.3.

        It sums the series 1/2 + density(z) * (z + z^3/3 + z^5/15 + ...).
        """
        z = self.negligible_as_zero(z)
        square = self.keep(z * z)
        terms = [1 / math.prod(range(1, 2 * n + 2, 2)) for n in range(69, -1, -1)]
        density = self.call("exp", square * -0.5) * (2 * math.pi) ** -0.5
        return density * z * self._polynomial(square, terms) + 0.5
