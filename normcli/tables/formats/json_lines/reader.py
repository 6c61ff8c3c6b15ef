"""A file of JSON lines as a `Reader`. Each key is a column, and an absent one is null."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any, Literal

import polars as pl
from pydantic_core import to_json

from normcli.errors import PLACE, DataError, Place
from normcli.limits import MOST_COLUMNS
from normcli.options import ReadOptions
from normcli.storage.sources import Source
from normcli.storage.streams import OpenSource
from normcli.tables.formats.batch import Batch, slot
from normcli.tables.formats.frames.reader import kind_of
from normcli.tables.formats.json_lines.records import RawLines, blocks, count_of
from normcli.tables.formats.json_lines.types import Types, has_untyped_list, types_of, widened
from normcli.tables.formats.reader import Loaded, Loader, Reader

LINES = "lines"  # under this name, a batch carries the text of each row
_LEAST_LINES = 50  # that a live pipe is waited for


class JsonLinesReader(Reader):
    """The first lines give the keys and their types. A batch names those that came `late`."""

    reads_once = True

    def __init__(self, opened: OpenSource, options: ReadOptions, live: bool) -> None:
        self.label, self._opened, self._encoding = opened.source.label, opened, options.encoding
        self._blocks = blocks(opened.text(options.encoding), self.label, live)
        self._head: list[RawLines] = []
        self._types: Types = dict(opened.source.surveyed)
        # Which batches carry the text of their rows, for a writer that must lose nothing.
        self.carries_lines: Literal["never", "unless typed", "always"] = "never"
        for lines in self._blocks:
            self._head.append(lines)
            self._add_types(types_of(lines.records()))
            if sum(len(one.numbers) for one in self._head) >= _LEAST_LINES:
                break
        if not self._types:
            raise DataError(f"{PLACE}: its first lines have no keys", place=Place(self.label))

    def _add_types(self, more: Types) -> None:
        self._types = widened(self._types, more)
        if len(self._types) > MOST_COLUMNS:
            message = f"{PLACE}: more than {MOST_COLUMNS:,} keys, which is the limit"
            raise DataError(message, place=Place(self.label))
        self.names, self.dtypes = list(self._types), list(self._types.values())
        self.kinds = list(map(kind_of, self.dtypes))

    def adopt_types(self, others: Iterable[Reader]) -> None:
        for other in others:
            self._add_types(dict(zip(other.names, other.dtypes)))

    def survey(self, sources: Iterable[Source]) -> None:
        for source in (source for source in sources if not source.surveyed):
            with OpenSource(source) as opened:
                for lines in blocks(opened.text(self._encoding), source.label):
                    if _read_if_complete(lines, self._types) is None:
                        self._add_types(types_of(lines.records()))
            source.surveyed.update(self._types)

    def head(self, columns: Sequence[int]) -> Batch:
        text = b"".join(lines.text for lines in self._head)
        lines = RawLines(text, self.label, self._head[0].first)
        return self._load(lines, {column: slot(column) for column in columns}, set()).batch

    def loaders(self, slots: dict[int, str], numeric: set[int]) -> Iterator[Loader]:
        for lines in chain(self._head, self._blocks):
            yield Loader(partial(self._load, lines, slots, numeric), 4 * len(lines.text))

    def _load(self, lines: RawLines, slots: dict[int, str], numeric: set[int]) -> Loaded:
        floats = {self.names[at] for at in numeric if self.kinds[at] != "text"}
        types, late = self._types | dict.fromkeys(floats, pl.Float64()), dict[str, Place]()
        needs_lines = self.carries_lines != "never"
        if (frame := _read_if_complete(lines, types)) is None:
            frame, late = _read_with_care(lines, types, floats)
        elif self.carries_lines == "unless typed":
            needs_lines = not _says_the_same(lines.text, frame, floats)
        cells = pl.DataFrame({name: frame[self.names[at]] for at, name in slots.items()})
        arrow = {LINES: _as_array(lines)} if needs_lines else {}
        return Loaded(Batch(cells, lines.place, arrow, late=late), lines.size)

    def close(self) -> None:
        self._opened.close()


def _read(text: bytes, types: Types) -> pl.DataFrame | None:
    with suppress(pl.exceptions.PolarsError):
        return pl.read_ndjson(text, schema=types)
    return None


def _read_if_complete(lines: RawLines, types: Types) -> pl.DataFrame | None:
    """The rows, if these types hold all that the lines do.

    Polars passes over a key that it was not told of, so the colons are counted.
    """
    frame = None if has_untyped_list(types.values()) else _read(lines.text, types)
    if frame is None:
        return None
    colons, is_flat = count_of(lines.text, ":"), not any(one.is_nested() for one in types.values())
    skips_nulls = not is_flat or any(frame.null_count().row(0))
    nulls = [":null", ": null"] if skips_nulls else []
    colons -= sum(lines.text.count(null.encode()) for null in nulls)
    for cells in frame:
        colons -= cells.count()
        if cells.dtype.is_nested() and "Str" in str(cells.dtype):  # structs, or strings
            cells = cells.drop_nulls().to_frame("v").to_struct().struct.json_encode()
            colons += len(cells)
        if cells.dtype == pl.String:
            counts = [int(cells.str.count_matches(x, literal=True).sum()) for x in [":", *nulls]]
            colons -= counts[0] - sum(counts[1:])
    return None if colons else frame


def _says_the_same(text: bytes, frame: pl.DataFrame, scaled: set[str]) -> bool:
    """Whether the complete `frame`, written again, would have the very keys and values of `text`.

    It has if each line has every key, and no number, list or object was read as text or rounded.
    """
    texts, lists = frame.height * frame.width, 0
    for cells in frame:
        if cells.dtype == pl.String:
            texts += cells.count()
        elif cells.dtype == pl.List:
            lists += cells.count()
        elif (
            cells.dtype == pl.Float64 and cells.name not in scaled and (cells.abs() >= 2**53).any()
        ):
            return False
    counts = [count_of(text, character) for character in '"[{']
    return counts == [2 * texts, lists, frame.height] and not (b"\\" in text and b'\\"' in text)


def _read_with_care(
    lines: RawLines, types: Types, floats: set[str]
) -> tuple[pl.DataFrame, dict[str, Place]]:
    """The rows, and where each key first has a value that `types` do not hold. Those are text."""
    records, late = lines.records(), {}
    for key, found in widened(types, types_of(records)).items():
        if found != types.get(key, pl.Null()):
            if key not in floats:  # where a cell that is no number is named as such
                late[key] = lines.place(_first_misfit(records, key, types.get(key, pl.Null())))
            types = types | {key: pl.String()} if key in types else types
    frame = _read(lines.text, types)
    if frame is None:  # Polars takes neither NaN nor Infinity
        text = b"\n".join(to_json(record, inf_nan_mode="null") for record in records)
        frame = _read(text, types)
        if frame is None:
            message = f"{PLACE}: from here on, a key has whole numbers that no one type can hold"
            raise DataError(message, place=lines.place(0))
        for key in (key for key, dtype in types.items() if dtype == pl.Float64):
            cells = pl.Series(key, [record.get(key) for record in records], pl.Float64)
            frame.replace_column(frame.get_column_index(key), cells)
    return frame, late


def _first_misfit(records: list[dict[str, Any]], key: str, dtype: pl.DataType) -> int:
    for row, record in enumerate(records):
        if widened({key: dtype}, types_of([{key: record.get(key)}]))[key] != dtype:
            return row
    return 0


def _as_array(lines: RawLines) -> Any:
    return pl.Series(lines.filled(), dtype=pl.Binary).to_arrow()
