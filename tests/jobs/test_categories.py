"""Categories are counted, encoded, brought back and watched."""

import json
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal
from sklearn.compose import make_column_transformer
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

import normcli
from normcli.sklearn import NormScaler
from tests.helpers import close, codes, run, table, write

QUIET = {"warn": len}
COLOURS = ["red", "Blue", "é'v1<b>", "a,b", "NA", None]


def houses(rows=600, seed=0, colours=COLOURS):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "colour": pl.Series(
                [colours[at] for at in random.integers(len(colours), size=rows)], dtype=pl.String
            ),
            "x": random.normal(50, 10, rows),
            "rooms": random.choice([2, 10, 33], rows),
            "shop_id": random.choice(["s1", "s2"], rows),
        }
    )


TRAIN = houses()
TEST = houses(80, 1, [*COLOURS, "pink"])


def fit(encoding="onehot", frame=TRAIN, **more):
    return normcli.fit(frame, categories={None: encoding, "rooms": encoding}, **more)


def by_sklearn(encoder):
    steps = [(encoder, ["colour"]), (StandardScaler(), ["x"]), (encoder, ["rooms"])]
    return make_column_transformer(*steps, verbose_feature_names_out=False).fit(TRAIN.to_pandas())


def test_one_hot_is_that_of_scikit_learn():
    peer = by_sklearn(OneHotEncoder(handle_unknown="ignore", sparse_output=False))
    flags = ["--categories", "onehot", "--categories", "rooms=onehot", "-q", "-o", "s.json"]
    run("fit", *flags, stdin=TRAIN.write_csv())
    done = run("apply", "-s", "s.json", "--only-fitted", stdin=TEST.reverse().write_csv())
    assert table(done).columns == list(peer.get_feature_names_out())
    close(table(done).reverse(), peer.transform(TEST.to_pandas()))
    assert "colour: new-level" in done.stderr and "'pink'" in done.stderr


def test_ordinal_is_that_of_scikit_learn():
    unknown = {"handle_unknown": "use_encoded_value", "unknown_value": -1}
    peer = by_sklearn(OrdinalEncoder(encoded_missing_value=5, **unknown))
    scaled = fit("ordinal").apply(TEST, only_fitted=True, **QUIET)
    assert scaled.columns == ["colour", "x", "rooms"]
    close(scaled, peer.transform(TEST.to_pandas()))


@pytest.mark.parametrize("encoding", ["onehot", "ordinal"])
@pytest.mark.parametrize("kind", ["csv", "parquet", "jsonl", "lazy", "pandas", "arrow", "dicts"])
def test_every_kind_of_table_there_and_back(encoding, kind, sizes):
    sizes(batch_bytes=2048)
    stats = fit(encoding)

    def through(change, frame):
        if kind in ("csv", "parquet", "jsonl"):
            getattr(frame, f"write_{kind.replace('jsonl', 'ndjson')}")(f"in.{kind}")
            read = {"csv": pl.read_csv, "parquet": pl.read_parquet, "jsonl": pl.read_ndjson}[kind]
            assert change(f"in.{kind}", **QUIET).height == frame.height
            return read(change(f"in.{kind}", f"out.{kind}", **QUIET))
        given = {
            "lazy": frame.lazy,
            "pandas": frame.to_pandas,
            "arrow": frame.to_arrow,
            "dicts": frame.to_dicts,
        }
        result = change(given[kind](), **QUIET)
        return result.collect() if kind == "lazy" else pl.DataFrame(result)

    scaled, order = stats.apply(TEST, **QUIET), {"check_column_order": kind != "jsonl"}
    assert_frame_equal(through(stats.apply, TEST), scaled, check_dtypes=False, **order)
    known = TEST.with_columns(pl.col("colour").replace("pink", None))
    assert_frame_equal(through(stats.inverse, scaled), known, **order)


def test_a_query_takes_only_the_columns_that_it_needs():
    query = fit().apply(TEST.lazy()).select("rooms_10", "x")
    assert query.collect()["rooms_10"].to_list() == (TEST["rooms"] == 10).to_list()


def test_keep_suffix_and_absent_columns():
    stats = fit("ordinal")
    assert stats.apply(TRAIN, suffix="_z").columns == [
        "colour", "colour_z", "x", "x_z", "rooms", "rooms_z", "shop_id",
    ]  # fmt: skip
    assert fit().apply(TRAIN, only_fitted=True, keep="colour").columns[:2] == [
        "colour",
        "colour_Blue",
    ]
    with pytest.raises(normcli.DataError, match="lacks 1 fitted column: colour"):
        stats.apply(TRAIN.drop("colour"))
    assert stats.apply(TRAIN[["rooms"]], allow_missing=True)["rooms"].max() == 2
    with pytest.raises(normcli.DataError, match="lacks 1 fitted column: rooms_10"):
        fit().inverse(fit().apply(TRAIN).drop("rooms_10"))


def test_levels_match_as_group_keys_do():
    stats = normcli.fit(
        write("t.csv", "n,x\n1,1.5\n2.0,2.5\n2,4\n07,1\n"), categories={"n": "onehot"}
    )
    scaled = stats.apply(pl.DataFrame({"n": [1.0, 2.0, 7.0], "x": 1.0}))
    assert scaled.drop("x").to_dict(as_series=False) == {
        "n_1": [1, 0, 0],
        "n_2": [0, 1, 0],
        "n_07": [0, 0, 1],
    }


def test_a_gap_is_a_new_level_unless_training_had_one():
    stats, found = fit(frame=TRAIN.drop_nulls()), []
    row = stats.apply({"colour": None, "x": 50, "rooms": 2}, warn=found.extend)
    assert sum(row[name] for name in row if "colour" in name) == 0 and "a gap" in found[0].message


@pytest.mark.parametrize(
    "source", ["enum", "pandas", "enum.parquet", "pandas.parquet", "enum.arrow"]
)
def test_a_declared_order(source):
    order, cells = ["low", "mid", "high", "top"], ["high", "low", "mid", "low"]
    frames = {
        "enum": pl.DataFrame({"size": pl.Series(cells, dtype=pl.Enum(order))}),
        "pandas": pd.DataFrame({"size": pd.Categorical(cells, order, ordered=True)}),
    }
    frames["enum"].write_parquet("enum.parquet"), frames["enum"].write_ipc("enum.arrow")
    frames["pandas"].to_parquet("pandas.parquet")
    stats = normcli.fit(frames.get(source, source), categories="ordinal")
    assert [stats.apply({"size": level})["size"] for level in order] == [0, 1, 2, 3]
    if source == "pandas.parquet":
        back = stats.inverse(stats.apply(source, "z.parquet"), "back.parquet")
        assert pd.read_parquet("z.parquet")["size"].tolist() == [2, 0, 1, 0]
        assert pd.read_parquet(back)["size"].tolist() == cells


def test_a_target_is_passed_over_unless_it_is_named():
    path = write("t.csv", TRAIN.write_csv())
    stats = normcli.fit(path, target="colour", categories="onehot")
    assert stats.apply(path, only_fitted=True).columns == ["colour", "x", "rooms"]
    assert stats.apply(TEST.drop("colour"), only_fitted=True).columns == ["x", "rooms"]
    stats = normcli.fit(path, target="colour", categories={"colour": "ordinal"}, output="s.json")
    assert stats.apply(TRAIN)["colour"].is_null().equals(TRAIN["colour"].is_null())
    back = ["apply", "-s", "s.json", "--inverse", "--as", "guess=colour"]
    assert table(run(*back, stdin="guess\n3\n0.0\n"))["guess"].to_list() == ["red", "Blue"]
    assert stats.inverse(np.array([3, 0]), as_={"guess": "colour"}).tolist() == ["red", "Blue"]
    assert "line 3" in run(*back, stdin="guess\n3\n0.4\n", code=1).stderr


@pytest.mark.parametrize("cells", [[1, 1, 0], [0.3, 0.7, 0], [None, 1, 0], ["no", 1, 0]])
def test_numbers_that_no_level_gives_are_refused(cells):
    row = fit().apply(TRAIN.row(0, named=True)) | dict(
        zip(["rooms_2", "rooms_10", "rooms_33"], cells)
    )
    for given in (row, pl.DataFrame([row])):
        with pytest.raises(normcli.DataError, match="name no single level"):
            fit().inverse(given)


def test_the_limits_on_levels():
    frame = pl.DataFrame({f"c{n}": [f"v{row % n}" for row in range(3000)] for n in (50, 51, 1001)})
    stats = normcli.fit(frame, categories="onehot")
    assert stats.columns == {"c50": "onehot"}
    assert codes(stats, "c51") == codes(stats, "c1001") == ["many-levels"]
    assert normcli.fit(frame, categories={"c51": "onehot"}).apply(frame).width == 53
    with pytest.raises(normcli.DataError, match="over 1,000 levels"):
        normcli.fit(frame, categories={"c1001": "ordinal"})


@pytest.mark.parametrize(
    ("job", "words"),
    [
        (
            lambda: fit(frame=TRAIN.with_columns(colour_red=1.5)),
            "'colour_red', and that name is taken",
        ),
        (lambda: fit().apply(TRAIN.with_columns(colour_red=1.5)), "already has colour_red"),
        (lambda: fit(by="rooms"), "both encoded and"),
        (lambda: fit(method={"rooms": "log"}), "both encoded and"),
        (lambda: fit().apply(np.ones((2, 3))), "pass a dict or a frame"),
        (lambda: fit().to_onnx(), "export to SQL"),
        (lambda: fit().to_c(), "export to SQL"),
        (lambda: fit().to_dict(), "export to SQL"),
        (lambda: fit().inverse({"p": 1}, as_={"p": "colour"}), "ordinal"),
        (lambda: normcli.merge(fit(), fit("ordinal", TEST)), "different categories="),
    ],
)
def test_what_is_refused(job, words):
    with pytest.raises(normcli.NormError, match=words):
        job()


def document(stats):
    stats.save("saved.json")
    return json.loads(Path("saved.json").read_text())


@pytest.mark.parametrize("encoding", ["onehot", "ordinal"])
def test_counts_are_exact_across_files_and_days(encoding, sizes):
    sizes(batch_bytes=4096)
    parts = [TRAIN.drop_nulls(), TEST, houses(5, 2, ["teal"])]
    paths = [write(f"{n}.csv", part.write_csv()) for n, part in enumerate(parts)]
    whole = document(fit(encoding, paths))["categories"]
    counts = pl.concat(parts)["colour"].fill_null("").value_counts().rows()
    assert dict(zip(whole["colour"]["levels"], whole["colour"]["counts"])) == dict(counts)
    assert document(normcli.merge(*(fit(encoding, path) for path in paths)))["categories"] == whole


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("columns", [["colour", "x", "rooms"], ["colour", "rooms"]])
def test_workers_count_alike(columns):
    paths = [write(f"{n}.csv", part[columns].write_csv()) for n, part in enumerate([TRAIN, TEST])]
    run(
        "fit", *paths, "--categories", "onehot", "-x", "rooms", "--cluster", "local", "-o", "s.json"
    )
    local = normcli.fit(paths, categories="onehot", exclude="rooms")
    assert document(normcli.load("s.json"))["categories"] == document(local)["categories"]


def test_only_the_chosen_rows_count():
    stats = normcli.fit(
        TRAIN.with_columns(w=pl.col("colour").ne_missing("red") * 2),
        categories="onehot",
        weights="w",
        where="colour != Blue",
    )
    assert not {"red", "Blue"} & {*document(stats)["categories"]["colour"]["levels"]}


def test_a_recipe_keeps_its_levels():
    may = fit()
    june = normcli.fit(
        TEST.filter(pl.col("colour") != "red"), recipe=write("r.toml", may.to_recipe())
    )
    assert june.apply(TRAIN).columns == may.apply(TRAIN).columns
    assert codes(june, "colour") == ["new-level"]
    assert normcli.merge(may, june).apply(TRAIN).columns == may.apply(TRAIN).columns
    assert normcli.fit(TRAIN, recipe=may, categories="none", exclude="rooms").columns == {
        "x": "standard"
    }
    own = write("own.toml", '[categories]\nrooms = { encoding = "ordinal", levels = [33, 10, 2] }')
    ordered = normcli.fit(TRAIN.drop("x"), recipe=own)
    assert ordered.apply({"rooms": 33}) == {"rooms": 0}
    assert tomllib.loads(ordered.to_recipe())["categories"]["rooms"]["levels"] == ["33", "10", "2"]


def test_other_levels_do_not_lead_back():
    TRAIN.write_parquet("t.parquet")
    scaled = normcli.fit(TRAIN[["colour"]], categories="ordinal").apply("t.parquet", "z.parquet")
    assert pq.read_schema(scaled).field("colour").type == "int32"
    with pytest.raises(normcli.DataError, match="other-stats"):
        normcli.fit(TEST[["colour"]], categories="ordinal").inverse(scaled)


def test_the_transformer():
    peer = by_sklearn(OneHotEncoder(sparse_output=False))
    frame = TRAIN.drop("shop_id").to_pandas()
    scaler = NormScaler(categories={"colour,rooms": "onehot"}).fit(frame)
    close(scaler.transform(frame), peer.transform(frame))
    assert list(scaler.get_feature_names_out()) == list(peer.get_feature_names_out())
    assert (
        scaler.inverse_transform(scaler.transform(frame))[:, 0].tolist()
        == TRAIN["colour"].to_list()
    )
    assert list(scaler.set_output(transform="pandas").transform(frame))[-1] == "rooms_33"
    array = frame[["x", "rooms"]].to_numpy()
    close(
        NormScaler(categories={"x1": "onehot"}).fit_transform(array), peer.transform(frame)[:, 6:]
    )


@pytest.mark.parametrize("encoding", ["onehot", "ordinal"])
@pytest.mark.parametrize("by", [(), "shop_id"])
def test_sql(database, encoding, by):
    stats, test = fit(encoding, by=by), TEST.with_columns(pl.col("rooms").cast(float))
    scaled = stats.apply(test, **QUIET)
    result = database.scale(stats, test)
    assert result.columns == scaled.drop("shop_id").columns
    close(result, scaled.drop("shop_id"), 1e-9)
    back = stats.inverse(scaled, **QUIET).drop("shop_id")
    assert_frame_equal(database.scale(stats, scaled, True), back, check_dtypes=False)


def flights(carriers, rows=3000, seed=0, shares=None):
    random = np.random.default_rng(seed)
    cells = [carriers[at] for at in random.choice(len(carriers), rows, p=shares)]
    return pl.DataFrame(
        {"carrier": pl.Series(cells, dtype=pl.String), "x": random.normal(size=rows)}
    )


AIRPORTS = [f"A{n}" for n in range(120)]


@pytest.mark.parametrize("encoding", ["none", "onehot"])
@pytest.mark.parametrize(
    ("new", "drift"),
    [
        (flights(["UA", "AA", "DL"], 300, 1), []),
        (flights(["UA"], 3, 1), []),
        (flights(["UA", "AA", "DL", "ZZ"], 3000, 1, [0.333, 0.333, 0.333, 0.001]), []),
        (flights(["ZZ"], 300, 1), ["levels"]),
        (flights(["UA", "AA", "DL", "ZZ"], 300, 1), ["levels"]),
        (flights(["UA", "AA", "DL"], 300, 1, [0.8, 0.1, 0.1]), ["values"]),
        (flights([None], 300, 1), ["missing"]),
    ],
)
def test_drift(encoding, new, drift):
    stats = normcli.fit(flights(["UA", "AA", "DL"]), categories=encoding)
    result = stats.check(new)
    assert result.columns["carrier"].drift == drift and len(result.alarms) == len(drift)
    assert stats.check(new, columns="carrier").columns["carrier"].drift == drift
    assert not stats.check(new, ignore=[f"carrier={kind}" for kind in drift]).drift


@pytest.mark.parametrize("carriers", [AIRPORTS, [f"person{n}@example.org" for n in range(9000)]])
def test_rare_levels_are_pooled_and_still_watched(carriers):
    stats = normcli.fit(flights(carriers))
    assert not document(stats)["categories"]["carrier"]["levels"]
    assert not any(stats.check(flights(carriers, 500, seed)).drift for seed in range(1, 9))
    assert stats.check(flights([None], 300)).drift
    assert stats.check(flights(["ZZ"], 300)).drift == (carriers is AIRPORTS)


def test_an_absent_category_is_drift_only_if_it_is_encoded():
    result = normcli.fit(TRAIN).check(TRAIN.drop("colour"))
    assert not result.drift and [(one.code, one.column) for one in result.warnings] == [
        ("absent", "colour")
    ]
    assert fit().check(TRAIN.drop("colour")).columns["colour"].drift == ["absent"]


def test_the_reports_give_levels_as_text():
    stats = fit(frame=houses(colours=["<b>[red]\x1b", "plain", "plain", "plain"]), output="s.json")
    assert b"plain 77%, <b>[red]\\x1b 23%" in run("show", "s.json").stdout
    for page in (stats.to_html(), stats.check(TEST).to_html()):
        assert "&lt;b&gt;[red]" in page and "<b>" not in page and "77%" in page
    assert stats.summary().filter(column="colour")["method"].item() == "onehot"
