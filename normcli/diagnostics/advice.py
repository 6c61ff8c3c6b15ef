"""The one rule behind `auto` and behind every method that a warning suggests.

A column gets Yeo-Johnson where it is skewed and a power lessens the skew, and else standard
scaling. Both take any new value.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from normcli.arrays import Floats
from normcli.diagnostics.missing_codes import likely_codes
from normcli.diagnostics.shape import Shape, for_each, skew_and_kurtosis
from normcli.methods.power import YeoJohnsonPower
from normcli.methods.registry import UNSCALED
from normcli.stats.model import Summary
from normcli.steps.on_numpy import evaluate
from normcli.summaries.moments import Moments
from normcli.summaries.percentiles import Percentiles

PLAIN, POWER = "standard", "yeo-johnson"
_MOST_LEFT = 0.8  # of the skew: a power that leaves more is not worth having


class Advice(NamedTuple):
    method: str
    reason: str


def advise(columns: Sequence[tuple[str, Summary, Moments | None]]) -> list[Advice]:
    """The method for each column, given its name, its summary and its groups' moments if any."""
    advice = [_without_a_trial(*column) for column in columns]
    tried = [at for at, found in enumerate(advice) if found.method == POWER]
    for at, skew in zip(tried, for_each(_skew_after_power, [columns[at][1].table for at in tried])):
        if not abs(skew) <= _MOST_LEFT * max(1, abs(columns[at][1].skew or 0)):
            advice[at] = Advice(PLAIN, "skewed, but a power would hardly lessen that")
    return advice


def _without_a_trial(name: str, summary: Summary, groups: Moments | None) -> Advice:
    if not summary.count:
        return Advice(UNSCALED, "no values")
    if summary.constant:
        return Advice(PLAIN, "constant")
    if likely_codes(summary):
        return Advice(PLAIN, "a code for a missing value hides its shape")
    if summary.percentiles and len(summary.percentiles.values) == 2:
        return Advice(PLAIN, "only two values, whose shape no method changes")
    shape = Shape.within(groups) if groups else Shape(summary.count, summary.skew or 0, 0, 0)
    where = " within its groups" * bool(groups)
    if shape.skewed:
        return Advice(POWER, f"skewed{where}, and a power lessens that")
    if abs(shape.skew) > 1 or not shape.count:
        return Advice(PLAIN, f"too few values{where} to be sure of a skew")
    return Advice(PLAIN, f"little skew{where}")


def _skew_after_power(tables: Percentiles) -> Floats:
    step = YeoJohnsonPower().most_likely(tables.values, tables.weights())
    bent = evaluate([step], tables.values, np.arange(len(tables.values))[:, None])
    return skew_and_kurtosis(replace(tables, values=bent))[:, 0]
