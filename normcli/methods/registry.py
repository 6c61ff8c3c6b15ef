"""Every method, and how one becomes a column's steps."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from normcli.methods import linear, power, quantile
from normcli.methods.linear import Basis
from normcli.options import After, Settings
from normcli.steps.on_numpy import evaluate
from normcli.steps.primitives import Asinh, Clip, Linear, Log1p, Squash, Step
from normcli.summaries.moments import Floats, Moments


@dataclass(frozen=True)
class Method:
    scale: Callable[[Basis, Settings], list[Step]] | None = None
    reshape: Callable[[Floats, Settings], list[Step]] | None = None  # from the sorted sample
    learns: bool = False  # the reshaping depends on the sample
    quantiles: bool = False  # the scale needs exact quantiles
    floor: float | None = None  # values must lie above it
    bell: bool = False  # assumes, or aims at, a bell shape
    fragile: bool = False  # outliers decide its scale

    @property
    def one_pass(self) -> bool:
        return not (self.reshape or self.quantiles)

    @property
    def by_rank(self) -> bool:
        return self.learns and not self.scale


METHODS = {
    "standard": Method(linear.standard, bell=True, fragile=True),
    "minmax": Method(linear.minmax, fragile=True),
    "robust": Method(linear.robust, quantiles=True),
    "maxabs": Method(linear.maxabs, fragile=True),
    "l2": Method(linear.l2),
    "log": Method(linear.standard, lambda *_: [Log1p()], floor=-1.0, bell=True),
    "asinh": Method(linear.standard, lambda *_: [Asinh()], bell=True),
    "yeo-johnson": Method(linear.standard, power.yeo_johnson, learns=True, bell=True),
    "box-cox": Method(linear.standard, power.box_cox, learns=True, floor=0.0, bell=True),
    "quantile": Method(reshape=quantile.uniform, learns=True),
    "quantile-normal": Method(reshape=quantile.normal, learns=True, bell=True),
    "none": Method(),
}

ACTIVATIONS = {
    **dict.fromkeys(["sigmoid", "hard-sigmoid", "softmax"], "minmax"),
    **dict.fromkeys(["tanh", "softsign"], "robust"),
    **dict.fromkeys(
        ["elu", "exp", "gelu", "linear", "leaky-relu", "relu", "selu", "softplus", "swish"],
        "standard",
    ),
    "thresholded-relu": "standard",
}


def compile_steps(
    method: Method,
    reshaping: list[Step],
    raw: Moments,
    basis: Basis,
    settings: Settings,
    after: After,
) -> list[Step]:
    """For one column, or for all of its groups at once."""

    def each(value: float) -> Any:
        return np.full_like(raw.low, value)

    # A constant column has no shape to learn, and is only centred.
    scale = linear.standard if method.learns and not reshaping else method.scale
    with np.errstate(over="ignore"):
        steps = [
            *reshaping,
            *(scale(basis._replace(constant=raw.constant), settings) if scale else []),
        ]
    if after.clip:
        steps.append(Clip(low=evaluate(steps, raw.low), high=evaluate(steps, raw.high)))
    if (after.gamma, after.beta) != (1, 0):
        steps.append(Linear(gamma=each(after.gamma), beta=each(after.beta)))
    if after.squash:
        steps.append(Squash(kind=after.squash))
    return steps
