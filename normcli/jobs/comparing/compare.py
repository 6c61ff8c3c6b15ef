"""The course of a comparison: a sample, the trials on it, and their verdict."""

from collections.abc import Callable, Mapping
from itertools import product
from typing import NamedTuple

import numpy as np

from normcli.errors import DataError, Progress, option
from normcli.jobs.comparing.candidates import Candidate, sparing_target
from normcli.jobs.comparing.examples import Examples, examples_of
from normcli.jobs.comparing.trials import folds_in_time, shuffled_folds, squared_errors
from normcli.jobs.comparing.verdict import Verdict, verdict_of
from normcli.options import Request
from normcli.tables.chosen_rows import open_chosen
from normcli.tables.inference import with_second_attempt
from normcli.tables.table import Data


class Compared(NamedTuple):
    """A verdict, and what it rests on."""

    verdict: Verdict
    options: dict[str, Candidate]  # of the fit that gives each scaling
    target: str
    classes: int  # 0 for a measurement
    rows: int  # that have a target
    sampled: int
    columns: int  # the features that were scaled
    time: list[str]  # the columns by which the rows were split, unless they were shuffled


def compare(
    data: Data,
    request: Request,
    candidates: Mapping[str, Candidate],
    time: str | None,
    reading: Progress,
    judging: Callable[[int, int], None],
) -> Compared:
    """Judge some scalings on a table. `reading` and `judging` hear how far each stage has come."""

    def attempt(is_second: bool) -> Examples:
        with open_chosen(
            data,
            request.read,
            request.where,
            request.first,
            progress=reading,
            lists=dict.fromkeys(request.selectors),
            is_second_attempt=is_second,
            expected={*request.selectors, *request.exclude},
        ) as table:
            return examples_of(table, request, time)

    examples = with_second_attempt(data, attempt)
    in_time, sampled = folds_in_time(examples.moments), len(examples.values)
    if examples.time and time and not in_time:
        raise DataError(
            f"{option('time', time)} cannot split the rows: it needs dates or numbers, and "
            "several different ones"
        )
    width = len(examples.columns) + examples.others.shape[1]
    trials = list(product(in_time or shuffled_folds(sampled, width), candidates))
    squares: dict[str, list[np.ndarray]] = {name: [] for name in candidates}
    for done, (fold, name) in enumerate(trials, 1):
        squares[name].append(squared_errors(examples, candidates[name], fold))
        judging(done, len(trials))
    return Compared(
        verdict_of({name: np.hstack(parts) for name, parts in squares.items()}),
        {
            name: one if examples.classes else sparing_target(one, examples.target)
            for name, one in candidates.items()
        },
        examples.target,
        examples.classes,
        examples.labelled,
        sampled,
        len(examples.columns),
        examples.time if in_time else [],
    )
