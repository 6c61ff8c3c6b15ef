"""Cross-validation: each candidate is fitted on a fold's training rows, and models judge it."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import RidgeCV
from sklearn.neighbors import KNeighborsRegressor

from normcli.arrays import Floats, Indices
from normcli.errors import DataError, Place, UsageError, message_of
from normcli.findings import CODES
from normcli.jobs.comparing.candidates import Candidate
from normcli.jobs.comparing.examples import Examples
from normcli.jobs.fitting.fit import fit_data
from normcli.options import ReadOptions, Request
from normcli.scaling.steps.on_numpy import evaluate
from normcli.tables.formats.frames.matrix import Matrix

Fold = tuple[Indices, Indices]  # the rows to learn from, and those that are held out

_FEW_ROWS, _FEW_CELLS = 2000, 200_000  # up to which five folds are affordable, and not just three
_SHARES_OF_THE_PAST = (0.4, 0.55, 0.7, 0.85)
_LEAST_TO_LEARN = 10  # rows
_NEIGHBOURS = 15
_LARGEST = 1e30  # so that no model's squares overflow


def folds_in_time(moments: Indices) -> list[Fold]:
    """Each learns from all the rows before those that it holds out. No moment is on both sides."""
    order = moments.argsort(kind="stable")
    places = (np.array(_SHARES_OF_THE_PAST) * len(order)).astype(int)
    starts = np.unique(moments[order].searchsorted(moments[order[places]]))
    starts = starts[starts >= _LEAST_TO_LEARN]
    return [(order[:start], order[start:stop]) for start, stop in zip(starts, [*starts[1:], None])]


def shuffled_folds(rows: int, columns: int) -> list[Fold]:
    count = 5 if rows <= _FEW_ROWS and rows * columns <= _FEW_CELLS else 3
    fold = np.random.default_rng(0).permutation(rows) % count
    return [(np.flatnonzero(fold != one), np.flatnonzero(fold == one)) for one in range(count)]


def squared_errors(examples: Examples, candidate: Candidate, fold: Fold) -> Floats:
    """Each model's error on each held-out row. The last line is that of guessing the mean."""
    seen, unseen = fold
    x = _features(examples, candidate, seen)
    y = examples.answers - examples.answers[seen].mean(axis=0)
    width = 1 / (x[seen].var(axis=0).sum() or 1.0)
    models = [
        RidgeCV(np.logspace(-2, 4, 13)),
        KNeighborsRegressor(min(_NEIGHBOURS, len(seen) // 3), algorithm="brute"),
        KernelRidge(alpha=0.5, kernel="rbf", gamma=width),
    ]
    guesses = [model.fit(x[seen], y[seen]).predict(x[unseen]) for model in models]
    misses = [np.reshape(guess, y[unseen].shape) - y[unseen] for guess in guesses]
    return np.asarray(np.square([*misses, y[unseen]]).sum(axis=2))


@np.errstate(all="ignore")
def _features(examples: Examples, candidate: Candidate, seen: Indices) -> Floats:
    """All the rows as the fit of some scales them, and centred. A gap is then 0, the mean."""
    names = [column.name for column in examples.columns]
    fill = {c.name: c.before.fill for c in examples.columns if c.before.fill is not None}
    # The fit of all the rows enforces the stops.
    request = Request.of(**candidate, fill=fill, scale_all=True, ignore=CODES)
    with _of_the_sample():
        training = Matrix("", examples.values[seen], names)
        chains = fit_data(training, request, ReadOptions(), stored=False).chains
    lines = examples.values.T.copy()
    for columns, steps in chains:
        lines[columns] = evaluate(steps, lines[columns], np.arange(len(columns))[:, None])
    x = np.column_stack([lines.T, examples.others]).clip(-_LARGEST, _LARGEST)
    mean = np.nansum(x[seen], axis=0) / np.isfinite(x[seen]).sum(axis=0)
    return np.asarray(np.nan_to_num(x - mean))


@contextmanager
def _of_the_sample() -> Iterator[None]:
    """A fold has other rows than the table, and only the features that are scaled."""
    try:
        yield
    except DataError as error:
        raise DataError(error.template, place=Place("a sampled row"), mend=error.mend) from None
    except UsageError as error:
        raise UsageError(f"{message_of(error)} (only the scaled features are compared)") from None
