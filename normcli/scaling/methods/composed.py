"""The methods that a column's options call for: one for its gaps, and one for its values."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from normcli.options import BeforeMethod, FillWith, MethodSettings
from normcli.scaling.methods.method import Fitting, Method, Quantiles
from normcli.scaling.methods.registry import method_named
from normcli.scaling.methods.winsorized import Winsorized
from normcli.scaling.steps.primitives import Fill
from normcli.scaling.summaries.moments import Moments


@dataclass(frozen=True)
class Filling(Method):
    """Missing values become the mean or the median of those present, or a given number."""

    value: FillWith

    def fit(self, moments: Moments, settings: MethodSettings) -> Fitting:
        values = moments.mean
        if self.value == "median":
            [values] = yield Quantiles([0.5])
        elif self.value != "mean":
            values = np.full_like(values, self.value)
        return [Fill.model_construct(value=values)]


@dataclass(frozen=True)
class Pooled(Method):
    """A method that is fitted on the values of several columns at once, and serves them all."""

    method: Method
    first: str  # the first column's name, which tells one set from another
    columns: int

    @property
    def pooled(self) -> int:
        return self.columns

    def fit(self, moments: Moments, settings: MethodSettings) -> Fitting:
        return self.method.fit(moments, settings)

    def for_constant(self) -> Method:
        return replace(self, method=self.method.for_constant())


@lru_cache(256)
def scaling_method(name: str, before: BeforeMethod) -> Method:
    """The named method, after any winsorizing."""
    method = method_named(name)
    return Winsorized(method, before.winsorize) if before.winsorize else method


def filling_method(before: BeforeMethod) -> Method | None:
    return None if before.fill is None else Filling(before.fill)
