"""One pass over a table that draws a seeded sample of whole rows, in flat memory."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from normcli.arrays import Floats, Indices
from normcli.columns.key_values import key_value
from normcli.jobs.fitting.plan import Plan
from normcli.scaling.summaries.levels import MOST_LEVELS, LevelCounts
from normcli.tables.chosen_rows import pass_over
from normcli.tables.contradictions import SchemaGuard
from normcli.tables.formats.batch import Batch, slot
from normcli.tables.level_counts import LevelCounter
from normcli.tables.list_columns import Numbers
from normcli.tables.table import Table


class Rows(NamedTuple):
    """Some rows, in the table's order, each with the random number that it was drawn by."""

    lots: Floats
    numbers: Floats  # a row for each, with the plan's columns; an infinity is a gap
    cells: pl.DataFrame  # of other columns as they were read, by slot

    def least(self, count: int) -> "Rows":
        kept = _lowest(self.lots, count)
        cells = self.cells[kept] if self.cells.width else self.cells
        return Rows(self.lots[kept], self.numbers[kept], cells)

    def joined(self, later: "Rows") -> "Rows":
        return Rows(
            np.append(self.lots, later.lots),
            np.vstack([self.numbers, later.numbers]),
            pl.concat([self.cells, later.cells], how="vertical_relaxed"),
        )


class Drawn(NamedTuple):
    """A sample of the rows that have a target, and what only all the rows can tell."""

    sample: Rows
    labelled: int  # the rows that it was drawn from
    levels: dict[int, LevelCounts]  # of the categories that are read
    target_values: Floats  # the different numbers in the target, unless they are very many


def draw(
    table: Table,
    plan: Plan,
    target: int,
    categories: Sequence[int],
    times: Sequence[int],
    size: int,
) -> Drawn:
    """The `target` is one of the plan's columns, or one of the `categories`."""
    random, counter = np.random.default_rng(0), LevelCounter(categories, is_exact_only=True)
    guard, others = SchemaGuard(table, plan.schema, plan.ignore), sorted({*categories, *times})
    line = None if target in categories else plan.positions.index(target)

    def look(batch: Batch) -> tuple[Numbers, dict[int, LevelCounts]]:
        numbers = Numbers.of(table.lists, guard(batch), plan.positions, table.options.na)
        return numbers, counter.measure(batch)

    sample, labelled, values = None, 0, np.zeros(0)
    reading = pass_over(table, plan.schema, plan.positions, [*others, *guard.columns])
    for (batch, lines, *_), levels in reading.map(look):
        counter.add(levels)
        if line is None:
            rows = np.flatnonzero(_is_filled(batch.keys([target]).to_series(), table.options.na))
        else:
            rows = np.flatnonzero(np.isfinite(lines[line]))
            if len(values) <= MOST_LEVELS:
                values = np.union1d(values, lines[line][rows])
        labelled += len(rows)
        lots = random.random(len(rows))
        lucky = _lowest(lots, size)
        numbers = np.array([one[rows[lucky]] for one in lines], float).T
        cells = batch.text[list(map(slot, others))][rows[lucky]] if others else pl.DataFrame()
        new = Rows(lots[lucky], np.where(np.isinf(numbers), np.nan, numbers), cells)
        sample = sample.joined(new).least(size) if sample else new
    plan.ignore.enforce([*plan.findings, *table.findings(reading.log)])
    if sample is None:
        raise table.no_rows()
    return Drawn(sample, labelled, counter.counts, values)


def _lowest(lots: Floats, count: int) -> Indices:
    return np.arange(len(lots)) if len(lots) <= count else np.sort(lots.argpartition(count)[:count])


def _is_filled(texts: pl.Series, na: Sequence[str]) -> pl.Series:
    return ~texts.is_in([text for text in texts.unique() if key_value(text) is None or text in na])
