"""A format is one module and one line in the registry."""

import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import normcli
from normcli.options.formats import FORMATS, Format
from tests.helpers import ROOT, write
from tests.tables.formats import toy

LINES = {
    "toy": Format(
        (".toy",),
        "tests.tables.formats.toy.ToyReader",
        "tests.tables.formats.toy.ToyWriter",
        (toy.MAGIC,),
    ),
    "sheet": Format((".sheet",), "tests.tables.formats.toy.SheetReader"),
}
SCALED = {"x": [-1, 1], "k": ["a", "b"]}


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    for name, line in LINES.items():
        monkeypatch.setitem(FORMATS, name, line)


def toy_file(path):
    unscaled = normcli.fit(write("t.csv", "x,k\n2,a\n6,b\n"), method="none")
    Path(path).parent.mkdir(exist_ok=True)
    return unscaled.apply("t.csv", path, to="toy")


def rows(path):
    return toy.loads(Path(path).read_bytes()).to_pydict()


def command(*arguments, stdin=b""):
    script = f"""
import sys
sys.path.insert(0, {str(ROOT)!r})
from normcli.options.formats import FORMATS, Format
FORMATS.update({LINES})
from normcli.cli.main import main
main()
"""
    return subprocess.check_output([sys.executable, "-c", script, *arguments], input=stdin)


@pytest.mark.parametrize("name", ["t.toy", "unnamed"])
def test_it_is_known_by_name_or_content_and_written_like_the_input(name):
    stats = normcli.fit(toy_file(name), method="robust")
    assert rows(stats.apply(name, "out")) == SCALED
    assert pq.read_table(stats.apply(name, "out.parquet")).to_pydict() == SCALED
    assert rows(stats.inverse("out.parquet", "back.toy")) == rows(name)
    assert Path(stats.apply(name, "out.csv")).read_text() == "x,k\n-1.0,a\n1.0,b\n"


def test_a_folder_of_it_is_one_table():
    toy_file("parts/a.toy")
    toy_file("parts/b.toy")
    scaled = normcli.fit("parts").apply("parts", "out.toy")
    assert rows(scaled) == {name: cells * 2 for name, cells in SCALED.items()}


@pytest.mark.slow
def test_the_cluster_reads_and_writes_it():
    from distributed import LocalCluster

    toy_file("parts/a.toy")
    options = {"processes": False, "n_workers": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with LocalCluster(protocol="tcp", **options) as cluster:
        address = cluster.scheduler_address
        normcli.fit("parts", cluster=address).apply("parts", "out", cluster=address)
    assert rows("out/a.toy") == SCALED


def test_the_flags_take_it():
    data = Path(toy_file("t.toy")).read_bytes().removeprefix(toy.MAGIC)
    command("fit", "--from", "toy", "-o", "s.json", stdin=data)
    assert toy.loads(command("apply", "t.csv", "-s", "s.json", "--to", "toy")).to_pydict() == SCALED


def test_a_format_without_a_writer_is_only_read():
    stats = normcli.fit(Path(write("sheets/t.sheet", '{"x": [2, 6], "k": ["a", "b"]}')).parent)
    assert stats.apply("sheets").to_dict(as_series=False) == SCALED
    assert "skipped-files" not in [finding.code for finding in stats.warnings]
    with pytest.raises(normcli.UsageError, match=r"does not write sheet.*to='csv'"):
        stats.apply("sheets", "out")
    with pytest.raises(normcli.UsageError, match=r"writes \.csv, \.tsv, \.parquet.* or \.toy"):
        stats.apply("sheets", "out.sheet")
    with pytest.raises(normcli.UsageError, match=r"'sheet' is not one of csv, tsv, parquet, .*toy"):
        stats.apply("sheets", "out", to="sheet")
