"""A retry, or two runs at once, loses nothing and counts nothing twice."""

import errno
import fcntl
import hashlib
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import normcli
from tests.helpers import NORMCLI, close, run, write


def noise(seed, rows=300, factor=1):
    return pl.DataFrame({"x": np.random.default_rng(seed).normal(50, 10, rows) * factor})


def fits(count):
    return [normcli.fit(noise(seed), output=f"{seed}.json") for seed in range(count)]


def test_merges_onto_one_file_take_turns():
    fits(6)
    commands = ([NORMCLI, "merge", "0.json", f"{n}.json", "-o", "0.json"] for n in range(1, 6))
    assert [process.wait() for process in list(map(subprocess.Popen, commands))] == [0] * 5
    every = pl.concat(map(noise, range(6)))["x"]
    close(normcli.load("0.json").to_dict()["x"]["center"], every.mean())
    assert len(os.listdir()) == 6


def test_without_locks_a_change_is_noticed(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)
    _, second, third = fits(3)
    assert normcli.merge("0.json", second, output="0.json").rows == 600
    with pytest.raises(normcli.DataError, match="the file changed"):
        normcli.merge("0.json", third, output="0.json", warn=lambda _: second.save("0.json"))


def test_a_fit_that_was_loaded_earlier_does_not_undo_a_later_merge():
    _, second, third = fits(3)
    stale = normcli.load("0.json")
    normcli.merge("0.json", second, output="0.json")
    with pytest.raises(normcli.DataError, match="the file changed"):
        normcli.merge(stale, third, output="0.json")


def test_a_part_counts_once():
    first, second, third = fits(3)
    run("merge", "0.json", "1.json", "-o", "s.json")
    before = os.stat("s.json")
    assert "--skip-done" in run("merge", "s.json", "1.json", "-o", "s.json", code=1).stderr
    run("merge", "1.json", "s.json", "0.json", "-o", "s.json", "--skip-done")
    assert os.stat("s.json").st_ino == before.st_ino
    assert normcli.merge("s.json", second, third, third, skip_done=True).rows == 900
    assert normcli.merge(first, first, ignore="already-merged").rows == 600
    with pytest.raises(normcli.DataError, match="holds a part of argument 2"):
        normcli.merge("s.json", normcli.merge(second, third), skip_done=True)


@pytest.mark.parametrize("locked", ["s.json", "z.csv"])
def test_a_fit_replaces_both_its_files_or_neither(monkeypatch, locked):
    def replace(source, target, real=os.replace):
        if target.endswith(locked):
            raise PermissionError(errno.EPERM, "Operation not permitted")
        real(source, target)

    monkeypatch.setattr(os, "replace", replace)
    write("t.csv", "x\n1\n3\n"), write("s.json", "earlier"), write("z.csv", "earlier")
    with pytest.raises(normcli.DataError, match=f"{locked}: Operation not"):
        normcli.fit("t.csv", output="s.json", scaled="z.csv")
    assert [Path(name).read_text() for name in ("s.json", "z.csv")] == ["earlier"] * 2
    assert len(os.listdir()) == 3


def rolling(days, *more, output="o.csv", code=0):
    rows = [
        f"{day if '-' in str(day) else f'2024-01-{day:02}'},{n * n}.5" for n, day in enumerate(days)
    ]
    write("in.csv", "\n".join(["date,x", *rows]))
    options = ["--window", "3", "--state", "state.json", "--skip-done", "-q", "-o"]
    return run("norm", "rolling", "in.csv", *options, output, *more, code=code).stderr


@pytest.mark.parametrize("output", ["o.csv", "o.parquet", "o.jsonl", "o.csv.gz", "o.arrow"])
def test_rolling_never_empties_an_output(output):
    rolling(range(1, 9), output=output)
    before = Path(output).read_bytes()
    assert "--ignore no-rows" in rolling(range(1, 9), output=output, code=1)
    assert Path(output).read_bytes() == before
    rolling(range(1, 9), "--ignore", "no-rows", output=output)
    assert Path(output).read_bytes() != before
    rolling(range(1, 9), output=output)  # there is nothing left to lose


@pytest.mark.parametrize(
    ("days", "more", "reason"),
    [
        ([5, 6], [], "lacks that row"),
        ([3, "2042-01-04", 5], [], "follow that row"),
        ([1, 2, 3, "2042-01-04", 5], ["--sort"], "has had fewer"),
    ],
)
def test_a_mistyped_year_drops_no_later_day(days, more, reason):
    rolling([1, 2, 3, "2042-01-04"])
    state = Path("state.json").read_text()
    assert reason in rolling(days, *more, output="next.csv", code=1)
    assert Path("state.json").read_text() == state and not os.path.exists("next.csv")


def test_each_input_is_checked_by_itself():
    stats = normcli.fit(noise(0, 5000), output="s.json")
    for day in range(1, 12):
        write(f"in/{day:02}.csv", noise(day, factor=1.609 if day == 7 else 1).write_csv())
    run("check", "in", "-s", "s.json")
    assert "(in in/07.csv)" in run("check", "in", "-s", "s.json", "--each", code=3).stderr
    write("in/03.csv", "x\n1.5\noops\n")
    done = run("check", "in", "-s", "s.json", "--each", "--json", code=1)
    lines = list(map(json.loads, done.stdout.splitlines()))
    assert [line["input"] for line in lines if line.get("drift")] == ["in/07.csv"]
    assert [line["input"] for line in lines if "error" in line] == ["in/03.csv"]
    digest = hashlib.sha256(Path("s.json").read_bytes()).hexdigest()
    assert {line["stats_digest"] for line in lines} == {digest}
    assert [result.to_dict() for result in stats.check("in", each=True)] == lines


@pytest.mark.parametrize(("stats", "words"), [("0.json", "line 3"), ("absent.json", "No such")])
def test_a_failed_check_still_prints_a_document(stats, words):
    fits(1)
    done = run("check", "-s", stats, "--json", stdin="x\n1.5\noops\n", code=1)
    assert words in json.loads(done.stdout)["error"] and words in done.stderr
