"""The one runner: it reads a table, has a `Rewrite` change some columns, and writes the rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from normcli.columns.names import compare, difference
from normcli.errors import DataError, Finding, Warn, option, quoted
from normcli.limits import SIZES
from normcli.options import WriteOptions
from normcli.storage.output import appears_whole, open_output, refuse_overwriting
from normcli.storage.sources import partitions_of
from normcli.tables.contradictions import SchemaGuard
from normcli.tables.formats.batch import Batch, slot
from normcli.tables.formats.opening import choose_writer
from normcli.tables.formats.writer import Encode, FileSchema, OutputTable, Staged, Writer
from normcli.tables.results import Results, float32_columns
from normcli.tables.rewrite import Rewrite, Scaled
from normcli.tables.small_batches import is_small, joined
from normcli.tables.table import TableFile
from normcli.tables.table_pass import TablePass
from normcli.tables.unscaled_columns import unscaled_findings
from normcli.threads import in_order, prefetch


def write_table(
    rewrite: Rewrite,
    path: str,
    options: WriteOptions,
    warn: Warn,
    staged: Staged | None = None,
    commit: Callable[[], None] = lambda: None,
) -> FileSchema | None:
    """Write the changed table to a file, or to `-`.

    `warn` and then `commit` are called before the file counts, and either may keep it from that.
    """
    table = rewrite.table
    writer_class = choose_writer(table.first, path, options)
    # One file may be scaled in place. Among several, the output is likely an earlier run's.
    inputs = [source.path for source in table.sources if path == "-" or not source.alone]
    refuse_overwriting(path, inputs, "an input")
    results = Results(rewrite, options.dtype, None if writer_class.rounds else options.precision)
    layout = _output_table(rewrite, results, path, options)
    writer = writer_class(_in_folder(layout, staged, writer_class) if staged else layout)

    def prepare(file: TableFile) -> None:
        file.reader.require_writable()
        writer.admit(file.reader)
        if not options.dtype:
            _require_same_float32(rewrite, file)

    with open_output(staged.path if staged else path) as output:
        run = _Run(rewrite, results, writer.encode, warn, writer.keeps_records)
        pieces = run.pieces(_untouched(rewrite, results), prepare)
        writer.write(prefetch(pieces) if rewrite.ordered else pieces, output)
        warn([*input_findings(rewrite), *writer.findings()])
        commit()
    return writer.written()


def changed_frames(
    rewrite: Rewrite, options: WriteOptions, warn: Warn, whole: bool = False
) -> Iterator[pl.DataFrame]:
    """The changed and added columns, or else the `whole` output, batch by batch."""
    results = Results(rewrite, options.dtype, options.precision)
    names = {slot(column): name for column, name in rewrite.output.names().items()}
    names = names if whole else {key: names[key] for key in names if key in results.types}

    def encode(batch: Batch, changed: dict[str, pl.Series]) -> pl.DataFrame:
        cells = (changed[key] if key in changed else batch.frame.get_column(key) for key in names)
        return pl.DataFrame(dict(zip(names.values(), cells)))

    untouched = _untouched(rewrite, results) if whole else []
    yield from _Run(rewrite, results, encode, warn).pieces(untouched)
    warn(input_findings(rewrite))


def input_findings(rewrite: Rewrite) -> list[Finding]:
    """The findings on a rewrite's input, from its log, its schema and its tally."""
    table = rewrite.table
    return [
        *table.findings(rewrite.log),
        *unscaled_findings(table, rewrite.schema),
        *rewrite.findings(),
    ]


class _Run:
    """Takes each batch of a table from its cells to what a writer has encoded."""

    def __init__(
        self,
        rewrite: Rewrite,
        results: Results,
        encode: Encode,
        warn: Warn,
        keeps_records: bool = False,
    ) -> None:
        self._rewrite, self._results, self._encode = rewrite, results, encode
        self._warn = warn
        self._guard = SchemaGuard(rewrite.table, rewrite.schema, rewrite.ignore, keeps_records)
        self._originals = rewrite.table.lists.split(rewrite.output.beside)[0]

    def pieces(
        self, untouched: Sequence[int], prepare: Callable[[TableFile], None] | None = None
    ) -> Iterator[Any]:
        """The encoded batches in order. Where order does not matter, worker threads do the work."""
        rewrite, table, output = self._rewrite, self._rewrite.table, self._rewrite.output
        numeric = [*output.scaled, *output.dropped]
        other = [
            *untouched,
            *output.whole_lists,
            *rewrite.keys,
            *rewrite.consulted,
            *self._guard.columns,
        ]

        def admit(file: TableFile) -> None:
            if stops := rewrite.stops_in(file.reader):
                self._warn(stops)
            if prepare:
                prepare(file)

        reading = TablePass(table, rewrite.schema, numeric, other, rewrite.log, admit)
        if rewrite.ordered:
            for batch, scaled in rewrite.scale_in_order(reading.map(self._guard)):
                yield self._encoded(batch, scaled)
            return
        if table.sources and (added := sum(bool(new.type) for new in output.added)):
            # One-hot columns may outnumber those that are read, whose size cut the batches.
            rows = max(1, SIZES.batch_bytes // (2 * added))
            batches = reading.map(self._guard)
            parts = (
                b.slice(top, top + rows)
                for b in batches
                for top in range(0, max(1, b.frame.height), rows)
            )
            yield from in_order(lambda part: self._encoded(part, rewrite.scale(part)), parts)
            return
        for piece in joined(reading.map(self._encoded_unless_small)):
            yield self._encoded(piece, rewrite.scale(piece)) if isinstance(piece, Batch) else piece

    def _encoded_unless_small(self, batch: Batch) -> Any:
        """The batch of a small file comes back as it is, to be joined with its neighbours."""
        self._guard(batch)
        if len(self._rewrite.table.sources) > 1 and is_small(batch):
            return batch
        return self._encoded(batch, self._rewrite.scale(batch))

    def _encoded(self, batch: Batch, scaled: Iterable[Scaled]) -> Any:
        changed = self._results.columns(batch, scaled)
        return self._encode(
            batch.with_columns(batch.text[slot(at)] for at in self._originals), changed
        )


def _output_table(
    rewrite: Rewrite, results: Results, path: str, options: WriteOptions
) -> OutputTable:
    table, schema, beside = rewrite.table, rewrite.schema, rewrite.output.beside
    return OutputTable(
        path=path,
        names={slot(column): name for column, name in rewrite.output.names().items()},
        changed=results.types,
        origins={slot(new): table.names[table.lists.source(at)] for at, new in beside.items()},
        measurements={slot(at) for at in beside if at not in schema.units},
        keys={slot(column) for column in rewrite.keys},
        trained_types={slot(at): one.type for at, one in enumerate(schema.fields) if one.type}
        | {name: "text" for name, dtype in results.types.items() if dtype == pl.String},
        first=table.first,
        style=schema.style,
        later=table.later_readers if len(table.sources) > 1 else None,
        moves_rows=rewrite.source_rows is not None,
        may_start_over=table.is_on_disk and appears_whole(path) and not table.is_second_attempt,
        is_selection=rewrite.output.is_exclusive,
        scalings=rewrite.scalings,
        staged=None,
        read=table.options,
        write=options,
    )


def _in_folder(table: OutputTable, staged: Staged, writer: type[Writer]) -> OutputTable:
    """One file of a folder: without the columns that its path holds, in the order of the others."""
    keys = partitions_of(table.path, "").keys() - {*table.first.names}
    names = {at: n for at, n in table.names.items() if n not in keys or at in table.changed}
    if not writer.has_schema:
        return replace(table, names=names, staged=staged)
    if like := staged.like:
        places, lacks, adds = compare(like.names, list(names.values()))
        if how := difference(lacks, adds):
            raise DataError(f"{table.first.label} would get other columns than {like.label}: {how}")
        slots = list(names)
        names = {slots[place]: name for place, name in zip(places, like.names)}
    # Only text is sure to hold what other files have in a column that training lacked.
    types = {at: table.trained_types.get(at, "text") for at in names}
    return replace(table, names=names, trained_types=types, staged=staged)


def _untouched(rewrite: Rewrite, results: Results) -> list[int]:
    """The columns of the input that are written as they came."""
    columns = (column for column in rewrite.output.names() if column < len(rewrite.table.names))
    return sorted(column for column in columns if slot(column) not in results.types)


def _require_same_float32(rewrite: Rewrite, file: TableFile) -> None:
    """Refuse a later file whose values the first file's Float32 would round."""
    table = rewrite.table
    if not (float32 := float32_columns(table.first)):
        return
    narrow = float32_columns(file.reader)
    for column in sorted(float32.intersection(map(table.lists.source, rewrite.output.scaled))):
        if file.positions[column] not in narrow:
            raise DataError(
                f"column {quoted(table.names[column])} is float in {table.first.label} (32 "
                f"bits) but of another type in {file.reader.label}; give it one type, or have "
                f"apply or norm choose the output's with {option('dtype')}"
            )
