"""The Python verbs give what their commands give."""

import doctest
import json
import subprocess
import sys
from pathlib import Path

import duckdb
import onnxruntime
import polars as pl
import pytest

import normcli
from tests.helpers import SAMPLES, close, run

TRAIN = pl.read_parquet(SAMPLES / "train.parquet")
DRIFTED = TRAIN.with_columns(pl.col("income") * 3, region=pl.lit("moon"))


@pytest.fixture
def stats():
    fitted = normcli.fit(TRAIN, exclude="id", by="region")
    fitted.save("s.json")
    return fitted


@pytest.mark.parametrize("name", ["fit", "merge", "norm", "Stats", "CheckResult"])
def test_the_examples_in_docstrings(name):
    train = pl.DataFrame({"age": [20, 40], "income": [1000, 5000]})
    names = {"train": train, "stats": normcli.fit(train), "normcli": normcli, "pl": pl}
    names |= {"duckdb": duckdb, "onnxruntime": onnxruntime}
    runner = doctest.DocTestRunner()
    for example in doctest.DocTestFinder().find(getattr(normcli, name), globs=names):
        runner.run(example)
    assert runner.tries and not runner.failures


def test_the_summary_holds_the_unrounded_numbers():
    frame = pl.DataFrame({"a": [1.0, None, 2, 4], "b": [1, 2, 3, 9], "c": [5, 6, 7, 8]})
    stats = normcli.fit(frame, method={"b": "minmax", "c": "quantile"})
    summary = stats.summary()
    assert summary.columns[:4] == ["column", "method", "center", "scale"]
    assert dict(summary.select("column", "method").rows()) == stats.columns
    expected = [(7 / 3, (14 / 9) ** 0.5, 0.25), (1, 8, 0)]
    close(summary.select("center", "scale", "missing_rate").head(2), expected)
    assert summary.select("center", "scale").row(2) == (None, None)
    close(summary["skew"], frame.select(pl.all().skew()).row(0))


def test_the_summary_has_warnings_choices_and_marks():
    stats = normcli.fit(TRAIN, method={"id": "standard", "age": "robust", None: "auto"})
    rows = {row["column"]: row for row in stats.summary().to_dicts()}
    assert "identifier" in rows["id"]["warnings"] and rows["id"]["auto_reason"] is None
    assert rows["income"]["auto_reason"] in repr(stats)
    halves = [normcli.fit(half, method="robust") for half in TRAIN.iter_slices(400)]
    assert not halves[0].summary()["approximate"].any()
    assert normcli.merge(*halves).summary()["approximate"].all()


def test_printing_gives_the_commands_table(stats):
    assert str(stats) == repr(stats) and "income" in repr(stats)
    assert run("show", "s.json").stdout.decode().startswith(repr(stats) + "\n")
    wide = normcli.fit(pl.DataFrame({f"c{n}": [1, 2] for n in range(45)}))
    assert repr(wide).endswith("... and 5 more columns: see summary()")


def test_names_stay_text_in_a_terminal_and_a_notebook():
    name = "<i>[red]\x1b[2J"
    stats = normcli.fit(pl.DataFrame({name: [1, 3], "<b>": [*"kk"]}), by="<b>")
    assert "<i>[red]\\x1b[2J" in repr(stats) and "\x1b" not in repr(stats)
    page = stats._repr_html_()
    assert "&lt;i&gt;" in page and "&lt;b&gt;" in page
    assert "<i>" not in page and "<b>" not in page


@pytest.mark.parametrize(
    "source", ["new.parquet", DRIFTED, DRIFTED.lazy(), DRIFTED.to_pandas(), DRIFTED.to_arrow()]
)
def test_check_takes_every_kind_of_table(stats, source):
    DRIFTED.write_parquet("new.parquet")
    printed = run("check", "new.parquet", "-s", "s.json", "--json", code=3).stdout.decode()
    result = stats.check(source)
    assert result.to_json() == printed and result.to_dict() == json.loads(printed)
    assert all(hasattr(result, key) for key in result.to_dict())
    assert result.drift is True and result.columns["income"].drift == ["values"]
    assert [alarm.column for alarm in result.alarms] == ["income", None]
    assert "drift: income: PSI" in repr(result)


def test_the_options_of_check(stats):
    assert stats.check(TRAIN).drift is False
    assert not stats.check(TRAIN.drop("age"), allow_missing=True).drift
    assert not stats.check(DRIFTED, max_psi=100, unseen="global").drift
    with pytest.raises(normcli.UsageError, match="max_psi"):
        stats.check(TRAIN, max_psi=-1)
    with pytest.raises(TypeError, match="drift"):
        bool(stats.check(TRAIN))


def test_exports_and_pages_are_the_commands(stats):
    flags = ["--dialect", "sqlite", "--table", "t", "--keep", "id", "--unseen", "global"]
    sql = stats.to_sql("t", dialect="sqlite", keep="id", inverse=True, unseen="global")
    assert run("export", "s.json", "--to", "sql", "--inverse", *flags).stdout.decode() == sql
    assert run("show", "s.json", "--html", "-").stdout.decode() == stats.to_html()
    page = run("check", SAMPLES / "train.parquet", "-s", "s.json", "--html", "-").stdout
    assert page.decode() == stats.check(SAMPLES / "train.parquet").to_html()
    for keyword in ("dialect", "unseen"):
        with pytest.raises(normcli.UsageError, match=f"{keyword}: 'other' is not one of"):
            stats.to_sql(**{keyword: "other"})
    with pytest.raises(normcli.DataError, match=r"fit without by=$"):
        stats.to_onnx()


def test_merge_takes_stats_and_paths(stats):
    normcli.merge(stats, "s.json", Path("s.json"), ignore="already-merged").save("merged.json")
    assert (
        Path("merged.json").read_bytes()
        == run("merge", *["s.json"] * 3, "--ignore", "already-merged").stdout
    )
    with pytest.raises(normcli.DataError, match=r"cannot merge s.json with argument 2"):
        normcli.merge("s.json", normcli.fit(TRAIN))


def test_frames_need_no_optional_package_and_nothing_that_windows_lacks():
    script = """
import os, signal, sys
for module in "fcntl termios resource pwd grp pty jinja2 matplotlib pandas IPython".split():
    sys.modules[module] = None
for name in "fchown fchmod pread preadv pwrite pwritev posix_fadvise getuid fork".split():
    vars(os).pop(name, None)
del signal.SIGHUP, signal.SIGPIPE

import normcli, polars as pl
frame = pl.DataFrame({"k": [*"aabb"], "x": [1, 3, 10, 30]})
for method in ("standard", "robust", "quantile", "yeo-johnson"):
    for by in ((), "k"):
        stats = normcli.fit(frame, method=method, by=by)
        back = stats.inverse(stats.apply(frame, warn=len).lazy(), warn=len).collect()
        assert back["x"].round(6).to_list() == [1, 3, 10, 30]
assert not stats.check(frame).drift and "<table" in stats._repr_html_() and "x" in repr(stats)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
