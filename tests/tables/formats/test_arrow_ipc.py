"""Arrow IPC files and streams, and objects with `__arrow_c_stream__`."""

import os
import subprocess
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import feather

import normcli
from tests.helpers import NORMCLI, close, run, write, zscore

X = np.random.default_rng(0).lognormal(size=600)
TABLE = pa.table(
    {
        "code": [f"{n:03}" for n in range(600)],
        "x": X,
        "day": [date(2024, 1, 1)] * 600,
        "cost": [Decimal("1.10")] * 600,
        "tags": [["a"], None] * 300,
    },
    metadata={"source": "synthetic"},
)


def ipc(table=TABLE, start=pa.ipc.new_stream, rows=50, **options):
    sink = pa.BufferOutputStream()
    with start(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, rows)
    return sink.getvalue().to_pybytes()


def assert_scaled(table):
    close(table["x"], zscore(X))
    notes = {k: v for k, v in (table.schema.metadata or {}).items() if k != b"normcli.scaled"}
    table = table.replace_schema_metadata(notes or None)
    assert table.drop_columns("x").equals(TABLE.drop_columns("x"), check_metadata=True)


FORMS = {
    "t.feather": ipc(start=pa.ipc.new_file, compression="lz4"),
    "t.arrows": ipc(compression="zstd"),
    "data-00000-of-00001.arrow": ipc(),  # Hugging Face keeps a stream under this extension
    "no-extension": ipc(start=pa.ipc.new_file, rows=600),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_file_a_folder_and_a_pipe_give_what_parquet_does(name):
    pl.DataFrame(TABLE).write_parquet("t.parquet")
    expected = run("fit", "t.parquet", "-c", "x", "-m", "robust").stdout
    write("d/dataset_info.json", "{}")
    for source in (write(f"d/{name}", FORMS[name]), "d", "-"):
        assert run("fit", source, "-c", "x", "-m", "robust", stdin=FORMS[name]).stdout == expected
    ranked = run("norm", "rank", "-c", "x", "--to", "csv", stdin=FORMS[name], code=1).stderr
    assert "tags" in ranked  # CSV holds no list
    normcli.norm("rank", f"d/{name}", "r.arrow", columns="x")
    assert (pl.read_ipc("r.arrow")["x"].arg_sort().to_numpy() == X.argsort()).all()


@pytest.mark.parametrize("batch_bytes", [1000, 16 << 20])
@pytest.mark.parametrize("name", FORMS)
def test_other_columns_come_out_as_they_went_in(sizes, name, batch_bytes):
    sizes(batch_bytes=batch_bytes)
    stats = normcli.fit(write(name, FORMS[name]), columns="x")
    assert_scaled(feather.read_table(stats.apply(name, "o.feather")))
    assert_scaled(pa.ipc.open_stream(Path(stats.apply(name, "o.arrows")).read_bytes()).read_all())


def test_a_typed_pipe_between_commands():
    normcli.fit(write("t.csv", "k,x\n007,1.5\n08,3.5\n")).save("s.json")
    scaled = run("apply", "t.csv", "-s", "s.json", "--to", "arrow").stdout
    assert pl.read_ipc_stream(scaled).rows() == [("007", -1), ("08", 1)]
    restored = run("apply", "-s", "s.json", "--inverse", stdin=scaled).stdout
    assert pl.read_ipc_stream(restored).rows() == [("007", 1.5), ("08", 3.5)]
    with open("o.arrow", "wb") as file:
        subprocess.run([NORMCLI, "apply", "t.csv", "-s", "s.json", "--to", "arrow"], stdout=file)
    assert pl.read_ipc("o.arrow").equals(pl.read_ipc_stream(scaled))


@pytest.mark.parametrize(("each", "index"), [(10, pa.int8()), (100, pa.int32())])
def test_categories_that_differ_between_batches(each, index):
    def part(prefix):
        labels = pa.array([f"{prefix}{n % each}" for n in range(199)] + [None])
        labels = labels.dictionary_encode().cast(pa.dictionary(pa.int8(), pa.string()))
        return pa.table({"x": X[:200], "k": labels, "s": pa.StructArray.from_arrays([labels], "k")})

    table = pa.concat_tables(map(part, "abc"))
    stats = normcli.fit(write("t.arrows", ipc(table)))
    written = feather.read_table(stats.apply("t.arrows", "o.arrow"))
    assert written["k"].type.index_type == index
    assert written.select(["k", "s"]).to_pylist() == table.select(["k", "s"]).to_pylist()
    assert pl.read_ipc("o.arrow")["k"].to_list() == table["k"].to_pylist()


def test_what_polars_writes_and_a_table_without_rows():
    frame = pl.DataFrame({"x": X, "k": pl.Series(["a", "b"] * 300, dtype=pl.Categorical)})
    frame.write_ipc("t.arrow")
    stats = normcli.fit("t.arrow", by="k")
    assert pl.read_ipc(stats.apply("t.arrow", "o.arrow")).equals(stats.apply(frame))
    frame.clear().write_ipc_stream("none.arrows")
    assert pl.read_ipc(stats.apply("none.arrows", "o.arrow")).shape == (0, 2)


@pytest.mark.parametrize(
    "content",
    [ipc()[:-100], ipc() * 2, ipc(start=pa.ipc.new_file)[:-3], b"x\n1\n2\n"],
    ids=["in a batch", "two streams", "in the footer", "text"],
)
def test_damage_is_named(content):
    with pytest.raises(normcli.DataError, match=r"^t.arrow: damaged, cut off or not Arrow"):
        normcli.fit(write("t.arrow", content))


def test_a_stream_without_its_end_mark_is_read_only_on_request():
    with pytest.raises(normcli.DataError, match=r"^no-end-mark \(t.arrow"):
        normcli.fit(write("t.arrow", ipc()[:-8]))
    whole = normcli.fit(write("whole.arrow", ipc()))
    assert normcli.fit("t.arrow", ignore="no-end-mark").rows == whole.rows


def test_a_failed_run_leaves_a_stream_that_the_next_command_refuses():
    normcli.fit(write("t.csv", "x\n1.5\n3.5\n")).save("s.json")
    write("u.csv", "x\n1.5\noops\n")
    broken = run("apply", "t.csv", "u.csv", "-s", "s.json", "--to", "arrow", code=1).stdout
    assert run("fit", stdin=broken, code=1).stderr.startswith("error: stdin: ")


def test_beside_csv_files_it_is_skipped_with_a_warning():
    write("d/a.csv", "x\n1.5\n3.5\n")
    write("d/cache.arrow", ipc())
    stats = normcli.fit("d")
    assert stats.rows == 2 and [one.code for one in stats.warnings] == ["skipped-files"]


def one_shot():
    return pa.RecordBatchReader.from_batches(TABLE.schema, TABLE.to_batches(50))


def test_every_verb_takes_an_arrow_stream_that_can_be_read_once():
    stats = normcli.fit(one_shot(), columns="x")
    assert_scaled(feather.read_table(stats.apply(one_shot(), "o.arrow")))
    close(stats.apply(one_shot())["x"], zscore(X))
    assert not stats.check(one_shot()).drift
    close(normcli.norm("batch", one_shot(), columns="x", eps=0)["x"], zscore(X))
    robust = normcli.fit(one_shot(), columns="x", method="robust")
    close(robust.summary()["center"], [np.median(X)])
    with pytest.raises(TypeError, match="not a table"):
        normcli.fit(TABLE["x"])


def test_a_duckdb_relation_and_its_failure():
    rows = duckdb.sql("SELECT range / 2 AS x, 'k' || range % 2 AS k FROM range(1000)")
    stats = normcli.fit(rows, by="k")
    assert stats.apply(rows).equals(stats.apply(rows.pl()))

    def failing():
        yield TABLE.to_batches()[0]
        raise OSError("the connection was lost")

    with pytest.raises(normcli.DataError, match="the connection was lost"):
        normcli.fit(pa.RecordBatchReader.from_batches(TABLE.schema, failing()))


PEAK = """
import sys, numpy as np, pyarrow as pa, normcli
def stream():
    batch = pa.record_batch({"x": np.random.default_rng(0).normal(size=500_000)})
    return pa.RecordBatchReader.from_batches(batch.schema, [batch] * int(sys.argv[1]))
normcli.fit(stream()).apply(stream(), "/dev/null")
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


@pytest.mark.skipif(not os.path.exists("/proc/self/status"), reason="needs Linux")
@pytest.mark.slow
def test_an_arrow_stream_takes_flat_memory():
    small, large = (
        int(subprocess.check_output([sys.executable, "-c", PEAK, n])) for n in ("25", "125")
    )
    assert large - small < 100_000  # KB, for 400 MB more
