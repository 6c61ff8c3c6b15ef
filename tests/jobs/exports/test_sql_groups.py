"""Exported SQL finds a row's group by the key's text, and then by its value."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

import normcli
from tests.helpers import close, write
from tests.jobs.exports.engines import ERRORS

BIG = 2**53
DAY, NEXT_DAY = "2024-01-01", "2024-01-02"


def fit(trained, by=("k",)):
    """Statistics under which x = 0 scales to minus the group's place, counted from 1."""
    # `fit` joins some spellings of one value, but a stats file may hold any keys.
    rows = [
        (*[f"{n:06}"] * len(by), n + side)
        for n in range(1, len(trained) + 1)
        for side in (-1.0, 1.0)
    ]
    stats = normcli.fit(pl.DataFrame(rows, [*by, "x"], orient="row"), by=list(by))
    stats.save("s.json")
    stored = json.loads(Path("s.json").read_text())
    stored["groups"]["keys"] = [key if isinstance(key, tuple) else (key,) for key in trained]
    return normcli.load(write("s.json", json.dumps(stored)))


def matches(database, trained, cells, kind):
    """The trained key that the query takes for each cell, or None for an unseen group."""
    frame = pl.DataFrame({"k": cells, "x": 0.0})
    scaled = database.scale(fit(trained), frame, unseen="global", types={"k": kind})["x"]
    return keys_of(scaled, trained)


def keys_of(scaled, trained):
    keys = {-float(n): key for n, key in enumerate(trained, 1)}
    return [keys.get(round(x, 9)) for x in scaled]


# The SQL type, what each cell matches, and the other trained keys.
TYPED = [
    ("INTEGER", {1: "1.0", 0: "False", 7: "7", 8: None, 10: "1e1", -3: "-03"}, ["07", "08", "8.0"]),
    ("INTEGER", {None: "NaN", 100: None, 1: "1"}, ["10"]),
    ("BIGINT", {BIG: f"{BIG}.0", BIG + 1: f"{BIG + 1}.0", BIG + 2: None}, []),
    ("DOUBLE PRECISION", {1.0: "1", 7.0: None, 2.0: "2.0", None: ""}, ["7", "07", "2"]),
    ("DOUBLE PRECISION", {0.3: "0.30", 0.1 + 0.2: "0.30000000000000004", 0.1 + 0.7: None}, ["0.8"]),
    ("DOUBLE PRECISION", {1e15: str(10**15), 1e-7: "1e-07", 1e23: "1E23", -0.0: "0"}, []),
    ("DOUBLE PRECISION", {float(BIG): None, float("nan"): "", float("inf"): "inf"}, [str(BIG + 1)]),
    ("REAL", {0.1: "0.1", 1e7: "10000000"}, []),
    ("DECIMAL(20, 2)", {"1.50": "1.5", "100.00": "100", "0.00": "0", "10.00": None}, ["1"]),
    ("BOOLEAN", {True: "True", False: "0.0", None: None}, []),
    ("DATE", {DAY: f"{DAY} 00:00:00.000000", NEXT_DAY: f"{NEXT_DAY}T00:00:00"}, []),
    ("DATE", {DAY: None, NEXT_DAY: NEXT_DAY}, [f"{DAY} 00:00:01", f"{NEXT_DAY} 00:00"]),
    ("TIMESTAMP", {f"{DAY} 00:00:00": DAY, f"{DAY} 10:00:00.12": f"{DAY}T10:00:00.120"}, []),
    ("TIMESTAMP", {f"{DAY} 00:00:00.000000": f"{DAY} 00:00:00.000000"}, [DAY, f"{DAY} 00:00:00"]),
    ("TIMESTAMP", {f"{DAY} 00:00:00": None}, [f"{DAY}T00:00:00Z", NEXT_DAY]),
    ("TIMESTAMPTZ", {f"{DAY} 08:00:00+00": f"{DAY} 10:00:00.000000+02:00"}, [f"{DAY} 08:00"]),
]


@pytest.mark.parametrize(("kind", "expected", "others"), TYPED)
def test_a_typed_key_matches_by_value(database, kind, expected, others):
    if kind == "TIMESTAMPTZ" and database.dialect != "sqlite":
        database.connection.execute("SET TimeZone = 'UTC'")
    trained = [key for key in expected.values() if key is not None] + others
    assert matches(database, trained, list(expected), kind) == list(expected.values())


def test_negative_zero_is_a_key_of_its_own(database):
    found = matches(database, ["0.0", "-0.0"], [0.0, -0.0], "DOUBLE PRECISION")
    assert found == ["0.0", "0.0" if database.dialect == "sqlite" else "-0.0"]


SPELLINGS = [
    *["1", "1.", "01.00", "+1", " 1 ", "TRUE", "true.0", "1..", "1.0.0", "+-1", "--1", "-1", "10"],
    *["0", "-0", "-.0", "00", "False", ".", "-", "-.", "", " ", "nan", "NaN", "Nan", "NA", "1 0"],
    *["0.5", ".50", "-0.5", "5", "0.05", "7", "07", "7.0", "north", "North", "north ", "1.5.0"],
    *[DAY, f"{DAY}T00:00", f"{DAY} 00:00:00.000", f"{DAY} 00:0", f"{DAY} 00:00:00.", f"{DAY}t"],
    *[f"{DAY} 00:00:00.000000001", f"{DAY} 00:00:00.0000000000", f"{DAY}.0", "2024-01-1"],
    *["2024-01-10", "1" * 40, "1" * 39 + "2", "1" * 40 + ".0"],
]


@pytest.mark.parametrize("start", range(5))
def test_text_keys_follow_the_rule_of_apply(database, start):
    trained = SPELLINGS[start::5]
    applied = fit(trained).apply(
        pl.DataFrame({"k": SPELLINGS, "x": 0.0}), unseen="global", warn=len
    )
    expected = keys_of(applied["x"], trained)
    assert matches(database, trained, SPELLINGS, "TEXT") == expected


def test_a_spelling_that_sql_cannot_read_is_unseen(database):
    assert matches(database, ["1000", "1"], ["1e3", "\t1"], "TEXT") == [None, None]


def test_a_collation_does_not_merge_keys(database):
    kinds = {
        "duckdb": ["TEXT COLLATE NOCASE", "TEXT COLLATE NOACCENT", "TEXT"],
        "sqlite": ["TEXT COLLATE NOCASE", "TEXT COLLATE RTRIM"],
        "postgres": ["TEXT COLLATE pg_temp.loose"],
    }
    if database.dialect == "duckdb":
        database.connection.execute("SET default_collation = 'nocase'")
    if database.dialect == "postgres":
        database.connection.execute(
            "CREATE COLLATION pg_temp.loose "
            "(provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
        )
    trained, strange = ["a", "A", "á", "a ", "e", "1", ""], ["E", "é", "e ", "Nan"]
    for kind in kinds[database.dialect]:
        found = matches(database, trained, [*trained, *strange, "1.0", "NAN"], kind)
        assert found == [*trained, None, None, None, None, "1", ""]


def test_each_key_column_is_matched_on_its_own(database):
    stats = fit([("07", "1"), ("7", "2"), ("8", "2")], by=("a", "b"))
    frame = pl.DataFrame({"a": ["07", "7", "8.0"], "b": [1.0, 2.0, 2.0], "x": 0.0})
    close(database.scale(stats, frame, keep=["a"]).sort("a")["x"], [-1, -2, -3])
    with pytest.raises(ERRORS, match="unseen group"):
        database.scale(stats, frame.with_columns(b=1.0))


def test_sqlite_indexes_every_join():
    query = fit(list(map(str, range(2000)))).to_sql("t", dialect="sqlite")
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE t (k, x)")
        plan = [row[3] for row in connection.execute(f"EXPLAIN QUERY PLAN {query}")]
    assert sum("AUTOMATIC" in step for step in plan) == query.count("LEFT JOIN")


def test_every_spelling_that_training_had_finds_its_group(database):
    frame = pl.DataFrame({"k": ["1", "1.0", "01", "01"], "x": [2.0, 4.0, 10.0, 30.0]})
    scaled = database.scale(normcli.fit(frame, by="k"), frame, types={"k": "TEXT"})
    assert list(scaled["x"]) == [-1, 1, -1, 1]
