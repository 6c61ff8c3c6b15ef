"""Running a method on many columns, groups or batches, and holding the steps that it gives."""

from collections.abc import Callable, Generator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from normcli.arrays import Indices
from normcli.options import AfterMethod, MethodSettings
from normcli.scaling.methods.method import Method, MomentsAfter, Need, SortedSample, resolve_needs
from normcli.scaling.steps.on_numpy import evaluate
from normcli.scaling.steps.primitives import (
    Affine,
    Clip,
    Linear,
    Range,
    Squash,
    Step,
    Winsorize,
    join,
)
from normcli.scaling.summaries.moments import Moments

T = TypeVar("T")


class Fits(NamedTuple):
    """What one method made of many series. Every array has an entry for each."""

    series: Indices  # their numbers, rising
    moments: Moments  # those that it was given
    steps: list[Step]
    no_spread: NDArray[np.bool_]  # where the method's spread was 0, though the values differ
    reshaped: Moments | None  # the moments after all its steps that bend, if it asked for them
    needs: tuple[type[Need], ...]  # the kinds of thing that it asked for

    @property
    def from_sample(self) -> bool:
        return SortedSample in self.needs

    def of(self, series: Any) -> "Fits":
        """Those of some series. A single number gives steps with plain numbers."""
        return self.take(self.series.searchsorted(series), series)

    def take(self, at: Any, series: Any, checked: bool = True) -> "Fits":
        """The entries in these places, as the fits of `series`."""
        steps = [step.take(at, checked) for step in self.steps]
        reshaped = self.reshaped and self.reshaped[at]
        return Fits(series, self.moments[at], steps, self.no_spread[at], reshaped, self.needs)

    @classmethod
    def joined(cls, fits: Sequence["Fits"]) -> "Fits":
        """The fits of one method on different series, as one."""
        series = np.concatenate([one.series for one in fits])
        reshaped = [one.reshaped.data for one in fits if one.reshaped]
        return cls(
            series,
            Moments(np.hstack([one.moments.data for one in fits])),
            join([one.steps for one in fits]),
            np.concatenate([one.no_spread for one in fits]),
            Moments(np.hstack(reshaped)) if reshaped else None,
            fits[0].needs,
        ).take(series.argsort(), np.sort(series), checked=False)

    def numbered(self, numbers: Indices) -> "Fits":
        return self._replace(series=numbers[self.series])


def run_method(
    method: Method,
    series: Indices,
    moments: Moments,
    settings: MethodSettings,
    answer: Callable[[Need], Generator[T, Any, Any]],
) -> Generator[T, Any, Fits]:
    """Fit some series, whose `moments` these are. What `answer` yields is passed on, and back."""
    needs: list[type[Need]] = []
    bent: dict[int, Moments] = {}  # by the number of steps that they come after

    def noting(need: Need) -> Generator[T, Any, Any]:
        reply = yield from answer(need)
        needs.append(type(need))
        if isinstance(need, MomentsAfter):
            bent[len(need.steps)] = reply
        return reply

    with np.errstate(over="ignore"):
        fitting = method.fit(moments, settings)
    steps = yield from resolve_needs(fitting, noting)
    # The one policy for a spread of 0: keep the centring, and divide by 1.
    flat = np.zeros(len(series), bool)
    for at, step in enumerate(steps):
        if isinstance(step, Affine):
            flat |= step.scale == 0
            update = {"scale": step.scale + (step.scale == 0)}
            if not settings.center:  # what a curve has made of 0 is taken off again
                curve = [one for one in steps[:at] if not isinstance(one, Winsorize)]
                update["center"] = evaluate(curve, np.zeros(len(series)))
            steps[at] = step.model_copy(update=update)
    reshaped = bent.get(sum(step.bends for step in steps))
    return Fits(series, moments, steps, flat & ~moments.constant, reshaped, tuple(needs))


def followed_by(
    steps: list[Step], after: AfterMethod, raw: Moments, clips_to_range: bool = False
) -> list[Step]:
    """A method's steps, and then the clip, gamma and beta, and squash that were asked for."""
    steps = list(steps)
    if after.clip:
        curve, ends = steps, (raw.low, raw.high)
        if clips_to_range:
            curve = [step for step in steps if isinstance(step, Range)]
            ends = np.zeros_like(raw.low), np.ones_like(raw.low)
        steps.append(Clip(low=evaluate(curve, ends[0]), high=evaluate(curve, ends[1])))
    if (after.gamma, after.beta) != (1, 0):
        gamma, beta = (np.full_like(raw.low, value) for value in (after.gamma, after.beta))
        steps.append(Linear(gamma=gamma, beta=beta))
    if after.squash:
        steps.append(Squash(kind=after.squash))
    return steps


def finished(run: Generator[Any, Any, T]) -> T:
    """The result of a run that needs no pass over the data."""
    try:
        next(run)
    except StopIteration as end:
        result: T = end.value
        return result
    raise AssertionError("a pass was asked for")
