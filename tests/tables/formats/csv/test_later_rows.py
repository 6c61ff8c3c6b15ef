"""What the first rows promise, and later ones do not keep."""

import numpy as np
import polars as pl
import pytest

import normcli
from tests.helpers import close, write


def test_a_late_dot_among_decimal_commas_is_never_a_fraction(sizes):
    sizes(batch_bytes=4096, head_rows=100)
    rows = [f"v1.{n};{n},5" for n in range(3000)]
    assert normcli.fit(write("a.csv", "\n".join(["k;x", *rows]))).to_dict()["x"]["center"] == 1500
    grouped = normcli.fit(write("b.csv", "\n".join(["k;x", *rows, "v;4.501"])))
    assert grouped.to_dict()["x"]["center"] == 1501
    with pytest.raises(normcli.DataError, match=r"line 3002.*1\.25"):
        normcli.fit(write("c.csv", "\n".join(["k;x", *rows, "v;1.25"])))


def test_the_median_of_a_sorted_file_is_exact():
    x = np.sort(np.random.default_rng(0).lognormal(size=400_000))
    pl.DataFrame({"x": x}).write_csv("a.csv")
    fitted = normcli.fit("a.csv", method="robust").to_dict()["x"]
    low, median, high = np.percentile(x, [25, 50, 75])
    close([fitted["center"], fitted["scale"]], [median, high - low])
