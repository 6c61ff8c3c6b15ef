"""Stops for a transform whose export would give other numbers than `apply` does."""

from collections.abc import Iterator

import numpy as np

from normcli.errors import MEND, Finding
from normcli.jobs.exports.symbols import as_float32
from normcli.options import Dtype
from normcli.scaling.stats.model import Column, StatsFile
from normcli.scaling.steps.primitives import Interpolate, Winsorize

_COARSEST_STEP = 0.1  # between Float32 values, in standard deviations


def precision_findings(stats: StatsFile, inverse: bool, dtype: Dtype) -> Iterator[Finding]:
    """A stop for each column that an engine with inputs of this type cannot scale right."""
    for name, column in stats.numeric.items():
        if not inverse and _jumps_after_rounding(column):
            message = (
                "imprecise (its quantile map jumps at tied values, and each engine rounds the step "
                "before the map in its own way); fit without that step, since it keeps the ranks"
            )
            yield Finding("imprecise", message, name, level="stop")
        mean, std = column.summary.mean, column.summary.std
        if dtype == "float32" and column.steps and mean and std:
            step = float(np.spacing(np.float32(as_float32(abs(mean)))))
            if step > _COARSEST_STEP * std:
                message = (
                    f"imprecise (Float32 rounds values near {mean:.3g} to steps of {step:g}, and "
                    f"their standard deviation is {std:.3g}); export with {MEND}"
                )
                yield Finding("imprecise", message, name, level="stop", mend={"dtype": "float64"})


def _jumps_after_rounding(column: Column) -> bool:
    """Whether a quantile map has a jump, and takes the result of a logarithm or the like."""
    is_rounded = False
    for step in column.steps:
        if isinstance(step, Interpolate) and is_rounded:
            is_narrow = np.diff(step.x) <= 1e-12 * np.ptp(step.x)
            if (np.diff(step.y)[is_narrow] > 1e-6).any():
                return True
        is_rounded |= step.bends and not isinstance(step, Interpolate | Winsorize)
    return False
