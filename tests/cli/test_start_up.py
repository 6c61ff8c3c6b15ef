"""What the command does to start quickly, and that none of it outlasts the start."""

import os
import subprocess
import sys

from tests.helpers import SAMPLES, run, write

TRAIN = str(SAMPLES / "train.csv")


def printed_when_fit_begins(expression):
    script = f"""
import gc, sys
from normcli.cli.main import main

def probe(event, arguments):
    if event == "open" and arguments[0] == {TRAIN!r}:
        print({expression})
        sys.exit()

before = gc.get_stats()
sys.addaudithook(probe)
main()
"""
    return subprocess.check_output([sys.executable, "-c", script, "fit", TRAIN], text=True).strip()


def test_the_collector_rests_during_imports_and_runs_during_the_work():
    collections = "gc.get_stats()[0]['collections'] - before[0]['collections']"
    state = f"gc.isenabled(), gc.get_freeze_count() > 0, {collections} < 10"
    assert printed_when_fit_begins(state) == "True True True"


def test_only_the_command_that_runs_is_built():
    loaded = "[name for name in ('fit', 'apply', 'norm') if f'normcli.cli.{name}' in sys.modules]"
    assert printed_when_fit_begins(loaded) == "['fit']"
    assert "'fit'" in run("fti", code=2).stderr


def test_the_command_loads_no_pydantic_plugin_and_the_library_leaves_them_on():
    write("site/spy-1.dist-info/METADATA", "Name: spy\nVersion: 1\n")
    write("site/spy-1.dist-info/entry_points.txt", "[pydantic]\nspy = spy\n")
    write("site/spy.py", "open('loaded', 'w')\nnew_schema_validator = lambda *_, **__: [None] * 3")
    environment = {**os.environ, "PYTHONPATH": "site"}
    run("fit", TRAIN, env=environment)
    assert not os.path.exists("loaded")
    script = f"import normcli; normcli.fit({TRAIN!r})"
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert os.path.exists("loaded")


def test_a_job_loads_only_what_it_uses():
    def loaded(*arguments):
        lines = run(*arguments, env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}).stderr
        return {line.rpartition("|")[2].strip() for line in lines.splitlines()}

    unused = {"pyarrow", "rich", "normcli.jobs.applying", "normcli.tables.formats.csv.hints"}
    assert "numpy" in (fitting := loaded("fit", TRAIN, "-o", "s.json")) and not unused & fitting
    applying = loaded("apply", SAMPLES / "test.parquet", "-s", "s.json", "-o", "out.parquet")
    assert "pyarrow.lib" in applying and "pandas.core" not in applying
