"""Arrays and dicts get the bits, the errors and the warnings of a frame."""

import copy
import pickle
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import date
from decimal import Decimal
from random import Random
from types import MappingProxyType
from unittest.mock import patch

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import normcli
from normcli.options.methods import METHODS
from tests.helpers import close, positive_frame, write, zscore

TRAIN, TEST = positive_frame(), positive_frame(12, seed=1)
QUIET = {"warn": len}
BLANKING = {"read": normcli.ReadOptions(on_invalid="missing")}
CASES = [{"method": method} for method in METHODS] + [
    {"method": {"bell": "none", "skewed": "quantile-normal", None: "box-cox"}},
    {"method": "minmax", "range": (-1, 2), "clip": True},
    {"read": normcli.ReadOptions(na=["3"]), "fill": "median", "indicator": True},
    {"method": "log", "winsorize": (5, 95), "fill": 2},
    {"indicator": True, "target": "skewed", "squash": "soft-clip"},
    {"method": "quantile", "together": [["skewed", "counts"]], "gamma": -2, "beta": 1},
    {"squash": "tanh"},
]


@contextmanager
def without_tables():
    """Fails if a row is made a table, which would hang in a forked child."""
    with patch.object(pl.DataFrame, "__init__", side_effect=AssertionError("a table was read")):
        yield


def with_shops(frame):
    return frame.with_columns(shop=pl.int_range(pl.len()) % 3, id=pl.lit("a"))


def without_source(message):
    return re.sub("the (frame|array|dict)(, row 1)?", "", str(message))


def outcome(function, source, **options):
    """The numbers and the warnings, or else the error, without the name of the source."""
    findings = []
    try:
        result = function(source, warn=findings.extend, **options)
    except normcli.DataError as error:
        return without_source(error)
    rows = result.rows() if isinstance(result, pl.DataFrame) else result
    cells = rows.values() if isinstance(rows, dict) else np.array(rows, object).flat
    exact = [c if isinstance(c, str) else repr(np.array(c, float).item()) for c in cells]
    return exact, list(map(without_source, findings))


def test_against_the_formula():
    stats = normcli.fit(TRAIN)
    close(stats.apply(TRAIN.to_numpy()), zscore(TRAIN))
    close(list(stats.apply(TRAIN.row(1, named=True)).values()), zscore(TRAIN)[1])


@pytest.mark.parametrize("options", CASES, ids=str)
def test_the_bits_of_a_frame(options):
    stats = normcli.fit(TRAIN, **options)
    scaled = stats.apply(TEST, **QUIET)
    for function, given, expected in [
        (stats.apply, TEST, scaled),
        (stats.inverse, scaled, stats.inverse(scaled, **QUIET)),
    ]:
        assert [function(row, **QUIET) for row in given.to_dicts()] == expected.to_dicts()
        assert_array_equal([function(row, **QUIET) for row in given.to_numpy()], expected)
        assert_array_equal(function(given.to_numpy(), **QUIET), expected)
        narrow = given.cast(pl.Float32)
        wanted = function(narrow, **QUIET).to_numpy()
        assert_array_equal(function(narrow.to_numpy(), **QUIET), wanted, strict=True)
    sources = [*TEST.to_dicts(), TEST.to_numpy(), TEST.cast(pl.Float32).to_numpy()]
    with without_tables():
        for source in sources:
            stats.apply(source, **QUIET)


@pytest.mark.parametrize("options", CASES, ids=str)
def test_the_bits_of_a_frame_within_groups(options):
    stats, test = normcli.fit(with_shops(TRAIN), by="shop", **options), with_shops(TEST)
    scaled = stats.apply(test, **QUIET)
    assert [stats.apply(row, **QUIET) for row in test.to_dicts()] == scaled.to_dicts()
    records = test.to_dicts()
    with without_tables():
        assert all(stats.apply(record, **QUIET) for record in records)
    restored = [stats.inverse(row, **QUIET) for row in scaled.to_dicts()]
    assert restored == stats.inverse(scaled, **QUIET).to_dicts()


@pytest.mark.parametrize("read", [{}, BLANKING], ids=["error", "missing"])
@pytest.mark.parametrize(
    "options",
    [
        {"gamma": 1e10},
        {"method": "box-cox", "fill": "mean", "indicator": True},
        {"method": "quantile"},
        {"method": "log", "squash": "tanh", "read": normcli.ReadOptions(na=["-9"])},
    ],
    ids=str,
)
def test_the_errors_and_warnings_of_a_frame(options, read):
    stats, seen = normcli.fit(positive_frame(2000).select("bell"), **options), set()
    for value in [np.inf, -np.inf, np.nan, -9.0, -0.0, 1.0, 1e35, 1e305, " 51", "NA", "fifty"]:
        for function, flags in [(stats.apply, []), (stats.inverse, [0.0]), (stats.inverse, [2.0])]:
            record = dict(zip(["bell", "bell_missing"], [value, *flags * ("fill" in options)]))
            array = np.array([*record.values()], object if isinstance(value, str) else float)
            for more in ({}, {"dtype": "float32"}):
                expected = outcome(function, pl.DataFrame([record]), **read, **more)
                assert outcome(function, record, **read, **more) == expected
                assert outcome(function, array, **read, **more) == expected
                seen.add(type(expected))
    assert seen == ({tuple} if read else {tuple, str})


ODD_CELLS = [
    None,
    np.nan,
    np.inf,
    -np.inf,
    -0.0,
    -9,
    3,
    -999,
    1e300,
    True,
    np.float32(-9.9),
    np.uint8(7),
]
ODD_CELLS += ["4.5", " 51", "NA", "fifty"]


def random_fit(random):
    """A fit with a random choice of options, or None if they do not go together."""
    choices = {
        "method": [*METHODS, {"bell": "none", None: "quantile"}],
        "fill": [None, "mean", "median", 2],
        "indicator": [False, True],
        "winsorize": [None, None, (5, 95)],
        "squash": [None, None, "hard-clip", "soft-clip", "sigmoid"],
        "clip": [False, False, True],
        "together": [(), (), [["skewed", "counts"]]],
        "target": [(), "skewed", "bell"],
        "by": [(), "shop"],
        "read": [normcli.ReadOptions(), normcli.ReadOptions(na=["-9", "-9.9", "inf"])],
    }
    options = {keyword: random.choice(values) for keyword, values in choices.items()}
    train = with_shops(positive_frame(1500)).with_columns(empty=np.nan)
    columns = [*TRAIN.columns, *["empty"] * (random.random() < 0.2)]
    with suppress(normcli.UsageError):
        return normcli.fit(train, columns=columns, **options)


def as_frame(record):
    cells = {k: np.array([v]) if isinstance(v, np.generic) else [v] for k, v in record.items()}
    return pl.DataFrame(cells)


@pytest.mark.parametrize("seed", range(30))
def test_any_row_with_any_options_is_treated_as_in_a_frame(seed):
    random = Random(seed)
    stats = next(filter(None, iter(lambda: random_fit(random), False)))
    test = with_shops(TEST).drop("id").with_columns(empty=np.nan)
    scaled, known = stats.apply(test, **QUIET), {*stats.columns, *stats.columns.values()}
    is_grouped = "by = []" not in stats.to_recipe()
    for function, records in [(stats.apply, test.to_dicts()), (stats.inverse, scaled.to_dicts())]:
        for record in records:
            options = {
                "allow_missing": random.random() < 0.5,
                "unseen": random.choice(["error", "global"]),
                "dtype": random.choice(["float32", "float64"]),
                **random.choice([{}, BLANKING]),
            }
            if random.random() < 0.7:
                record[random.choice(list(record))] = random.choice(ODD_CELLS)
            if not is_grouped and not any(isinstance(c, str) for c in record.values()):
                names = [*stats.columns, *(name for name in record if name.endswith("_missing"))]
                array = np.array([[record[name] for name in names]], float)
                frame = pl.DataFrame(array, names, orient="row")
                # An array has one type, which would round the columns that are left alone.
                own = options | ({"dtype": None} if {"none", "empty"} & known else {})
                assert outcome(function, array, **own) == outcome(function, frame, **own), record
            if random.random() < 0.2:
                del record[random.choice(list(record))]
            expected = outcome(function, as_frame(record), **options)
            assert outcome(function, record, **options) == expected, (record, options)


def test_a_warning_points_at_the_caller():
    stats = normcli.fit(positive_frame(2000).select("bell"), clip=True)
    with pytest.warns(normcli.NormWarning, match="bell: beyond-range") as caught:
        stats.apply({"bell": 1000})
    assert caught[0].filename == __file__


def test_a_row_with_something_to_judge_needs_no_table_either():
    with without_tables(), pytest.warns(normcli.NormWarning, match="a: infinite"):
        assert STATS.apply({"a": np.inf, "b": "4"}) == {"a": np.inf, "b": 1}


STATS = normcli.fit(pl.DataFrame({"a": [0, 2], "b": [0, 4]}))


@pytest.mark.parametrize("three", [3, np.int8(3), np.float32(3), Decimal(3), "3"], ids=repr)
def test_a_dict_keeps_its_order_and_its_other_cells(three):
    record = {"tags": ["x"], "b": None, 7: date(2020, 1, 1), "a": three, "n": 10**50, "z": np.nan}
    before = dict(record)
    result = STATS.apply(MappingProxyType(record))
    assert list(result.items()) == list((record | {"a": 2.0}).items())
    assert type(result["a"]) is float and result["tags"] is record["tags"] and record == before


@pytest.mark.parametrize("other", [1, "1"])
def test_a_gap_in_a_dict(other):
    assert np.isnan(STATS.apply({"a": np.nan, "b": other})["a"])
    assert STATS.apply({"a": pd.NA, "b": other}) == {"a": None, "b": -0.5}


def test_names_are_matched_as_in_a_frame():
    assert STATS.apply({" A": 3, "b": 0}) == {" A": 2, "b": -1}
    assert STATS.apply({"a": 3}, allow_missing=True) == {"a": 2}
    with pytest.raises(normcli.DataError, match=r"^the dict lacks 1 fitted column: b.*allow_miss"):
        STATS.apply({"a": 3})


def test_options_apply():
    assert STATS.apply({"a": 1.126, "b": 9}, precision=2) == {"a": 0.13, "b": 3.5}
    assert STATS.apply({"a": 1, "b": 9}, read=normcli.ReadOptions(na=["9"])) == {"a": 0, "b": None}
    assert STATS.inverse({"guess": 1}, as_={"guess": "b"}) == {"guess": 4}
    assert STATS.apply(np.ones((1, 2)), dtype="float32").dtype == np.float32


@pytest.mark.parametrize(
    ("source", "options", "error", "message"),
    [
        ({"a": [1, 2], "b": [3, 4]}, {}, normcli.DataError, "a dict is one row, but 'a' holds"),
        ({"a": "x", "b": 1}, {}, normcli.DataError, "^the dict, column 'a': 'x' is not a number"),
        ({"a": date(2020, 1, 1), "b": 1}, {}, normcli.DataError, "cannot be scaled"),
        ({}, {}, normcli.DataError, "lacks 2 fitted columns"),
        (np.ones((2, 3)), {}, normcli.DataError, "has 3 columns, but must have 2, in .*: a, b"),
        (np.array(1.0), {}, normcli.DataError, "it has no axis"),
        (np.zeros(1, "f8,f8"), {}, normcli.DataError, "structured array"),
        ({"a": np.timedelta64(1, "s"), "b": 1}, {}, normcli.DataError, "cannot be scaled"),
        (np.ones(2), {"dtype": "int8"}, normcli.UsageError, "'int8' is not one of"),
        (np.ones(2, complex), {}, normcli.DataError, "complex128"),
        (np.array([[1, 2], [3, {}]]), {}, normcli.DataError, "^the array, row 2, column 'b'"),
        (np.ones(2), {"output": "x.csv"}, normcli.UsageError, "goes with paths"),
        (np.ones(2), {"unseen": "skip"}, normcli.UsageError, "'skip' is not one of"),
        ({"a": 1, "b": 1}, {"alow_missing": True}, TypeError, "alow_missing"),
    ],
)
def test_bad_input(source, options, error, message):
    with pytest.raises(error, match=message):
        STATS.apply(source, **options)


def test_kinds_of_array():
    given, expected = np.array([[3, 0], [1, 6]]), np.array([[2.0, -1], [0, 2]])
    for array in (given, given.astype(">f8"), np.asfortranarray(given), given.astype(str)):
        assert_array_equal(STATS.apply(array), expected, strict=True)
    many = np.tile(given, (40_000, 1))
    assert_array_equal(STATS.apply(many), np.tile(expected, (40_000, 1)), strict=True)
    assert STATS.apply(given[:0]).shape == (0, 2)
    masked = STATS.apply(np.ma.masked_equal(given, 6))
    assert masked.tolist() == [[2, -1], [0, None]]
    assert STATS.apply(given.astype(np.float16)).dtype == np.float64
    assert_array_equal(STATS.apply(np.array([[pd.NA, 10**400]]), **QUIET), [[np.nan, np.inf]])
    one_column = normcli.fit(pl.DataFrame({"a": [0, 2]}))
    assert one_column.apply(np.array([3, 1, 0])).tolist() == [2, 0, -1]


def test_predictions_come_back_as_an_array():
    stats = normcli.fit(TRAIN, method="log", target="skewed")
    scaled = stats.apply(TEST)["skewed"].to_numpy()
    close(stats.inverse(scaled, as_={"guess": "skewed"}), TEST["skewed"])
    both = stats.inverse(np.c_[scaled, scaled], as_={"low": "skewed", "high": "skewed"})
    close(both, np.c_[TEST["skewed"], TEST["skewed"]])


def test_numbers_are_not_read_as_the_training_file_wrote_them():
    path = write("train.csv", "a;b\n0,0;1.000,5\n2,0;3.000,5\n-9,5;-9,5\n")
    read = normcli.ReadOptions(na=["-9,5"], decimal_comma=True, thousands=".")
    stats = normcli.fit(path, read=read)
    assert stats.apply({"a": Decimal("1.500"), "b": "3.000,5"}) == {"a": 0.5, "b": 1}
    assert stats.apply({"a": -9.5, "b": 2000.5}) == {"a": None, "b": 0}
    assert stats.apply(pl.DataFrame({"a": -9.5, "b": 2000.5})).row(0) == (None, 0)


def test_a_column_that_is_not_scaled_may_hold_anything():
    stats = normcli.fit(pl.DataFrame({"a": [0, 2], "b": [0, 4]}), method={"a": "none"})
    assert stats.apply(np.array([["x", 4], [None, "0"]], object)).tolist() == [["x", 1], [None, -1]]
    with pytest.raises(normcli.DataError, match="too large for float32"):
        stats.apply(np.array([1e300, 0]), dtype="float32")
    nothing = normcli.fit(pl.DataFrame({"a": [0, 2]}), method="none")
    assert nothing.apply({"a": "x"}, precision=1) == {"a": "x"}


def test_an_array_is_never_changed_or_shared():
    given = np.array([[3.0, 0.0]])
    for options in ({}, {"method": "none"}, {"method": "none", "fill": 0}):
        stats = normcli.fit(pl.DataFrame({"a": [0, 2], "b": [0, 4]}), **options)
        assert not any(np.shares_memory(f(given), given) for f in (stats.apply, stats.inverse))
    assert given.tolist() == [[3, 0]]


def test_a_target_may_be_absent():
    stats = normcli.fit(TRAIN, target="skewed", indicator=True)
    features = TEST.drop("skewed")
    scaled = stats.apply(features)
    assert scaled.columns == ["bell", "counts", "bell_missing"]
    assert_array_equal(stats.apply(features.to_numpy()), scaled)
    assert [stats.apply(row) for row in features.to_dicts()] == scaled.to_dicts()
    close(stats.inverse(scaled.to_numpy()), features)
    with pytest.raises(normcli.DataError, match="already has bell_missing"):
        stats.apply(scaled.row(0, named=True))


def test_a_column_that_was_empty_in_training():
    stats = normcli.fit(pl.DataFrame({"a": [0, 2], "e": [np.nan, np.nan]}))
    assert stats.apply({"a": 3, "e": None}) == {"a": 2, "e": None}
    with pytest.warns(normcli.NormWarning, match="e: empty"):
        assert stats.apply(np.array([3, 5])).tolist() == [2, 5]
    train = pl.DataFrame({"a": [0, 2], "e": -9.9})
    marked = normcli.fit(train, read=normcli.ReadOptions(na=["-9.9"]))
    assert marked.apply(train.cast(pl.Float32))["a"].to_list() == [-1, 1]  # with no warning


def test_group_keys():
    train = pl.DataFrame({"x": [0, 2, 10, 30], "k": [1, 1, None, None], "day": date(2024, 1, 2)})
    stats = normcli.fit(train, by=["k", "day"])
    text = "2024-01-02"
    for day in (date(2024, 1, 2), text, pd.Timestamp(text), np.datetime64(text, "s")):
        for key, expected in [(1, 39), (1.0, 39), (np.int64(1), 39), (None, 2), (np.nan, 2)]:
            assert stats.apply({"x": 40, "k": key, "day": day})["x"] == expected
    new = {"x": 10.5, "k": 2, "day": "2024-01-02"}
    with pytest.raises(normcli.DataError, match=r"^the dict: the group .* was not in the training"):
        stats.apply(new)
    with pytest.warns(normcli.NormWarning, match="unseen"):
        assert stats.apply(new, unseen="global")["x"] == 0
    with pytest.raises(normcli.DataError, match="an array holds no group keys"):
        stats.apply(np.ones(1))


@pytest.mark.parametrize("index", [["shop"], ["id", "shop"]])
def test_a_group_key_in_a_pandas_index(index):
    plain = with_shops(TRAIN).to_pandas()
    indexed = plain.set_index(index)
    stats = normcli.fit(indexed, by="shop")
    scaled = stats.apply(indexed)
    pd.testing.assert_frame_equal(
        scaled, normcli.fit(plain, by="shop").apply(plain).set_index(index)
    )
    close(scaled["skewed"], indexed["skewed"].groupby("shop").transform(zscore))
    close(stats.inverse(scaled)[TRAIN.columns], TRAIN)
    assert not stats.check(indexed).drift
    close(normcli.norm("instance", indexed, by="shop", eps=0)["skewed"], scaled["skewed"])
    assert list(normcli.fit(indexed).columns) == TRAIN.columns


def test_a_column_wins_over_an_index_of_its_name():
    frame = pd.DataFrame({"x": [0, 2, 10, 30], "k": [*"aabb"]}, pd.Index([*"abab"], name="k"))
    assert normcli.fit(frame, by="k").apply(frame)["x"].tolist() == [-1, 1, -1, 1]


def test_threads_share_one_stats():
    stats = normcli.fit(TRAIN, method={"bell": "quantile", None: "yeo-johnson"}, clip=True)
    test = positive_frame(400, seed=2)
    expected = stats.apply(test, **QUIET).to_dicts()
    # Each layout is prepared, and pushed out of the cache, while other threads use theirs.
    records = [row | {f"extra{n // 20}": 0} for n, row in enumerate(test.to_dicts())]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            results = list(pool.map(lambda record: stats.apply(record, **QUIET), records))
    finally:
        sys.setswitchinterval(interval)
    assert [{name: row[name] for name in TRAIN.columns} for row in results] == expected


def test_a_stats_that_has_been_used_can_be_pickled():
    stats = normcli.fit(with_shops(TRAIN), by="shop", method="quantile")
    unused, record = pickle.dumps(stats), with_shops(TEST).row(1, named=True)
    expected = stats.apply(record)
    assert len(pickle.dumps(stats)) == len(unused)
    for twin in (pickle.loads(pickle.dumps(stats)), copy.deepcopy(stats)):
        assert twin.apply(record) == expected
