"""The one rule behind `auto` and behind every method that a warning suggests.

A skewed column gets the first of Yeo-Johnson and asinh that lessens its skew and does it no harm,
as a trial on its percentiles shows. Any other gets standard scaling. All three take any new value.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from normcli.arrays import Floats, strip_slices
from normcli.options.methods import UNSCALED
from normcli.scaling.diagnostics.missing_codes import likely_codes
from normcli.scaling.diagnostics.shape import Shape, standardised
from normcli.scaling.methods.power import YeoJohnsonPower
from normcli.scaling.stats.model import Summary
from normcli.scaling.steps.on_numpy import evaluate
from normcli.scaling.summaries.moments import Moments
from normcli.scaling.summaries.percentiles import Percentiles
from normcli.threads import mapped

PLAIN, POWER, ASINH = "standard", "yeo-johnson", "asinh"
_MOST_LEFT = 0.8  # of the skew: a curve that leaves more is not worth having
_LEAST_STEP = 0.1  # in deviations, between an extreme and the point halfway to the median
_BELL_REACH = 5  # deviations
_PILE = 0.01  # the share of a column at one value, from which it may fill a group
# Places among the values of `_probes`.
_HALFWAY, _EXTREMES, _ENDS = slice(0, 2), slice(2, 4), slice(2, 6)


class Advice(NamedTuple):
    method: str
    reason: str


class _Trial(NamedTuple):
    """What a curve would do to a column."""

    lessens_skew: bool
    merges_values: bool
    throws_a_value_out: bool

    @property
    def passed(self) -> bool:
        return self.lessens_skew and not self.merges_values and not self.throws_a_value_out


def advise(columns: Sequence[tuple[Summary, Moments | None]]) -> list[Advice]:
    """The method for each column, given its summary and its groups' moments if any."""
    advice = [_without_a_trial(summary, groups) for summary, groups in columns]
    skewed = [at for at, found in enumerate(advice) if found.method == POWER]
    summaries = [columns[at][0] for at in skewed]
    longest = max((len(summary.table.values) for summary in summaries), default=1)
    strips = [summaries[some] for some in strip_slices(len(summaries), longest)]
    trials = (pair for strip in mapped(_try_curves, strips) for pair in strip)
    for at, (power, asinh) in zip(skewed, trials):
        summary, groups = columns[at]
        if groups and _has_a_piled_group(summary.table, groups):
            power = power._replace(merges_values=True)
        if not power.passed:
            advice[at] = _instead_of(power, asinh)
    return advice


def _without_a_trial(summary: Summary, groups: Moments | None) -> Advice:
    if not summary.count:
        return Advice(UNSCALED, "no values")
    if summary.constant:
        return Advice(PLAIN, "constant")
    if likely_codes(summary):
        return Advice(PLAIN, "a code for a missing value hides its shape")
    if summary.percentiles and len(summary.percentiles.values) == 2:
        return Advice(PLAIN, "only two values, whose shape no method changes")
    shape = (
        Shape.within(groups) if groups else Shape(summary.effective_count, summary.skew or 0, 0, 0)
    )
    where = " within its groups" * bool(groups)
    if shape.skewed:
        return Advice(POWER, f"skewed{where}, and a power lessens that")
    if abs(shape.skew) > 1 or not shape.count:
        return Advice(PLAIN, f"too few values{where} to be sure of a skew")
    return Advice(PLAIN, f"little skew{where}")


def _instead_of(power: _Trial, asinh: _Trial) -> Advice:
    """The advice for a skewed column whose power failed its trial."""
    if not power.lessens_skew:
        fault = "hardly lessen that"
    elif power.merges_values:
        fault = "merge its far values"
    else:
        fault = "throw a value far out"
    return Advice(ASINH if asinh.passed else PLAIN, f"skewed, but a power would {fault}")


def _has_a_piled_group(table: Percentiles, groups: Moments) -> bool:
    """Whether a group seems to be mostly the column's lowest or highest value, such as 0.

    Each group gets its own power, which would be strong there. Groups have no percentiles to try.
    """
    with np.errstate(all="ignore"):
        return any(
            ((edge == table.values[end]) & (abs(groups.mean - edge) < groups.std())).any()
            for end, edge in [(0, groups.low), (-1, groups.high)]
            if table.equal[end] > max(1, _PILE * table.size)
        )


@np.errstate(all="ignore")
def _try_curves(summaries: Sequence[Summary]) -> list[tuple[_Trial, _Trial]]:
    """The trials of the power and of asinh, for each of some columns."""
    tables = Percentiles.stacked([summary.table for summary in summaries])
    probes = np.array([_probes(summary) for summary in summaries])
    x = np.hstack([probes, tables.values])
    weights = np.hstack([np.zeros_like(probes), tables.weights()])
    mean, std, skew = np.array([(s.mean, s.std, s.skew) for s in summaries], float).T
    plain = probes / std[:, None] - (mean / std)[:, None]
    # Evening a column out must stretch its short tail, but not beyond what a bell has.
    ends = abs(plain[:, _ENDS])
    reach = np.maximum(ends, np.minimum(_BELL_REACH, ends.max(axis=1, keepdims=True)))

    def outer_steps(z: Floats) -> Floats:
        return abs(z[:, _EXTREMES] - z[:, _HALFWAY])

    def trials(bent: Floats) -> list[_Trial]:
        z = standardised(bent, weights)
        skew_after = (z * z * z * weights).sum(axis=1)
        lessens = abs(skew_after) <= _MOST_LEFT * np.maximum(1, abs(skew))
        merges = (outer_steps(z) < np.minimum(_LEAST_STEP, outer_steps(plain) / 2)).any(axis=1)
        throws = (abs(z[:, _ENDS]) > reach).any(axis=1)
        return [_Trial(*effects) for effects in np.column_stack([lessens, merges, throws]).tolist()]

    power = YeoJohnsonPower().most_likely(tables.values, tables.weights())
    powered = evaluate([power], x, np.arange(len(x))[:, None])
    return list(zip(trials(powered), trials(np.arcsinh(x))))


def _probes(summary: Summary) -> list[float]:
    """The points halfway from the median to the extremes, the extremes, and the next levels out."""
    table, low, high = summary.table, summary.min or 0.0, summary.max or 0.0
    median = table.values[table.through.searchsorted(table.size / 2)]
    # A count that was never below 1 may yet be 0, but will not change its sign.
    below, above = (end + way * (summary.whole and end != 0) for end, way in [(low, -1), (high, 1)])
    return [low / 2 + median / 2, high / 2 + median / 2, low, high, below, above]
