"""Steps as Polars expressions, where null is both missing and undefined."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from normcli.steps.arithmetic import Arithmetic, Value
from normcli.steps.on_numpy import OnNumpy
from normcli.steps.primitives import Step

GROUP = "group"  # the column that holds each row's group number


class OnPolars(Arithmetic):
    """An expression cannot name a result, so the steps of a long formula are laid out in stages:
    `stages[n]` is one `with_columns`, and the scratch columns are left for a `select` to drop."""

    def __init__(self, column: str) -> None:
        self.column = column
        self.stages: list[pl.Expr] = []

    @property
    def undefined(self) -> Value:
        return pl.lit(None, pl.Float64)

    def keep(self, x: Value) -> Value:
        if x.meta.is_column():
            return x
        name = f"{self.column}.{len(self.stages)}"
        self.stages.append(x.alias(name))
        return pl.col(name)

    def parameter(self, value: Any) -> Value:
        if not np.ndim(value):
            return float(value)
        return self.keep(_through_numpy(pl.col(GROUP), lambda groups: value[groups.to_numpy()]))

    def divide(self, a: Value, b: Value) -> Value:
        # Polars multiplies by a scalar's reciprocal, except in a chunk of one row: 49 / 49 is
        # then not 1, and depends on the row's place. A divisor of full length divides truly.
        return a / (pl.col(self.column).is_null().cast(pl.Float64) + b)

    def where(self, condition: Value, then: Value, otherwise: Value) -> Value:
        return pl.when(condition).then(then).otherwise(otherwise)

    def call(self, name: str, x: Value) -> Value:
        return _as_in_fit(x, np.log) if name == "log" else getattr(x, name)()

    def log1p(self, x: Value) -> Value:
        return _as_in_fit(x, np.log1p)

    def expm1(self, x: Value) -> Value:
        return _as_in_fit(x, np.expm1)

    def asinh(self, x: Value) -> Value:
        return _as_in_fit(x, np.arcsinh)

    def sinh(self, x: Value) -> Value:
        return x.sinh()

    def tanh(self, x: Value) -> Value:
        return x.tanh()

    def probit(self, p: Value) -> Value:
        return _through_numpy(p, lambda shares: OnNumpy().probit(shares.to_numpy()))

    def normal_cdf(self, z: Value) -> Value:
        return _through_numpy(z, lambda scores: OnNumpy().normal_cdf(scores.to_numpy()))

    def interpolate(self, x: Value, xs: Any, ys: Any) -> Value:
        if not isinstance(xs, list):
            return _through_numpy(x, lambda cells: OnNumpy().interpolate(cells.to_numpy(), xs, ys))

        def by_group(pairs: pl.Series) -> Any:
            cells, groups = (field.to_numpy() for field in pairs.struct.unnest())
            return OnNumpy(groups).interpolate(cells, xs, ys)

        return _through_numpy(pl.struct(x.alias("x"), GROUP), by_group)


def _through_numpy(x: pl.Expr, function: Callable[[pl.Series], Any]) -> pl.Expr:
    """For what Polars lacks, or would gather the whole input for."""

    def apply(cells: pl.Series) -> pl.Series:
        with np.errstate(all="ignore"):
            return pl.Series(function(cells), dtype=pl.Float64, nan_to_null=True)

    return x.map_batches(apply, pl.Float64, is_elementwise=True)


def _as_in_fit(x: pl.Expr, function: np.ufunc) -> pl.Expr:
    """On some processors Polars' last bit differs from NumPy's, which the fit was made with."""
    return _through_numpy(x, lambda cells: function(cells.to_numpy()))


def stages(chains: Mapping[str, Sequence[Step]], inverse: bool) -> list[list[pl.Expr]]:
    """Lists of expressions for `with_columns`, which replace each column with its result."""
    result: list[list[pl.Expr]] = []
    for column, steps in chains.items():
        on = OnPolars(column)
        for step in reversed(steps) if inverse else steps:
            formula = step.inverse if inverse else step.forward
            on.stages.append(formula(pl.col(column), on).alias(column))
        result += [[] for _ in range(len(on.stages) - len(result))]
        for stage, expression in zip(result, on.stages):
            stage.append(expression)
    return result
