"""Parquet and Arrow files know what has scaled them."""

import polars as pl
import pyarrow.parquet as pq
import pytest

import normcli
from normcli.options.methods import METHODS
from tests.helpers import close, positive_frame, run

JANUARY = pl.DataFrame({"x": [10.5, 20.5, 30.5], "v": [[1.0, 2], [3, 5], [4, 9]], "k": list("aab")})


def fit(frame=JANUARY, **options):
    return normcli.fit(frame, columns="x,v", **options)


@pytest.fixture(autouse=True)
def _raw():
    JANUARY.write_parquet("raw.parquet")


def stop(code):
    return pytest.raises(normcli.DataError, match=f"{code} .*ignore='{code}'")


@pytest.mark.parametrize("name", ["z.parquet", "z.arrow", "z.arrows"])
@pytest.mark.parametrize("other", [fit(JANUARY[:2]), fit(by="k"), fit(method={"v[1]": "minmax"})])
def test_only_the_same_steps_lead_back_and_only_others_go_on(name, other):
    scaled = fit().apply("raw.parquet", name)
    with stop("other-stats"):
        other.inverse(scaled)
    with stop("already-scaled"):
        fit().apply(scaled)
    assert other.inverse(scaled, ignore="other-stats").height == 3
    back = fit().inverse(scaled, "back.parquet")
    assert not pq.read_schema(back).metadata and pl.read_parquet(back).equals(JANUARY)


@pytest.mark.parametrize("method", sorted(METHODS.keys() - {"none"}))
def test_a_fresh_fit_and_its_file_have_the_same_steps(method):
    positive_frame().write_parquet("raw.parquet")
    normcli.fit("raw.parquet", method=method, fill="mean", output="s.json", scaled="z.parquet")
    assert normcli.load("s.json").inverse("z.parquet", warn=len).height == 300
    with stop("already-scaled"):
        normcli.load("s.json").apply("z.parquet")


def test_two_scalings_are_undone_in_turn():
    first, second = fit(), fit(JANUARY[:2])
    twice = second.apply(first.apply("raw.parquet", "1.parquet"), "2.parquet", warn=len)
    with stop("other-stats"):
        first.inverse(twice)
    close(first.inverse(second.inverse(twice, "3.parquet"))["x"], JANUARY["x"])


def test_the_originals_beside_results_are_not_scaled():
    both = fit().apply("raw.parquet", "z.parquet", suffix="_z")
    with stop("other-stats"):
        fit().inverse(both)
    close(fit().inverse(both, as_={"x_z": "x"})["x_z"], JANUARY["x"])


def test_no_row_reaches_a_pipe_and_each_small_file_counts():
    fit().save("s.json")
    for number in range(4):
        fit(JANUARY[: 3 - (number == 2)]).apply("raw.parquet", f"{number}.parquet")
    assert run("apply", "0.parquet", "-s", "s.json", "--to", "jsonl", code=1).stdout == b""
    with pytest.raises(normcli.DataError, match=r"other-stats \(2.parquet"):
        fit().inverse("?.parquet")


def test_a_column_that_changes_otherwise_loses_its_record():
    scaled = fit().apply("raw.parquet", "z.parquet")
    ranked = normcli.norm("rank", scaled, "r.parquet", columns="x", warn=len)
    assert b'"x"' not in pq.read_schema(ranked).metadata[b"normcli.scaled"]
    assert not fit().inverse(pq.read_table(scaled)).schema.metadata
