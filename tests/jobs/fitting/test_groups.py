import numpy as np
import pandas as pd
import polars as pl
import pytest

import normcli
from tests.helpers import close, codes, write


@pytest.mark.parametrize("method", ["standard", "robust"])
def test_ten_thousand_groups_match_pandas(method):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"k": random.permutation(200_000) % 10_000, "x": random.lognormal(size=200_000)}
    )
    frame.to_csv("t.csv", index=False)
    by = frame.groupby("k")["x"]
    centre, scale = by.transform("mean"), by.transform("std", ddof=0)
    if method == "robust":
        centre, scale = (
            by.transform("median"),
            by.transform("quantile", 0.75) - by.transform("quantile", 0.25),
        )
    close(
        normcli.fit("t.csv", by="k", method=method).apply(frame)["x"],
        (frame["x"] - centre) / scale,
        1e-10,
    )


def test_keys_compare_as_text_and_do_not_run_together():
    path = write("t.csv", "a,b,x\n1,11,1\n11,1,10\n01,11,100\n1,11,3\n11,1,30\n01,11,300\n")
    stats = normcli.fit(path, by=["a", "b"])
    assert stats.apply(path)["x"].to_list() == [-1, -1, -1, 1, 1, 1]
    assert stats.apply(pl.DataFrame({"a": [11], "b": [1], "x": [40]}))["x"].to_list() == [2]
    assert codes(stats, None) == ["small-groups"]


@pytest.mark.parametrize("method", ["standard", "robust", "yeo-johnson", "quantile"])
def test_unseen_groups_and_groups_without_values_take_the_global_statistics(method):
    train = pl.DataFrame({"k": [*"aaabbbc"], "x": [1, 2, 4, 10, 30, 35, None]})
    test = pl.DataFrame({"k": ["c", "north"], "x": [7.0, 7.0]})
    stats = normcli.fit(train, by="k", method=method)
    assert "empty" in codes(stats, "x")
    with pytest.raises(normcli.DataError, match=r"row 2.*'north'.*unseen='global'"):
        stats.apply(test)
    close(
        stats.apply(test, unseen="global", warn=len)["x"],
        normcli.fit(train, method=method).apply(test)["x"],
    )
    with pytest.raises(normcli.DataError, match="lacks the by= column k"):
        stats.apply(test.drop("k"), allow_missing=True)


def test_the_limit():
    with pytest.raises(normcli.DataError, match="more than 100,000 groups"):
        normcli.fit(pl.DataFrame({"k": range(100_001), "x": range(100_001)}), by="k")
