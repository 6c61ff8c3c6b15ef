"""What the models learn from: a table's sample as features and a target."""

from typing import NamedTuple

import numpy as np
import polars as pl

from normcli.arrays import Floats, Indices
from normcli.columns import roles
from normcli.columns.key_values import usual_spellings
from normcli.columns.names import select
from normcli.errors import DataError, UsageError, counted, option, quoted
from normcli.jobs.comparing.rows import Drawn, draw
from normcli.jobs.fitting.categories import category_entries
from normcli.jobs.fitting.plan import ColumnPlan, Plan, make_plan
from normcli.options import Request, require
from normcli.options.methods import UNSCALED
from normcli.scaling.stats.category import Category
from normcli.scaling.summaries.levels import MOST_LEVELS
from normcli.tables.cells.cell_text import as_text
from normcli.tables.cells.times import is_date, read_times
from normcli.tables.formats.batch import slot
from normcli.tables.inference import Given, infer_schema
from normcli.tables.table import Table
from normcli.tables.time_columns import date_order, evident_time_columns

LEAST_ROWS = 30
# The models' work grows with the square of the rows, times the columns.
_ROWS, _CELLS = (300, 3000), 600_000


class Examples(NamedTuple):
    """The matrices have a row for each example."""

    columns: list[ColumnPlan]  # the features that are scaled
    values: Floats  # of those
    others: Floats  # flags, indicators and encoded categories, which no scaling changes
    target: str
    classes: int  # 0 for a measurement
    answers: Floats  # the measurement, or a column of 0 and 1 for each class
    time: list[str]  # the columns that order the rows
    moments: Indices  # each row's rank in that order
    labelled: int  # the rows of the table that have a target


def examples_of(table: Table, request: Request, time: str | None) -> Examples:
    """Read a table as `fit` would, and keep a sample of the rows that have a target."""
    plan = make_plan(table, request, run="fit")
    target = _target(table, request, plan)
    times = _time_columns(table, time, target)
    categories = [
        c.position for c in plan.categories if c.target or (c.encoding != "none" and c.is_counted)
    ]
    drawn = draw(table, plan, target, categories, times, _sample_size(len(plan.columns)))
    encoded = _encodings(plan, drawn)
    width = len(plan.columns) + sum(len(one.output_names("")) for one in encoded.values())
    drawn = drawn._replace(sample=drawn.sample.least(_sample_size(width)))
    name, numbers = table.names[target], drawn.sample.numbers
    if drawn.labelled < LEAST_ROWS:
        raise DataError(
            f"{table.label}: {quoted(name)} has {counted(drawn.labelled, 'value')}, and a "
            f"comparison needs at least {LEAST_ROWS}"
        )
    features = [at for at, column in enumerate(plan.columns) if not column.target]
    labels = {at for at in features if _is_label(plan.columns[at], numbers[:, at])}
    if not (scaled := [at for at in features if at not in labels]):
        raise DataError(f"{table.label}: there is no measurement to scale beside {quoted(name)}")
    gaps = [np.isnan(numbers[:, at]) for at in features if plan.columns[at].before.indicator]
    others = [
        numbers[:, sorted(labels)],
        *filter(np.any, gaps),
        *(_encode(_texts(drawn, column), entry) for column, entry in encoded.items()),
    ]
    return Examples(
        [plan.columns[at] for at in scaled],
        numbers[:, scaled],
        np.column_stack(others),
        name,
        *_answers(plan, drawn, target, name),
        [table.names[column] for column in times],
        _moments([drawn.sample.cells[slot(column)] for column in times], len(numbers)),
        drawn.labelled,
    )


def _sample_size(columns: int) -> int:
    return int(np.clip(_CELLS // max(1, columns), *_ROWS))


def _target(table: Table, request: Request, plan: Plan) -> int:
    target, *more = select(request.target, table.names, option("target"))
    require(not more, f"{option('target')} takes one column here: compare once for each")
    if target not in {*plan.positions, *(category.position for category in plan.categories)}:
        raise UsageError(
            f"{option('target')} needs numbers or classes, and {quoted(table.names[target])} is "
            f"left alone as {plan.schema[target].reason}"
        )
    table.lists.require_one_per_row(plan.positions, "target")
    return target


def _time_columns(table: Table, time: str | None, target: int) -> list[int]:
    """The columns that are named as the time, or else the evident ones, or a Hive folder's date."""
    if time is not None:
        return [] if time == "none" else list(select([time], table.names, option("time")))
    free = [at for at in table.stored(range(len(table.names))) if at != target]
    schema = infer_schema(table, Given())
    head = table.head(free or [0], schema.style)
    folders = table.sources[0].partitions if table.sources else {}
    dated = [table.names.index(name) for name, value in folders.items() if is_date(value or "")]
    found = evident_time_columns(head, table.names, schema, free, [], dates_only=True)
    return found or dated[:1]


def _is_label(column: ColumnPlan, values: Floats) -> bool:
    """Whether a fit leaves a feature with these values as it is."""
    present = values[~np.isnan(values)]
    is_flag = column.unless_label and roles.fit_a_flag(values)
    return is_flag or not len(present) or _has_classes(column, np.unique(present), len(present))


def _has_classes(column: ColumnPlan, levels: Floats, count: int) -> bool:
    return column.method == UNSCALED or (
        column.unless_label
        and bool((levels == np.rint(levels)).all())
        and roles.are_classes(column.name, column.target, len(levels), count)
    )


def _encodings(plan: Plan, drawn: Drawn) -> dict[int, Category]:
    """The features that `--categories` encodes, by their places in the table."""
    asked = [c for c in plan.categories if c.position in drawn.levels and not c.target]
    rows = max((counts.rows for counts in drawn.levels.values()), default=0)
    entries = category_entries(asked, drawn.levels, rows)[0]
    return {one.position: entries[one.name] for one in asked if entries[one.name].is_encoded}


def _encode(texts: list[str], category: Category) -> Floats:
    numbers = np.array(list(map(category.number_of, texts)), float)
    return numbers if category.encoding == "ordinal" else _one_hot(numbers)


def _answers(plan: Plan, drawn: Drawn, target: int, name: str) -> tuple[int, Floats]:
    """The number of classes or else 0, and what the models are to give."""
    if target in drawn.levels:
        usual = usual_spellings(texts := _texts(drawn, target))
        values, has_classes = np.array([usual[text] for text in texts]), True
    else:
        line = plan.positions.index(target)
        values = drawn.sample.numbers[:, line]
        has_classes = _has_classes(plan.columns[line], drawn.target_values, drawn.labelled)
    if (count := len(np.unique(values))) < 2:
        raise DataError(f"the target {quoted(name)} has one value, so there is nothing to predict")
    if not has_classes:
        return 0, values[:, None] / abs(values).max()
    if count > min(MOST_LEVELS, len(values) / 2):
        raise DataError(f"the target {quoted(name)} has too many different values to be classes")
    return count, _one_hot(values)


def _texts(drawn: Drawn, column: int) -> list[str]:
    return as_text(drawn.sample.cells[slot(column)]).fill_null("").to_list()


def _one_hot(values: Floats) -> Floats:
    return np.asarray(values[:, None] == np.unique(values), float)


def _moments(columns: list[pl.Series], rows: int) -> Indices:
    """The rank of each row's time. Rows without one come first."""
    parts: list[np.ndarray] = [np.zeros(rows, np.int64)]
    for cells in columns:
        times = read_times(cells, date_order(cells)[0])
        parts += [times.kind >= 0, times.whole, times.fraction]
    return np.unique(parts, axis=1, return_inverse=True)[1].ravel()
