"""Any method, on values that are first held between two of their percentiles."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from normcli.arrays import Floats, Indices
from normcli.options import MethodSettings
from normcli.scaling.methods.method import (
    Fitting,
    Method,
    MomentsAfter,
    Need,
    Quantiles,
    resolve_needs,
)
from normcli.scaling.steps.primitives import Step, Winsorize
from normcli.scaling.summaries.moments import Moments


@dataclass(frozen=True)
class Winsorized(Method):
    """Winsorizing, and then a method whose statistics are those of the held values."""

    method: Method
    percentiles: tuple[float, float]

    def fit(self, moments: Moments, settings: MethodSettings) -> Fitting:
        ends, first = [end / 100 for end in self.percentiles], self.method.first_need(settings)
        # Asking for the method's own quantiles at once usually saves a pass.
        early = list(first.levels) if isinstance(first, Quantiles) and not first.of else []
        low, high, *known = yield Quantiles([*ends, *early])
        step = usable = Winsorize.model_construct(low=low, high=high)
        if (floor := self.method.floor) is not None:
            # Limits outside the method's domain are refused later, where the column has a name.
            low, high = (np.where(low > floor, end, floor + 1) for end in (low, high))
            usable = Winsorize.model_construct(low=low, high=high)

        def hold(x: Floats, series: Indices) -> Floats:
            return np.clip(x, low[series], high[series])

        def answer(need: Need) -> Generator[Need, Any, Any]:
            if isinstance(need, MomentsAfter):
                return (yield MomentsAfter([usable, *need.steps]))
            if not isinstance(need, Quantiles):
                sample = yield need
                return sample._replace(values=hold(sample.values, np.arange(len(low))[:, None]))
            if need == first and early and _untouched(early, ends, moments):
                return known
            then = need.of or (lambda x, _: x)
            return (yield Quantiles(need.levels, lambda x, series: then(hold(x, series), series)))

        held = yield MomentsAfter([usable])
        return [step, *(yield from resolve_needs(self.method.fit(held, settings), answer))]

    def for_constant(self) -> Method:
        return replace(self, method=self.method.for_constant())

    def for_merging(self, reshapings: Sequence[list[Step]]) -> Method | None:
        return None


def _untouched(levels: Sequence[float], ends: Sequence[float], moments: Moments) -> bool:
    """Whether the two values beside each of these quantiles lie between the quantiles `ends`."""
    last = moments.weight - 1
    above = moments.whole_weights & (np.floor(min(levels) * last) >= ends[0] * last)
    return bool((above & (np.ceil(max(levels) * last) <= ends[1] * last)).all())
