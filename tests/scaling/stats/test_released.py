"""What 0.2.0 stored still opens, and gives its numbers. Never edit the files in frozen/0.2.0."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

import normcli
from tests.helpers import close

FROZEN = Path(__file__).with_name("frozen") / "0.2.0"
INPUT = FROZEN / "input.csv"


def entries(path):
    """A JSON file's entries in order. Versions of pydantic spell 1e20 in different ways."""
    return json.loads(path.read_text(), object_pairs_hook=list)


def test_a_stats_file_and_its_pickle():
    pickled = pickle.loads((FROZEN / "stats.pickle").read_bytes())
    for stats in (normcli.load(FROZEN / "stats.json"), pickled):
        stats.save("again.json")
        assert entries(Path("again.json")) == entries(FROZEN / "stats.json")
        stats.apply(INPUT, "scaled.csv", warn=len)
        assert_frame_equal(pl.read_csv("scaled.csv"), pl.read_csv(FROZEN / "scaled.csv"))


def test_a_recipe_still_scales_the_columns_that_it_lists():
    normcli.fit(INPUT, recipe=FROZEN / "recipe.toml").apply(INPUT, "scaled.csv", warn=len)
    assert_frame_equal(pl.read_csv("scaled.csv"), pl.read_csv(FROZEN / "scaled.csv"))


def test_a_pickled_transformer():
    scaler = pickle.loads((FROZEN / "scaler.pickle").read_bytes())
    matrix = pl.read_csv(INPUT).select("size", "x", "label").to_numpy()
    close(scaler.transform(matrix), np.loadtxt(FROZEN / "scaler.csv", delimiter=","))


def test_a_rolling_state_goes_on_with_the_columns_that_it_scaled():
    """It was written from the first 30 rows."""
    shutil.copy(FROZEN / "state.json", "state.json")
    options = {"window": 6, "columns": ["*", "cost"], "by": "shop", "warn": len}
    result = normcli.norm("rolling", pl.read_csv(INPUT)[30:], state="state.json", **options)
    assert_frame_equal(result, pl.read_csv(FROZEN / "rolled.csv")[30:])
