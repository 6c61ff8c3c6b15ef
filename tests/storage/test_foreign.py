"""Formats that are refused by name, each with a command that converts it."""

import shlex
import subprocess
import sys
import zipfile

import polars as pl
import pytest

import normcli
from tests.helpers import close, run

FRAME = pl.DataFrame({"x": [1.0, 3.0], "k": ["a", "b"]})


@pytest.mark.parametrize(
    ("path", "save", "name"),
    [
        ("my data.jsonl", FRAME.write_ndjson, "JSON lines"),
        ("t.json", FRAME.write_json, "a JSON array"),
        ("t.feather", FRAME.write_ipc, "Feather"),
    ],
)
def test_the_command_in_the_message_converts_it(path, save, name):
    save(path)
    message = run("fit", path, code=1).stderr
    assert name in message
    subprocess.run([sys.executable, *shlex.split(message.partition(": python ")[2])], check=True)
    converted = f"{path}.parquet"
    close(normcli.fit(converted).apply(converted)["x"], [-1, 1])


def test_a_spreadsheet():
    with zipfile.ZipFile("t.xlsx", "w") as book:
        book.writestr("xl/workbook.xml", "<workbook/>")
    message = run("fit", "t.xlsx", code=1).stderr
    assert "Excel spreadsheet (.xlsx)" in message and "read_excel" in message
