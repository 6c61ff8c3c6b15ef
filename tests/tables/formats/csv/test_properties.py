"""Seeded tables, whole and damaged, against Python's own csv module."""

import csv
import io
import os
import random
import re
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

import normcli
from normcli import ReadOptions
from tests.helpers import close, positive_frame, seeds, write, zscore

WORDS = [
    "NA",
    "007",
    "1.10",
    "a,b",
    "a;b",
    'say "hi"',
    "two\nlines",
    "cr\r\nlf",
    " pad ",
    "",
    "é€",
    "x^",
    "#",
    "\t",
    "|",
]


@pytest.fixture(params=[1000, 2], ids=["narrow", "wide"])
def either_parser(request, sizes):
    sizes(wide_csv_columns=request.param)


def generate(seed):
    rng = random.Random(seed)
    separator, end = rng.choice(",;\t|"), rng.choice(["\n", "\r\n"])
    names = ["x", *(f"t{n}" for n in range(rng.randint(1, 4)))]
    rng.shuffle(names)
    rows = [
        [f"{rng.gauss(0, 9):.5f}" if name == "x" else rng.choice(WORDS) for name in names]
        for _ in range(rng.randint(3, 150))
    ]
    text = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(text, delimiter=separator, lineterminator=end, quoting=quoting).writerows(
        [names, *rows]
    )
    return text.getvalue().encode(), separator, names.index("x")


def parse(data, separator):
    rows = csv.reader(io.StringIO(data.decode(), newline=""), delimiter=separator)
    return [row for row in rows if "".join(row).strip()]


def without(rows, column):
    return [row[:column] + row[column + 1 :] for row in rows]


def through_pipe(data, seed, use):
    """Calls `use` with a FIFO that delivers the data in pieces of random sizes."""

    def feed():
        rng, rest = random.Random(seed), data
        with suppress(BrokenPipeError), open("pipe", "wb", buffering=0) as pipe:
            while rest:
                rest = rest[pipe.write(rest[: rng.randint(1, 200)]) :]

    os.mkfifo("pipe")
    thread = threading.Thread(target=feed)
    thread.start()
    try:
        return use("pipe")
    finally:
        thread.join()
        os.remove("pipe")


@pytest.mark.parametrize("seed", seeds(40))
def test_cells_pass_through_and_a_pipe_equals_a_file(seed, tiny_blocks, either_parser):
    data, separator, at = generate(seed)
    stats = normcli.fit(write("t.csv", data), columns="x")
    stats.save("file.json")
    stats.apply("t.csv", "file.out")
    through_pipe(data, seed, lambda pipe: normcli.fit(pipe, columns="x").save("pipe.json"))
    through_pipe(data, seed, lambda pipe: stats.apply(pipe, "pipe.out"))
    for ending in ("json", "out"):
        assert Path(f"file.{ending}").read_bytes() == Path(f"pipe.{ending}").read_bytes()
    before, after = parse(data, separator), parse(Path("file.out").read_bytes(), separator)
    assert without(after, at) == without(before, at)
    close([row[at] for row in after[1:]], zscore([row[at] for row in before[1:]]))


def damage(data, rng, start):
    at = rng.randrange(start, len(data))
    noise = rng.choice(
        [b'"', b",", b";", b"\n", b"\xff", b"\0", b"", bytes([rng.randrange(33, 256)])]
    )
    return data[:at] if rng.random() < 0.2 else data[:at] + noise + data[at + rng.randint(0, 3) :]


@pytest.mark.parametrize("seed", seeds(30))
def test_damaged_text_is_refused_or_read_as_the_csv_module_reads_it(
    seed, tiny_blocks, either_parser
):
    data, separator, at = generate(seed)
    stats, rng = normcli.fit(write("t.csv", data), columns="x"), random.Random(seed)
    stats.apply("t.csv", "out.csv", warn=len)
    assert without(parse(Path("out.csv").read_bytes(), separator), at) == without(
        parse(data, separator), at
    )
    for _ in range(10):
        broken = damage(data, rng, data.index(b"\n") + 1)
        try:
            stats.apply(write("t.csv", broken), "out.csv", warn=len)
        except normcli.DataError as error:
            assert "t.csv" in str(error)
        else:
            after = parse(Path("out.csv").read_bytes(), separator)
            assert without(after, at) == without(parse(broken, separator), at)


NOTES = ["", "Source: a, b; c", 'an open " quote', "```", "v1,v2", "  ", "é|\t", "(c) 2020"]


def quoted(cell):
    return '"' + cell.replace('"', '""') + '"'


def laid_out(seed):
    """An export's top, body and footer; its read options; its cells, and the place of x."""
    rng = random.Random(seed)
    data, separator, at = generate(seed)
    header, *rows = parse(data, separator)
    end, aligned, named = rng.choice(["\n", "\r\n"]), rng.random() < 0.5, rng.random() < 0.3

    def line(cells):
        if not aligned:
            text = io.StringIO()
            csv.writer(text, delimiter=separator, lineterminator="\r\n").writerow(cells)
            return text.getvalue()[:-2] + end
        cells = [c if re.fullmatch(r'[^\s"]+', c) else quoted(c) for c in cells]
        gaps = ["".join(rng.choices("  \t", k=rng.randint(1, 4))) for _ in cells]
        gaps[-1] = gaps[-1][: rng.randint(0, 2)]
        return " " * rng.randint(0, 3) + "".join(map(str.__add__, cells, gaps)) + end

    def notes(count, mark=""):
        return "".join(mark + rng.choice(NOTES) + end for _ in range(count))

    if named:  # a first row of words would pass for the header, below a title
        rows = [[f"gene{n}", *row] for n, row in enumerate([["1"] * len(header), *rows])]
    preamble, units, footer = rng.choice([None, 0, 3, 70]), rng.randint(0, 2), rng.randint(0, 4)
    top = notes(rng.choice([0, 2, 90]), "# ") if preamble is None else notes(preamble)
    top = "\ufeff" * rng.randint(0, 1) + top + line(header) + line(["m/s"] * len(header)) * units
    body = "".join(map(line, rows))
    read = ReadOptions(
        separator="whitespace" if aligned else separator,
        skip_rows=preamble,
        skip_after_header=units,
        skip_footer=footer,
    )
    plain = [[""] * named + header, *rows]
    return top.encode(), body.encode(), notes(footer).encode(), read, plain, at + named


def written(path, read):
    return parse(Path(path).read_bytes(), "," if read.separator == "whitespace" else read.separator)


@pytest.mark.parametrize("seed", seeds(40))
def test_an_exported_layout_gives_the_plain_table_from_a_file_and_a_pipe(seed, tiny_blocks):
    *parts, read, plain, at = laid_out(seed)
    data = b"".join(parts)
    stats = normcli.fit(write("t.csv", data), columns="x", read=read)
    stats.apply("t.csv", "file.out", read=read, warn=len)
    through_pipe(data, seed, lambda pipe: stats.apply(pipe, "pipe.out", read=read, warn=len))
    assert Path("file.out").read_bytes() == Path("pipe.out").read_bytes()
    after = written("file.out", read)
    assert without(after, at) == without(plain, at)
    close([row[at] for row in after[1:]], zscore([row[at] for row in plain[1:]]))


@pytest.mark.parametrize("seed", seeds(25))
def test_an_exported_layout_that_is_cut_is_refused_or_keeps_its_rows(seed, tiny_blocks):
    top, body, footer, read, plain, at = laid_out(seed)
    stats = normcli.fit(write("t.csv", top + body + footer), columns="x", read=read)
    read, rng = replace(read, skip_footer=None), random.Random(seed)
    for cut in [len(body), *rng.sample(range(len(body)), 8)]:
        try:
            stats.apply(write("t.csv", top + body[:cut]), "out.csv", read=read, warn=len)
        except normcli.DataError as error:
            assert "t.csv" in str(error) and cut < len(body)
            continue
        rows = without(written("out.csv", read), at)[1:]
        expected = without(plain, at)[1 : len(rows) + 1]
        assert rows[:-1] == expected[:-1]
        # A cut inside the very last field cannot be seen.
        assert [row[:-1] for row in rows[-1:]] == [row[:-1] for row in expected[-1:]]


def test_damaged_parquet_is_refused_by_name_or_keeps_its_rows():
    frame = positive_frame(50).with_columns(text=pl.format("t{}", "counts"))
    frame.write_parquet("t.parquet", compression="uncompressed")
    data, stats, rng = Path("t.parquet").read_bytes(), normcli.fit(frame), random.Random(0)
    refused = 0
    for _ in range(150):
        at = rng.randrange(len(data))
        write("t.parquet", data[:at] + bytes([rng.randrange(256)]) + data[at + 1 :] * (at % 9 > 0))
        try:
            assert stats.apply("t.parquet", warn=len).height == 50
        except normcli.DataError as error:
            assert "t.parquet" in str(error)
            refused += 1
    assert refused > 15
