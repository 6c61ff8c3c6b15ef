"""Methods that bend the axis with a fixed function, and then standardise."""

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any

from normcli.options import MethodSettings
from normcli.scaling.methods.linear import standardised
from normcli.scaling.methods.method import Fitting, Method, MomentsAfter, Need
from normcli.scaling.steps.primitives import Asinh, Log1p, Step
from normcli.scaling.summaries.moments import Moments


def standardised_after(
    step: Step, moments: Moments, settings: MethodSettings
) -> Generator[Need, Any, list[Step]]:
    """The step, and then the one that brings its results to mean 0 and deviation 1."""
    reshaped = yield MomentsAfter([step])
    return [step, standardised(reshaped, moments, settings)]


@dataclass(frozen=True)
class Reshaping(Method):
    """A given step, standardised."""

    warns_of = ("skewed", "non-normal")
    settings = ("eps",)
    reads_twice = True
    step: Step = field(compare=False)

    def fit(self, moments: Moments, settings: MethodSettings) -> Fitting:
        return standardised_after(self.step, moments, settings)


@dataclass(frozen=True)
class Log(Reshaping):
    """log(1 + x), standardised."""

    floor = Log1p.floor
    step: Step = field(default_factory=Log1p, compare=False)


@dataclass(frozen=True)
class InverseSinh(Reshaping):
    """asinh(x), standardised."""

    step: Step = field(default_factory=Asinh, compare=False)
