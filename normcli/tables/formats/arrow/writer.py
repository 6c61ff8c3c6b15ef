"""A table as Arrow tables of one schema, for any format that stores Arrow types."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa

from normcli.batching import peek
from normcli.columns.styles import NumberStyle
from normcli.errors import PLACE, Contradiction, DataError, Finding, Place, quoted
from normcli.storage.output import Output
from normcli.storage.scratch import Parked, ScratchFile
from normcli.tables.cells.column_types import TypeFinder
from normcli.tables.cells.numbers import parse
from normcli.tables.formats.arrow.metadata import updated_metadata
from normcli.tables.formats.arrow.reader import ArrowReader
from normcli.tables.formats.arrow.scaling_record import with_record
from normcli.tables.formats.arrow.shared_schema import (
    cast_exactly,
    folder_schema,
    in_folder_schema,
    with_wide_fields,
)
from normcli.tables.formats.arrow.tensors import shaped_for
from normcli.tables.formats.arrow.types import as_floats
from normcli.tables.formats.batch import Batch
from normcli.tables.formats.writer import FileSchema, OutputTable, Writer

_ARROW_TYPES = {
    "Float64": pa.float64(), "Float32": pa.float32(), "Int8": pa.int8(), "Int32": pa.int32(),
    "Int64": pa.int64(), "Boolean": pa.bool_(), "String": pa.string(),
}  # fmt: skip


class _Rows(NamedTuple):
    frame: pl.DataFrame
    style: NumberStyle
    place: Callable[[int], Place]


class ArrowWriter(Writer):
    """A format with Arrow types defines `write_tables`.

    The untouched columns of an Arrow source keep their arrays, and those of a text source get a
    type that loses nothing.
    """

    def __init__(self, table: OutputTable) -> None:
        super().__init__(table)
        self.declared: Any = None  # the schema in the input's own types, if that has any
        self._schema: Any = None
        if isinstance(table.first, ArrowReader):
            self.declared = _output_schema(table, table.first)
            self._schema = with_wide_fields(self.declared)
        self._finder = TypeFinder(table.trained_types, table.keys)
        texts = table.names.keys() - table.changed.keys() - {*table.measurements}
        self._expects_trained_types = (
            table.first.is_text and table.may_start_over and table.trained_types.keys() >= texts
        )
        self._misfits: dict[str, tuple[Place, str]] = {}  # the first cell beyond a trained type

    def write_tables(self, tables: Iterator[Any], output: Output) -> None:
        """Write Arrow tables of one schema, in which categories have indices of 32 bits or more."""
        raise NotImplementedError

    def encode(self, batch: Batch, changed: dict[str, pl.Series]) -> Any:
        if self._schema is None:
            if self.table.first.is_text:  # a measurement is a float, whatever one day's cells are
                for name in self.table.names.keys() & self.table.measurements:
                    values = parse(batch.frame[name], batch.style, self.table.read.na)[0]
                    changed = changed | {name: values.fill_nan(None)}
            frame = super().encode(batch, changed)
            if self._expects_trained_types:
                return self._in_trained_types(frame, batch.style)
            return _Rows(frame, batch.style, batch.place)
        # `pa.table` would import pandas, only to see that this is none of its frames.
        stream = pl.DataFrame([*changed.values()]).rechunk()
        converted = pa.RecordBatchReader.from_stream(stream).read_all()
        new = dict(zip(changed, converted.columns))
        arrays = []
        for name, dtype in zip(self.table.names, self._schema.types):
            if name in new:
                arrays.append(shaped_for(new[name], dtype))
            elif name in batch.arrow:
                arrays.append(self._in_output_type(batch, name, dtype))
            else:  # it comes from the name of a folder
                arrays.append(batch.frame[name].to_arrow())
        return pa.Table.from_arrays(arrays, schema=self._schema)

    def _in_output_type(self, batch: Batch, name: str, dtype: Any) -> Any:
        """An untouched column, which a later file may hold in another type than the first."""
        array = batch.arrow[name]
        if (cast := cast_exactly(array, dtype)) is not None:
            return cast
        raise DataError(
            f"column {quoted(self.table.names[name])} is {dtype} in {self.table.first.label} but "
            f"{array.type} in {batch.place(0)}; give it one type, or scale the files one by one"
        )

    def write(self, pieces: Iterator[Any], output: Output) -> None:
        if self._schema is None and not self._expects_trained_types:
            frames = self._typed(pieces) if self.table.first.is_text else (p.frame for p in pieces)
            pieces = map(self._named, frames)
        self.write_tables(self._described(pieces), output)

    def _described(self, tables: Iterator[Any]) -> Iterator[Any]:
        """The tables with the record of their scalings, and in the types of their folder."""
        first, tables = peek(tables)
        schema = self.declared or first.schema
        schema = schema.with_metadata(with_record(schema.metadata, self.table.scalings()))
        # A text that has left its trained type is a stop of its own, which a user may accept.
        is_conformed = self.table.staged and self.has_schema and not self._misfits
        self.declared = folder_schema(schema, self.table) if is_conformed else schema
        if not is_conformed:
            return (rows.replace_schema_metadata(schema.metadata) for rows in tables)
        wide = with_wide_fields(self.declared)
        return (in_folder_schema(rows, wide, self.table) for rows in tables)

    def written(self) -> FileSchema | None:
        if not self.has_schema or self._misfits:
            return None
        return FileSchema(self.table.path, self.declared.names, self.declared.types)

    def _named(self, frame: pl.DataFrame) -> Any:
        return frame.to_arrow().rename_columns(list(self.table.names.values()))

    def _in_trained_types(self, frame: pl.DataFrame, style: NumberStyle) -> Any:
        """Some rows with their text typed as in training. On a misfit, the run starts over."""
        finder = TypeFinder(self.table.trained_types, self.table.keys)
        if finder.add(frame, style, last=True):
            raise Contradiction("a column has another type than in training")
        return self._named(frame.with_columns(map(finder.conversion, finder.types())))

    def _typed(self, pieces: Iterator[_Rows]) -> Iterator[pl.DataFrame]:
        """The frames with their text typed. The last cell may decide, so the rows wait on disk."""
        parked: list[Parked] = []
        with ScratchFile() as scratch:
            for frame, style, place in pieces:
                for name, row in self._finder.add(frame, style).items():
                    self._misfits[name] = place(row), frame[name][row]
                if parked or self._finder.undecided:
                    parked.append(scratch.append(frame.write_ipc(None).getbuffer()))
                else:
                    yield frame
            conversions = list(map(self._finder.conversion, self._finder.types()))
            for rows in parked:
                yield pl.read_ipc(scratch.read(rows).tobytes()).with_columns(conversions)

    def findings(self) -> list[Finding]:
        trained, types = self.table.trained_types, self._finder.types()
        return [
            Finding(
                "type-changed",
                f"type-changed (written as {types[name]}, though it was {trained[name]} in "
                f"training); {PLACE} holds {quoted(cell)}",
                self.table.names[name],
                level="stop" if self.table.staged else "warning",
                place=place,
            )
            for name, (place, cell) in sorted(self._misfits.items())
        ]


def _output_schema(table: OutputTable, first: ArrowReader) -> Any:
    """The input's schema and the columns of its folders, with floats for what is changed."""
    given = first.schema_to_write(table.later() if table.later else ())
    input_fields, written = {field.name: field for field in given}, set(table.names.values())
    changed = [label for label in input_fields if label not in written]
    fields = []
    for name, label in table.names.items():
        origin = input_fields.get(table.origins.get(name))
        field = input_fields.get(label) or pa.field(label, origin.type if origin else pa.string())
        if name in table.changed:
            field = as_floats(field, _ARROW_TYPES[str(table.changed[name])])
        if name in table.changed or label not in input_fields:
            changed.append(label)
        fields.append(field.with_nullable(True) if table.later else field)
    schema = pa.schema(fields, given.metadata)
    return pa.schema(fields, updated_metadata(schema, changed, bool(table.later), table.moves_rows))
