"""Whether the row that was taken for a CSV's header is a row of data."""

import re
from collections.abc import Sequence
from itertools import pairwise

from normcli.tables.formats.csv.layout import LABEL_HEADING, Layout
from normcli.tables.formats.csv.rows import NUMBER, SCORED_CELLS, is_figure, is_word, is_year

_SURE_SERIES = 5  # fewer numbers may rise or fall by chance
_LEAST_WAVELENGTH = 100  # in nanometres


def header_is_data(layout: Layout) -> bool:
    """Whether the names are figures like those below them. Years and wavelengths are not."""
    names = layout.names[:SCORED_CELLS]
    if not layout.header or not any(map(is_figure, names)):
        return False
    shape = layout.shape
    rows = [row.cells[: len(names)] for row in layout.body if row.width == shape.width]
    # In files that were joined, the header is among them, perhaps after a BOM.
    rows = [cells for cells in rows if not "".join(cells).endswith("".join(names))] or rows
    at_figures = [at for at in shape.figures if at < len(names) and is_figure(names[at])]
    if not at_figures or names == list(map(str, range(len(names)))):
        return False  # the last is how pandas names the columns of an array
    columns, numbers = list(zip(*rows)), _numbers(names)
    recurring = {at for at, name in enumerate(names) if is_word(name) and name in columns[at]}
    if any(is_word(names[at]) for at in {*shape.figures} - recurring if at < len(names)):
        return False
    if recurring:
        return True
    if LABEL_HEADING.fullmatch(names[0]) and " " not in names[0]:
        return False
    if _is_series(numbers) and 2 * sum(_is_series(_numbers(row)) for row in rows) <= len(rows):
        return False
    alike = sum(_is_like(names[at], columns[at]) for at in at_figures)
    return 2 * alike >= len(at_figures) if _is_sorted(numbers) else alike > 0


def _numbers(cells: Sequence[str]) -> list[float]:
    """The plain numbers among some cells, with either decimal mark."""
    texts = (cell.strip().replace(",", ".") for cell in cells)
    return [float(x) for x in texts if re.fullmatch(r"[+-]?[0-9]*\.?[0-9]+([eE][+-]?[0-9]+)?", x)]


def _is_sorted(numbers: list[float]) -> bool:
    return sorted(set(numbers)) in (numbers, numbers[::-1])


def _is_series(numbers: list[float]) -> bool:
    """Whether numbers rise or fall too steadily for that to be chance."""
    steps = [abs(later - number) for number, later in pairwise(numbers)]
    is_even = len(steps) > 1 and max(steps) <= 1.01 * min(steps)
    are_bands = len(numbers) >= _SURE_SERIES and min(numbers) >= _LEAST_WAVELENGTH
    return _is_sorted(numbers) and (is_even or are_bands)


def _is_like(name: str, cells: Sequence[str]) -> bool:
    """Whether a figure could be one more of a column's cells, by its form and its size."""
    if is_year(name):
        return 2 * sum(map(is_year, cells)) > sum(map(is_figure, cells))
    value, values = _numbers([name]), _numbers(cells)
    if not (value and values):
        forms = {re.sub(r"[\d.,]+", "0", cell) for cell in cells}
        return re.sub(r"[\d.,]+", "0", name) in forms or bool(NUMBER.fullmatch(name) and values)
    low, high = min(values), max(values)
    reach = max(high - low, abs(low), abs(high))
    return low - reach <= value[0] <= high + 2 * reach
