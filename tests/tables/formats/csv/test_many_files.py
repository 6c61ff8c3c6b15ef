"""Many small files give the results and the faults that each would give by itself."""

import gzip
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import normcli
from normcli import DataError
from normcli.errors import Place
from tests.helpers import close, write, zscore

VALUES = np.random.default_rng(0).normal(20, 5, (30, 8, 2)).round(2)


def text_of(number):
    return "k,x,y\n" + "".join(f"s{n % 3},{x},{y}\n" for n, (x, y) in enumerate(VALUES[number]))


def folder(change=lambda text: text):
    """A folder in which the file 17 is changed."""
    for number in range(len(VALUES)):
        write(f"parts/{number:02}.csv", (change if number == 17 else str)(text_of(number)))
    return "parts"


@pytest.mark.parametrize(
    "change",
    [
        str,
        str.rstrip,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("s1", '"two\nlines"'),
        lambda text: text.replace("s1", '5" pipe'),
        lambda text: text.replace("\ns1", "\n\ns1"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: pl.read_csv(text.encode())["y", "k", "x"].write_csv(),
        lambda text: "Title\n" + text,
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_however_one_of_them_is_saved(change):
    scaled = normcli.fit(folder(change)).apply("parts")
    close(scaled["x", "y"], zscore(VALUES.reshape(-1, 2)))


@pytest.mark.parametrize("options", [{"method": "quantile"}, {"by": "k", "method": "robust"}])
def test_the_stats_file_is_that_of_files_read_one_by_one(options, sizes):
    sizes(sample_values=50)
    normcli.fit(folder(), **options).save("joined.json")
    sizes(batch_bytes=4096)  # at which none of them counts as small
    normcli.fit("parts", **options).save("apart.json")
    assert Path("joined.json").read_text() == Path("apart.json").read_text()


@pytest.mark.parametrize(
    ("last", "words"),
    [
        ("s0,oops,1\n", "'oops' is not a number"),
        ("s0,1.5", "cut off"),
        ("s0,1,2,3\n", "expected 3 fields"),
        ('"s0,1,2\n', "quote"),
        ("k,x,y\n", "header is repeated"),
        ("Total,{:.2f},{:.2f}\n".format(*VALUES[17].sum(0)), "totals.*skip_footer=1"),
        ("s9,{:.0f},{:.0f}\n".format(*VALUES[17].sum(0)), "totals"),
        ("s0,see the notes,\n", "skip_footer=1"),
    ],
)
def test_a_fault_names_its_own_file_and_line(last, words):
    stats = normcli.fit(folder())
    folder(lambda text: text + last)
    for attempt in (normcli.fit, stats.apply):
        with pytest.raises(DataError, match=words) as raised:
            attempt("parts")
        assert raised.value.place == Place("parts/17.csv", 10)


def test_a_note_in_one_of_them_gets_its_warning():
    stats = normcli.fit(folder(lambda text: text + "Source: our meter,,\n"))
    assert "17.csv, line 10" in next(f.message for f in stats.warnings if f.code == "notes")


def test_bytes_that_are_no_text_and_a_file_that_changes():
    with pytest.raises(DataError, match=r"17\.csv, line 3: this is not UTF-8"):
        normcli.fit(folder(lambda text: text.replace("s1", "é").encode("cp1252")))
    with pytest.raises(DataError, match=r"17\.csv.*changed"):
        normcli.fit(folder(), progress=lambda *_: write("parts/17.csv", text_of(1) + "s0,1,2\n"))
