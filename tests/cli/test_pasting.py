"""What normcli suggests can be pasted into a shell, whatever the columns are called."""

import os
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import normcli
from tests.helpers import NORMCLI, on_terminal, run

NAMES = [
    "$(touch MARK)",
    "a, try -m $(touch MARK)",
    "`touch MARK`",
    'it\'s "so"',
    "two\nlines",
    "-x",
    "a=b",
    "*",
    "a rather long name with many spaces in it, which no line break may split at any place at all",
]


@pytest.mark.parametrize("terminal", [False, True])
def test_the_try_line_gives_each_column_its_method_and_runs_nothing_else(terminal):
    random = np.random.default_rng(0)
    skewed = {name: random.lognormal(3, 0.7, 400) for name in NAMES}
    pl.DataFrame({**skewed, "two lines": random.normal(size=400)}).write_csv("my data.csv")
    fit = ["fit", "-o", "it's mine.json", "--", "my data.csv"]
    said = on_terminal(*fit, NO_COLOR="1")[1] if terminal else run(*fit).stderr
    path = f"{Path(NORMCLI).parent}:{os.environ['PATH']}"
    line = said.partition("try: ")[2]
    done = subprocess.run(line, shell=True, capture_output=True, env={"PATH": path})
    assert (done.returncode, done.stderr) == (0, b"") and not Path("MARK").exists()
    methods = normcli.load("it's mine.json").columns
    assert methods == {**dict.fromkeys(NAMES, "root"), "two lines": "standard"}
