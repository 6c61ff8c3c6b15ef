import bz2
import errno
import glob
import gzip
import os
import re
from pathlib import Path

import polars as pl
import pyarrow as pa
import pytest

import normcli
from tests.helpers import run, write


def test_several_files_are_one_table_whatever_their_dialects():
    paths = [write("d/_a.csv", "k,x\na,1\n"), write("d/b.csv.gz", gzip.compress(b"X;k\n3,0;b\n"))]
    write("d/_SUCCESS", "")
    write("d/_temporary/c.csv", "k,x\nc,9\n")
    write("d/.a.csv.crc", b"\xff")
    for source in (paths, "d", "d/*"):
        assert normcli.fit(source).apply(source).rows() == [("a", -1), ("b", 1)]


@pytest.mark.parametrize("source", ["d", "d*"])
def test_data_in_another_format_is_not_skipped_in_silence(source):
    write("d/a.csv", "x\n1\n3\n")
    write("d/stats.json", "{}")
    write("d/README.txt", "notes")
    stats = normcli.fit(source)
    assert stats.warnings == []
    for name in ("b.snappy.orc", "more/c.jsonl.gz", "_temporary/d.orc"):
        write(f"d/{name}", "rows")
    [warning] = normcli.fit(source).warnings
    assert warning.code == "skipped-files"
    assert re.search(r"2 files .*b.snappy.orc, .*more/c.jsonl.gz", warning.message)
    with pytest.warns(normcli.NormWarning, match="skipped-files"):
        assert stats.apply(source)["x"].to_list() == [-1, 1]


def test_columns_of_one_type_in_another_order_are_not_swapped():
    paths = [write("a.csv", "x,y,j,k\n1,10,a,b\n"), write("b.csv", "y,x,k,j\n30,1,b,a\n")]
    normcli.fit(paths, method="maxabs").apply(paths, "o.csv", precision=1)
    assert Path("o.csv").read_text() == "x,y,j,k\n1.0,0.3,a,b\n1.0,1.0,a,b\n"


def test_a_name_that_exists_is_not_a_pattern():
    write("d1.csv", "x\n5\n6\n7\n")
    assert normcli.fit(write("d[1].csv", "x\n1\n3\n")).rows == 2


@pytest.mark.parametrize("source", ["h", "h/*/*.parquet", "h/**/*.parquet", "h/*", "shell"])
def test_hive_keys_are_columns_and_stay_text(source):
    paths = ["h/k=01/p.parquet", "h/k=a%20b/p.parquet"]
    for path, values in zip(paths, ([1, 3], [10, 30])):
        pl.DataFrame({"x": values}).write_parquet(path, mkdir=True)
    source = paths if source == "shell" else source
    assert normcli.fit(source, by="k").apply(source).rows() == [
        (-1, "01"),
        (1, "01"),
        (-1, "a b"),
        (1, "a b"),
    ]


def test_files_that_disagree_are_named():
    with pytest.raises(
        normcli.DataError, match=r"b.csv has other columns than a.csv: it lacks y and adds z"
    ):
        normcli.fit([write("a.csv", "x,y\n1,2\n"), write("b.csv", "x,z\n1,2\n")])
    pl.DataFrame({"x": [1], "k": [1]}).write_parquet("a.parquet")
    pl.DataFrame({"x": [3.0], "k": ["one"]}).write_parquet("b.parquet")
    with pytest.raises(normcli.DataError, match=r"'k' is int64 in a.parquet but .* in b.parquet"):
        normcli.fit("*.parquet", columns="x").apply("*.parquet", "out")


@pytest.mark.parametrize("source", ["absent.csv", "absent/*.csv", "."])
def test_nothing_there(source):
    with pytest.raises(normcli.DataError, match=r"[Nn]o "):
        normcli.fit(source)


@pytest.mark.parametrize(
    ("name", "codec", "mark"), [("o.csv.gz", "gzip", ","), ("O.TSV.ZST", "zstd", "\t")]
)
def test_packed_output(name, codec, mark):
    normcli.fit(write("t.csv", "k,x\na,1\nb,3\n")).apply("t.csv", name)
    text = pa.input_stream(pa.py_buffer(Path(name).read_bytes()), codec).read().decode()
    assert text == "k,x\na,-1.0\nb,1.0\n".replace(",", mark)


def test_a_float32_file_does_not_narrow_the_next_one():
    pl.DataFrame({"x": [0.0]}, {"x": pl.Float32}).write_parquet("a.parquet")
    pl.DataFrame({"x": [1.0, 3.0]}).write_parquet("b.parquet")
    stats = normcli.fit("*.parquet", method="maxabs")
    with pytest.raises(normcli.DataError, match="'x' is float in"):
        stats.apply("*.parquet")
    assert stats.apply("*.parquet", dtype="float64")["x"].to_list() == [0, 1 / 3, 1]


@pytest.mark.parametrize("pattern", ["h/day=*", "h/*", "h/*/", "h/*/*", "h/day=*/*.csv"])
def test_a_pattern_gives_the_folders_table_whoever_expands_it(pattern):
    write("h/day=1/a.csv", "x\n1\n")
    write("h/day=2/a.csv", "x\n3\n")
    write("h/_SUCCESS", "")
    for source in ("h", pattern, sorted(glob.glob(pattern))):
        assert normcli.fit(source, columns="x").apply(source).rows() == [(-1, 1), (1, 2)]


def test_a_file_is_read_once_though_its_folder_is_named_too():
    write("h/a/t.csv", "x\n1\n")
    assert normcli.fit(glob.glob("h/**", recursive=True)).rows == 1


def test_a_folders_data_files_are_read_or_named():
    write("d/a.csv", "x\n1\n")
    write("d/000000_0", "x\n2\n")
    write("d/000001_0.gz", gzip.compress(b"x\n3\n"))
    for name, content in {"README": "Sales.", "stats.json": "{}", "DONE": ""}.items():
        write(f"d/{name}", content)
    assert normcli.fit("d").rows == 3
    write("d/b.csv.bz2", bz2.compress(b"x\n4\n"))
    assert "d/b.csv.bz2: this is a bzip2" in run("fit", "d", code=1).stderr


def test_a_broken_link_in_a_folder_is_named():
    Path(write("d/a.csv", "x\n1\n")).with_name("b.csv").symlink_to("absent")
    with pytest.raises(normcli.DataError, match=r"d/b.csv: No such file"):
        normcli.fit("d")


@pytest.mark.parametrize(
    ("log", "name"),
    [
        ("_delta_log/0.json", "Delta"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
def test_a_table_with_a_log_is_refused_by_name(log, name):
    paths = ["lake/t/data/old.parquet", "lake/t/data/new.parquet"]
    for path in paths:
        pl.DataFrame({"x": [1, 3]}).write_parquet(path, mkdir=True)
    write("lake/t/metadata/notes.md", "")
    assert normcli.fit("lake/t").rows == 4
    write(f"lake/t/{log}", "{}")
    for source in ("lake", "lake/t", "lake/t/data", "lake/**/*.parquet", paths):
        with pytest.raises(normcli.DataError, match=f"lake/t is an? {name}.*current rows"):
            normcli.fit(source)
    assert normcli.fit(paths[0]).rows == 2


@pytest.mark.parametrize("inputs", [["d"], ["d/*.csv"], ["d/a.csv", "d/scaled.csv"]], ids=" ".join)
def test_an_earlier_output_is_not_read_as_input(inputs):
    stats = normcli.fit(write("d/a.csv", "x\n1\n3\n"))
    stats.save("s.json")
    stats.apply("d", "d/scaled.csv")
    done = run("apply", *inputs, "-s", "s.json", "-o", "./d/scaled.csv", code=2)
    assert "also an input (d/scaled.csv)" in done.stderr
    assert Path("d/scaled.csv").read_text() == "x\n-1.0\n1.0\n"


def test_zstd_with_skippable_frames():
    frames = [pa.compress(text, "zstd", asbytes=True) for text in (b"x\n1\n", b"3\n")]
    # As pzstd writes it: before each frame, a skippable one that holds its length.
    data = b"".join(b"P*M\x18\4\0\0\0" + len(f).to_bytes(4, "little") + f for f in frames)
    assert normcli.fit(write("t.csv.zst", data)).rows == 2


LINKS = {
    "to a folder": {"d/latest": "year=2024"},
    "that sorts first": {"d/current": "year=2024", "d/year=1": "year=2024"},
    "to a file": {"d/year=2024/0.csv": "a.csv", "d/latest.csv": "year=2023/a.csv"},
    "to its own folder": {"d/here": ".", "d/again": "."},
    "in cycles": {
        "d/year=2023/next": "../year=2024",
        "d/year=2024/last": "../year=2023",
        "d/year=2024/top": "..",
    },
}


def make_years(links):
    write("d/year=2023/a.csv", "x\n1.5\n")
    write("d/year=2024/a.csv", "x\n3.5\n")
    for link, target in links.items():
        Path(link).symlink_to(target)


@pytest.mark.parametrize("links", LINKS)
def test_links_repeat_no_file(links):
    make_years(LINKS[links])
    patterns = ["d", "d/*", "d/*/*.csv", "d/**", "d/**/*.csv", "**/a.csv", "d/**/"]
    for source in [*patterns, sorted(glob.glob("d/*")), sorted(glob.glob("d/*/*.csv"))]:
        rows = normcli.fit(source, columns="x").apply(source).rows()
        assert sorted(rows) == [(-1, 2023), (1, 2024)], source


def test_a_link_to_a_folder_above_adds_nothing():
    make_years({"d/up": ".."})
    write("other.csv", "y\n1\n")
    assert [normcli.fit(source).rows for source in ("d", "d/*", "d/**/*.csv")] == [2, 2, 2]


def test_a_link_is_followed_where_it_is_the_only_way():
    make_years({"d/latest": "year=2024", "d/new": ".versions/7", "d/far": "../elsewhere"})
    for path in ("d/.versions/7/a.csv", "elsewhere/a.csv"):
        write(path, "x,year\n5.5,2025\n")
    sources = {"d": 4, "d/**/*.csv": 4, "d/latest": 1, "d/l*": 1, "d/**/latest/*.csv": 1}
    assert {source: normcli.fit(source, columns="x").rows for source in sources} == sources


def test_an_output_is_replaced_where_its_owner_cannot_be_kept(monkeypatch):
    def unmapped(*_):
        raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fchown", unmapped)  # as in a user namespace
    os.chmod(write("s.json", "earlier"), 0o640)
    normcli.fit(write("t.csv", "x\n1\n3\n")).save("s.json")
    assert normcli.load("s.json").rows == 2 and os.stat("s.json").st_mode & 0o777 == 0o640


def test_a_saved_dataset_is_the_files_that_it_lists():
    Path("ds").mkdir()
    for name in ("data-00000-of-00001", "data-00000-of-00002", "cache-0a1b"):
        pl.DataFrame({"x": [1.5, 2.5]}).write_ipc_stream(f"ds/{name}.arrow")
    write("ds/state.json", '{"_data_files": [{"filename": "data-00000-of-00001.arrow"}]}')
    stats = normcli.fit("ds")
    assert (stats.rows, stats.warnings) == (2, [])
    Path("ds/data-00000-of-00001.arrow").unlink()
    assert "which is not there" in run("fit", "ds", code=1).stderr
    write("ds/state.json", "[]")
    assert normcli.fit("ds").rows == 4


@pytest.mark.parametrize(
    ("names", "part"),
    [
        (["train/a", "train/b", "validation/a"], "d/train"),
        (
            ["data/train-00000-of-00002", "data/train-00001-of-00002", "data/test-0"],
            "'d/data/train*'",
        ),
        (["X_train", "X_test"], "d/X_train.csv"),
        (["split=train/a", "split=val/a"], "d/split=train"),
    ],
)
def test_a_fit_stops_at_held_out_data_beside_the_training_data(names, part):
    paths = [write(f"d/{name}.csv", "x\n1.5\n2.5\n") for name in names]
    assert f"fit {part} alone" in run("fit", "d", code=1).stderr
    assert normcli.fit(part.strip("'")).rows == 2 * (len(names) - 1)
    stats = normcli.fit("d", ignore="held-out")
    assert stats.rows == normcli.fit(paths).rows == stats.apply("d").height


def test_names_that_only_resemble_splits_are_fitted():
    for name in ("d/trainers", "d/contest", "e/train_1", "e/train_2", "f/s=train/a", "f/s=test/a"):
        write(f"{name}.csv", "x\n1.5\n2.5\n")
    assert normcli.fit("d").rows == normcli.fit("e").rows == 4
    assert normcli.fit("f", where="s = train").rows == 2


@pytest.mark.parametrize("log", ["_delta_log/0.json", "_spark_metadata/0"])
def test_a_table_with_a_log_is_refused_under_any_name(log):
    write("lake/env=prod/a.csv", "x\n1.5\n2.5\n")
    write(f"lake/env=prod/{log}", "{}")
    for given in ("lake", "lake/env=prod"):
        assert "export its current rows" in run("fit", given, code=1).stderr


def test_a_layout_flag_on_parquet_is_refused_unless_a_recipe_has_it():
    pl.DataFrame({"x": [1.5, 2.5]}).write_parquet("t.parquet")
    for flag in ("--skip-footer=1", "--skip-rows=1", "--no-header", "--separator=;"):
        assert "t.parquet is parquet" in run("fit", "t.parquet", flag, code=2).stderr
    run("fit", "--skip-rows=1", "-o", "s.json", stdin="title\nx\n1.5\n2.5\n")
    assert normcli.fit("t.parquet", recipe="s.json").rows == 2
