"""The documentation's examples run, and show what really happens."""

import json
import os
import re
import runpy
import shutil
import signal
import subprocess
import sys
import time
from glob import glob
from pathlib import Path

import polars as pl
import pytest

import normcli
from tests.helpers import NORMCLI, ROOT, SAMPLES, blocks, run, write

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(autouse=True)
def _like_a_checkout(_in_empty_folder, monkeypatch):
    shutil.copytree(SAMPLES, "sample_data")
    monkeypatch.setenv("PATH", f"{Path(NORMCLI).parent}:{os.environ['PATH']}")


def shell(command):
    return subprocess.run(
        command, shell=True, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )


def test_the_readme():
    first = blocks("README.md", "sh")[0]
    after_installing = first[first.index(".venv/bin/normcli") :].replace(".venv/bin/", "")
    assert shell(after_installing).returncode == 0
    assert pl.read_csv("scaled.csv").height == 200
    examples = re.split(r"^\$ ", "".join(blocks("README.md", "console")), flags=re.MULTILINE)[1:]
    assert examples
    for example in examples:
        command, _, shown = example.partition("\n")
        assert shell(command).stdout == shown
    exec(blocks("README.md", "python")[0], names := {})
    assert names["scaled"].height == 200


def test_the_python_examples():
    names = {}
    exec("".join(blocks("docs/python.md", "python")), names)
    assert names["original"]["income"].round().equals(pl.read_csv("sample_data/test.csv")["income"])
    assert names["scores"].mean() > 0.9 and names["scaled"].shape == (178, 13)


def test_the_guide_from_a_raw_table_to_predictions():
    *before, after, one_file = blocks("docs/modelling.md", "sh")
    for commands in before:
        done = shell(f"set -e\n{commands}")
        assert (done.returncode, done.stdout) == (0, "")
    exec(blocks("docs/modelling.md", "python")[0], {})
    assert shell(f"set -e\n{after}").returncode == 0
    predicted, true = pl.read_csv("predictions.csv"), pl.read_csv("sample_data/test.csv")
    assert predicted["id"].equals(true["id"])
    assert (predicted["prediction"] - true["basket"]).abs().median() < 8
    assert 'basket = "root"' in Path("recipe.toml").read_text()
    assert shell(f"set -e\n{one_file}").returncode == 0
    assert abs(pl.read_parquet("all.parquet")["age"][:600].mean()) < 1e-12


def test_the_guide_to_time_series():
    backtest, daily, ranks = blocks("docs/time-series.md", "sh")
    for command in (backtest, daily, ranks):
        done = shell(command)
        assert (done.returncode, done.stdout) == (0, "")
    assert "already done" in shell(daily.replace("--skip-done", "")).stdout
    pieces = pl.concat(pl.read_csv(name) for name in ("backtest.csv", "today.csv"))
    assert pieces["close"].null_count() == 30
    assert set(pl.read_csv("ranks.csv")["close"]) == {None, 1 / 6, 3 / 6, 5 / 6}
    os.remove("prices.json")
    assert shell(backtest.replace(".csv --window", "*.csv --window")).returncode == 0
    assert pl.read_csv("backtest.csv").equals(pieces)


def test_the_example_recipe():
    write("recipe.toml", blocks("docs/recipes.md", "toml")[0])
    stats = json.loads(run("fit", "sample_data/train.csv", "--recipe", "recipe.toml").stdout)
    steps = [step["op"] for step in stats["columns"]["age"]["steps"]]
    assert steps == ["fill", "winsorize", "affine", "squash"]


def hourly_script():
    """The command for the script of the cron page, and the synthetic training data."""
    write("hourly.sh", blocks("docs/cron.md", "sh")[0])
    run("fit", "sample_data/train.csv", "-o", "s.json")
    command = "ALERT='tee alert' exec sh hourly.sh in s.json lake"
    return command, pl.read_csv("sample_data/train.csv")


def test_the_hourly_script_reports_drift_and_errors():
    job, train = hourly_script()
    write("in/day=1/a.csv", train.write_csv())
    calm = shell(job)
    assert (calm.returncode, calm.stdout) == (0, "") and not os.path.exists("alert")
    write("in/day=2/a.csv", train.with_columns(pl.col("income") / 1000).write_csv())
    assert shell(job).returncode == 3
    assert re.match(r"drift: income.*day=2", Path("alert").read_text())
    write("in/day=0/a.csv", "cut off")
    assert shell(job).returncode == 1 and "error: in/day=0" in Path("alert").read_text()
    assert pl.read_parquet("lake").height == 1600
    assert len(Path("checks.jsonl").read_text().splitlines()) == 1 + 2 + 3


@pytest.mark.slow
def test_the_hourly_script_with_runs_that_overlap_and_are_killed():
    job, train = hourly_script()

    def start(days):
        for day in days:
            write(f"in/day={day}/a.csv", train.write_csv())
        return subprocess.Popen(job, shell=True, start_new_session=True)

    for number in range(3):
        written, doomed = len(glob("lake/day=*")), start(range(40 * number, 40 * number + 40))
        while len(glob("lake/day=*")) < written + 3:
            time.sleep(0.002)
        os.killpg(doomed.pid, signal.SIGKILL)
        doomed.wait()
        assert all(pl.read_parquet(path).height == 800 for path in glob("lake/*/*"))
    assert [process.wait() for process in [start([]) for _ in range(3)]] == [0, 0, 0]
    expected = normcli.load("s.json").apply(train)
    assert sorted(os.listdir("lake")) == sorted(os.listdir("in"))
    assert pl.read_parquet("lake").drop("day").equals(pl.concat([expected] * 120))


def test_the_reference_is_current_and_every_help_has_an_example():
    made = subprocess.check_output([sys.executable, ROOT / "docs/make_cli.py"], text=True)
    assert made.split() == (ROOT / "docs/cli.md").read_text().split()
    assert all(text.startswith("normcli ") for text in blocks("docs/cli.md", "text"))
    assert len(blocks("docs/cli.md", "text")) == made.count("\n## ")


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_sample_data_is_what_its_script_makes():
    script = runpy.run_path(str(SAMPLES / "make.py"))
    made = script["customers"]()
    assert pl.read_csv(SAMPLES / "prices*.csv").equals(script["prices"]())
    for read, extension in [(pl.read_csv, "csv"), (pl.read_parquet, "parquet")]:
        assert pl.concat(
            read(SAMPLES / f"{name}.{extension}") for name in ("train", "test")
        ).equals(made)


def test_the_guide_to_comparing():
    done = shell(blocks("docs/compare.md", "sh")[0])
    assert done.returncode == 0 and "\nnone " in done.stdout and Path("stats.json").exists()
