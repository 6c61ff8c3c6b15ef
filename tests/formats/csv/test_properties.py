"""Seeded tables, whole and damaged, against Python's own csv module."""

import csv
import io
import os
import random
import threading
from contextlib import suppress
from pathlib import Path

import polars as pl
import pytest

import normcli
from normcli.formats.csv import parser
from tests.helpers import close, positive_frame, write, zscore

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
def either_parser(request, monkeypatch):
    monkeypatch.setattr(parser, "_WIDE", request.param)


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


@pytest.mark.parametrize("seed", range(40))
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


@pytest.mark.parametrize("seed", range(30))
def test_damaged_text_is_refused_or_read_as_the_csv_module_reads_it(
    seed, tiny_blocks, either_parser
):
    data, separator, at = generate(seed)
    stats, rng = normcli.fit(write("t.csv", data), columns="x"), random.Random(seed)
    for _ in range(10):
        broken = damage(data, rng, data.index(b"\n") + 1)
        try:
            stats.apply(write("t.csv", broken), "out.csv", warn=len)
        except normcli.DataError as error:
            assert "t.csv" in str(error)
        else:
            after = parse(Path("out.csv").read_bytes(), separator)
            assert without(after, at) == without(parse(broken, separator), at)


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
