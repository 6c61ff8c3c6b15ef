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
        ("my data.json", FRAME.write_json, "a JSON array"),
        ("t.avro", FRAME.write_avro, "Avro"),
    ],
)
def test_the_command_in_the_message_converts_it(path, save, name):
    save(path)
    message = run("fit", path, code=1).stderr
    assert name in message
    subprocess.run([sys.executable, *shlex.split(message.partition(": python ")[2])], check=True)
    converted = f"{path}.parquet"
    close(normcli.fit(converted).apply(converted)["x"], [-1, 1])


@pytest.mark.parametrize(("name", "advice"), [("t.ods", "read_excel"), ("t.csv.zip", "unzip -p")])
def test_a_zip_archive_that_is_no_workbook(name, advice):
    with zipfile.ZipFile(name, "w") as archive:
        archive.writestr("content.xml", "<document/>")
    assert advice in run("fit", name, code=1).stderr
