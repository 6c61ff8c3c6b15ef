"""With no flags, measurements are scaled, and ids, indexes, dates and flags stay as they are."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.preprocessing import StandardScaler

import normcli
from tests.helpers import close, codes, run, write, zscore

random = np.random.default_rng(3)
ROWS = 60
X = random.normal(30, 5, ROWS)
FLAG = np.arange(ROWS) % 3 // 2


def passengers(first):
    return pd.DataFrame(
        {
            "PassengerId": np.arange(first, first + ROWS),
            "Survived": FLAG,
            "Name": [f"Traveller, No. {n}" for n in range(ROWS)],
            "Age": np.where(np.arange(ROWS) % 7, random.normal(30, 9, ROWS).round(), np.nan),
            "Fare": random.normal(40, 8, ROWS).round(2),
        }
    )


def test_a_table_with_an_id_a_label_text_and_gaps_needs_no_flag():
    train, test = passengers(1), passengers(61).drop(columns="Survived")
    train.to_csv("train.csv", index=False)
    test.to_csv("test.csv", index=False)
    assert run("fit", "train.csv", "-o", "stats.json").stderr == ""
    assert run("apply", "test.csv", "-s", "stats.json", "-o", "scaled.csv").stderr == ""
    scaled, measured = pd.read_csv("scaled.csv"), ["Age", "Fare"]
    pd.testing.assert_frame_equal(scaled.drop(columns=measured), test.drop(columns=measured))
    close(scaled[measured], StandardScaler().fit(train[measured]).transform(test[measured]))
    shown = run("show", "stats.json").stdout.decode()
    assert "left alone as an id: PassengerId" in shown and "as a flag: Survived" in shown
    assert run("check", "test.csv", "-s", "stats.json").stderr == ""


LEFT_ALONE = {
    "id": np.arange(ROWS),
    "user_id": np.arange(ROWS) % 7 + 2**62,
    "CustomerID": np.arange(ROWS) * 3.0,
    "userid": np.arange(ROWS) % 9,
    "SK_ID_CURR": np.arange(ROWS),
    "Unnamed: 0": np.arange(ROWS),
    "__index_level_0__": X,
    "index": np.arange(ROWS)[::-1],
    "when": 20240101 + np.arange(ROWS) % 28,
    "stamp": 20240130093000 + np.arange(ROWS),
    "month": 202401 + np.arange(ROWS) % 12,
    "label": FLAG,
    "sign": FLAG * 2.0 - 1,
}
MEASUREMENTS = {
    **{name: np.arange(ROWS) % 9 for name in ("paid", "HUMID", "uv_index", "index", "id_count")},
    "ID": X,
    "people": 20240101 + np.arange(ROWS),
    "price": 200001 + np.arange(ROWS) % 12,
    "steps": np.arange(ROWS) % 3 - 1,
    "share": np.append(FLAG[1:], 0.5),
}


@pytest.mark.parametrize("form", ["csv", "parquet"])
@pytest.mark.parametrize(
    "scale",
    [
        lambda path: normcli.fit(path).apply(path),
        lambda path: normcli.fit(path, method="auto", squash="tanh", columns="*").apply(path),
        lambda path: normcli.norm("batch", path, ignore="identifier"),
        lambda path: normcli.norm("batch", path, batch_size=20),
        lambda path: normcli.norm("rank", path),
    ],
    ids=["fit", "auto", "whole", "batches", "rank"],
)
def test_what_measures_nothing_stays_and_all_else_is_scaled(scale, form):
    for columns, stays in [(LEFT_ALONE, True), (MEASUREMENTS, False)]:
        frame = pl.DataFrame({**columns, "x": X})
        getattr(frame, f"write_{form}")(path := f"t.{form}")
        scaled = scale(path)
        same = {name: scaled[name].to_list() == frame[name].to_list() for name in frame.columns}
        assert same == {**dict.fromkeys(columns, stays), "x": False}


def test_they_get_no_warning():
    assert normcli.fit(pl.DataFrame({**LEFT_ALONE, "x": X})).warnings == []


@pytest.mark.parametrize("name", ["id", "Unnamed: 0", "when", "label"])
def test_naming_one_scales_it(name):
    frame = pl.DataFrame(LEFT_ALONE)
    for options in ({"columns": name}, {"columns": ["*", name]}, {"method": {name: "standard"}}):
        close(normcli.fit(frame, **options).apply(frame)[name], zscore(frame[name]))


def test_a_table_of_nothing_else_says_how_to_scale_it():
    assert "-c id would scale" in run("fit", stdin="id,k\n1,a\n2,b\n", code=1).stderr


@pytest.mark.parametrize("method", ["box-cox", "log", "quantile", "robust"])
@pytest.mark.parametrize("by", [(), "k"])
def test_a_flag_stays_under_any_general_option(method, by):
    frame = pl.DataFrame({"k": ["a", "b"] * 30, "y": FLAG, "sign": FLAG * 2 - 1, "x": X})
    stats = normcli.fit(frame, method=method, by=by, target="y", fill="mean", gamma=2)
    stats.save("s.json")
    assert normcli.load("s.json").apply(frame).drop("x").equals(frame.drop("x"))
    assert stats.columns == {"y": "none", "sign": "none", "x": method}


def test_a_zero_among_other_values_is_still_outside_the_domain():
    for number, cells in enumerate(["0\n1\n", "2\n5\n"]):
        write(f"parts/{number}.csv", f"x\n{cells}")
    with pytest.raises(normcli.DataError, match="not above 0"):
        normcli.fit("parts", method="box-cox")


def test_check_still_watches_a_flag():
    frame = pl.DataFrame({"flag": np.tile(FLAG, 20), "x": np.tile(X, 20)})
    result = normcli.fit(frame).check(frame.with_columns(flag=1))
    assert result.columns["flag"].drift and not result.columns["x"].drift


def test_a_flag_with_gaps_is_filled_and_marked():
    frame = pl.DataFrame({"flag": [0, 1, None, 1], "x": X[:4]})
    scaled = normcli.fit(frame, fill="median", indicator=True).apply(frame)
    assert scaled.drop("x").rows() == [(0, 0), (1, 0), (1, 1), (1, 0)]


@pytest.mark.parametrize("kind", ["layer", "unit", "softmax"])
def test_a_row_norm_keeps_flags_in_the_row_and_ids_out(kind):
    frame = pl.DataFrame({"id": np.arange(ROWS), "flag": FLAG, "x": X / 30})
    named = normcli.norm(kind, frame, columns=["flag", "x"], ignore="eps")
    assert normcli.norm(kind, frame, ignore="eps").equals(named) and named["id"].equals(frame["id"])


def test_a_streaming_norm_stops_where_a_flag_proves_a_count():
    text = "n,x\n" + "0,1.5\n1,2.5\n" * 6000 + "2,3.5\n"
    refusal = run("norm", "batch", "--batch-size", 12001, stdin=text, code=1).stderr
    assert "line 12002" in refusal and "-c '*' -c n" in refusal
    done = run("norm", "batch", "--batch-size", 12001, "-c", "*", "-c", "n", stdin=text)
    given = pd.read_csv(io.StringIO(text))
    close(pd.read_csv(io.BytesIO(done.stdout)), zscore(given, eps=1e-5), 1e-9)


@pytest.mark.parametrize("method", ["standard", "minmax", "log", "asinh", "auto"])
@pytest.mark.parametrize("by", [(), "k"])
@pytest.mark.parametrize(
    ("first", "second", "is_flag"),
    [
        (FLAG, np.arange(ROWS) % 4, False),
        (np.arange(ROWS) % 4, FLAG, False),
        (FLAG, FLAG[::-1], True),
        (FLAG * 0, FLAG, True),
        (FLAG * 0, FLAG * 0 + 1, True),
    ],
)
def test_merge_decides_anew(method, by, first, second, is_flag):
    shards = [pl.DataFrame({"k": ["a", "b"] * 30, "n": n}) for n in (first, second)]
    for number, shard in enumerate(shards):
        normcli.fit(shard, method=method, by=by, fill="mean").save(f"{number}.json")
    normcli.merge("0.json", "1.json").save("both.json")
    merged, whole = normcli.load("both.json"), pl.concat(shards)
    expected = normcli.fit(whole, method=method, by=by, fill="mean")
    assert merged.columns == expected.columns and (merged.columns["n"] == "none") == is_flag
    close(merged.apply(whole)["n"], expected.apply(whole)["n"])


def test_a_refit_by_recipe_leaves_the_same_columns_and_merges():
    frame = pl.DataFrame({**LEFT_ALONE, "x": X})
    first = normcli.fit(frame)
    second = normcli.fit(frame, recipe=first)
    assert second.warnings == [] and second.columns == first.columns
    assert normcli.merge(first, second, ignore="already-merged").columns == first.columns
    assert normcli.fit(frame, recipe=first, method="robust").columns["label"] == "none"


def test_a_recipe_keeps_its_indicators_whichever_columns_have_gaps():
    may = pl.DataFrame({"a": [1.5, None, 3], "b": [2.0, 4, 9]})
    june = pl.DataFrame({"a": [1.5, 2, 3], "b": [2.0, None, 9]})
    first = normcli.fit(may, indicator=True, fill="mean")
    for recipe in (first, write("r.toml", first.to_recipe())):
        second = normcli.fit(june, recipe=recipe)
        assert second.apply(june).columns == ["a", "b", "a_missing"]


@pytest.mark.parametrize("by", [(), "k"])
def test_a_number_fills_a_column_that_was_empty(by):
    train = write("t.csv", "k,a,b\np,1,\nq,3,\np,5,\nq,4,\n")
    stats = normcli.fit(train, fill=0, by=by)
    new = write("n.csv", "k,a,b\np,1,\nq,3,5\n")
    for one in (stats, normcli.merge(stats, stats, ignore="already-merged")):
        one.save("s.json")
        assert normcli.load("s.json").apply(new, ignore="empty")["b"].to_list() == [0, 5]


TEMPERATURES = np.random.default_rng(0).normal(8, 9, 300).round(1)


@pytest.mark.parametrize(
    ("rest", "code"),
    [
        (TEMPERATURES, "-9999"),
        (TEMPERATURES, "-999"),
        (TEMPERATURES, "-99.9"),
        (np.tile(TEMPERATURES, 1000), "-999"),
        (abs(TEMPERATURES) * 1e4, "-99"),
        (TEMPERATURES, "-3.4028235e+38"),
        (TEMPERATURES, "9.96921e+36"),
    ],
)
def test_one_code_for_missing_stops_a_fit_until_it_is_named_or_accepted(rest, code):
    write("t.csv", "\n".join(["t", *map(str, rest[:100]), code, *map(str, rest[100:]), ""]))
    refusal = run("fit", "t.csv", "-q", "-o", "s.json", code=1).stderr
    assert f"--na={code}" in refusal and "--ignore sentinel" in refusal
    assert not Path("s.json").exists()
    mended = json.loads(run("fit", "t.csv", f"--na={code}").stdout)
    close(mended["columns"]["t"]["summary"]["mean"], rest.mean())
    assert run("fit", "t.csv", "--ignore", "sentinel", "--strict", "-o", "s.json").stderr == ""
    assert run("fit", "t.csv", "--recipe", "s.json").stderr == ""
    with pytest.raises(normcli.DataError, match="ignore='sentinel'") as error:
        normcli.fit("t.csv")
    assert (error.value.code, error.value.mend) == ("sentinel", {"na": [code]})
    assert codes(normcli.fit("t.csv", ignore="t=sentinel"), "t") == ["sentinel"]


@pytest.mark.parametrize(
    "values",
    [[-3, -12, -25, -8, -99], [*range(-90, 60, 7), -99], [-140, -99, -20, 35], [*X, 999, 999]],
)
def test_nines_among_their_like_or_above_zero_do_not_stop(values):
    assert all(
        one.level == "warning"
        for one in normcli.fit(pl.DataFrame({"x": np.array(values, float)})).warnings
    )


def test_a_shard_of_nothing_but_a_code_stops_the_merge():
    shards = [normcli.fit(pl.DataFrame({"t": t})) for t in (TEMPERATURES, [-9999.0] * 9)]
    with pytest.raises(normcli.DataError, match="sentinel"):
        normcli.merge(*shards)
    assert normcli.merge(*shards, ignore="sentinel").rows == 309


@pytest.mark.parametrize(
    ("name", "is_id"),
    [
        *((name, False) for name in ["days_since_id", "pipe_ID_mm", "DAYS_ID_PUBLISH"]),
        *((name, True) for name in ["OBJECTID", "GEOID", "zoneid", "rate_id", "id_shop"]),
    ],
)
def test_a_name_may_mention_an_id_and_still_be_a_measurement(name, is_id):
    stats = normcli.fit(pd.DataFrame({name: [4, 9, 4, 30], "x": [1.5, 2, 3, 4]}))
    assert (name not in stats.columns) == is_id


def test_only_fitted_says_how_to_do_without_the_label():
    train, test = passengers(1), passengers(61).drop(columns="Survived")
    with pytest.raises(normcli.DataError, match=r"fit with target=\['Survived'\]"):
        normcli.fit(train).apply(test, only_fitted=True)
    scaled = normcli.fit(train, target="Survived").apply(test, only_fitted=True)
    assert list(scaled) == ["Age", "Fare"]
