import json
import os
import random
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats as scipy_stats

import normcli
from tests.helpers import close, positive_frame, run, write

FROZEN = Path(__file__).with_name("frozen")


def test_the_contract_keys():
    frame = positive_frame()
    document = json.loads(run("fit", "--ddof", "1", stdin=frame.write_csv()).stdout)
    assert (document["format"], document["version"], document["rows"]) == ("normcli-stats", 4, 300)
    x, column = frame["bell"].drop_nulls().to_numpy(), document["columns"]["bell"]
    keys = ["count", "missing", "mean", "std", "min", "max", "skew", "kurtosis"]
    expected = [
        len(x),
        300 - len(x),
        x.mean(),
        x.std(ddof=1),
        x.min(),
        x.max(),
        scipy_stats.skew(x),
        scipy_stats.kurtosis(x),
    ]
    close([column["summary"][key] for key in keys], expected)
    assert column["steps"] == [
        {"op": "affine", "center": column["summary"]["mean"], "scale": column["summary"]["std"]}
    ]
    assert column["summary"]["percentiles"]["source"] == "all"


@pytest.mark.parametrize("by", [[], ["--by", "shop"]])
def test_the_same_bytes_at_any_thread_count_and_from_any_format(by):
    frame = positive_frame(300_000).with_columns(shop=pl.format("s{}", pl.int_range(pl.len()) % 7))
    frame.write_csv("t.csv")
    frame.write_parquet("t.parquet", row_group_size=77_777)
    methods = ["-m", "skewed=yeo-johnson", "-m", "counts=robust", *by]
    results = {
        run(
            "fit",
            source,
            *methods,
            stdin=Path("t.csv").read_bytes() * (source == "-"),
            env={**os.environ, "POLARS_MAX_THREADS": threads, "OPENBLAS_NUM_THREADS": threads},
        ).stdout
        for source, threads in [("t.csv", "1"), ("t.csv", "5"), ("-", "2"), ("t.parquet", "3")]
    }
    [result] = results
    columns = json.loads(result)["columns"]
    assert columns["skewed"]["sampled"] and "sampled" not in columns["counts"]
    assert columns["bell"]["summary"]["percentiles"]["source"] == "sample"


def test_no_path_is_stored():
    path = Path(write("secret/t.csv", "x,y\n1,5%\n2,6%\n4,7%\nTotal,\n")).absolute()
    normcli.fit(path, columns=["*", "x"], read=normcli.ReadOptions(on_invalid="missing")).save(
        "s.json"
    )
    assert len(normcli.load("s.json").warnings) >= 2
    assert "secret" not in Path("s.json").read_text()


@pytest.mark.parametrize("name", ["v1-methods", "v1-groups", "v2-options"])
def test_released_files_open_whole(name):
    """The frozen files are never regenerated. A new version adds its own."""
    stats = normcli.load(FROZEN / f"{name}.json")
    stats.save("again.json")
    assert json.loads(Path("again.json").read_text()) == json.loads(
        (FROZEN / f"{name}.json").read_text()
    )
    given = FROZEN / ("input.csv" if name.startswith("v1") else "input-gaps.csv")
    scaled, expected = stats.apply(given), pl.read_csv(FROZEN / f"{name}.csv")
    close(scaled.select(pl.selectors.numeric()), expected.select(pl.selectors.numeric()))


def test_the_frozen_file_with_units_and_read_flags():
    stats = normcli.load(FROZEN / "v2-reading.json")
    stats.save("again.json")
    assert Path("again.json").read_text() == (FROZEN / "v2-reading.json").read_text()
    close(stats.apply(pl.DataFrame({"cost": ["$1,200.00", "($300.00)"]}))["cost"], [1, -1])
    assert "skip_footer = 1" in stats.to_recipe()
    damaged = Path("again.json").read_text().replace('"skip_footer": 1', '"skip_footer": "x"')
    with pytest.raises(normcli.DataError, match="damaged"):
        normcli.load(write("s.json", damaged))


def test_a_version_1_file_merges_with_a_new_fit():
    frame = positive_frame(40).select(x="skewed", y="counts")
    frame.write_csv("t.csv")
    merged = normcli.merge(FROZEN / "v1-plain.json", normcli.fit("t.csv", method={"y": "log"}))
    old = pl.read_csv(FROZEN / "input.csv").select(x="standard", y="log")
    close(merged.apply(frame), normcli.fit(old.vstack(frame), method={"y": "log"}).apply(frame))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"version": 4', '"version": 5', "newer.*upgrade"),
        ('"version": 4', '"version": true', "damaged"),
        ("normcli-stats", "other", "not a normcli stats file"),
        ('"scale": 1.0', '"scale": 0', "scale must be above 0"),
        ('"scale": 1.0', '"scale": NaN', "damaged"),
        ('"scale": 1.0', '"scale": 1e999', "damaged"),
        ('"scale": 1.0', '"scale": "1"', "expected numbers"),
        ('"scale": 1.0', '"scale": [1, 2]', "expected numbers"),
        ('"affine"', '"exec"', "damaged"),
        ('"steps"', '"stairs"', "steps"),
        ("}\n", "", "damaged"),
    ],
)
def test_a_damaged_file_gets_a_one_line_refusal(old, new, words):
    normcli.fit(pl.DataFrame({"x": [1, 3]})).save("s.json")
    with pytest.raises(normcli.DataError, match=f"^s.json: .*{words}.*$"):
        normcli.load(write("s.json", Path("s.json").read_text().replace(old, new)))


def test_any_wrong_value_is_refused_or_harmless():
    text, rng = (FROZEN / "v1-groups.json").read_text(), random.Random(0)
    intact = normcli.load(write("s.json", json.dumps(json.loads(text))))
    assert intact.apply(FROZEN / "input.csv", warn=len).height
    refused = 0
    for _ in range(200):
        document = parent = json.loads(text)
        key = rng.choice(["columns"] * 5 + list(document))
        while isinstance(parent[key], dict | list) and parent[key] and rng.random() < 0.85:
            parent = parent[key]
            key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        parent[key] = rng.choice([None, -1, "x", [], {}, [[1]], [1, 2], True])
        try:
            stats = normcli.load(write("s.json", json.dumps(document)))
            scaled = stats.apply(FROZEN / "input.csv", warn=len)
            assert not np.isinf(scaled.select(list(stats.columns)).to_numpy()).any()
        except normcli.DataError:
            refused += 1
    assert 100 < refused < 200


def test_the_size_limit(sizes):
    sizes(stats_file_bytes=100)
    with pytest.raises(normcli.DataError, match="over the limit"):
        normcli.load(FROZEN / "v1-groups.json")
    with pytest.raises(normcli.DataError, match="over the limit"):
        normcli.fit(positive_frame()).save("s.json")


def test_a_fit_stops_once_its_knots_alone_pass_the_limit(sizes):
    sizes(stats_file_bytes=50_000)
    frame = positive_frame(20_000).with_columns(k=pl.int_range(20_000) % 100)
    with pytest.raises(normcli.DataError, match=r"over the limit.*knots="):
        normcli.fit(frame, by="k", method="quantile", knots=100)
