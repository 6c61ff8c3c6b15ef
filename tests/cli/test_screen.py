"""What a person sees first: help, and results that were given no -o."""

import re
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import skew

import normcli
from normcli.options.norms import NORM_OPTIONS
from tests.helpers import SAMPLES, on_terminal, run, write

TRAIN, TEST = SAMPLES / "train.csv", SAMPLES / "test.csv"
COMMANDS = ["fit", "apply", "show", "check", "merge", "export", "norm"]


def screen(*arguments, code=0, **options):
    """What a terminal of 80 by 24 shows. It must fit, with the command and the next prompt."""
    status, shown = on_terminal(*arguments, lines=24, TERM="dumb", **options)
    assert status == code, shown
    lines = shown.splitlines()
    assert len(lines) <= 22 and max(map(len, lines)) <= 80, shown
    return shown


@pytest.mark.parametrize("command", ["", *COMMANDS, *(f"norm {kind}" for kind in NORM_OPTIONS)])
def test_help_has_the_usual_options_on_top_and_cuts_no_flag_short(command):
    text = run(*command.split(), "--help").stdout.decode()
    assert "…" not in text and "\x1b" not in text
    panels = dict(re.findall(r"╭─ ([\w ]+) ─+╮\n(.*?)╰", text, re.DOTALL))
    most = {"fit": 9, "apply": 10}.get(command, 16)
    assert len(re.findall(r"^│[ *]{1,4}--(?!help)", panels["Options"], re.MULTILINE)) <= most
    assert re.search(r"Example: *\n +normcli ", text)
    if "--separator" in text:
        assert "--separator" in panels["Reading"]


def test_apply_shows_the_first_rows_and_prints_all_when_told():
    normcli.fit(TRAIN).save("s.json")
    piped = run("apply", TEST, "-s", "s.json").stdout.decode()
    title, heading, first, *_, note = screen("apply", TEST, "-s", "s.json").splitlines()
    expected = pl.read_csv(piped.encode())
    assert title == "The first 10 rows of 200" and heading.split() == expected.columns
    assert f"{expected['income'][0]:.4f}" in first.split() and "-o FILE" in note
    assert on_terminal("apply", TEST, "-s", "s.json", "-o", "-") == (0, piped)
    assert on_terminal("fit", TRAIN, "-q", "-o", "-")[1] == run("fit", TRAIN).stdout.decode()


def test_a_wide_table_with_many_warnings_stays_on_one_screen():
    random = np.random.default_rng(0)
    columns = {f"note {n}": ["some words " * 9] * 300 for n in range(9)}
    columns |= {f"a skewed measurement {n}": random.lognormal(size=300) for n in range(60)}
    columns |= {f"flat {n}": np.ones(300) * 2.5 for n in range(5)}
    columns |= {f"endless {n}": np.append(random.normal(size=299), np.inf) for n in range(5)}
    pl.DataFrame(columns).write_csv("t.csv")
    for method in ("standard", "auto"):
        shown = screen("fit", "t.csv", "-m", method)
        assert "nothing was saved" in shown and "warning:" in shown and "300 rows" in shown
    run("fit", "t.csv", "-o", "s.json")
    assert "nothing was saved" in screen("merge", "s.json", "s.json", "--ignore", "already-merged")
    for command in (["apply", "-s", "s.json"], ["norm", "rank"]):
        shown = screen(*command, "t.csv")
        assert "of 79 columns" in shown and "a skewed measurement 0" in shown


def test_a_preview_of_an_endless_pipe_ends():
    normcli.fit(pl.DataFrame({"1.5": [1.0, 3.0]})).save("s.json")
    with subprocess.Popen(["yes", "1.5"], stdout=subprocess.PIPE) as endless:
        shown = screen("apply", "-s", "s.json", stdin=endless.stdout)
        endless.kill()
    assert shown.count("-0.5000") == 10 and "not checked" in shown


def test_a_preview_stops_where_the_run_would():
    normcli.fit(pl.DataFrame({"x": [1.0, 3.0]})).save("s.json")
    write("t.csv", "x\n" + "1.5\n" * 50 + "oops\n")
    assert "line 52" in screen("apply", "t.csv", "-s", "s.json", code=1)


def test_a_preview_advances_no_state():
    rolling = ["norm", "rolling", "--window", "20", "--by", "ticker", "--state", "state.json"]
    assert "No row up to row 30 has a result" in screen(*rolling, SAMPLES / "prices.csv")
    assert not Path("state.json").exists()
    run(*rolling, SAMPLES / "prices.csv")
    before = Path("state.json").read_bytes()
    assert screen(*rolling, SAMPLES / "prices_today.csv").startswith("3 rows")
    assert Path("state.json").read_bytes() == before


def test_a_preview_shows_lists_and_keeps_text_text():
    frame = pl.DataFrame(
        {"v": [[3.0, 4.0, 0.0, 0.0]], "\x1b[2J": ["[/b]\x1b[2J\n"], "b": [b"\xff"]}
    )
    frame.write_parquet("t.parquet")
    shown = screen("norm", "unit", "t.parquet", "-c", "v")
    assert "[0.6000, 0.8000, 0.0000, …]" in shown and "[/b]\\x1b[2J\\n" in shown
    assert "\x1b" not in shown


@pytest.mark.parametrize(
    "options",
    [
        {"method": "yeo-johnson"},
        {"method": "log", "gamma": -2.0},
        {"method": "log", "together": ["x", "y"]},
        {"method": "quantile-normal"},
        {"winsorize": (5, 95)},
        {"squash": "tanh"},
    ],
    ids=str,
)
def test_the_skew_after_is_that_of_the_result(options):
    values = np.random.default_rng(0).lognormal(0, 0.7, (2, 4000))
    frame = pl.DataFrame({"x": values[0], "y": values[1] * 9})
    stats = normcli.fit(frame, **options)
    after = stats.summary()["skew_after"][0]
    assert after == pytest.approx(skew(stats.apply(frame)["x"]), abs=0.03)
    assert f"{skew(values[0]):.1f} → {after:z.1f}" in repr(stats)


def test_the_small_histogram_is_of_the_result():
    frame = pl.DataFrame({"x": np.random.default_rng(0).lognormal(size=4000)})
    plain, bent = (repr(normcli.fit(frame, method=method)) for method in ("standard", "box-cox"))
    assert "→" not in plain and " █▁" in plain
    assert re.search(" ▁[▁-▇]{2,3}█", bent)
