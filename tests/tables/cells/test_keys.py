"""A group key is a value: its exact text first, then the one trained key of the same value."""

import datetime as dt
from decimal import Decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import normcli
from tests.helpers import run, write


def training(*keys):
    """Group number n has the mean 100 n + 1 and the deviation 1."""
    rows = "".join(f"{key},{100 * n}\n{key},{100 * n + 2}\n" for n, key in enumerate(keys))
    return write("t.csv", "k,x\n" + rows)


def group_of(stats, key):
    return -int(stats.apply(pl.DataFrame({"k": [key], "x": [1.0]}))["x"][0]) // 100


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        ("1", 1.0),
        ("1.0", 1),
        ("1", Decimal("1.00")),
        ("07", 7),
        ("1000000", "1e6"),
        ("True", True),
        ("FALSE", "false"),
        ("2024-01-01", dt.datetime(2024, 1, 1)),
        ("2024-01-01T00:00:00", dt.date(2024, 1, 1)),
        ("2024-01-01T05:30:00+05:30", dt.datetime(2024, 1, 1, tzinfo=dt.UTC)),
        ("12:30", dt.time(12, 30)),
        ("", float("nan")),
    ],
)
def test_the_same_value_in_another_spelling(trained, given):
    assert group_of(normcli.fit(training("other", trained), by="k"), given) == 1


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        (["07", "7"], 7.0),
        (["1.1", "1.10"], "1.100"),
        ([2**53], 2**53 + 1),
        (["2024-01-01 00:00:00"], "2024-01-01 00:00:00.000000001"),
        (["2024-01-01 00:00:00"], dt.datetime(2024, 1, 1, tzinfo=dt.UTC)),
        (["NA"], ""),
        (["north"], "North"),
    ],
)
def test_other_or_ambiguous_values_are_unseen(trained, given):
    stats = normcli.fit(training(*trained), by="k")
    assert [group_of(stats, str(key)) for key in trained] == list(range(len(trained)))
    with pytest.raises(normcli.DataError, match="not in the training data"):
        group_of(stats, given)


def test_each_key_column_is_matched_on_its_own():
    stats = normcli.fit(write("t.csv", "a,b,x\n07,1,1\n07,1,3\n7,2,5\n7,2,9\n"), by="a,b")
    assert stats.apply(write("new.csv", "a,b,x\n07,1.0,3\n"))["x"][0] == 1
    with pytest.raises(normcli.DataError, match="not in the training data"):
        stats.apply(write("new.csv", "a,b,x\n7,1,3\n"))


def test_every_verb_makes_the_same_groups():
    """1 and 1.0 are one group, with the values 1, 3, 1 and 3, and 01 is another."""
    rows = ["1,1\n1,3\n01,10\n", "1.0,1\n01,30\n1.0,3\n"]
    files = [write(f"{at}.csv", f"k,x\n{part}") for at, part in enumerate(rows)]
    expected = [-1, 1, -1, -1, 1, 1]
    stats = normcli.fit(files, by="k")
    merged = normcli.merge(*(normcli.fit(file, by="k") for file in files))
    for fitted in (stats, merged):
        assert fitted.apply(files)["x"].to_list() == expected
        fitted.save("s.json")
        assert b"unseen" not in run("check", *files, "-s", "s.json").stdout
    assert normcli.norm("rank", files, by="k")["x"].to_list() == [0.5 + x / 4 for x in expected]
    rolled = normcli.norm("rolling", files, by="k", window=2)
    assert rolled["x"].to_list() == [None, None, None, -1, None, 1]


def test_a_saved_file_that_holds_spellings_apart_keeps_its_numbers():
    normcli.fit(training("01", "1", "1.00"), by="k").save("s.json")
    saved = normcli.load(write("old.json", Path("s.json").read_text().replace('"1.00"', '"1.0"')))
    assert [group_of(saved, key) for key in ("01", "1", "1.0")] == [0, 1, 2]


@pytest.mark.parametrize("method", ["standard", "robust"])
def test_a_pandas_column_that_gains_a_gap_keeps_its_groups(method):
    days = [
        pd.DataFrame({"k": [1, 2, 1], "x": [1, 10, 2]}),
        pd.DataFrame({"k": [1, 2, None], "x": [6, 30, 5]}),
    ]
    for number, day in enumerate(days):
        day.to_csv(f"{number}.csv", index=False)
        run("fit", f"{number}.csv", "--by", "k", "-o", f"{number}.json")
    expected = normcli.fit(pd.concat(days), by="k", method=method).apply(pd.concat(days))["x"]
    stats = normcli.fit(["0.csv", "1.csv"], by="k", method=method)
    assert stats.apply(["0.csv", "1.csv"])["x"].to_list() == expected.tolist()
    if method == "standard":
        run("merge", "0.json", "1.json", "-o", "both.json")
        assert normcli.load("both.json").apply(pd.concat(days))["x"].equals(expected)
    checked = run("check", "1.csv", "-s", "0.json", "--json", code=3)  # the gap is a new group
    assert checked.stdout.count(b'"rows": 1') == 1


@pytest.mark.parametrize(
    "keys",
    [
        ["True", "False"],
        ["2024-01-01 00:00:00", "2024-01-02 00:00:00"],
        ["1", "2.5"],
        ["NA", "1", ""],
        ["NA", "EU"],
    ],
)
def test_keys_survive_the_way_through_parquet(keys):
    stats = normcli.fit(training(*keys), by="k")
    stats.apply("t.csv", "scaled.parquet")
    assert stats.inverse("scaled.parquet")["x"].to_list() == pl.read_csv("t.csv")["x"].to_list()


def test_falling_back_to_the_global_statistics_is_reported():
    run("fit", training("a"), "--by", "k", "-o", "s.json")
    done = run("apply", "-s", "s.json", "--unseen", "global", stdin="k,x\nz,2\na,2\ny,2\nz,2\n")
    assert done.stderr.startswith("warning: unseen (3 rows") and "'y', 'z'" in done.stderr
