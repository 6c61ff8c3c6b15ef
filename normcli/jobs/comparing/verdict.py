"""From the models' errors to each scaling's score, and the winner."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from normcli.arrays import Floats
from normcli.options.methods import UNSCALED
from normcli.scaling.diagnostics.advice import PLAIN

SURE, LEAST_GAIN = 0.95, 0.01
# These models shrug off unscaled columns that a network cannot learn from.
_LEAST_GAIN_UNSCALED = 0.1
_RESAMPLES = 1000
_FLAWLESS = 1e-6  # of the mean's squared error: a model that is closer than this is just right


class Score(NamedTuple):
    error: float  # over that of standard scaling
    sure: float  # the share of the resamples in which it beats that


class Verdict(NamedTuple):
    scores: dict[str, Score]  # the best first
    winner: str
    skill: float  # the winner's error over that of guessing the mean


def verdict_of(squares: Mapping[str, Floats]) -> Verdict:
    """`squares` has, for each scaling, its models' squared errors on the same held-out rows."""
    rows = squares[PLAIN].shape[1]
    weights = np.random.default_rng(0).exponential(size=(rows, 1 + _RESAMPLES))
    weights[:, 0] = 1  # the rows as they are, and then a Bayesian bootstrap of them
    errors = {name: _mean_error(one @ weights) for name, one in squares.items()}

    def score(name: str, over: str) -> Score:
        ratios = (errors[name] / errors[over]).round(9)
        return Score(float(ratios[0]), float((ratios[1:] < 1).mean()))

    def beats(name: str, other: str, gain: float) -> bool:
        found = score(name, other)
        return found.error <= 1 - gain and found.sure >= SURE

    ranked = sorted(errors, key=lambda name: score(name, PLAIN).error)
    better = (name for name in ranked if name != UNSCALED and beats(name, PLAIN, LEAST_GAIN))
    winner = next(better, PLAIN)
    winner = UNSCALED if beats(UNSCALED, winner, _LEAST_GAIN_UNSCALED) else winner
    return Verdict({name: score(name, PLAIN) for name in ranked}, winner, float(errors[winner][0]))


def _mean_error(totals: Floats) -> Floats:
    """The geometric mean of the models' errors, each over that of the last line, and at most 1."""
    shares = totals[:-1] / np.maximum(totals[-1], 1e-300)
    return np.asarray(np.exp(np.log(shares.clip(_FLAWLESS, 1)).mean(axis=0) / 2))
