"""Bundles of options reach Typer as flags, and reach the command as one object."""

from dataclasses import fields
from pathlib import Path

import pytest
import typer

from normcli.cli import flags
from normcli.cli.commands import command
from normcli.cli.console import Console
from normcli.options import ReadOptions, WriteOptions
from tests.helpers import run, write


def test_every_field_of_a_bundle_has_a_flag_that_sets_it():
    app, got = typer.Typer(), []

    def probe(read: ReadOptions, write: WriteOptions, console: Console, own: flags.Cluster = None):
        got.append((read, write, console, own))

    command(app, probe)
    app([], standalone_mode=False)
    given = (
        "--from tsv --sheet s --separator ; --decimal-comma --thousands . --skip-rows 2 "
        "--no-header --skip-after-header 0 --skip-footer 3 "
        "--encoding latin-1 --na a --na b --on-invalid missing --keep-empty-rows "
        "--to csv --dtype float32 --precision 3 --strict -q --ignore skewed --cluster k"
    )
    app(given.split(), standalone_mode=False)
    assert got[0] == (ReadOptions(), WriteOptions(), Console(False, False), None)
    assert got[1][0].na == ("a", "b") and got[1][3] == "k"
    for default, changed in zip(got[0][:3], got[1][:3]):
        for field in fields(default):
            assert getattr(default, field.name) != getattr(changed, field.name), field.name


@pytest.mark.parametrize("given", ["d", "d/*.csv", "./d/../d/"])
def test_no_output_replaces_a_file_in_an_input_folder_or_pattern(given):
    for name in ("d/a.csv", "d/b.csv"):
        write(name, "x\n1\n2\n")
    run("fit", given, "-o", "d/s.json")
    Path("link").symlink_to("d/b.csv")
    for output in ("d/b.csv", "link"):
        assert "the training data" in run("fit", given, "-o", output, code=2).stderr
        refusal = run("check", given, "-s", "d/s.json", "--html", output, code=2).stderr
        assert "also an input" in refusal
    assert Path("d/b.csv").read_text() == "x\n1\n2\n"
