"""Small CSV files with one header, parsed as one text, since each reader has a cost of its own.

Only files in which nothing is odd are joined. Any others get their own readers, and so the checks
and the messages that they would have had.
"""

import codecs
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from normcli.arrays import Indices
from normcli.errors import Finding, Hint, Place
from normcli.storage.sources import Source
from normcli.tables.formats.batch import Batch
from normcli.tables.formats.csv.parser import Parser, Schema
from normcli.tables.formats.csv.plain_numbers import has_other_marks
from normcli.tables.formats.csv.records import Dialect, Malformed, require_utf8
from normcli.tables.formats.csv.totals import ends_in_summary, may_end_in_sum, summed_columns
from normcli.tables.formats.reader import Loaded, Loader, Reader, Review


@dataclass(eq=False)
class JoinedFiles(Reader):
    """The `rows` of some files, one on each line. Those of a file begin at its `starts`."""

    label: str
    names: list[str]
    sources: Sequence[Source]
    rows: bytes
    starts: Indices  # and after the last file's, how many rows there are
    parser: Parser
    open_alone: Callable[[Source], Reader]
    is_text: bool = True

    @classmethod
    def of(
        cls,
        sources: Sequence[Source],
        first: Reader,
        header: bytes,
        dialect: Dialect,
        parser: Parser,
        open_alone: Callable[[Source], Reader],
    ) -> Self | None:
        """None unless each file is the `header` of the `first` one, and then regular rows."""
        eol, bodies = dialect.eol.encode(), []
        for source in sources:
            top, _, body = source.read_whole().removeprefix(codecs.BOM_UTF8).partition(eol)
            if not (header and body) or top.rstrip(b"\r") != header:
                return None
            if ends_in_summary(body, eol):
                return None
            bodies.append(body if body.endswith(eol) else body + eol)
        lines = b"".join(bodies)
        try:
            if not lines.isascii():
                require_utf8(lines, dialect.eol)
            rows, unclosed = dialect.whole_rows(lines)
        except Malformed:
            return None
        if unclosed or len(rows) != len(lines) or header in rows or has_other_marks(rows, dialect):
            return None
        if b"." in rows and not (first.marks and first.marks.points):
            return None  # its dots may yet prove to group digits
        row_starts, fields, bare = dialect.survey(rows)
        is_regular = (fields == len(first.names)).all() and not bare.any()
        if not is_regular or len(fields) != dialect.count(rows, dialect.eol):
            return None
        starts = row_starts.searchsorted(np.cumsum([0, *map(len, bodies)]))
        return cls(sources[0].label, first.names, sources, rows, starts, parser, open_alone)

    def head(self, columns: Sequence[int]) -> Batch:
        with closing(self.open_alone(self.sources[0])) as reader:
            return reader.head(columns)

    def loaders(self, slots: dict[int, str], numeric: set[int]) -> Iterator[Loader]:
        schema: Schema = {
            slots.get(at, f"unused{at}"): pl.Float64() if at in numeric else pl.String()
            for at in range(len(self.names))
        }
        sources, starts = self.sources, self.starts
        files = np.arange(len(sources)).repeat(np.diff(starts))

        def place(row: int) -> Place:
            return Place(sources[files[row]].label, int(row - starts[files[row]]) + 2)

        def load() -> Loaded:
            frame = self.parser.parse(self.rows, range(len(files)), schema).batch.frame
            size = sum(source.size or 0 for source in sources)
            return Loaded(Batch(frame, place, file_offsets=files), size)

        yield Loader(load, 3 * len(self.rows))

    def hint_at(self, place: Place | None) -> Hint | None:
        for source in (one for one in self.sources if place and one.label == place.source):
            with closing(self.open_alone(source)) as reader:
                return reader.hint_at(place)
        return None

    def review(self) -> Review:
        return _JoinedReview(self)


class _JoinedReview(Review):
    """Gives a review of its own to each file whose last row may be a total or a note."""

    def __init__(self, files: JoinedFiles) -> None:
        self._files = files
        self._found: list[Finding] = []

    def add(self, loaded: Loaded, numeric: Sequence[int]) -> None:
        batch, starts = loaded.batch, self._files.starts
        columns = [batch.values(column) for column in summed_columns(numeric)]
        is_odd = np.any([may_end_in_sum(values, starts[:-1]) for values in columns], axis=0)
        is_odd |= np.all([np.isnan(values[starts[1:] - 1]) for values in columns], axis=0)
        for at in np.flatnonzero(is_odd if columns else []).tolist():
            with closing(self._files.open_alone(self._files.sources[at])) as reader:
                review = reader.review()
                review.add(Loaded(batch.slice(starts[at], starts[at + 1])), numeric)
                list(reader.loaders({}, set()))  # so that it has seen the file's end
                self._found += review.findings()

    def findings(self) -> list[Finding]:
        return self._found
