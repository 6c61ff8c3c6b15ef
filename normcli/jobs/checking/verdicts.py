"""Which columns have drifted, and in which groups."""

from dataclasses import dataclass, field, replace

import numpy as np

from normcli.arrays import Floats, strip_slices
from normcli.jobs.checking.far_values import FENCES
from normcli.jobs.checking.judge import Flags, Judge, psi
from normcli.jobs.checking.magnitude import (
    FACTOR,
    decades_moved,
    share_of_zeros,
    shrunk_below_training,
    size_ratio,
    zeros_are_no_season,
)
from normcli.jobs.checking.moment_tests import compare_moments
from normcli.jobs.checking.scan import Scan

_SAME_MIX = 0.1  # the PSI of the groups' shares up to which pooled percentiles are comparable


@dataclass
class Verdicts:
    """The PSI and the size ratio of each column, and where each kind of drift was found."""

    psi: Floats
    size_ratio: Floats
    columns: dict[str, Flags]
    # Columns by groups: 0 where a group has not drifted, and the larger the worse.
    groups: dict[str, Floats] = field(default_factory=dict)


def judge_whole(scan: Scan, judge: Judge) -> Verdicts:
    """The verdicts on data without groups."""
    sizes, values = scan.ranks.compare(scan.new, judge)
    ratio = scan.new.count / np.maximum(scan.train.count, 1)
    far = judge.beyond_chance(scan.far.surprise(ratio[:, None])[:, 0], len(FENCES))
    missing = judge.missing_differs(scan.train.count, scan.train_cells, scan.new.count, scan.cells)
    ratios, resized = _resized(scan, values, judge)
    kinds = {"range": far, "values": values, "magnitude": resized, "missing": missing}
    return Verdicts(sizes, ratios, kinds)


def _resized(scan: Scan, drifted: Flags, judge: Judge) -> tuple[Floats, Flags]:
    """The size ratio of the `drifted` and the sparse columns, and whether it is drift."""
    ratios, resized = np.full(len(drifted), np.nan), np.zeros_like(drifted)
    # The few amounts of a sparse column share one bin, in which they can shrink unseen.
    sparse = np.array([share_of_zeros(table) > 0.5 for table in scan.ranks.tables])
    all_zeros = (scan.new.low == 0) & (scan.new.high == 0)
    for at in np.flatnonzero(drifted | (sparse & ~all_zeros)).tolist():
        table = scan.ranks.tables[at]
        if all_zeros[at]:
            ratios[at] = 0
            resized[at] = zeros_are_no_season(table, scan.train.count[at], scan.new.count[at])
        else:
            ratios[at] = size_ratio(table, scan.samples[at], judge)
            resized[at] = not 1 / FACTOR < ratios[at] < FACTOR
    return ratios, resized


@np.errstate(all="ignore")
def judge_groups(scan: Scan, group_rows: Floats, grouped: Flags, judge: Judge) -> Verdicts:
    """The verdicts on data in groups, which no change in the mix of groups sways.

    `group_rows` are those of training. Only the `grouped` columns have moments for each group.
    """
    train, new = scan.train_groups, scan.new_groups.moments
    train_rows, rows = np.append(group_rows, 0.0), scan.new_groups.rows.astype(float)
    known, tests = np.where(train_rows > 0, rows, 0), len(group_rows)

    # A new mix adds at most its own PSI to that of the pooled values. Unseen groups are no part
    # of the mix: they get the global statistics, and so are held to those.
    mix = float(psi(train_rows, known)) * known.sum() / rows.sum()
    pooled = replace(judge, max_psi=judge.max_psi + mix if mix <= _SAME_MIX else np.inf)
    whole = judge_whole(scan, pooled)

    # The pooled extremes may be those of the group that has grown the most.
    growth = max(np.max(known[:-1] / group_rows), rows.sum() / train_rows.sum())
    far = judge.beyond_chance(scan.far.surprise(np.array(growth))[:, 0], len(FENCES))
    surprise = scan.far_in_groups.surprise(new.count / train.count)
    far_groups = surprise * judge.beyond_chance(surprise, len(FENCES) * tests)

    values, moved = whole.columns["values"], np.zeros_like(surprise)
    for which in strip_slices(*moved.shape):
        changes = compare_moments(
            train[which].without_weights(), new[which].without_weights(), judge
        )
        moved[which] = changes.size
        values[which] |= changes.together

    # The pooled sizes also change with the mix, so the groups must have moved about as far.
    ratios, resized = _resized(scan, values, judge)
    decades = decades_moved(train, new)
    resized &= abs((decades * new.count).sum(1)) > new.count.sum(1)
    shrunk = (moved > 0) & shrunk_below_training(train, new)

    # A group's rows count the padding beside a nested list, which is no gap.
    grouped = grouped & (scan.train_cells == train_rows.sum()) & (scan.cells == rows.sum())
    rates = np.nan_to_num(train.count / train_rows)
    gaps = judge.missing_differs(train.count, train_rows, new.count, rows, tests) & grouped[:, None]
    # The training rate under the new mix, and the number of rows that it is as sure as.
    sure_as = known.sum() ** 2 / (known[:-1] ** 2 / group_rows).sum()
    expected = (rates * known).sum(1) / known.sum() * sure_as
    missing = judge.missing_differs(expected, sure_as, new.count[:, :-1].sum(1), known.sum())
    missing = np.where(grouped & known.any(), missing, whole.columns["missing"])

    groups = {
        "range": far_groups,
        "values": moved,
        "magnitude": -decades * shrunk,
        "missing": np.where(gaps, abs(new.count / rows - rates), 0),
    }
    columns = {"range": far, "values": values, "magnitude": resized, "missing": missing}
    kinds = {kind: columns[kind] | groups[kind].any(1) for kind in columns}
    return Verdicts(whole.psi, ratios, kinds, groups)
