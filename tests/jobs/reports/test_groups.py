import numpy as np
import polars as pl
import pytest

import normcli
from tests.helpers import SAMPLES, close, run


def test_each_group_has_its_count_centre_and_scale():
    train = pl.read_csv(SAMPLES / "train.csv")
    stats = normcli.fit(train, by="region", method={"income": "log", "basket": "robust"})
    groups = stats.group_summary()
    assert groups.columns == ["region", "column", "count", "center", "scale"]
    assert groups.height == 16 and groups["column"][:4].to_list() == list(stats.columns)
    for region, name, count, center, scale in groups.rows():
        x = train.filter(region=region)[name].drop_nulls().to_numpy()
        x = np.log1p(x) if name == "income" else x
        robust = np.median(x), np.ptp(np.percentile(x, [25, 75]))
        assert count == len(x)
        close([center, scale], robust if name == "basket" else [x.mean(), x.std()])


def test_show_prints_them_and_keeps_keys_text():
    table = "count,x,y\n\x1b[2J,1,5\n\x1b[2J,3,6\nb,10,7\nb,30,9\nb,,8\n"
    run("fit", "--by", "count", "-m", "y=quantile", "-o", "s.json", stdin=table)
    printed = run("show", "s.json", "--groups").stdout.decode()
    assert [line.split() for line in printed.splitlines()] == [
        ["count_key", "column", "count", "center", "scale"],
        ["\\x1b[2J", "x", "2", "2", "1"],
        ["\\x1b[2J", "y", "2", "-", "-"],
        ["b", "x", "2", "20", "10"],
        ["b", "y", "3", "-", "-"],
    ]
    assert "stdout" in run("show", "s.json", "--groups", "--json", code=2).stderr


def test_a_fit_without_groups_says_how_to_get_them():
    with pytest.raises(normcli.DataError, match=r"no groups.*by="):
        normcli.fit(SAMPLES / "train.csv").group_summary()
