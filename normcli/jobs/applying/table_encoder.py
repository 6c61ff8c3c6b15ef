"""Encoding the categories of a batch, and decoding them."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from normcli.arrays import Floats
from normcli.jobs.applying.codings import Coding
from normcli.scaling.blocks.tally import EXAMPLES, Tally
from normcli.scaling.stats.category import UNKNOWN
from normcli.tables.cells.numbers import parse
from normcli.tables.formats.batch import Batch, slot


def encode(coding: Coding, batch: Batch, tally: Tally) -> Iterator[pl.Series]:
    """The columns of numbers that stand for a category."""
    category, [column] = coding.category, coding.inputs
    texts = batch.keys([column]).to_series()
    numbers = texts.cast(pl.Enum(category.levels), strict=False).to_physical().cast(pl.Int32)
    if numbers.has_nulls():  # other spellings, and new levels
        rest = texts.filter(numbers.is_null())
        found = {text: category.number_of(text) for text in rest.unique()}
        matched = rest.replace_strict(found, return_dtype=pl.Int32)
        numbers = numbers.scatter(numbers.is_null().arg_true(), matched)
        if new := sorted(text for text, number in found.items() if number == UNKNOWN):
            tally.count("new-level", column, (matched == UNKNOWN).sum())
            tally.note("new-level", column, new[:EXAMPLES])
    if category.encoding == "ordinal":
        yield numbers
        return
    height, codes = len(numbers), numbers.fill_null(UNKNOWN).to_numpy()
    matrix = np.zeros((len(category.levels) + 1, height), np.int8)  # the last line takes the -1
    matrix[codes, np.arange(height)] = 1
    every, gaps = pl.Series(matrix.ravel()), numbers.is_null() if numbers.has_nulls() else None
    for level in range(len(category.levels)):
        cells = every.slice(level * height, height)
        yield cells if gaps is None else cells.set(gaps, None)


def decode(coding: Coding, batch: Batch, tally: Tally) -> Iterator[pl.Series]:
    """The column of labels that some numbers stand for."""
    lines = np.array([_numbers(batch, column) for column in coding.inputs])
    numbers, is_lost, is_invalid = coding.category.decode(lines)
    tally.count("no-level", coding.inputs[0], np.count_nonzero(is_lost))
    if len(rows := np.flatnonzero(is_invalid)):
        column = coding.inputs[int((lines[:, rows[0]] != 0).argmax())]
        tally.invalid.add([batch.origin.invalid(column, rows, *coding.why_invalid)])
    [added] = coding.outputs.values()
    yield pl.Series(coding.category.labels, dtype=getattr(pl, str(added.type))).gather(numbers)


def _numbers(batch: Batch, column: int) -> Floats:
    """A column as floats. A word becomes an infinity, which is no level's number."""
    cells = batch.frame.get_column(slot(column))
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        return cells.cast(pl.Float64).to_numpy()
    values, words = parse(batch.keys([column]).to_series(), batch.style, ())
    return values.scatter(words, np.inf).to_numpy()
