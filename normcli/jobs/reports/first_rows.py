"""The first rows of a scaled table, with as many of its columns as a terminal has room for."""

from collections.abc import Collection
from typing import Any

import polars as pl
from rich.cells import cell_len, set_cell_size
from rich.console import Group, RenderableType
from rich.text import Text

from normcli.errors import counted, printable, shown
from normcli.tables.cells.cell_text import as_text

_WIDEST = 32
_ITEMS = 3
_GAP = "  "


def first_rows(
    head: pl.DataFrame, changed: Collection[str], rows: int | None, width: int
) -> RenderableType:
    """A title and a table. The first column and the `changed` ones have the first claim to room.

    `rows` is the length of the whole table, where that is known.
    """
    changed, room = set(changed), width + len(_GAP)
    padded: dict[str, list[str]] = {}
    for name in [*head.columns[:1], *sorted(head.columns[1:], key=lambda n: n not in changed)]:
        cells = _padded([shown(name), *_texts(head[name], name in changed)], name in changed)
        room -= cell_len(cells[0]) + len(_GAP)
        if room < 0 and padded:
            break
        padded[name] = cells
    heading, *lines = map(_GAP.join, zip(*(padded[n] for n in head.columns if n in padded)))
    title = f"The first {counted(head.height, 'row')}"
    if rows is not None:
        title = counted(rows, "row") if rows == head.height else f"{title} of {rows:,}"
    if len(padded) < head.width:
        title += f", and {len(padded)} of {head.width:,} columns"
    if rows is None:
        title += "; the other rows were not checked"
    return Group(Text(title, "bold"), Text(heading, "bold"), *map(Text, lines))


def _texts(cells: pl.Series, is_changed: bool) -> list[str]:
    if cells.dtype.is_nested() or cells.dtype.is_float():
        return [_short(cell, is_changed) for cell in cells]
    try:
        return [printable(text or "") for text in as_text(cells)]
    except pl.exceptions.PolarsError:
        return [_short(cell, False) for cell in cells]


def _short(cell: Any, is_changed: bool) -> str:
    if isinstance(cell, pl.Series):
        items = [_short(item, is_changed) or "null" for item in cell.head(_ITEMS)]
        return f"[{', '.join(items + ['…'] * (len(cell) > _ITEMS))}]"
    if isinstance(cell, float):
        return format(cell, "z.4f") if is_changed and abs(cell) < 1e6 else format(cell, ".7g")
    return "" if cell is None else printable(str(cell))


def _padded(texts: list[str], to_the_right: bool) -> list[str]:
    """The texts at one width. A long one is cut."""
    texts = [t if cell_len(t) <= _WIDEST else set_cell_size(t, _WIDEST - 1) + "…" for t in texts]
    width = max(map(cell_len, texts))
    pads = [" " * (width - cell_len(text)) for text in texts]
    return [pad + text if to_the_right else text + pad for text, pad in zip(texts, pads)]
