"""Filling, indicators, winsorizing, the MAD and the clips, against independent references."""

import numpy as np
import polars as pl
import pytest
from scipy import stats as scipy_stats
from sklearn.impute import SimpleImputer

import normcli
from normcli.options.methods import METHODS
from tests.helpers import close, codes, passes_over, positive_frame, run, table, write

TRAIN, TEST = positive_frame(3000), positive_frame(200, seed=1)
QUIET = {"warn": len}


@pytest.fixture(params=[False, True], ids=["in the sample", "beyond it"])
def _any_size(request):
    if request.param:
        request.getfixturevalue("tiny_memory")


@pytest.mark.usefixtures("_any_size")
@pytest.mark.parametrize("fill", ["mean", "median", 7.5])
@pytest.mark.parametrize("method", ["standard", "robust", "yeo-johnson"])
def test_a_gap_is_scaled_as_the_imputed_value(fill, method):
    strategy = {"strategy": "constant", "fill_value": fill} if fill == 7.5 else {"strategy": fill}
    imputer = SimpleImputer(add_indicator=True, **strategy).fit(TRAIN.to_numpy())
    test = TEST.with_columns(counts=pl.when(pl.col("counts") > 3).then("counts"))
    imputed = pl.DataFrame(imputer.transform(test.to_numpy()), [*TRAIN.columns, "bell_missing"])
    scaled = normcli.fit(TRAIN, method=method, fill=fill, indicator=True).apply(test)
    assert scaled.columns == imputed.columns
    close(scaled, normcli.fit(TRAIN, method=method).apply(imputed))


def test_a_group_without_values_is_filled_from_all_rows():
    train = pl.DataFrame({"k": [*"aaabbcc"], "x": [1, 3, None, 10, 30, None, None]})
    scaled = normcli.fit(train, by="k", method="none", fill="mean").apply(train)
    assert scaled["x"].to_list() == [1, 3, 2, 10, 30, 11, 11]


def test_markers_and_blanked_cells_are_gaps():
    run("fit", "-m", "log", "--fill", "1", "--indicator", "--na=-9", "-o", "s.json",
        stdin="x,k\n1,a\n-9,a\n3,a\n")  # fmt: skip
    cells = "x,k\n1,a\n-9,a\nNaN,a\n?!,a\n-5,a\n"
    done = run("apply", "-s", "s.json", "--on-invalid", "missing", "--precision", "2", stdin=cells)
    assert done.stdout.decode().split() == ["x,k,x_missing", "-1.00,a,0", *["-1.00,a,1"] * 4]
    assert "2 cells blanked" in done.stderr


def test_an_indicator_keeps_its_name_to_itself():
    train = pl.DataFrame({"x": [1, None, 3], "x_missing": [*"abc"]})
    with pytest.raises(normcli.DataError, match="already has x_missing"):
        normcli.fit(train, indicator=True)
    stats = normcli.fit(train.select("x"), indicator=True)
    for kind in (train, train.lazy(), train.to_pandas(), write("t.csv", train.write_csv())):
        with pytest.raises(normcli.DataError, match="already has x_missing"):
            stats.apply(kind)


def test_the_inverse_checks_its_indicators():
    normcli.fit(pl.DataFrame({"x": [1, None, 3]}), fill="mean", indicator=True).save("s.json")
    inverse = ["apply", "-s", "s.json", "--inverse"]
    done = run(*inverse, stdin="x_missing,x,k\n1,0,a\n0,0,b\n")
    assert done.stdout == b"x,k\n,a\n2.0,b\n"
    assert "lacks 'x_missing'" in run(*inverse, stdin="x\n0\n").stderr
    assert "line 2, column 'x_missing'" in run(*inverse, stdin="x,x_missing\n0,.5\n", code=1).stderr


def test_a_lazy_query_may_ask_for_an_indicator_or_a_gap_alone():
    stats = normcli.fit(TRAIN, fill="mean", indicator=True)
    scaled, gaps = stats.apply(TEST.lazy()), TEST["bell"].null_count()
    assert scaled.select(pl.sum("bell_missing")).collect().item() == gaps
    assert stats.inverse(scaled).select("bell").collect()["bell"].null_count() == gaps


def test_auto_fills_a_flag_and_leaves_a_label():
    train = pl.DataFrame({"flag": [0, 1, 1, None, 1, 0], "label": [0, 1, 1, 0, 1, 0]})
    scaled = normcli.fit(train, method="auto", fill="median", squash="tanh").apply(train)
    assert scaled["flag"].to_list() == [0, 1, 1, 1, 1, 0] and scaled["label"].equals(train["label"])


@pytest.mark.usefixtures("_any_size")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("ends", [(2.5, 90), (30, 70.01)])
def test_a_method_sees_only_the_held_values(method, ends):
    def held(frame):
        limits = np.nanpercentile(TRAIN.to_numpy(), ends, axis=0)
        return pl.DataFrame(np.clip(frame.to_numpy(), *limits), TRAIN.columns)

    scaled = normcli.fit(TRAIN, method=method, winsorize=ends).apply(TEST, **QUIET)
    close(scaled, normcli.fit(held(TRAIN), method=method).apply(held(TEST), **QUIET), 1e-7)


@pytest.mark.parametrize("rows", range(2, 9))
def test_quartiles_beside_a_held_value(rows):
    x = np.arange(rows) ** 3.0
    held = np.clip(x, *np.percentile(x, [20, 80]))
    frame = pl.DataFrame({"x": x})
    scaled = normcli.fit(frame, columns="x", method="robust", winsorize=(20, 80)).apply(
        frame, **QUIET
    )
    close(scaled["x"], (held - np.median(held)) / scipy_stats.iqr(held))


@pytest.mark.parametrize(
    ("options", "passes"),
    [
        ({"method": "robust", "fill": "median"}, 0),
        ({"method": "mad"}, 1),
        ({"winsorize": (1, 99)}, 1),
        ({"method": "robust", "winsorize": (1, 99)}, 1),
    ],
)
def test_how_many_passes_follow_the_first(options, passes):
    assert passes_over(positive_frame(200_000), **options) == 1 + passes


def test_only_held_and_filled_values_need_be_in_the_domain():
    train = pl.DataFrame({"x": [-1000.0, None, *range(1, 60)]})
    assert normcli.fit(train, method="box-cox", winsorize=(5, 95)).apply(train)["x"][0] < -1
    with pytest.raises(normcli.DataError, match=r"'x'.*outside the domain of box-cox"):
        normcli.fit(train, method="box-cox", winsorize=(0.5, 95))
    with pytest.raises(normcli.DataError, match=r"'x'.*cannot scale the value of fill=0"):
        normcli.fit(train[1:], method="box-cox", fill=0)


def test_warnings_describe_the_held_values():
    x = np.random.default_rng(0).normal(size=1000)
    x[:5] = np.arange(1, 6) * 300
    train = pl.DataFrame({"spiky": x, "rare": np.arange(1000) * (np.arange(1000) > 995) * 0.37})
    assert "outliers" in codes(normcli.fit(train), "spiky")
    stats = normcli.fit(train, winsorize=(1, 99))
    assert (codes(stats, "spiky"), codes(stats, "rare")) == ([], ["constant"])
    assert "--winsorize rare=none" in stats.warnings[0].message
    done = run("fit", "--winsorize", "1,99", "--winsorize", "rare=none", stdin=train.write_csv())
    assert "constant" not in done.stderr


@pytest.mark.usefixtures("_any_size")
def test_mad():
    x = TRAIN.to_numpy()
    mad = scipy_stats.median_abs_deviation(x, scale="normal", nan_policy="omit")
    z = (TEST.to_numpy() - np.nanmedian(x, axis=0)) / mad
    for squash, expected in [
        (None, z),
        ("hard-clip", z.clip(-3, 3)),
        ("soft-clip", z / np.sqrt(1 + (z / 3) ** 2)),
    ]:
        close(normcli.fit(TRAIN, method="mad", squash=squash).apply(TEST), expected)


def test_a_zero_mad_centres_and_warns():
    done = run("fit", "-m", "mad", "-o", "s.json", stdin="x\n5\n5\n5\n9\n2\n")
    assert "zero-iqr" in done.stderr
    assert table(run("apply", "-s", "s.json", stdin="x\n9\n"))["x"].to_list() == [4]


def test_a_soft_clip_never_passes_its_limit():
    stats = normcli.fit(pl.DataFrame({"x": [-1, 1]}), columns="x", squash="soft-clip")
    huge = pl.DataFrame({"x": [-np.inf, -1e308, 1e9, 1e155, np.inf]})
    assert stats.apply(huge, **QUIET)["x"].to_list() == [-3, -3, 3, 3, 3]
    with pytest.raises(normcli.DataError, match="has no inverse"):
        stats.inverse(pl.DataFrame({"x": [3.0000001]}))


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--fill mode", "--fill takes mean, median or a finite number"),
        ("--fill nan", "finite"),
        ("--fill y=0", "no column matches 'y'"),
        ("--winsorize 0.01,0.99", "such as 1,99"),
        ("--winsorize 5,5", "rising"),
        ("--winsorize x=5", "LOW,HIGH"),
    ],
)
def test_bad_usage(flags, words):
    assert words in run("fit", *flags.split(), stdin="x\n1\n2\n", code=2).stderr
