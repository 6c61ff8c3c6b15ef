import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_wine
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler, StandardScaler
from sklearn.utils import estimator_checks as checks

import normcli
from normcli.sklearn import NormScaler
from tests.helpers import SAMPLES, close

X, Y = load_wine(return_X_y=True, as_frame=True)


@checks.parametrize_with_checks([NormScaler(), NormScaler("yeo-johnson")])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        checks.check_set_output_transform,
        checks.check_set_output_transform_pandas,
        checks.check_set_output_transform_polars,
        checks.check_transformer_get_feature_names_out_pandas,
        checks.check_dataframe_column_names_consistency,
    ],
)
def test_checks_on_names_and_output(check):
    check("NormScaler", NormScaler())


def test_under_cross_validation():
    ours, theirs = (
        cross_val_predict(make_pipeline(scaler, LogisticRegression()), X, Y, method="predict_proba")
        for scaler in (NormScaler("robust"), RobustScaler())
    )
    close(ours, theirs, 1e-8)


def test_a_stats_file_is_used_and_never_refitted():
    stats = normcli.fit(X, method="minmax")
    stats.save("s.json")
    expected = stats.apply(X.head())
    close(clone(NormScaler(stats="s.json")).fit(X.tail()).transform(X.head()), expected)
    close(NormScaler(stats="s.json").transform(X.head().to_numpy()), expected)
    scaler = NormScaler(stats=stats).fit(X)
    close(scaler.inverse_transform(expected.to_numpy()), X.head())
    with pytest.raises(ValueError, match="2 columns, but 13"):
        NormScaler(stats="s.json").transform([[1, 2]])


def test_text_columns_and_groups():
    frame = pd.read_csv(SAMPLES / "train.csv")
    expected = normcli.fit(frame, by="region", exclude="id").apply(frame)
    scaler = NormScaler(by="region", exclude="id")
    pd.testing.assert_frame_equal(
        scaler.set_output(transform="pandas").fit_transform(frame), expected
    )
    assert (
        scaler.set_output(transform="polars")
        .fit_transform(pl.from_pandas(frame))
        .equals(pl.from_pandas(expected))
    )


def test_new_stats_take_effect_after_use():
    narrow, wide = (normcli.fit(pl.DataFrame({"x": [0, top]}), method="minmax") for top in (2, 4))
    scaler = NormScaler().fit([[0, 0], [1, 1]])
    assert scaler.set_params(stats=narrow).transform([[1]]).tolist() == [[0.5]]
    assert scaler.set_params(stats=wide).transform([[1]]).tolist() == [[0.25]]
    with pytest.raises(NotFittedError):
        scaler.set_params(stats=None).transform([[1]])


def test_sparse_and_big_endian_columns_are_scaled():
    frame = pd.DataFrame({"s": pd.arrays.SparseArray([0, 2]), "b": np.array([1, 3], ">f8")})
    assert NormScaler().fit_transform(frame).tolist() == [[-1, -1], [1, 1]]


@pytest.mark.parametrize("dtype", ["Int64", "Float64", object])
@pytest.mark.parametrize(
    "form",
    [
        lambda frame: frame,
        lambda frame: frame.set_axis([0, 1], axis=1),
        lambda frame: frame.to_numpy(object),
        lambda frame: frame.to_numpy(object).tolist(),
    ],
    ids=["frame", "unnamed", "array", "list"],
)
def test_pandas_na_is_missing(dtype, form):
    data = form(pd.DataFrame({"x0": [pd.NA, 1, 3], "x1": [5, pd.NA, 7]}, dtype=dtype))
    scaled = NormScaler(exclude="x1").fit_transform(data)
    assert isinstance(scaled, np.ndarray)
    np.testing.assert_array_equal(scaled, [[np.nan, 5], [-1, np.nan], [1, 7]])


def test_a_pickle_from_before_a_parameter_existed():
    old = NormScaler("robust")
    del old.fill
    assert pickle.loads(pickle.dumps(old)).get_params() == NormScaler("robust").get_params()


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_as_the_transformer_of_a_target(output):
    features, target = X.drop(columns="proline"), X["proline"]
    ours, theirs = (
        TransformedTargetRegressor(Ridge(), transformer=scaler).fit(features, target)
        for scaler in (NormScaler().set_output(transform=output), StandardScaler())
    )
    close(ours.predict(features), theirs.predict(features), 1e-9)


AB = pd.DataFrame({"a": [0.0, 2.0], "b": [0.0, 200.0]})


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_an_array_has_the_order_of_the_stats_file_whatever_came_before(output):
    scaler = NormScaler(stats=normcli.fit(AB)).set_output(transform=output)
    swapped = pd.DataFrame({"b": [400.0], "a": [1.0]})
    for _ in range(2):
        close(scaled := scaler.transform(swapped), [[3, 0]])
        assert list(scaler.get_feature_names_out()) == ["b", "a"]
        close(scaler.inverse_transform(scaled), swapped)
        close(scaler.transform([[1, 400]]), [[0, 3]])
        close(scaler.inverse_transform([[0, 3]]), [[1, 400]])


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_an_array_is_refused_where_fit_and_the_stats_file_disagree_on_the_order():
    scaler = NormScaler(stats=normcli.fit(AB))
    close(scaler.fit(AB).transform([[1, 400]]), [[0, 3]])
    with pytest.raises(normcli.DataError, match="the stats file has a, b, but fit was given b, a"):
        scaler.fit(AB[["b", "a"]]).transform([[1, 400]])


def test_an_inverse_needs_no_fit_either():
    stats = normcli.fit(AB.reindex([0, 1, 2]), fill="mean", indicator=True)
    close(NormScaler(stats=stats).inverse_transform([[0, 3, 1, 0]]), [[np.nan, 400]])


def test_a_stop_can_be_accepted():
    coded = X.assign(ash=[-9999, *X["ash"][1:]])
    for attempt in (NormScaler().fit, NormScaler().fit(X).transform):
        with pytest.raises(normcli.DataError, match=r"ash: sentinel.*ignore='sentinel'"):
            attempt(coded)
    accepting = NormScaler(ignore="sentinel")
    close(accepting.fit_transform(coded), StandardScaler().fit_transform(coded))
    close(accepting.fit(X).transform(coded), StandardScaler().fit(X).transform(coded))


def test_ids_dates_and_flags_are_scaled_like_all_else():
    frame = pd.DataFrame(
        {"id": range(1, 31), "day": range(20240101, 20240131), "sold": [0, 1] * 15}
    )
    for given in (frame, frame.to_numpy()):
        close(NormScaler().fit_transform(given), StandardScaler().fit_transform(given), 1e-9)
