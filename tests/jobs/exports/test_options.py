"""Every option of `export` changes what is written, or is refused."""

import inspect

import polars as pl
import pytest

import normcli
from normcli.cli.export import export
from normcli.options.applying import Direction
from normcli.options.declaration import declared
from tests.helpers import close, run
from tests.jobs.exports.engines import run_header, run_model

# Each option with a value, and the kinds of export that it goes with.
OPTIONS = {
    "dialect": ("postgres", ["sql"]),
    "table": ("t", ["sql"]),
    "keep": ("id", ["sql"]),
    "unseen": ("global", ["sql"]),
    "dtype": ("float32", ["onnx"]),
    "name": ("other", ["c"]),
    "inverse": (True, ["sql", "onnx", "c"]),
    "as_": ({"guess": "x"}, ["sql", "onnx", "c"]),
}
FRAME = pl.DataFrame({"x": [1.5, 3.5, 5.5, 9.5], "k": ["a", "a", "b", "b"]})


def test_the_table_has_every_option():
    assert {*OPTIONS, "stats", "to", "output", "ignore", "direction"} == {
        *inspect.signature(export).parameters,
        *declared(Direction),
    }


@pytest.mark.parametrize("to", ["sql", "onnx", "c"])
@pytest.mark.parametrize("option", OPTIONS)
def test_no_option_is_accepted_and_ignored(option, to):
    stats = normcli.fit(FRAME, by="k" if to == "sql" else ())
    stats.save("s.json")
    (value, kinds), method = OPTIONS[option], getattr(stats, f"to_{to}")
    flags = {"inverse": ["--inverse"], "as_": ["--inverse", "--as", "guess=x"]}
    command = ["export", "s.json", "--to", to, *flags.get(option, [f"--{option}", value])]
    if to in kinds:
        rest = {"inverse": True} if option == "as_" else {}
        result = method(**{option: value}, **rest)
        assert result != method(**rest)
        assert run(*command).stdout == (result if to == "onnx" else result.encode())
    else:
        assert f"--{option} goes with --to {kinds[0]}" in run(*command, code=2).stderr
        with pytest.raises(TypeError, match=option):
            method(**{option: value})


@pytest.mark.parametrize(
    ("keep", "reason"), [("*", "is a pattern"), ("id*", "is a pattern"), ("x", "computes a column")]
)
def test_what_cannot_be_kept(keep, reason):
    with pytest.raises(normcli.UsageError, match=reason):
        normcli.fit(FRAME).to_sql(keep=keep)


def test_kept_columns_come_first_and_as_they_are(database):
    frame = FRAME.with_columns(pl.Series("a*b", [4.5, 3, 2, 1]), plain=pl.col("x"))
    stats = normcli.fit(frame, exclude="a*b", method={"plain": "none"})
    keep = ["plain", "a*b", "k"]
    result = database.scale(stats, frame, keep=keep)
    assert result.columns == [*keep, "x"] and result[keep].equals(frame[keep])


@pytest.mark.slow
@pytest.mark.parametrize("inverse", [False, True])
def test_an_indicator_beside_an_unscaled_column(database, inverse):
    frame = pl.DataFrame({"x": [1.5, None, -9.0, 4.5]})
    stats = normcli.fit(frame, method="none", indicator=True, read=normcli.ReadOptions(na=["-9"]))
    scaled = stats.apply(frame)
    assert scaled[:, 1].to_list() == [0, 1, 1, 0]
    given, expected = (scaled, stats.inverse(scaled)) if inverse else (frame, scaled)
    close(database.scale(stats, given, inverse), expected)
    close(run_model(stats.to_onnx(inverse=inverse), given), expected)
    close(run_header(stats.to_c(inverse=inverse), given, expected.width), expected)
