"""The one runner: it reads a table, has a `Rewrite` change some columns, and writes the rows."""

import sys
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
from normcli.tables.evidence_collector import EvidenceCollector
from normcli.tables.late_columns import LateColumns
from normcli.tables.results import Results, float32_columns
from normcli.tables.rewrite import Rewrite, Scaled
from normcli.tables.small_batches import is_small, joined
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
            keys={slot(column) for column in rewrite.keys},
            trained_types={slot(column): kind for column, kind in rewrite.trained_types.items()},
            first=table.first,
            style=table.first_style,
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
        # A column that has yet to prove numeric tells the writer its type as the rows go by.
        if rewrite.ordered and not (rewrite.choice and rewrite.choice.undecided):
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
    table, choice = rewrite.table, rewrite.choice
    late = LateColumns(table, choice) if choice and choice.undecided else None
    evidence = EvidenceCollector(choice) if choice else None

    def finish(batch: Batch, scaled: Iterable[Scaled], passing: Sequence[int] = ()) -> None:
        changed = results.columns(batch, scaled)
        changed |= {slot(column): batch.text[slot(column)] for column in passing}
        if written := batch.folded:
            changed = results.folded(batch, changed)
        else:
            written = copy(batch)  # whoever sees the batch next expects numbers
            written.put(batch.text[slot(column)] for column in rewrite.beside)
        batch.output = encode(written, changed)

    def in_order(batches: Iterator[Batch]) -> Iterator[Batch]:
        # Rows that move or go cannot be counted, so a column that proves numeric is so in all.
        row = 0 if rewrite.source_rows is None else sys.maxsize
        for batch, scaled in rewrite.scale_in_order(late.decided(batches) if late else batches):
            finish(batch, scaled, late.passing(row) if late else ())
            reading.check_invalid_cells(batch)
            if late:
                late.check_invalid_cells(reading.log)
                for column in late.text:
                    results.types.pop(slot(column), None)
            row += batch.frame.height
            yield batch
        for column in late.only_markers() if late else ():
            results.types.pop(slot(column), None)

    def on_worker(batch: Batch) -> None:
        if batch.folded or not (len(table.sources) > 1 and is_small(batch)):
            finish(batch, rewrite.scale(batch))

    ordered, flags = rewrite.ordered or late, choice.flags if choice else ()
    reading = table.read(
        [*rewrite.columns, *rewrite.dropped],
        [*untouched, *rewrite.lists, *rewrite.keys, *rewrite.consulted, *flags, *results.positions],
        lenient=late.columns if late else (),
        inspect=None if ordered else on_worker,
        prepare=prepare,
    )
    for batch in in_order(iter(reading)) if ordered else joined(iter(reading)):
        if batch.output is None:
            finish(batch, rewrite.scale(batch))
            reading.check_invalid_cells(batch)
        rewrite.observe(batch)
        if evidence:
            evidence.add(batch)
        yield batch.take_output()
    rewrite.log = reading.log.without(late.text if late else ())
    if choice and evidence:
        choice.undecided = []  # their first values have decided
        choice.conclude(table, rewrite.log, evidence.evidence())


def input_findings(rewrite: Rewrite) -> list[Finding]:
    """The findings on a rewrite's input, from its tally and its log."""
    table, note = rewrite.table, rewrite.infinite_note
    left_alone = rewrite.choice.findings() if rewrite.choice else []
    infinite = [
        Finding("infinite", f"infinite ({counted(count, 'value')}{note}", table.names[at])
        for at, count in rewrite.tally.by_column("infinite").items()
    ]
    read = table.findings(rewrite.log)
    return rewrite.findings([*read, *left_alone, *infinite, *rewrite.judge_input()])
