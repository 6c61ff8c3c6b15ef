"""Each method against scikit-learn, SciPy or a formula."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import special
from scipy import stats as scipy_stats
from sklearn import datasets
from sklearn import preprocessing as sk

import normcli
from normcli.options.methods import ACTIVATIONS
from tests.helpers import close, codes, run, table, zscore

BUNDLED = {"cancer": datasets.load_breast_cancer().data, "wine": datasets.load_wine().data}


def scale(train, test=None, **options):
    frames = [
        pl.DataFrame({"x": np.array(values, float)})
        for values in (train, train if test is None else test)
    ]
    return normcli.fit(frames[0], **options).apply(frames[1], warn=len)["x"].to_numpy()


@pytest.mark.parametrize("data", BUNDLED)
@pytest.mark.parametrize(
    ("arguments", "scaler"),
    [
        ([], sk.StandardScaler()),
        (["-m", "center"], sk.StandardScaler(with_std=False)),
        (["-m", "minmax", "--range", "-1,2"], sk.MinMaxScaler((-1, 2))),
        (["-m", "minmax", "--clip"], sk.MinMaxScaler(clip=True)),
        (["-m", "robust"], sk.RobustScaler()),
        (["-m", "robust", "--quantile-range", "10,90"], sk.RobustScaler(quantile_range=(10, 90))),
        (["-m", "maxabs"], sk.MaxAbsScaler()),
    ],
    ids=str,
)
def test_linear_methods_through_the_command(data, arguments, scaler):
    train, test = BUNDLED[data][::2], BUNDLED[data][1::2]
    pl.DataFrame(train).write_parquet("train.parquet")
    run("fit", "train.parquet", "-o", "s.json", *arguments)
    scaled = table(run("apply", "-s", "s.json", stdin=pl.DataFrame(test).write_csv()))
    close(scaled, scaler.fit(train).transform(test))


@pytest.mark.parametrize(
    ("method", "data"), [("yeo-johnson", "cancer"), ("yeo-johnson", "wine"), ("box-cox", "wine")]
)
def test_powers_match_scikit_learn(method, data):
    frame = pl.DataFrame(BUNDLED[data])
    expected = sk.PowerTransformer(method).fit_transform(BUNDLED[data])
    close(normcli.fit(frame, method=method).apply(frame), expected, 1e-5)


@pytest.mark.parametrize("shift", [0, -2, -200])
def test_yeo_johnson_matches_scipy_on_either_side_of_zero(shift):
    train = np.random.default_rng(0).gamma(2, 2, 500) + shift
    test = np.linspace(shift - 3, shift + 20, 50)
    stats = normcli.fit(pl.DataFrame({"x": train}), method="yeo-johnson")
    stats.save("s.json")
    power = json.loads(Path("s.json").read_text())["columns"]["x"]["steps"][0]["lambda"]
    close(power, scipy_stats.yeojohnson_normmax(train), 1e-4)
    bent = scipy_stats.yeojohnson(train, power)
    scaled = stats.apply(pl.DataFrame({"x": test}))
    close(scaled["x"], (scipy_stats.yeojohnson(test, power) - bent.mean()) / bent.std(), 1e-9)
    close(stats.inverse(scaled)["x"], test, 1e-9)


@pytest.mark.parametrize("method", ["box-cox", "yeo-johnson"])
@pytest.mark.parametrize(
    "values",
    [
        [5000, 5010, 5020, 5030, 5200],
        [1990, 2015, 2018, 2019, 2020, 2021],
        [1e9, 1e9 + 1, 1e9 + 2, 1e9 + 50],
        [*np.linspace(1, 2, 200), 1e9],
        [1e-8, 1e-3, 1, 1e40, 1e200],
    ],
    ids=["5000s", "years", "offset", "outlier", "span"],
)
def test_powers_stay_finite_distinct_and_invertible(method, values):
    frame = pl.DataFrame({"x": np.array(values, float)})
    stats = normcli.fit(frame, method=method)
    scaled = stats.apply(frame)
    assert (np.diff(scaled["x"]) > 0).all()
    close([scaled["x"].mean(), scaled["x"].std(ddof=0)], [0, 1], 1e-5)
    close(stats.inverse(scaled), frame, 1e-9)


@pytest.mark.parametrize(
    ("method", "target"), [("quantile", "uniform"), ("quantile-normal", "normal")]
)
def test_quantile_maps_match_scikit_learn_inside_and_outside_the_range(method, target):
    random = np.random.default_rng(0)
    train, test = random.lognormal(size=5000), np.append(random.lognormal(size=500), [-1, 1e6])
    scaler = sk.QuantileTransformer(n_quantiles=200, output_distribution=target, subsample=None)
    expected = scaler.fit(train[:, None]).transform(test[:, None])[:, 0]
    close(scale(train, test, method=method, knots=200), expected, 1e-9)


def test_ties_go_to_their_middle():
    close(scale([0.1, *[0.3] * 5, 0.9], [0.3, 0.1, 0.9], method="quantile"), [0.5, 0, 1])
    close(scale([0] * 9 + [1, 2], [0], method="quantile"), [0.4])


def test_formulas():
    x = np.random.default_rng(0).lognormal(size=100)
    close(scale(x, method="l2"), x / np.linalg.norm(x))
    close(scale(x, method="log"), zscore(np.log1p(x)))
    close(scale(x - 2, method="asinh"), zscore(np.arcsinh(x - 2)))
    close(scale(x, ddof=1), scipy_stats.zscore(x, ddof=1))
    close(scale(x, eps=0.1, gamma=2.0, beta=3.0), 2 * zscore(x, eps=0.1) + 3)


@pytest.mark.parametrize(
    ("kind", "formula"),
    [
        ("sigmoid", special.expit),
        ("hard-sigmoid", lambda z: np.clip(0.2 * z + 0.5, 0, 1)),
        ("tanh", np.tanh),
        ("softsign", lambda z: z / (1 + abs(z))),
    ],
)
def test_clip_then_gamma_and_beta_then_squash(kind, formula):
    test = np.array([-50, -1, -0.3, 0, 0.9, 50])
    close(
        scale([-1, 1], test, columns="x", clip=True, gamma=4.0, beta=0.5, squash=kind),
        formula(4 * test.clip(-1, 1) + 0.5),
    )
    stats = normcli.fit(pl.DataFrame({"x": [-1.0, 1]}), columns="x", squash=kind)
    close(stats.inverse(pl.DataFrame({"x": formula(test[1:-1])}))["x"], test[1:-1])


@pytest.mark.parametrize("ends", [(0, 1), (0.1, 0.3), (-0.7, 1e6 / 3)])
def test_minmax_ends_are_exact(ends):
    assert scale([0, 49, 49, 49], method="minmax", range=ends).tolist() == [ends[0], *[ends[1]] * 3]


def test_spreads_of_any_size_are_real():
    close(scale([1e-18, 2e-18, 3e-18], method="minmax"), [0, 0.5, 1])
    close(scale([1e200, 2e200, 3e200]), zscore([1, 2, 3]))
    with pytest.raises(normcli.DataError, match=r"'x'.*overflows"):
        scale([-1.7e308, 1.7e308], method="minmax")


def test_a_zero_iqr_keeps_the_centring():
    values = [2] * 6 + [10, -1]
    close(scale(values, method="robust"), np.array(values) - 2)
    assert codes(normcli.fit(pl.DataFrame({"x": values}), method="robust"), "x")[0] == "zero-iqr"


def test_activations_pick_a_method_and_warn_of_another():
    frame = pl.DataFrame({"x": [1.0, 2, 4], "y": [1.0, 5, 6]})
    picked = {name: normcli.fit(frame, for_activation=name).columns["x"] for name in ACTIVATIONS}
    assert [name for name in picked if picked[name] == "minmax"] == [
        "sigmoid",
        "hard-sigmoid",
        "softmax",
    ]
    assert [name for name in picked if picked[name] == "robust"] == ["tanh", "softsign"]
    assert list(picked.values()).count("standard") == 10
    stats = normcli.fit(frame, for_activation="tanh", method={"y": "maxabs"})
    assert stats.columns == {"x": "robust", "y": "maxabs"}
    assert codes(stats, None) == ["activation"]


@pytest.mark.parametrize(("given", "ends"), [(None, (1, 99)), ((25, 75), (25, 75))])
@pytest.mark.parametrize("clip", [False, True])
def test_robust_minmax_puts_two_percentiles_on_the_range(given, ends, clip):
    x = np.random.default_rng(0).standard_t(3, 200_000)
    frame, methods = pl.DataFrame({"a": x, "b": x}), {"a": "robust-minmax", "b": "robust"}
    first = normcli.fit(frame, method=methods, range=(-1, 1), quantile_range=given, clip=clip)
    low, high = np.percentile(x, ends)
    expected = (x - low) / (high - low) * 2 - 1
    for stats in (first, normcli.fit(frame, recipe=first)):
        scaled = stats.apply(frame)
        close(scaled["a"], expected.clip(-1, 1) if clip else expected)
        close(scaled["b"], (x - np.median(x)) / np.ptp(np.percentile(x, (25, 75))))


def test_another_methods_recipe_leaves_robust_minmax_its_own_percentiles():
    frame = pl.DataFrame({"x": np.arange(101.0) * 2})
    stats = normcli.fit(frame, recipe=normcli.fit(frame, method="robust"), method="robust-minmax")
    close(stats.apply(frame)["x"], (frame["x"] - 2) / 196)


@pytest.mark.parametrize("by", [(), "k"])
def test_without_centring_a_zero_stays_a_zero(by):
    from sklearn.preprocessing import PowerTransformer, RobustScaler, StandardScaler

    x = np.append(0, np.random.default_rng(0).lognormal(size=300))[:, None]
    frame = pl.DataFrame({"x": x[:, 0], "k": ["a"] * len(x)})
    plain = StandardScaler(with_mean=False).fit_transform
    for method, expected in {
        "standard": plain(x),
        "robust": RobustScaler(with_centering=False).fit_transform(x),
        "log": plain(np.log1p(x)),
        "yeo-johnson": plain(PowerTransformer(standardize=False).fit_transform(x)),
    }.items():
        scaled = normcli.fit(frame, method=method, center=False, by=by).apply(frame)["x"]
        close(scaled, expected[:, 0], 1e-5)
        assert scaled[0] == 0
    with pytest.raises(normcli.UsageError, match="minmax moves a zero"):
        normcli.fit(frame, method="minmax", center=False)


@pytest.mark.parametrize("ends", [(-0.3, 0.1), (0.2, 0.9), (-1.1, 0.3)])
def test_minmax_reaches_both_ends_of_its_range_exactly(ends):
    frame = pl.DataFrame({"x": [2.0, 3.0, 7.0]})
    scaled = normcli.fit(frame, method="minmax", range=ends).apply(frame)["x"]
    assert (scaled.min(), scaled.max()) == ends


@pytest.mark.parametrize("zeros", [0, 0.7])
@pytest.mark.parametrize("shift", [0, -20])
def test_root_is_its_formula(zeros, shift):
    random = np.random.default_rng(0)
    x = (random.lognormal(3, 1.5, 997) + shift) * (random.random(997) >= zeros)
    new = np.array([-1234, -1, 0, 1e-3, 50, 1.234e12])
    sizes = np.sort(abs(x[x != 0]))
    unit = sizes[len(sizes) // 10]

    def root(values):
        return np.sign(values) * ((1 + abs(values) / unit) ** 0.125 - 1)

    scores = (root(new) - root(x).mean()) / root(x).std()
    close(scale(x, new, method="root"), 3 * np.arcsinh(scores / 3), 1e-10)
    assert scale(x, [0], method="root", center=False) == [0]


@pytest.mark.parametrize("kind", [pl.DataFrame, pd.DataFrame, np.asarray])
@pytest.mark.parametrize("rows", [3, 100_000])
def test_none_for_every_column_changes_nothing(kind, rows):
    x = np.random.default_rng(0).normal(size=(rows, 2))
    close(normcli.fit(kind(x), method="none").apply(kind(x), ignore="off-scale"), x)
