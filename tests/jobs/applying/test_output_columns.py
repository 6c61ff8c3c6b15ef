"""`--only-fitted`, `--keep` and `--suffix` give the same columns for every kind of input."""

from pathlib import Path

import polars as pl
import pytest

import normcli
from tests.helpers import close, run, write

TRAIN = pl.DataFrame(
    {"id": [1, 2, 3], "a": [1, None, 3], "sold": [0, 1, 1], "b": [10, 30, None], "note": "p"}
)
STATS = normcli.fit(TRAIN, fill="mean", indicator=True)
NEW = pl.DataFrame(
    {"note": ["r", "s"], "b": [30, None], "id": [7, 8], "sold": [1, 0], "a": [1.0, 4.0]}
)
RESULTS = {"a": [-1, 2], "b": [1, 0], "a_missing": [0, 0], "b_missing": [0, 1]}


def through_files(form, written):
    def scale(function, frame, **options):
        getattr(frame, f"write_{form}")(f"in.{form}")
        return getattr(pl, f"read_{written}")(function(f"in.{form}", f"out.{written}", **options))

    return scale


KINDS = {
    "polars": lambda function, frame, **options: function(frame, **options),
    "lazy": lambda function, frame, **options: function(frame.lazy(), **options).collect(),
    "pandas": lambda function, frame, **options: pl.from_pandas(
        function(frame.to_pandas(), **options)
    ),
    "arrow": lambda function, frame, **options: pl.DataFrame(function(frame.to_arrow(), **options)),
    "dicts": lambda function, frame, **options: pl.DataFrame(function(frame.to_dicts(), **options)),
    "dicts as tables": lambda function, frame, **options: pl.DataFrame(
        function(frame.to_dicts(), precision=12, **options)
    ),
    **{f"{a} to {b}": through_files(a, b) for a in ("csv", "parquet") for b in ("csv", "parquet")},
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("options", "header"),
    [
        ({"only_fitted": True}, "a sold b a_missing b_missing"),
        ({"only_fitted": True, "keep": ["id", "n*"]}, "id note a sold b a_missing b_missing"),
        ({"only_fitted": True, "keep": "*"}, "note id a sold b a_missing b_missing"),
        ({"suffix": "_z"}, "note b b_z id sold a a_z a_missing b_missing"),
        ({"suffix": "_z", "only_fitted": True, "keep": "b"}, "b a_z sold b_z a_missing b_missing"),
    ],
    ids=str,
)
def test_the_columns_and_their_order(kind, options, header):
    scaled = KINDS[kind](STATS.apply, NEW, **options)
    results = {f"{name}_z": RESULTS[name] for name in "ab"}
    given = NEW.to_dict(as_series=False)
    expected = RESULTS | given | results if "suffix" in options else given | RESULTS
    assert list(scaled.to_dict(as_series=False).items()) == [
        (name, expected[name]) for name in header.split()
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_the_way_back(kind):
    scaled = STATS.apply(NEW)
    back = KINDS[kind](STATS.inverse, scaled, only_fitted=True, keep="id")
    assert back.to_dicts() == NEW.select("id", "a", "sold", "b").to_dicts()
    assert back.columns == ["id", "a", "sold", "b"]
    guesses = pl.DataFrame({"guess": [0.5], "id": [7]})
    back = KINDS[kind](STATS.inverse, guesses, as_={"guess": "b"}, suffix="_eur")
    assert (back.columns, back.rows()) == (["guess", "guess_eur", "id"], [(0.5, 25, 7)])


def test_an_original_keeps_its_text_and_its_type():
    STATS.save("s.json")
    done = run("apply", "-s", "s.json", "--suffix", "_z", stdin="a,b\n01.50,NA\n")
    assert done.stdout == b"a,a_z,b,b_z,a_missing,b_missing\n01.50,-0.5,NA,0.0,0,1\n"
    typed = NEW.cast({"a": pl.Float32, "b": pl.Decimal(9, 2)})
    for kind in ("polars", "lazy", "arrow", "parquet to parquet"):
        scaled = KINDS[kind](STATS.apply, typed, suffix="_z")
        assert scaled.select(typed.columns).equals(typed) and scaled["b"].dtype == typed["b"].dtype
        assert (scaled["a_z"].dtype, scaled["b_z"].dtype) == (pl.Float32, pl.Float64)


@pytest.mark.parametrize("names", [["a"], ["a_z"], ["b_missing"], ["b_z", "b", "id"]], ids=str)
def test_a_lazy_query_may_ask_for_any_of_them(names):
    lazy = STATS.apply(NEW.lazy(), suffix="_z").select(names).collect()
    assert lazy.equals(STATS.apply(NEW, suffix="_z").select(names))


def test_groups_and_a_target():
    train = pl.DataFrame({"k": [*"aabb"], "y": [0, 2, 0, 4], "x": [1, 3, 10, 30]})
    stats = normcli.fit(train, by="k", target="y")
    for kind in KINDS.values():
        assert kind(stats.apply, train, only_fitted=True).rows() == [(-1, -1), (1, 1)] * 2
        assert kind(stats.apply, train.drop("y"), only_fitted=True, keep="k").columns == ["k", "x"]


def test_an_array_has_only_fitted_columns_and_no_names():
    array = NEW.select("a", "sold", "b").to_numpy()
    close(STATS.apply(array, only_fitted=True), STATS.apply(NEW, only_fitted=True))
    for options in ({"suffix": "_z"}, {"only_fitted": True, "keep": "id"}):
        with pytest.raises(normcli.UsageError, match="which an array lacks"):
            STATS.apply(array, **options)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (NEW.with_columns(a_z=0), {"suffix": "_z"}, "already has a_z"),
        (NEW, {"suffix": "_missing"}, "a_missing, b_missing would be added twice"),
        (NEW, {"suffix": ""}, "suffix= takes an ending"),
        (NEW, {"keep": "id"}, "keep= goes with only_fitted=True"),
        (NEW, {"only_fitted": True, "keep": "idd"}, "no column matches 'idd'; nearest: id"),
        (NEW.drop("sold"), {"only_fitted": True}, "lacks 1 fitted column: sold"),
        (NEW.with_columns(a=pl.lit("x")), {"suffix": "_z"}, "column 'a': 'x' is not a number"),
    ],
)
def test_refusals(kind, frame, options, message):
    with pytest.raises(normcli.NormError, match=message):
        KINDS[kind](STATS.apply, frame, **options)


@pytest.mark.slow
def test_on_a_cluster():
    STATS.save("s.json")
    write("in/1.csv", NEW.write_csv())
    write("in/2.csv", NEW.select(sorted(NEW.columns)).write_csv())
    flags = ["--only-fitted", "--keep", "id,a", "--suffix", "_z", "--cluster", "local"]
    run("apply", "in", "-s", "s.json", "-o", "out", *flags)
    expected = STATS.apply(NEW, only_fitted=True, keep=["id", "a"], suffix="_z")
    parts = [pl.read_csv(path) for path in Path("out").glob("*.csv")]
    assert [part.to_dicts() for part in parts] == [expected.to_dicts()] * 2
