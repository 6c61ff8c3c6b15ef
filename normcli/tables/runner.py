"""The one runner: it reads a table, has a `Rewrite` change some columns, and writes the rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from typing import Any

import polars as pl

from normcli.errors import DataError, Finding, Warn, counted, option, quoted
from normcli.formats.batch import Batch, slot
from normcli.formats.opening import choose_writer
from normcli.formats.reader import Reader
from normcli.formats.writer import Encode, OutputTable
from normcli.options import WriteOptions
from normcli.storage.output import open_output, refuse_overwriting
from normcli.tables.contradictions import SchemaGuard
from normcli.tables.results import Results, float32_columns
from normcli.tables.rewrite import Rewrite, Scaled
from normcli.tables.small_batches import is_small, joined
from normcli.tables.unscaled_columns import unscaled_findings
from normcli.threads import prefetch


def write_table(rewrite: Rewrite, path: str, options: WriteOptions, warn: Warn) -> None:
    """Write the changed table to a file, or to `-`. `warn` is called before the file counts."""
    table = rewrite.table
    writer_class = choose_writer(table.first, path, options)
    # One file may be scaled in place. Among several, the output is likely an earlier run's.
    inputs = [source.path for source in table.sources if path == "-" or not source.alone]
    refuse_overwriting(path, inputs, "an input")
    decimals = None if writer_class.rounds else options.precision
    names, results = rewrite.output_names(), Results(rewrite, options.dtype, decimals)
    float32 = set() if options.dtype else float32_columns(table.first)
    writer = writer_class(
        OutputTable(
            path=path,
            names={slot(column): name for column, name in names.items()},
            changed=results.types,
            origins={
                slot(new): table.names[table.lists.source(at)] for at, new in rewrite.beside.items()
            },
            measurements={slot(at) for at in rewrite.beside if at not in rewrite.schema.units},
            keys={slot(column) for column in rewrite.keys},
            trained_types={
                slot(at): one.type for at, one in enumerate(rewrite.schema.fields) if one.type
            },
            first=table.first,
            style=rewrite.schema.style,
            later=table.later_readers if len(table.sources) > 1 else None,
            moves_rows=rewrite.source_rows is not None,
            read=table.options,
            write=options,
        )
    )

    def prepare(file: Reader, positions: list[int]) -> None:
        file.require_writable()
        writer.admit(file)
        narrow = float32_columns(file)
        for column in sorted(float32.intersection(map(table.lists.source, rewrite.columns))):
            if positions[column] not in narrow:
                raise DataError(
                    f"column {quoted(table.names[column])} is float in {table.first.label} (32 "
                    f"bits) but of another type in {file.label}; give it one type, or have apply "
                    f"or norm choose the output's with {option('dtype')}"
                )

    with open_output(path) as output:
        pieces = _run(rewrite, results, _untouched(rewrite, results), writer.encode, prepare)
        if rewrite.ordered:
            pieces = prefetch(pieces)
        writer.write(pieces, output)
        warn([*input_findings(rewrite), *writer.findings()])


def changed_frames(
    rewrite: Rewrite,
    options: WriteOptions,
    warn: Warn,
    whole: bool = False,
) -> Iterator[pl.DataFrame]:
    """The changed and added columns, or else the `whole` output, batch by batch."""
    results = Results(rewrite, options.dtype, options.precision)
    names = {slot(c): name for c, name in rewrite.output_names().items()}
    names = names if whole else {key: names[key] for key in names if key in results.types}
    untouched = _untouched(rewrite, results) if whole else []

    def encode(batch: Batch, changed: dict[str, pl.Series]) -> pl.DataFrame:
        columns = batch.frame.to_dict() | changed
        return pl.DataFrame({name: columns[key] for key, name in names.items()})

    yield from _run(rewrite, results, untouched, encode)
    warn(input_findings(rewrite))


def _untouched(rewrite: Rewrite, results: Results) -> list[int]:
    """The columns of the input that are written as they came."""
    own = (column for column in rewrite.output_names() if column < len(rewrite.table.names))
    return sorted(column for column in own if slot(column) not in results.types)


def _run(
    rewrite: Rewrite,
    results: Results,
    untouched: Sequence[int],
    encode: Encode,
    prepare: Callable[[Reader, list[int]], None] | None = None,
) -> Iterator[Any]:
    """The encoded batches in order. Where order does not matter, worker threads do the work."""
    table, guard = rewrite.table, SchemaGuard(rewrite.table, rewrite.schema, rewrite.ignore)

    def finish(batch: Batch, scaled: Iterable[Scaled]) -> None:
        changed = results.columns(batch, scaled)
        if written := batch.folded:
            changed = results.folded(batch, changed)
        else:
            written = copy(batch)  # whoever sees the batch next expects numbers
            written.put(batch.text[slot(column)] for column in rewrite.beside)
        batch.output = encode(written, changed)

    def in_order(batches: Iterator[Batch]) -> Iterator[Batch]:
        for batch, scaled in rewrite.scale_in_order(batches):
            finish(batch, scaled)
            reading.check_invalid_cells(batch)
            yield batch

    def on_worker(batch: Batch) -> None:
        guard(batch)
        if not rewrite.ordered and (batch.folded or len(table.sources) < 2 or not is_small(batch)):
            finish(batch, rewrite.scale(batch))

    other = [*untouched, *rewrite.lists, *rewrite.keys, *rewrite.consulted, *results.positions]
    numeric = [*rewrite.columns, *rewrite.dropped]
    reading = table.read(
        rewrite.schema, numeric, [*other, *guard.columns], inspect=on_worker, prepare=prepare
    )
    for batch in in_order(iter(reading)) if rewrite.ordered else joined(iter(reading)):
        if batch.output is None:
            finish(batch, rewrite.scale(batch))
            reading.check_invalid_cells(batch)
        rewrite.observe(batch)
        yield batch.take_output()
    rewrite.log = reading.log


def input_findings(rewrite: Rewrite) -> list[Finding]:
    """The findings on a rewrite's input, from its tally and its log."""
    table, note = rewrite.table, rewrite.infinite_note
    left_alone = unscaled_findings(table, rewrite.schema)
    infinite = [
        Finding("infinite", f"infinite ({counted(count, 'value')}{note}", table.names[at])
        for at, count in rewrite.tally.by_column("infinite").items()
    ]
    read = table.findings(rewrite.log)
    return rewrite.findings([*read, *left_alone, *infinite, *rewrite.judge_input()])
