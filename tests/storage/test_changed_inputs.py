"""An input that changes during a run stops it, by name."""

import os
import subprocess
from pathlib import Path

import polars as pl
import pytest

import normcli
from normcli.jobs.norms import whole_input
from normcli.options import Request, WriteOptions
from normcli.storage.sources import find_sources
from normcli.tables.runner import write_table
from tests.helpers import NORMCLI, write


def truncate(path):
    os.truncate(path, os.path.getsize(path) // 2)


def rewrite(path):
    earlier = os.stat(path).st_mtime_ns
    with open(path, "r+b") as file:
        file.write(Path(path).read_bytes())
    os.utime(path, ns=(earlier + 10**9,) * 2)  # the file system's clock may be coarse


def replace(path):
    earlier = os.stat(path).st_mtime_ns
    os.utime(write("new", Path(path).read_bytes()), ns=(earlier, earlier))
    os.replace("new", path)


@pytest.mark.parametrize("change", [truncate, rewrite, replace, os.unlink])
@pytest.mark.parametrize("path", ["t.csv", "t.parquet"])
@pytest.mark.parametrize("job", ["fit", "apply"])
def test_a_change_during_a_pass(job, path, change):
    frame = pl.DataFrame({"x": range(1000)})
    getattr(frame, f"write_{path[2:]}")(path)
    changes = [change]

    def progress(*_):
        while changes:
            changes.pop()(path)

    write("out", "earlier")
    with pytest.raises(normcli.DataError, match=f"^{path}: (the file changed|No such file)"):
        if job == "fit":
            normcli.fit(path, method="robust", progress=progress)
        else:
            normcli.fit(frame).apply(path, "out", progress=progress)
    assert Path("out").read_text() == "earlier"


def test_a_change_between_the_fit_and_the_apply_of_a_norm():
    sources = find_sources([write("t.csv", "x\n1\n3\n")])
    scaling = whole_input.fitted_scaler(
        sources, False, Request(), normcli.ReadOptions(), None, lambda _: write("t.csv", "")
    )
    with pytest.raises(normcli.DataError, match=r"t.csv: the file changed"), scaling as scaler:
        write_table(scaler, "out", WriteOptions(), print)


@pytest.mark.parametrize(("given", "label"), [("t.csv", "t.csv"), ("-", "stdin")])
def test_the_command_exits_1(given, label):
    normcli.fit(write("t.csv", "x\n1\n3\n")).save("s.json")
    # More than a run reads ahead of a full stdout.
    write("t.csv", "x,k\n" + f"1,{'k' * 997}\n" * 150_000)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [NORMCLI, "apply", given, "-s", "s.json"]
    environment = {**os.environ, "POLARS_MAX_THREADS": "1"}
    with (
        open("t.csv") as file,
        subprocess.Popen(command, stdin=file, env=environment, **pipes) as process,
    ):
        process.stdout.read(1)
        os.truncate("t.csv", 4 + 1000 * 1000)
        errors = process.communicate(timeout=120)[1].decode()
    assert process.returncode == 1 and f"{label}: the file changed" in errors
