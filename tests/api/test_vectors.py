"""Arrays of any rank, dicts of vectors and lists of dicts, against NumPy."""

import json
import shlex

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.preprocessing import MinMaxScaler

import normcli
from tests.helpers import blocks, close, positive_frame, run, zscore

RANDOM = np.random.default_rng(0)
WINDOWS = RANDOM.normal([5, 50, 500], [1, 10, 100], (40, 8, 3))
ACTIONS, STATES = WINDOWS[:, 0], RANDOM.lognormal(size=(40, 2))
EPISODES = pl.DataFrame(
    {"task": [*"ab"] * 20, "action": ACTIONS, "reward": STATES[:, 0] * 9, "state": STATES}
)


def fitted(**options):
    return normcli.fit(EPISODES, columns=["action", "state", "reward"], **options)


def scaled(x, train):
    return (x - train.mean(0)) / train.std(0)


@pytest.mark.parametrize("shape", [(320, 3), (40, 8, 3), (2, 20, 8, 3)])
def test_an_array_of_any_rank(shape):
    array = WINDOWS.reshape(shape)
    stats = normcli.fit(array)
    assert list(stats.columns) == ["x0", "x1", "x2"]
    close(stats.apply(array), zscore(WINDOWS.reshape(-1, 3)).reshape(shape))
    close(stats.inverse(stats.apply(array)), array)
    assert stats.apply(array.astype(np.float32)).dtype == np.float32
    assert stats.apply(array[:0]).shape == (0, *shape[1:])
    assert not stats.check(array).drift


def test_arrays_of_one_feature_with_gaps_and_of_many_rows():
    series = np.ma.masked_equal([1, 3, 9], 9)
    assert normcli.fit(series).apply(series).tolist() == [-1, 1, None]
    gaps = np.array([[[1.0], [np.nan]], [[3.0], [2.0]]])
    stats = normcli.fit(gaps, indicator=True)
    assert stats.apply(gaps)[..., 1].tolist() == [[0, 1], [0, 0]]
    close(stats.inverse(stats.apply(gaps)), gaps)
    many = np.tile(WINDOWS, (100, 1, 1)).transpose(1, 0, 2)
    close(normcli.fit(many).apply(many), scaled(many, WINDOWS.reshape(-1, 3)), 1e-10)


@pytest.mark.parametrize("options", [{}, {"precision": 14}], ids=["quick", "as a table"])
def test_a_dict_of_vectors(options):
    stats = fitted()
    record = {"state": STATES[0].tolist(), "task": "a", "action": WINDOWS[:2], "reward": 4}
    result = stats.apply(record, **options)
    assert list(result) == list(record) and type(result["state"]) is list
    close(result["action"], scaled(WINDOWS[:2], ACTIONS))
    close(result["state"], scaled(STATES[0], STATES))
    close(result["reward"], scaled(4, STATES[:, 0] * 9))
    back = stats.inverse(result, **options)
    for key in ("state", "action", "reward"):
        close(back[key], record[key])


@pytest.mark.parametrize("method", ["standard", "quantile-normal", "yeo-johnson"])
@pytest.mark.parametrize("by", [None, "task"])
def test_a_vector_gets_the_bits_of_a_table(method, by):
    stats = fitted(method=method, by=by)
    expected = stats.apply(EPISODES).to_dicts()
    assert stats.apply(EPISODES.to_dicts()) == expected
    chunk = stats.apply({"task": "b", "action": ACTIONS[1::2]}, allow_missing=True)["action"]
    assert chunk.tolist() == [row["action"] for row in expected[1::2]]


def test_types_gaps_and_a_position_that_is_left_out():
    stats = normcli.fit(EPISODES, columns="action", exclude="action[2]")
    narrow = ACTIONS[0].astype(np.float32)
    expected = np.append(scaled(narrow, ACTIONS)[:2], narrow[2]).astype(np.float32)
    for options in ({}, {"only_fitted": True}):
        assert_array_equal(
            stats.apply({"action": narrow}, **options)["action"], expected, strict=True
        )
        assert_array_equal(stats.apply(narrow, **options), expected, strict=True)
    assert stats.apply({"action": None}) == {"action": None}
    assert stats.apply({"action": (None, np.nan, 7)}) == {"action": [None, None, 7]}
    beside = stats.apply({"action": narrow, "t": 0}, suffix="_z")
    assert list(beside) == ["action", "action_z", "t"] and beside["action"] is narrow
    assert_array_equal(beside["action_z"], expected)


def test_a_marker_in_a_float32_vector():
    stats = normcli.fit(EPISODES, columns="state", read=normcli.ReadOptions(na=["-9.9"]))
    assert np.isnan(stats.apply({"state": np.float32([-9.9, 1])})["state"]).tolist() == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ([1, 2], "'action' has 2 values, but had 3 values in training"),
        (np.ones((3, 4)), "has 4 values"),
        (1.5, "has a single number"),
        ([[1, 2, 3], [4]], "no vector of numbers, or a ragged one"),
        (["a", "b", "c"], "no vector of numbers"),
        ([5, -9999, 500], r"action\[1\]: sentinel"),
    ],
)
def test_a_bad_vector(cell, message):
    with pytest.raises(normcli.DataError, match=message):
        normcli.fit(EPISODES, columns="action").apply({"action": cell})


def test_a_list_of_dicts_names_its_bad_item_and_warns_once():
    stats, findings = normcli.fit(pl.DataFrame({"x": [0, 2]})), []
    assert stats.apply([{"x": 3, "k": 1}, {"x": None}]) == [{"x": 2, "k": 1}, {"x": None}]
    assert stats.apply([]) == []
    stats.apply([{"x": np.inf}] * 3, warn=findings.extend)
    assert [finding.code for finding in findings] == ["infinite"]
    with pytest.raises(normcli.DataError, match=r"^item 1 of the list: the dict lacks 1 fitted"):
        stats.apply([{"x": 3}, {"y": 3}])


@pytest.mark.parametrize(
    "options",
    [
        {"ddof": 1, "eps": 0.1},
        {"method": "minmax", "range": (-1, 3)},
        {"method": "robust-minmax", "range": (-1, 1)},
        {"method": {"bell": "none", None: "robust"}, "target": "counts"},
        {"method": "maxabs", "gamma": -2, "beta": 5},
    ],
    ids=str,
)
def test_flat_numbers_are_the_whole_transform(options):
    train = positive_frame()
    stats = normcli.fit(train, **options)
    numbers, expected = stats.to_dict(), stats.apply(train)
    assert list(numbers) == train.columns
    for name, own in numbers.items():
        x = train[name]
        close((x - own["center"]) / own["scale"], expected[name])
        figures = [x.mean(), x.std(options.get("ddof", 0)), x.min(), x.max(), x.count()]
        close([own[key] for key in ("mean", "std", "min", "max", "count")], figures)


def test_flat_numbers_of_a_list_column_and_of_an_import():
    normcli.fit(EPISODES, columns="action", exclude="action[2]").save("s.json")
    [(name, own)] = json.loads(run("export", "s.json", "--to", "json").stdout).items()
    assert (name, own["count"]) == ("action", [40, 40, None])
    close(own["center"], [*ACTIONS.mean(0)[:2], 0])
    close(own["scale"], [*ACTIONS.std(0)[:2], 1])
    assert "serve both ways" in run("export", "s.json", "--to", "json", "--inverse", code=2).stderr
    imported = normcli.from_sklearn(MinMaxScaler((-1, 1)).fit([[2], [6]])).to_dict()["x0"]
    assert (imported["center"], imported["scale"], imported["mean"]) == (4, 2, None)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"method": "log"}, "its log1p step is not linear"),
        ({"clip": True}, "its clip step"),
        ({"fill": "mean"}, "its fill step"),
        ({"indicator": True}, "it has an indicator"),
        ({"by": "counts"}, "no single centre and scale"),
    ],
)
def test_flat_numbers_are_refused_with_the_reason(options, reason):
    with pytest.raises(normcli.DataError, match=reason):
        normcli.fit(positive_frame(), **options).to_dict()


def test_the_guide():
    (make, *use), names = blocks("docs/vectors.md", "python"), {}
    exec(make, names)
    for line in blocks("docs/vectors.md", "sh")[0].splitlines():
        assert run(*shlex.split(line)[1:]).stderr == ""
    exec("".join(use), names)
    actions = pl.read_parquet("data")["action"].to_numpy()
    low, high = np.percentile(actions.astype(float), [1, 99], axis=0)
    expected = np.c_[((actions - low) / (high - low) * 2 - 1)[:16, :6], actions[:16, 6]]
    scaled, restored = (
        pl.read_parquet(f"{n}.parquet")["action"][:16] for n in ("scaled", "restored")
    )
    for actual in (names["sample"]["action"], scaled):
        close(actual, expected, 1e-6)
    for actual in (names["command"], names["same"], restored):
        close(actual, actions[:16], 1e-5)


@pytest.mark.parametrize("option", [{"exclude": "x1"}, {"columns": "x0,x2"}])
def test_an_array_goes_through_a_fit_of_some_of_its_columns(option):
    stats = normcli.fit(WINDOWS, **option)
    expected = zscore(WINDOWS, (0, 1))
    expected[..., 1] = WINDOWS[..., 1]
    close(stats.apply(WINDOWS), expected)
    close(stats.inverse(expected), WINDOWS)
    with pytest.raises(normcli.DataError, match=r"must have 3 \(or 2 without x1\)"):
        stats.apply(np.ones((2, 4)))
