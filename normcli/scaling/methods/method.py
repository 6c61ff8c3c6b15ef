"""The base class of scaling methods, and the statistics that one may ask for.

A series is a column, one group of a column, or one batch of it. A method fits many series at
once: every statistic that it gets, and every parameter that it returns, has an entry for each.
"""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np

from normcli.arrays import Floats, Indices
from normcli.options import MethodSettings
from normcli.scaling.steps.primitives import Affine, Step
from normcli.scaling.summaries.moments import Moments

T = TypeVar("T")
# Takes a matrix of values, and the number of the series that each of its lines belongs to.
Transform = Callable[[Floats, Indices], Floats]


@dataclass(frozen=True)
class Quantiles:
    """Asks for exact quantiles, of the values or of a transform of them: an array per level."""

    levels: Sequence[float]
    of: Transform | None = None


@dataclass(frozen=True)
class SortedSample:
    """Asks for the sample, as `Sorted`: an ascending line for each series, and any weights."""


@dataclass(frozen=True)
class MomentsAfter:
    """Asks for the exact moments of the values once these steps have been applied."""

    steps: list[Step]


Need = Quantiles | SortedSample | MomentsAfter
Fitting = Generator[Need, Any, list[Step]] | list[Step]


@dataclass(frozen=True)  # equal to its copy, which comes back from a worker
class Method:
    """A way to scale. A subclass needs only `fit`, and a line in the registry."""

    floor: ClassVar[float | None] = None  # that of its first step: values must lie above it
    warns_of: ClassVar[tuple[str, ...]] = ("skewed",)  # the shapes that it handles badly
    settings: ClassVar[tuple[str, ...]] = ()  # those of `MethodSettings` that change its steps
    can_keep_zero: ClassVar[bool] = True  # when it is asked not to centre
    reads_twice: ClassVar[bool] = False  # always, so that parsed numbers are worth keeping
    clips_to_range: ClassVar[bool] = False  # a clip holds to its range, not to training's extremes

    @property
    def pooled(self) -> int:
        """How many columns it takes for one series."""
        return 1

    def fit(self, moments: Moments, settings: MethodSettings) -> Fitting:
        """The steps. To learn more than the moments, yield a need: its answer is sent back."""
        raise NotImplementedError

    def for_constant(self) -> "Method":
        """The method that serves in its place where a whole column has no spread."""
        return self

    def for_merging(self, reshapings: Sequence[list[Step]]) -> "Method | None":
        """The method that merges fits which began with these steps, or None if there is none."""
        return self

    def table_points(self, settings: MethodSettings) -> int:
        """How many percentiles the stats file must keep, beyond the usual, for a later merge."""
        return 0

    def first_need(self, settings: MethodSettings) -> Need | None:
        """What it will ask first, or None if the moments are enough."""
        fitting = self.fit(Moments.empty(1), settings)
        return None if isinstance(fitting, list) else next(fitting, None)


def resolve_needs(
    fitting: Fitting, answer: Callable[[Need], Generator[T, Any, Any]]
) -> Generator[T, Any, list[Step]]:
    """A fitting's steps, once `answer` has met its needs. What that yields is passed on."""
    reply = None
    while not isinstance(fitting, list):
        try:
            with np.errstate(over="ignore"):
                need = fitting.send(reply)
        except StopIteration as end:
            fitting = end.value
        else:
            reply = yield from answer(need)
    return fitting


def centred(center: Floats, spread: Floats) -> Step:
    """The step (x - center) / spread. A spread of 0 is allowed, and becomes a scale of 1."""
    return Affine.model_construct(center=center, scale=spread)
