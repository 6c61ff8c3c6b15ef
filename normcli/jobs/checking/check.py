"""Comparing a table with the training data, as the stats file describes that."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import nullcontext

import numpy as np
import polars as pl

from normcli.arrays import Floats
from normcli.columns.names import list_name, match, select
from normcli.errors import MEND, DataError, Finding, counted, listed, option
from normcli.findings import DRIFT_KINDS, Ignore
from normcli.jobs.applying.column_map import absence_error, locate
from normcli.jobs.applying.reading import trained_schema
from normcli.jobs.checking.categories import check_category
from normcli.jobs.checking.judge import Judge
from normcli.jobs.checking.refusals import missing_code, refusal
from normcli.jobs.checking.results import Check, ColumnCheck, GroupDrift, UnseenGroups
from normcli.jobs.checking.scan import Scan
from normcli.jobs.checking.verdicts import Verdicts, judge_groups, judge_whole
from normcli.options import require
from normcli.options.applying import CheckOptions
from normcli.scaling.stats.model import Groups, StatsFile, finite_or_none
from normcli.scaling.stats.transform import Transform
from normcli.tables.inference import can_reread
from normcli.tables.level_counts import LevelCounter, has_levels
from normcli.tables.schema import Schema
from normcli.tables.table import Table
from normcli.tables.table_pass import TablePass


def check(transform: Transform, table: Table, options: CheckOptions, ignore: Ignore) -> Check:
    """Read a table, and judge each chosen column."""
    stats, fitted = transform.file, [*transform.names, *transform.categories]
    located, keys = locate(transform, table.header)
    categories = _locate_categories(transform, table)
    if not (located or categories.keys() & transform.encoded.keys()):
        raise absence_error(table.header, transform.fitted_names, ())
    matched = {*located.values(), *categories.values(), *table.lists.by_column}
    names = [*fitted, *(name for at, name in enumerate(table.names) if at not in matched)]
    ignore.require_columns(names)
    chosen = _chosen(names, len(fitted), options)
    found = [name for name in chosen if name in located]
    categories = {name: categories[name] for name in chosen if name in categories}
    if not (found or categories):
        raise absence_error(table.header, chosen, ())
    schema = trained_schema(stats.reading, table, located, scaled=False)
    judge, ignored = Judge(options.max_psi, len(chosen)), ignore.codes_by_column(chosen)
    weights = table.names.find(stats.weights) if stats.weights else None
    absent = [name for name in chosen if name not in located and name not in categories]
    columns, warnings = _absences(transform, absent, options.allow_missing)
    samples, scans, levels = dict[str, Floats](), list[Scan](), LevelCounter([*categories.values()])
    # Each nested list gets a pass of its own, unless the input is a pipe that cannot be kept.
    sets = table.lists.by_height([located[name] for name in found]) if found else []
    for places in sets if len(sets) <= 1 or can_reread(table.data) else [list(range(len(found)))]:
        some = [found[place] for place in places]
        scan = Scan([stats.columns[name] for name in some], stats.groups, bool(stats.weights))
        with table.reopened() if scans else nullcontext(table) as source:
            counter = LevelCounter([]) if scans else levels
            scan.read(source, schema, [located[name] for name in some], keys, weights, counter)
        scans.append(scan)
        warnings += [*table.findings(scan.log), *scan.log.invalid.findings()]
        samples |= zip(some, scan.samples)
        columns |= zip(some, _judged(scan, stats, judge))
        stops = table.options.on_invalid == "error"
        warnings += _refusals(scan, some, columns, stats, ignored, stops)
    if not scans:
        warnings += _count_levels(table, schema, levels)
    for name, column in categories.items():
        columns[name] = check_category(stats.categories[name], levels.counts[column], judge)
    for name, record in columns.items():
        kinds = [kind for kind in DRIFT_KINDS if kind in record.drift]
        record.drift = [kind for kind in kinds if kind not in ignored[name]]
        record.ignored = [kind for kind in kinds if kind in ignored[name]]
    unseen, refused = None, options.unseen == "error"
    if stats.groups and scans:
        unseen = _unseen(scans[0], stats.groups, judge, refused, ignored[None])
    if unseen and unseen.rows and not unseen.drift:
        warnings.append(Finding("unseen", f"unseen ({unseen.describe(refused)})"))
    others = f" and {counted(len(table.sources) - 1, 'more file')}" * (len(table.sources) > 1)
    if stats.weights and weights is None:
        others += f", which lacks the fit's weights {listed([stats.weights])}"
    return Check(
        source=table.label + others,
        rows=scans[0].rows if scans else levels.counts[levels.columns[0]].rows,
        max_psi=judge.max_psi,
        columns={name: columns[name] for name in chosen},
        unseen_groups=unseen,
        unseen_refused=refused,
        warnings=ignore.enforce(list(dict.fromkeys(warnings))),
        samples=samples,
    )


def _locate_categories(transform: Transform, table: Table) -> dict[str, int]:
    """Where those that the table has stand in it. A column of lists has no levels."""
    names, dtypes = list(transform.categories), dict(enumerate(table.first.dtypes))
    places = zip(names, match(names, table.names))
    return {
        name: at
        for name, at in places
        if at is not None and has_levels(dtypes.get(at, pl.String()))
    }


def _absences(
    transform: Transform, absent: Sequence[str], is_allowed: bool
) -> tuple[dict[str, ColumnCheck], list[Finding]]:
    """A column that `apply` needs is drift if it is absent. Another category gets a warning."""
    records, warnings = {}, []
    for name in absent:
        is_drift = transform.is_required(name) and not is_allowed
        records[name] = ColumnCheck(["absent"] if is_drift else [], absent=True)
        category = transform.categories.get(name)
        if category and not (is_drift or is_allowed or category.target):
            message = f"absent (a category of training); if that is expected, pass {MEND}"
            warnings.append(Finding("absent", message, name, mend={"allow_missing": True}))
    return records, warnings


def _count_levels(table: Table, schema: Schema, levels: LevelCounter) -> list[Finding]:
    """The pass of a check that has only categories. Gives the findings on the table."""
    reading = TablePass(table, schema, [], levels.columns)
    for counts in reading.map(levels.measure):
        levels.add(counts)
    if not levels.counts[levels.columns[0]].rows:
        raise DataError(f"{table.label}: there are no rows to check")
    return table.findings(reading.log)


def _unseen(
    scan: Scan, groups: Groups, judge: Judge, is_refused: bool, ignored: Collection[str]
) -> UnseenGroups:
    unseen = UnseenGroups(False, int(scan.new_groups.rows[-1]), scan.unseen_keys)
    if unseen.rows:
        known, trained = scan.new_groups.rows[:-1].sum(), groups.rows.sum()
        before, now = np.array([[[trained, 0.0]], [[known, unseen.rows]]])
        many = bool(judge.differ(before, now)[0]) and "unseen" not in ignored
        unseen.drift = many or (is_refused and "refused" not in ignored)
    return unseen


def _judged(scan: Scan, stats: StatsFile, judge: Judge) -> list[ColumnCheck]:
    if not stats.groups:
        return _records(scan, judge_whole(scan, judge), stats)
    grouped = np.array([column.groups is not None for column in scan.columns])
    return _records(
        scan, judge_groups(scan, stats.groups.rows.astype(float), grouped, judge), stats
    )


def _refusals(
    scan: Scan,
    names: Sequence[str],
    columns: dict[str, ColumnCheck],
    stats: StatsFile,
    ignored: dict[str | None, set[str]],
    stops: bool,
) -> list[Finding]:
    """Mark the `columns` that `apply` would refuse, and give the warnings that it would give."""
    warnings = []
    for at, name in enumerate(names):
        column = stats.columns[name]
        if column.target and not scan.new.count[at]:  # a heading kept for the predictions
            columns[name] = ColumnCheck([], absent=True)
        if infinite := int(scan.new.infinite[at]):
            message = f"infinite ({counted(infinite, 'value')}); they are counted as missing"
            warnings.append(Finding("infinite", message, name))
        new = scan.new_groups.moments[at] if column.groups else scan.new[at, None]
        why = refusal(column, new, scan.infinities[at], scan.float32[at])
        if why and stops:
            columns[name].refused = why
            columns[name].drift.append("refused")
        elif why:
            warnings.append(Finding("invalid", f"invalid ({why}); apply will blank it", name))
        accepted = "sentinel" in ignored[name] or not column.summary.count
        if not accepted and (why := missing_code(scan.train[at], scan.new[at], scan.samples[at])):
            columns[name].refused = columns[name].refused or why
            if "range" not in set(columns[name].drift) - ignored[name]:  # one cause, one alarm
                columns[name].drift.append("refused")

    return warnings


def _chosen(names: Sequence[str], fitted: int, options: CheckOptions) -> list[str]:
    """The columns to check. The first `fitted` names were fitted, and the rest are the table's."""
    picked = select(options.columns, names, option("columns"))
    lists = {list_name(name) for name in names[:fitted]}
    unfitted = [names[at] for at in picked if picked[at] and list_name(names[at]) not in lists]
    require(not unfitted, f"{option('columns')}: the stats file has no fit of {listed(unfitted)}")
    left_out = select(options.exclude, names, option("exclude"))
    chosen = [
        names[at]
        for at in range(fitted)
        if (at in picked or not options.columns) and at not in left_out
    ]
    require(chosen, f"{option('columns')} and {option('exclude')} leave no column to check")
    return chosen


def _records(scan: Scan, verdicts: Verdicts, stats: StatsFile) -> list[ColumnCheck]:
    """The figures and the kinds of drift of each column that was read."""
    train, new = scan.train, scan.new
    with np.errstate(all="ignore"):
        compared = {
            "mean_shift": (new.mean - train.mean) / train.std(),
            "spread_ratio": new.std() / train.std(),
            "size_ratio": verdicts.size_ratio,
            "psi": verdicts.psi,
            "ks": scan.ranks.ks(new.weight),
            "outside_range": scan.ranks.outside_range(new.weight),
        }
    present, trained = new.count / scan.cells.clip(1), train.count / scan.train_cells.clip(1)
    figures = {
        **{k: np.where(train.count * new.count > 0, v, np.nan) for k, v in compared.items()},
        "missing_rate": 1 - present,
        "missing_change": trained - present,
        "min": new.low,
        "max": new.high,
        "training_min": train.low,
        "training_max": train.high,
    }
    records = []
    for at, far in enumerate(scan.far.count[:, 0]):
        kinds = [kind for kind, drifted in verdicts.columns.items() if drifted[at]]
        records.append(ColumnCheck(kinds, count=int(new.count[at]), far_count=int(far)))
        vars(records[-1]).update({key: finite_or_none(one[at]) for key, one in figures.items()})
        if stats.groups and kinds:
            records[-1].worst_groups = dict(_worst_groups(scan, verdicts, stats.groups, at))
    return records


def _worst_groups(
    scan: Scan, verdicts: Verdicts, groups: Groups, column: int
) -> Iterator[tuple[str, GroupDrift]]:
    """Each kind of drift that single groups of a column show, with the worst of them."""
    new_rows = scan.new_groups.rows * (scan.cells[column] / scan.new_groups.rows.sum())
    train_rows = groups.rows * (scan.train_cells[column] / groups.rows.sum())
    for kind, sizes in verdicts.groups.items():
        if drifted := np.count_nonzero(sizes[column]):
            at = int(sizes[column].argmax())
            train, new = scan.train_groups[column, at], scan.new_groups.moments[column, at]
            worst = GroupDrift(
                groups=int(drifted),
                key=groups.keys[at],
                mean=float(new.mean) if new.count else None,
                training_mean=float(train.mean) if train.count else None,
                std=finite_or_none(new.std()) if new.count else None,
                training_std=finite_or_none(train.std()) if train.count else None,
                missing_rate=float(1 - new.count / new_rows[at]),
                training_missing_rate=float(1 - train.count / train_rows[at]),
                far_count=scan.far_in_groups.count_at(column, at),
                training_min=finite_or_none(train.low),
                training_max=finite_or_none(train.high),
            )
            yield kind, worst
