"""An imported estimator gives scikit-learn's numbers, or is refused by name."""

import json
import pickle
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    PowerTransformer,
    QuantileTransformer,
    RobustScaler,
    StandardScaler,
)

import normcli
from normcli.sklearn import NormScaler
from tests.helpers import close, run, write
from tests.jobs.exports.engines import run_header, run_model

FROZEN = Path(__file__).parents[2] / "scaling/stats/frozen"
QUIET = {"warn": len}


def sample(rows, seed):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "bell": np.where(np.arange(rows) % 9, random.normal(50, 5, rows), np.nan),
            "skewed": random.lognormal(1, 0.8, rows),
            "counts": random.poisson(3, rows) + 1.0,
            "signed": random.normal(0, 3, rows).round(),
            "sparse": random.exponential(2, rows) * (random.random(rows) < 0.3),
            "level": 7.0,
        }
    )


TRAIN = sample(400, 0)
TEST = pd.concat([TRAIN, sample(60, 1) * 1.5, sample(60, 2) * 0.6], ignore_index=True)
SCALERS = [
    *(StandardScaler(with_mean=a, with_std=b) for a in (True, False) for b in (True, False)),
    MinMaxScaler(),
    MinMaxScaler((-2, 5), clip=True),
    MaxAbsScaler(),
    MaxAbsScaler(clip=True),
    RobustScaler(),
    RobustScaler(with_centering=False, quantile_range=(10, 80), unit_variance=True),
    RobustScaler(with_scaling=False),
    *(
        PowerTransformer(method, standardize=standardize)
        for method in ("yeo-johnson", "box-cox")
        for standardize in (True, False)
    ),
    *(
        QuantileTransformer(n_quantiles=knots, output_distribution=output)
        for knots in (1, 2, 37, 400)
        for output in ("uniform", "normal")
    ),
]


def usable(scaler):
    positive = getattr(scaler, "method", "") == "box-cox"
    return ["bell", "skewed", "counts"] if positive else list(TRAIN)


def tolerance(scaler):
    return 1e-7 if isinstance(scaler, QuantileTransformer) else 1e-9


def imported(fitted, **options):
    """The import, after a trip through its file."""
    normcli.from_sklearn(fitted, **options).save("s.json")
    return normcli.load("s.json")


@pytest.mark.parametrize("scaler", SCALERS, ids=str)
def test_a_scaler_forward_and_back(scaler):
    names = usable(scaler)
    fitted = clone(scaler).set_output(transform="pandas").fit(TRAIN[names])
    stats, expected = imported(fitted), fitted.transform(TEST[names])
    assert list(stats.columns) == names
    close(stats.apply(TEST[names], **QUIET), expected, tolerance(scaler))
    back = fitted.inverse_transform(expected)
    close(stats.inverse(expected, **QUIET), back, tolerance(scaler))


@pytest.mark.parametrize("scaler", [*SCALERS, SimpleImputer()], ids=str)
def test_a_scaler_that_was_fitted_on_float32(scaler):
    names = usable(scaler)
    fitted = clone(scaler).fit(TRAIN[names].astype("float32"))
    # scikit-learn takes 2 - lambda in Float32.
    limit = 1e-6 if isinstance(scaler, PowerTransformer) else tolerance(scaler)
    close(imported(fitted).apply(TEST[names], **QUIET), fitted.transform(TEST[names]), limit)


@pytest.mark.parametrize("output", ["uniform", "normal"])
@pytest.mark.parametrize(
    ("offset", "unit"), [(0, 1), (-2, 0.1), (0, 1e-7), (-1e-7, 1e-6), (0, 1e-12), (1.7e9, 60)]
)
@pytest.mark.slow
def test_on_beside_and_between_tied_quantiles(output, offset, unit):
    random = np.random.default_rng(0)
    x = random.poisson(2, 500).clip(0, 5) * unit + offset
    fitted = QuantileTransformer(n_quantiles=100, output_distribution=output).fit(x[:, None])
    knots = np.unique(fitted.quantiles_)
    steps = [0, unit * 1e-6, unit / 3, 0.9e-7, 1.1e-7]
    probes = np.concatenate([knots + sign * step for step in steps for sign in (1, -1)])
    stats, frame = imported(fitted), pl.DataFrame({"x0": probes})
    expected = fitted.transform(probes[:, None])
    close(stats.apply(frame), expected, 1e-7)
    close(run_header(stats.to_c(), frame), expected, 1e-7)
    close(run_model(stats.to_onnx(), frame), expected, 1e-7)


def by_columns(*parts, **options):
    named = [(f"t{number}", *part) for number, part in enumerate(parts)]
    return ColumnTransformer(named, verbose_feature_names_out=False, **options)


COMPOSED = {
    "imputed": make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
    "imputed after": make_pipeline(
        MinMaxScaler(), SimpleImputer(strategy="constant", fill_value=-1)
    ),
    "nested": make_pipeline(
        "passthrough",
        make_pipeline(SimpleImputer(strategy="most_frequent"), PowerTransformer()),
        MinMaxScaler(clip=True),
    ),
    "ties after a power": make_pipeline(PowerTransformer(), QuantileTransformer(n_quantiles=99)),
    "names": by_columns((RobustScaler(), ["counts", "bell"]), ("drop", ["level"])),
    "positions": by_columns((MinMaxScaler(), [-2, 1]), remainder="passthrough"),
    "slices": by_columns(
        (MaxAbsScaler(), slice("counts", "sparse")), (StandardScaler(), slice(0, 2))
    ),
    "mask": by_columns((MinMaxScaler(), [False, True] * 3), remainder=StandardScaler()),
    "callable": by_columns(
        (StandardScaler(), make_column_selector("^s")),
        (Normalizer(), []),
        ("passthrough", ["level"]),
    ),
    "weights": by_columns(
        (StandardScaler(), ["skewed"]),
        remainder="passthrough",
        transformer_weights={"t0": -3, "remainder": 0.5},
    ),
    "moved and then scaled": make_pipeline(
        by_columns(
            (make_pipeline(SimpleImputer(), RobustScaler()), ["sparse", "bell"]),
            (by_columns((MinMaxScaler(), [1]), remainder="passthrough"), ["skewed", "signed"]),
        ),
        by_columns((StandardScaler(), [2, 0]), remainder=MaxAbsScaler()),
    ),
}


@pytest.mark.parametrize("name", COMPOSED)
def test_a_composition(name):
    fitted = clone(COMPOSED[name]).set_output(transform="pandas").fit(TRAIN)
    stats, expected = imported(fitted), fitted.transform(TEST)
    assert list(stats.columns) == list(TRAIN) and not stats.warnings
    scaled = stats.apply(TEST, **QUIET)
    assert list(scaled) == list(expected)
    close(scaled, expected, 1e-9)
    close(stats.apply(TEST.to_numpy(), **QUIET), expected, 1e-9)


PASSENGERS = pd.DataFrame(
    {
        "id": range(1, 9),
        "name": [*"abcdefgh"],
        "age": [22, 38, np.nan, 35, 54, 2, np.nan, 14],
        "class": [3, 1, 3, 1, 1, 3, 2, 2],
        "fare": [7.25, 71.3, 7.9, 53.1, 51.9, 21.1, 13, 30.1],
    }
)
NUMBERS = PASSENGERS.assign(name=np.nan)


@pytest.fixture
def moved():
    """An import that reorders, drops and passes columns and adds one, and what it must give."""
    imputed = make_pipeline(RobustScaler(), SimpleImputer(add_indicator=True))
    parts = (MinMaxScaler(), ["fare"]), (imputed, ["age"]), ("passthrough", ["class"])
    fitted = by_columns(*parts).set_output(transform="pandas").fit(PASSENGERS)
    expected = fitted.transform(PASSENGERS)
    assert list(expected) == ["fare", "age", "missingindicator_age", "class"]
    return imported(fitted), expected


@pytest.mark.parametrize(
    "kind", [pd.DataFrame, pl.from_pandas, pa.table, lambda frame: pl.from_pandas(frame).lazy()]
)
def test_a_frame_gets_the_transformers_columns(moved, kind):
    stats, expected = moved
    shuffled = PASSENGERS[["class", "fare", "age"]].assign(note="new")
    for given in (kind(PASSENGERS), kind(shuffled)):
        scaled = stats.apply(given)
        assert type(scaled) is type(given)
        for result, wanted in [
            (scaled, expected),
            (stats.inverse(scaled), PASSENGERS[["age", "class", "fare"]]),
        ]:
            result = result.collect() if isinstance(result, pl.LazyFrame) else pl.DataFrame(result)
            assert result.columns == list(wanted)
            close(result, wanted)
    with pytest.raises(normcli.DataError, match="lacks 1 fitted column: class"):
        stats.apply(kind(PASSENGERS.drop(columns="class")))


def test_arrays_and_dicts_get_the_transformers_columns(moved):
    stats, expected = moved
    used = PASSENGERS[["age", "class", "fare"]]
    for given in (PASSENGERS, NUMBERS, used):
        close(stats.apply(given.to_numpy()), expected)
    close(stats.inverse(expected.to_numpy(float)), used)
    for options in ({}, {"precision": 15}):
        records = pd.DataFrame([stats.apply(r, **options) for r in PASSENGERS.to_dict("records")])
        assert list(records) == list(expected)
        close(records, expected)
    scaler = NormScaler(stats=stats).fit(PASSENGERS)
    assert list(scaler.get_feature_names_out()) == list(expected)
    close(scaler.transform(PASSENGERS), expected)
    close(scaler.inverse_transform(expected.to_numpy(float)), used)


@pytest.mark.parametrize("source", ["in.csv", "in.parquet"])
@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_a_file_gets_the_transformers_columns(moved, source, output):
    stats, expected = moved
    PASSENGERS.to_csv("in.csv", index=False)
    PASSENGERS.to_parquet("in.parquet")
    stats.apply(source, output)
    scaled = (pd.read_csv if output.endswith("csv") else pd.read_parquet)(output)
    assert list(scaled) == list(expected)
    close(scaled, expected)


def test_the_exports_give_the_transformers_columns(moved):
    stats, expected = moved
    scaled = duckdb.from_df(PASSENGERS).query("data", stats.to_sql(keep="id")).df()
    assert list(scaled) == ["id", *expected]
    close(scaled.sort_values("id").drop(columns="id"), expected)
    given, used = pl.from_pandas(NUMBERS), PASSENGERS[["age", "class", "fare"]]
    close(run_model(stats.to_onnx(), given), expected)
    close(run_header(stats.to_c(), given, 4), expected)
    close(run_model(stats.to_onnx(inverse=True), expected), used)
    close(run_header(stats.to_c(inverse=True), pl.from_pandas(expected), 3), used)


def test_a_version_2_file_keeps_its_order_and_says_so():
    stats = normcli.load(FROZEN.parents[2] / "api/pickles/imported.json")
    expected = stats.apply(pl.DataFrame({"a": [1.0], "c": [2.0]}))
    assert expected.columns == ["a", "c"]
    with pytest.warns(normcli.NormWarning, match="reordered.*this order: c, a"):
        close(stats.apply(np.array([[1.0, 2.0]])), expected)


@pytest.mark.parametrize("change", [lambda y: y + 1e-3, lambda y: y[:, ::-1], lambda y: y[:, 1:]])
def test_a_version_that_computes_otherwise_is_refused(monkeypatch, change):
    fitted, transform = StandardScaler().fit(TRAIN.to_numpy()), StandardScaler.transform
    monkeypatch.setattr(StandardScaler, "transform", lambda *given: change(transform(*given)))
    with pytest.raises(normcli.DataError, match=r"cannot import StandardScaler: .* gives"):
        normcli.from_sklearn(fitted)


@pytest.mark.parametrize("strategy", ["mean", "median", "most_frequent", "constant"])
@pytest.mark.parametrize(
    ("dtype", "marker"), [("Int64", pd.NA), ("float32", np.nan), (int, -1), (object, np.nan)]
)
def test_an_imputer_fitted_on_any_type(strategy, dtype, marker):
    train = pd.DataFrame({"x": [marker, 1, 1, 6]}, dtype=dtype)
    fitted = SimpleImputer(strategy=strategy, missing_values=marker, fill_value=4).fit(train)
    close(imported(fitted).apply(train), fitted.transform(train), 1e-7)


@pytest.mark.parametrize(
    "estimator",
    [
        SimpleImputer(add_indicator=True),
        make_pipeline(RobustScaler(), SimpleImputer(strategy="constant", add_indicator=True)),
        make_pipeline(
            SimpleImputer(add_indicator=True),
            by_columns((MinMaxScaler(), slice(0, 6)), remainder="passthrough"),
        ),
    ],
)
@pytest.mark.slow
def test_an_imputers_indicators(estimator):
    fitted = clone(estimator).set_output(transform="pandas").fit(TRAIN)
    stats, expected = imported(fitted), fitted.transform(TEST)
    scaled = stats.apply(TEST)
    assert list(scaled) == list(expected) and not stats.warnings
    assert list(NormScaler(stats=stats).fit(TEST).get_feature_names_out()) == list(expected)
    close(scaled, expected, 1e-9)
    close(stats.apply(TEST.to_numpy()), expected, 1e-9)
    close(run_header(stats.to_c(), TEST.pipe(pl.from_pandas), 7), expected, 1e-9)
    close(stats.inverse(scaled), TEST, 1e-9)


def test_in_sql():
    fitted = make_pipeline(SimpleImputer(), QuantileTransformer(n_quantiles=20)).fit(TRAIN)
    rows = duckdb.from_df(TEST).query("data", imported(fitted).to_sql()).fetchall()
    close(rows, fitted.transform(TEST), 1e-7)


def test_a_text_column_passes_through():
    train = pd.DataFrame({"id": ["a", "b"], "x": [1, 3]})
    fitted = make_column_transformer((StandardScaler(), ["x"]), remainder="passthrough").fit(train)
    assert imported(fitted).apply(train).to_numpy().tolist() == [[-1, "a"], [1, "b"]]


@pytest.mark.filterwarnings("ignore:Skipping features")
@pytest.mark.parametrize("keep", [True, False])
def test_an_imputer_with_an_empty_column(keep):
    train = pd.DataFrame({"empty": np.nan, "x": [1.0, np.nan, 3.0]})
    fitted = make_pipeline(SimpleImputer(keep_empty_features=keep), MinMaxScaler()).fit(train)
    stats = imported(fitted)
    close(stats.apply(train), fitted.transform(train))


@pytest.mark.parametrize("marker", [0, -999.5])
def test_a_number_that_stands_for_a_missing_value(marker):
    train = pd.DataFrame({"x": [marker, 2.0, 6.0], "y": [1.0, marker, 2.0]})
    fitted = make_pipeline(SimpleImputer(missing_values=marker), StandardScaler()).fit(train)
    close(imported(fitted).apply(train), fitted.transform(train))


def test_names():
    bare, named = StandardScaler().fit([[1, 10], [3, 30]]), StandardScaler().fit(TRAIN.iloc[:, :2])
    assert list(imported(bare).columns) == ["x0", "x1"]
    assert list(imported(bare, columns=np.array(["a", "b"])).columns) == ["a", "b"]
    assert list(imported(named, columns=["bell", "renamed"]).columns) == ["bell", "renamed"]
    for fitted, columns, message in [
        (bare, ["a"], "has 1 name, but StandardScaler was fitted on 2 columns"),
        (bare, ["a", "a"], "duplicate column name: a"),
        (named, ["skewed", "bell"], "another order: bell, skewed"),
    ]:
        with pytest.raises(normcli.NormError, match=message):
            normcli.from_sklearn(fitted, columns=columns)


class Doubling(StandardScaler):
    def transform(self, X):
        return 2 * super().transform(X)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (Normalizer(), "cannot import Normalizer: from_sklearn takes StandardScaler"),
        (Doubling(), "Doubling: as a subclass of StandardScaler"),
        (make_pipeline(StandardScaler(), Ridge()), r"Ridge.*pipeline\[:-1\]"),
        (by_columns((FunctionTransformer(np.sqrt), [0])), "FunctionTransformer"),
        (by_columns((MinMaxScaler(), [0]), remainder=Normalizer()), "Normalizer"),
        (by_columns((MinMaxScaler(), [0]), (MaxAbsScaler(), [0])), "skewed more than once"),
        (by_columns((MinMaxScaler(), [0]), transformer_weights={"t0": 0}), "transformer_weights"),
        (by_columns(("drop", [0])), "drops every column"),
        (make_pipeline("passthrough"), "all its steps are 'passthrough'"),
        (make_pipeline(PowerTransformer("box-cox"), SimpleImputer()), "after Box-Cox"),
        *(
            (make_pipeline(first, QuantileTransformer(n_quantiles=99)), "'counts': it jumps at")
            for first in (PowerTransformer("box-cox"), QuantileTransformer(n_quantiles=50))
        ),
        (make_pipeline(MinMaxScaler(), SimpleImputer(missing_values=0)), "missing_values=0"),
        (
            by_columns((SimpleImputer(missing_values=1), [1]), remainder=MinMaxScaler()),
            "for only some of the scaled columns",
        ),
        (
            make_pipeline(SimpleImputer(missing_values=1, add_indicator=True), MinMaxScaler()),
            "add_indicator=True: 'missingindicator_counts' is scaled by a later step",
        ),
        (
            make_pipeline(
                SimpleImputer(missing_values=1, add_indicator=True),
                by_columns(("drop", [1]), remainder="passthrough"),
            ),
            "marks a column that is dropped",
        ),
    ],
)
def test_refused_by_name(estimator, message):
    estimator.fit(TRAIN[["skewed", "counts"]], TRAIN["signed"])
    with pytest.raises(normcli.UsageError, match=message):
        normcli.from_sklearn(estimator)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_parameters_that_are_no_numbers():
    empty, text = pd.DataFrame({"c": [np.nan] * 3}), pd.DataFrame({"c": ["1", "1"]}, dtype=object)
    scalers = [StandardScaler(), MinMaxScaler(), RobustScaler(), QuantileTransformer(n_quantiles=2)]
    for fitted in [*(s.fit(empty) for s in scalers), SimpleImputer(strategy="constant").fit(text)]:
        with pytest.raises(normcli.DataError, match=f"{type(fitted).__name__} for column 'c'"):
            normcli.from_sklearn(fitted)


def test_an_unfitted_estimator_and_a_pickle():
    for unfitted in (MinMaxScaler(), make_pipeline(MinMaxScaler()), COMPOSED["names"]):
        with pytest.raises(normcli.UsageError, match="has not been fitted"):
            normcli.from_sklearn(unfitted)
    data = pickle.dumps(MinMaxScaler().fit(TRAIN))
    for given in (data, write("s.pkl", data), Path("s.pkl")):
        with pytest.raises(normcli.UsageError, match="never a file"):
            normcli.from_sklearn(given)


def test_no_statistic_is_invented_and_each_command_works_or_says_why_not():
    stats = imported(MinMaxScaler(clip=True).fit(pd.DataFrame({"x": [2.0, 6.0]})))
    document = json.loads(Path("s.json").read_text())
    assert set(document) == {"format", "version", "imported", "reading", "columns", "warnings"}
    assert set(document["columns"]["x"]) == {"method", "steps", "warnings"}
    assert stats.rows is None
    figures = stats.summary().select("center", "scale", "missing_rate", "skew")
    assert figures.rows() == [(2, 4, None, None)]
    write("new.csv", "x\n3\n9\n")
    assert run("apply", "new.csv", "-s", "s.json").stdout == b"x\n0.25\n1.0\n"
    assert b"from scikit-learn, without the training data's" in run("show", "s.json").stdout
    assert "Not examined" in stats.to_html() and "0 rows" not in stats.to_html()
    assert "cannot check for drift" in run("check", "new.csv", "-s", "s.json", code=1).stderr
    with pytest.raises(normcli.DataError, match=r"cannot merge s\.json: a scaler imported from"):
        normcli.merge(normcli.fit("new.csv"), "s.json")
    with pytest.raises(normcli.DataError, match="imported from scikit-learn"):
        normcli.norm("adain", "new.csv", style=stats)


def test_the_frozen_example():
    stats = normcli.load(FROZEN / "v2-imported.json")
    close(stats.apply(pl.DataFrame({"a": [None, 5.0], "b": [2.0, 9.0]})), [[0, 0.25], [1.5, 1]])
    stats.save("again.json")
    assert Path("again.json").read_text() == (FROZEN / "v2-imported.json").read_text()
