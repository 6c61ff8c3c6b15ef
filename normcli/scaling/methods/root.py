"""A fixed root, for amounts and counts with a long tail."""

from collections.abc import Sequence

import numpy as np

from normcli.arrays import strip_slices
from normcli.options import MethodSettings
from normcli.scaling.methods.linear import Standard
from normcli.scaling.methods.method import Fitting, Method, SortedSample
from normcli.scaling.methods.reshaping import standardised_after
from normcli.scaling.steps.primitives import Root, Step, Taper, join
from normcli.scaling.summaries.moments import Moments
from normcli.scaling.summaries.weights import Sorted, paired

_SMALL_SHARE = 0.1


class TaperedRoot(Method):
    """A root that is measured from the column's own small values, standardised and tapered."""

    warns_of = ("skewed", "non-normal")
    settings = ("eps",)
    reads_twice = True

    def fit(self, moments: Moments, settings: MethodSettings) -> Fitting:
        sample = yield SortedSample()
        [root] = join([[root_for(sample.lines(s))] for s in strip_slices(*sample.values.shape)])
        return [*(yield from standardised_after(root, moments, settings)), Taper()]

    def for_constant(self) -> Method:
        return Standard()

    def for_merging(self, reshapings: Sequence[list[Step]]) -> Method | None:
        return None


def root_for(sample: Sorted) -> Root:
    """Each line's unit is the 10th percentile of its sizes that are not 0, or else 1."""
    nonzero = np.where(sample.values == 0, np.nan, abs(sample.values))
    sizes = Sorted.of(paired(nonzero, sample.weights))
    total = (~np.isnan(sizes.values) if sizes.weights is None else sizes.weights).sum(axis=1)
    units = sizes.at_ranks(_SMALL_SHARE * total[:, None])[:, 0]
    return Root.model_construct(unit=np.nan_to_num(units, nan=1.0))
