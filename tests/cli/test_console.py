"""What a person, and what cron, gets to see."""

import json
import os
import shlex
import subprocess
import sys
import threading
import time
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import normcli
from tests.helpers import SAMPLES, on_terminal, run, write

TRAIN = SAMPLES / "train.csv"


def test_a_clean_run_is_silent():
    for command in (
        ["fit", TRAIN, "-c", "height_cm,age", "-o", "s.json"],
        ["apply", TRAIN, "-s", "s.json", "-o", "o.csv"],
    ):
        done = run(*command, "--strict")
        assert (done.stdout, done.stderr) == (b"", "")


def test_one_plain_line_for_each_column_that_needs_one():
    done = run("fit", TRAIN, env={**os.environ, "FORCE_COLOR": "1"})
    assert [line.split()[:3] for line in done.stderr.splitlines()] == [
        ["warning:", "income:", "skewed"],
        ["warning:", "basket:", "outliers"],
    ]
    assert json.loads(done.stdout)["rows"] == 800
    assert run("fit", TRAIN, "-q").stderr == ""


def test_wrong_data_comes_first_and_shapes_fold_into_one_command():
    random = np.random.default_rng(0)
    frame = pl.DataFrame(random.lognormal(size=(500, 12)), [*"abcdefghijk", "l m,n"]).with_columns(
        flat=random.uniform(size=500),
        left=100 - random.lognormal(size=500),
        t=np.append(random.normal(size=495), [-777] * 5),
    )
    frame.write_csv("t.csv")
    code, skewed, command, rest = run("fit", "t.csv", "-o", "s.json").stderr.splitlines()
    assert code.startswith("warning: t: sentinel")
    assert skewed == "warning: 12 columns are skewed: a, b, c, d, e, ..."
    assert rest.startswith("warning: 2 columns are ") and "left, flat; normcli compare" in rest
    assert len(normcli.load("s.json").warnings) > 24
    assert command.startswith("try: normcli fit t.csv -o s.json -m a=root")
    assert "=root" not in run(*shlex.split(command)[2:]).stderr
    assert list(normcli.load("s.json").columns.values()).count("root") == 12


def test_a_flag_never_wraps_in_the_middle():
    names = [f"{'a name' * 3}{'s' * n}" for n in range(0, 40, 3)]
    frame = pl.DataFrame(np.random.default_rng(0).lognormal(size=(500, len(names))), names)
    frame.write_csv("t.csv")
    for command in (["fit", "t.csv", "-o", "s.json"], ["show", "s.json"]):
        shown = on_terminal(*command, TERM="dumb")[1]
        assert max(map(len, shown.splitlines())) <= 80
        assert all(f"-m '{name}=root'" in shown for name in names)


def test_strict_writes_no_file():
    assert "--strict" in run("fit", TRAIN, "-o", "s.json", "--strict", "-q", code=3).stderr
    assert os.listdir() == []
    run("fit", "-o", "s.json", stdin="x\n1\n3\n")
    run("apply", "-s", "s.json", "-o", "o.csv", "--strict", stdin="x\ninf\n", code=3)
    assert os.listdir() == ["s.json"]


def test_the_table_on_a_terminal():
    code, shown = on_terminal("fit", TRAIN, "-m", "auto", "-o", "s.json")
    assert code == 0 and "\x1b[" in shown
    _, plain = on_terminal("show", "s.json", TERM="dumb")
    assert max(map(len, plain.splitlines())) <= 80
    assert plain.splitlines()[1].split() == [
        "column",
        "method",
        "centre",
        "scale",
        "missing",
        "skew",
        "shape",
        "warnings",
    ]
    assert "█" in plain and "auto: income, basket get root" in plain
    assert "\x1b[3" not in on_terminal("fit", TRAIN, "-o", "s.json", NO_COLOR="1")[1]
    assert "drift in 0 of 5" in on_terminal("check", TRAIN, "-s", "s.json")[1]
    assert (
        run("show", "-", "--json", stdin=Path("s.json").read_bytes()).stdout
        == Path("s.json").read_bytes()
    )


def test_progress_appears_once_work_is_long():
    def write_slowly():
        with open("pipe", "wb", buffering=0) as pipe:
            pipe.write(b"x\n" + b"1.5\n2.5\n" * 20_000)
            time.sleep(1)
            pipe.write(b"3.5\n")

    os.mkfifo("pipe")
    threading.Thread(target=write_slowly, daemon=True).start()
    code, shown = on_terminal("fit", "pipe", "-o", "s.json")
    assert code == 0 and "Fitting" in shown


def test_names_print_as_text():
    write("t.csv", "[/b],\x1b[2Jx,:smile:\n1,1,1\n1,1,1\n")
    shown = on_terminal("fit", "t.csv", "-o", "s.json")[1]
    for text in (shown, run("fit", "t.csv").stderr, run("show", "s.json").stdout.decode()):
        assert (
            "[/b]" in text and ":smile:" in text and "\\x1b[2Jx" in text and "\x1b[2J" not in text
        )
    assert "\x1b" not in run("fit", "\x1b[2J.csv", code=1).stderr


@pytest.mark.parametrize(
    "command", [["fit"], ["apply", "-s", "s.json"], ["show", "-"], ["norm", "unit"]], ids=" ".join
)
def test_it_never_waits_for_a_keyboard(command):
    code, shown = on_terminal(*command)
    assert code == 2 and f"usage: normcli {command[0]}" in shown


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ([], 2, "Commands"),
        (["norm"], 2, "usage"),
        (["fit", "--nope"], 2, "--nope"),
        (["fit", TRAIN, "-c", "incom"], 2, "nearest: income"),
        (["fit", TRAIN, "--range", "1"], 2, "LOW,HIGH"),
        (["fit", TRAIN, "--gamma", "age=x"], 2, "takes a number"),
        (["fit", TRAIN, "--encoding", "klingon"], 2, "--encoding"),
        (["fit", TRAIN, "--separator", "ab"], 2, "--separator"),
        (["fit", TRAIN, "--squash", "relu"], 2, "sigmoid"),
        (["apply", TRAIN], 2, "--stats"),
        (["apply", "-s", "-"], 2, "only one"),
        (["fit", "absent.csv"], 1, "absent.csv: No such file"),
        (["fit", TRAIN, "-o", "absent/s.json"], 1, "folder absent"),
        (["fit", TRAIN, "-o", "."], 1, "directory"),
        (["fit", TRAIN, "-c", "region"], 1, "line 2"),
        (["apply", TRAIN, "-s", TRAIN], 1, "not a stats file"),
        (["show", "."], 1, "directory"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_exit_codes(arguments, code, words):
    assert words in run(*arguments, code=code).stderr


def test_version_and_completion():
    assert run("--version").stdout.decode() == f"normcli {normcli.__version__}\n"
    asked = {
        "_NORMCLI_COMPLETE": "complete_bash",
        "COMP_WORDS": "normcli fit --squ",
        "COMP_CWORD": "2",
    }
    assert run(env=asked).stdout == b"--squash\n"


def run_without(modules, *arguments):
    """The command, where importing some modules fails."""
    script = f"import sys; sys.modules.update(dict.fromkeys({modules!r}))\n"
    script += "from normcli.cli.main import main; main()"
    return subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True
    )


def test_start_up_loads_only_what_it_needs():
    assert run_without(["polars", "numpy"], "fit", "--help").returncode == 0
    heavy = [
        "scipy",
        "pyarrow",
        "pandas",
        "rich.table",
        "matplotlib",
        "distributed",
        "onnx",
        "sklearn",
    ]
    assert (
        run_without(heavy, "fit", TRAIN, "-m", "income=quantile-normal", "-o", "s.json").returncode
        == 0
    )
    assert run_without(heavy, "apply", TRAIN, "-s", "s.json").returncode == 0


@pytest.mark.parametrize(
    ("module", "extra", "arguments"),
    [
        ("jinja2", "report", ["show", "s.json", "--html", "r.html"]),
        ("onnx", "onnx", ["export", "s.json", "--to", "onnx"]),
        ("dask", "cluster", ["fit", TRAIN, "--cluster", "local"]),
    ],
)
def test_a_missing_extra_gives_its_install_line(module, extra, arguments):
    normcli.fit(TRAIN).save("s.json")
    done = run_without([module], *arguments)
    assert done.returncode == 1 and f"pip install 'normcli[{extra}]'" in done.stderr


def test_only_a_workbook_asks_for_the_excel_extra():
    pl.read_csv(TRAIN).write_excel("t.xlsx")
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.write(TRAIN, "t.csv")
    for path, words in {"t.xlsx": "pip install 'normcli[excel]'", "t.zip": "unzip -p"}.items():
        done = run_without(["python_calamine"], "fit", path)
        assert done.returncode == 1 and words in done.stderr
