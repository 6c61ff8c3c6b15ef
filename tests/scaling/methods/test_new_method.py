"""A method with other quantiles, and a second round of them, is one file and one registry line."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import polars as pl
import pytest

import normcli
from normcli.options.methods import METHODS
from tests.helpers import close, passes_over, positive_frame

LINE = {"median-deviation": "tests.scaling.methods.median_deviation.MedianDeviation"}
FRAME = positive_frame(6000).with_columns(k=pl.Series([*"aaaaaaabbc"] * 600))


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    for name, place in LINE.items():
        monkeypatch.setitem(METHODS, name, place)


def reference(column):
    distance = column - column.quantile(0.4, "linear")
    return distance / distance.abs().median()


@pytest.mark.parametrize("by", [(), "k"])
@pytest.mark.parametrize("large", [False, True])
def test_it_is_exact_for_columns_and_groups(by, large, request):
    if large:
        request.getfixturevalue("tiny_memory")
    stats = normcli.fit(FRAME, method="median-deviation", by=by)
    expected = reference(pl.exclude("k"))
    close(stats.apply(FRAME).drop("k"), FRAME.select(expected.over(by) if by else expected))


def test_its_rounds_share_their_passes_with_other_methods(tiny_memory):
    alone = passes_over(FRAME, method={"bell": "median-deviation"})
    assert passes_over(FRAME, method={"bell": "median-deviation", "skewed": "log"}) == alone > 2
    assert passes_over(FRAME, method={"skewed": "log"}) == 2


def test_it_is_exported_and_its_merge_is_refused():
    stats = normcli.fit(FRAME, columns="skewed", method="median-deviation")
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE t AS SELECT 3.0 AS skewed")
        result = database.execute(stats.to_sql(table="t", dialect="sqlite")).fetchall()
    close(result, stats.apply(pl.DataFrame({"skewed": [3.0]})))
    with pytest.raises(normcli.DataError, match="median-deviation needs statistics"):
        normcli.merge(stats, stats)


def test_the_help_names_it():
    script = f"from normcli.options.methods import METHODS; METHODS.update({LINE})\n"
    script += "from normcli.cli.main import main; main()"
    shown = subprocess.check_output([sys.executable, "-c", script, "fit", "--help"], text=True)
    assert "median-deviation" in "".join(shown.split())
