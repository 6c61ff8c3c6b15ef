"""What the methods need beyond the first pass, for a whole table or for one group."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from normcli.methods.linear import robust_levels
from normcli.methods.registry import METHODS
from normcli.options import Settings
from normcli.stats.file import KnotBudget
from normcli.steps.on_numpy import evaluate
from normcli.steps.primitives import Step
from normcli.summaries.moments import Floats, Moments
from normcli.summaries.selection import Fold, Guess, exact_quantiles


@dataclass(frozen=True)
class Study:
    """For each column."""

    reshapings: list[list[Step]]
    reshaped: Moments  # the plain moments, where the method scales the plain column
    quantiles: Floats


@dataclass(frozen=True)
class Reshape:
    """The job of the pass that finds the mean and deviation of transformed columns."""

    reshapings: list[list[Step]]

    def __call__(self, block: Floats) -> Moments:
        finite = np.where(np.isinf(block), np.nan, block)
        return Moments.of(np.stack([evaluate(*pair) for pair in zip(self.reshapings, finite)]))


def ascending(sample: Floats, moments: Moments) -> Floats:
    """One column's sample without its padding, and with the column's true extremes."""
    values = sample[~np.isnan(sample)]
    if len(values) == moments.count:
        return values
    return np.concatenate([[moments.low], values[1:-1], [moments.high]])


def study(
    methods: Sequence[str],
    moments: Moments,
    sample: Floats,
    fold: Fold,
    settings: Settings,
    budget: KnotBudget,
    guess: Guess | None = None,
) -> Study:
    kinds = [METHODS[method] for method in methods]
    quantiles = np.full((len(kinds), 3), np.nan)
    if ranked := [column for column, kind in enumerate(kinds) if kind.quantiles]:
        levels = robust_levels(settings)
        quantiles[ranked] = exact_quantiles(ranked, levels, sample, moments, fold, guess)
    reshapings: list[list[Step]] = [[] for _ in kinds]
    for column, kind in enumerate(kinds):
        if kind.reshape and moments.count[column]:
            values = ascending(sample[column], moments[column])
            if moments[column].constant:
                values = np.full_like(values, moments.mean[column])
            reshapings[column] = kind.reshape(values, settings)
            budget.spend(reshapings[column])
    reshaped = Moments(moments.data.copy())
    if scaled := [c for c, kind in enumerate(kinds) if reshapings[c] and kind.scale]:
        job = Reshape([reshapings[column] for column in scaled])
        whole = np.count_nonzero(~np.isnan(sample[scaled])) == moments.count[scaled].sum()
        reshaped.data[:, scaled] = (
            (job(sample[scaled]) if whole else fold(job, scaled)).settled().data
        )
    return Study(reshapings, reshaped, quantiles)
