"""JSON lines, whose keys may come in any order, be absent or first appear late."""

import gzip
import json
import math
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest

import normcli
from tests.helpers import close, run, write, zscore

ODD = [
    {"id": 2**64 - 1, "x": 1, "tags": {"k": ["a:b"]}, "any": "text"},
    {"any": {"deep": [1, None]}, "x": 3.5, "id": 2**63 + 1, "note": 'é":\n'},
    {"id": 9, "x": None, "any": 10**30, "tags": {"other": 1.0}},
    {"id": 10},
]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def parsed(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.fixture
def late(sizes):
    """A key, a key inside an object and a fraction that come long after the first lines."""
    sizes(batch_bytes=2000)
    records = [{"id": n, "x": n * 1.5, "more": {"a": 1}} for n in range(400)]
    for n in range(300, 400):
        records[n] |= {"y": n**0.5, "more": {"a": 1.5, "b": "new"}}
    write("t.jsonl", lines(records))
    return records


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_untouched_fields_keep_their_values_in_a_pipe(pack):
    content = pack(("\n" + lines(ODD)).replace("\n", "\r\n\n").encode("utf-8-sig"))
    run("fit", "-o", "s.json", stdin=content)
    assert normcli.load("s.json").columns == {"x": "standard"}
    expected = [ODD[0] | {"x": -1.0}, ODD[1] | {"x": 1.0}, *ODD[2:]]
    scaled = parsed(run("apply", "-s", "s.json", stdin=content).stdout)
    assert scaled == expected and list(map(list, scaled)) == list(map(list, expected))


def test_output_options():
    stats = normcli.fit(write("t.ndjson", lines(ODD)), fill=1, indicator=True)
    stats.apply("t.ndjson", "o.jsonl.gz", only_fitted=True, keep="note")
    scaled = gzip.decompress(Path("o.jsonl.gz").read_bytes())
    assert parsed(scaled)[3] == {"note": None, "x": -1.0, "x_missing": 1}
    stats.inverse("o.jsonl.gz", "back.jsonl")
    assert parsed(Path("back.jsonl").read_text())[3] == {"note": None, "x": None}
    stats.apply("t.ndjson", "o.jsonl", suffix="_z")
    assert parsed(Path("o.jsonl").read_text())[0] == ODD[0] | {"x_z": -1.0, "x_missing": 0}
    assert stats.apply("t.ndjson")["id"].to_list() == [record["id"] for record in ODD]


def test_late_keys_are_fitted_and_written(late):
    stats = normcli.fit("t.jsonl", scaled="z.parquet")
    y = [record.get("y", math.nan) for record in late]
    close(pl.read_parquet("z.parquet")["y"], zscore(y))
    close(stats.apply("t.jsonl")["y"], zscore(y))
    close(normcli.norm("batch", "t.jsonl", eps=0)["y"], zscore(y))
    assert normcli.fit("t.jsonl", columns="y", method="robust").rows == 400
    assert not stats.check("t.jsonl").drift
    only_x = normcli.fit(pl.DataFrame({"x": [0.5, 2.5]}))
    only_x.apply("t.jsonl", "o.parquet", warn=len)
    assert pq.read_table("o.parquet")["more"][-1].as_py() == {"a": 1.5, "b": "new"}
    only_x.apply("t.jsonl", "o.jsonl", warn=len)
    assert parsed(Path("o.jsonl").read_text())[-1] == late[-1] | {"x": late[-1]["x"] - 1.5}


def test_a_late_key_in_a_pipe_is_passed_on_or_named():
    records = [{"x": n + 0.5, "pad": "-" * 1000} for n in range(3000)] + [{"x": 1.5, "y": 2.5}]
    run("fit", "-q", "-o", "both.json", stdin=lines(records))
    assert list(normcli.load("both.json").columns) == ["x", "y"]
    run("fit", "-q", "-x", "y", "-o", "s.json", stdin=lines(records))
    assert parsed(run("apply", "-s", "s.json", stdin=lines(records)).stdout)[-1]["y"] == 2.5
    for more in (["s.json", "--to", "csv"], ["both.json", "--allow-missing"]):
        message = run("apply", "-s", *more, stdin=lines(records), code=1).stderr
        assert "line 3001: the key 'y' is new" in message


def test_the_files_of_a_folder_may_have_other_keys():
    write("d/a.jsonl", lines([{"x": 1}, {"x": 4}]))
    write("d/b.jsonl", lines([{"y": 2.5, "x": 7.5}, {"y": 4.5}]))
    scaled = normcli.fit("d").apply("d")
    close(scaled, zscore([[1, np.nan], [4, np.nan], [7.5, 2.5], [np.nan, 4.5]]))


def test_a_list_of_floats_is_a_list_column():
    write("t.jsonl", lines([{"v": [1.5, 2], "x": 0.5}, {"v": [3.5, 8], "x": 2.5}]))
    assert [finding.code for finding in normcli.fit("t.jsonl").warnings] == ["list-column"]
    normcli.fit("t.jsonl", columns="v").apply("t.jsonl", "o.jsonl")
    assert parsed(Path("o.jsonl").read_text())[0] == {"v": [-1, -1], "x": 0.5}


@pytest.mark.parametrize("bad", ['{"x": 1', "[1]", "INFO up", '{"x":1}{"x":2}', '{"x": "oops"}'])
def test_a_broken_line_stops_with_its_number(bad, late):
    stats = normcli.fit(write("t.jsonl", lines(late[:200])))
    write("t.jsonl", f"{lines(late[:200])}\n{bad}\n{lines(late[:5])}")
    for job in (normcli.fit, stats.apply, stats.check)[: 3 - ("oops" in bad)]:
        with pytest.raises(normcli.DataError, match=r"t\.jsonl, line 202"):
            job("t.jsonl")


def test_nan_and_infinity_as_python_writes_them():
    stats = normcli.fit(write("t.jsonl", lines({"x": x} for x in [1.5, math.nan, 3.5, math.inf])))
    assert stats.to_dict()["x"]["center"] == 2.5 and stats.warnings[0].code == "infinite"
    with pytest.raises(normcli.DataError, match="JSON cannot hold the infinite values"):
        stats.apply("t.jsonl", "o.jsonl")


def test_other_formats_become_typed_records():
    write("t.csv", "id,code,day,ok,x\n1,007,2024-01-02,true,1.5\n2,08,2024-01-03,false,3.5\n")
    normcli.fit("t.csv", scaled="o.jsonl")
    first = {"id": 1, "code": "007", "day": str(date(2024, 1, 2)), "ok": True, "x": -1.0}
    assert parsed(Path("o.jsonl").read_text())[0] == first


def test_sorted_rows_keep_their_fields():
    records = [{"day": f"2024-01-0{n}", "x": n + 0.5, f"k{n}": [n]} for n in (3, 1, 2)]
    normcli.norm("rolling", write("t.jsonl", lines(records)), "o.jsonl", window=2, sort=True)
    assert [list(one)[2] for one in parsed(Path("o.jsonl").read_text())] == ["k1", "k2", "k3"]
