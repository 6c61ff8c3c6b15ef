import datetime as dt
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import normcli
from tests.helpers import close, codes, run, write, zscore

CARRIED = {
    "string": pa.array(["a", None]),
    "large_string": pa.array(["a", ""], pa.large_string()),
    "binary": pa.array([b"\xff", None]),
    "fixed_binary": pa.array([b"ab", b"cd"], pa.binary(2)),
    "bool": pa.array([True, None]),
    "uint64": pa.array([2**64 - 1, 0], pa.uint64()),
    "float16": pa.array([1.5, None], pa.float16()),
    "decimal": pa.array([Decimal("1.50"), None], pa.decimal128(5, 2)),
    "decimal256": pa.array([Decimal("1" * 45), None], pa.decimal256(50, 2)),
    "date": pa.array([dt.date(2020, 1, 2), None]),
    "time": pa.array([1, None], pa.time32("ms")),
    "zoned": pa.array([1, None], pa.timestamp("us", "Europe/Paris")),
    "offset": pa.array([1, None], pa.timestamp("us", "+05:30")),
    "duration": pa.array([1, None], pa.duration("s")),
    "ordered": pa.DictionaryArray.from_arrays(
        pa.array([1, 0], pa.int8()), ["z", "a"], ordered=True
    ),
    "list": pa.array([["a", None], None]),
    "strict_list": pa.array([[1], []], pa.list_(pa.field("element", pa.int32(), False))),
    "array": pa.array([[1.0, 2.0], [3.0, 4.0]], pa.list_(pa.float32(), 2)),
    "map": pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int32())),
    "struct": pa.array([{"a": "x"}, None]),
    "uuid": pa.array([uuid.UUID(int=5).bytes, None], pa.uuid()),
    "null": pa.nulls(2),
}
STATS = normcli.fit(pl.DataFrame({"x": [1, 3]}))


@pytest.mark.parametrize("kind", CARRIED)
def test_untouched_columns_keep_type_and_value(kind):
    pq.write_table(
        pa.table({"a.b": CARRIED[kind], "x": [1, 3]}, metadata={"owner": "ops"}), "t.parquet"
    )
    STATS.apply("t.parquet", "out.parquet")
    before, after = pq.read_table("t.parquet"), pq.read_table("out.parquet")
    assert after["a.b"].equals(before["a.b"])
    assert after.schema.metadata[b"owner"] == b"ops"
    assert pd.read_parquet("out.parquet")["x"].tolist() == [-1, 1]


@pytest.mark.parametrize(
    "values",
    [
        pa.array([-128, 127], pa.int8()),
        pa.array([0, 2**64 - 1], pa.uint64()),
        pa.array([-(2**63), 2**63 - 1]),
        pa.array([60000, 65504], pa.float16()),
        pa.array([1e38, 3e38], pa.float32()),
        pa.array([Decimal("0.10"), Decimal("0.30")], pa.decimal128(4, 2)),
        pa.array([Decimal("1e40"), Decimal("3e40")], pa.decimal256(50, 2)),
    ],
    ids=lambda values: str(values.type),
)
def test_every_number_type_scales(values):
    split = (
        {"use_byte_stream_split": True, "use_dictionary": False}
        if values.type.bit_width != 8
        else {}
    )
    pq.write_table(pa.table({"x": values}), "t.parquet", **split)
    scaled = normcli.fit("t.parquet", method="minmax").apply("t.parquet")["x"]
    assert scaled.to_list() == [0, 1]
    assert scaled.dtype == (pl.Float32 if values.type == pa.float32() else pl.Float64)


def test_pandas_reads_its_own_frame_back():
    frame = pd.DataFrame(
        {"x": pd.array([1, 3], "Int64"), "c": pd.Categorical(["a", "b"])}, index=[7, 2]
    )
    frame.to_parquet("t.parquet")
    normcli.fit("t.parquet", method="maxabs").apply("t.parquet", "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), frame.assign(x=[1 / 3, 1.0]))


@pytest.mark.parametrize(
    "times",
    [
        pa.array([dt.datetime(9999, 12, 31), dt.datetime(2020, 1, 1, 0, 0, 0, 5)]),
        pa.array([1, None], pa.timestamp("ns")),
    ],
)
def test_int96_times_stay(times):
    pq.write_table(
        pa.table({"t": times, "x": [1, 3]}),
        "t.parquet",
        use_deprecated_int96_timestamps=True,
        store_schema=False,
    )
    STATS.apply("t.parquet", "out.parquet")
    assert pq.read_table("out.parquet")["t"].combine_chunks().equals(times)


def test_to_csv():
    columns = {name: CARRIED[name] for name in ("decimal", "offset", "ordered", "date")}
    pq.write_table(pa.table({**columns, "f": [0.12345, None], "x": [1, 3]}), "t.parquet")
    STATS.apply("t.parquet", "out.csv", precision=2)
    assert Path("out.csv").read_text().splitlines()[1:] == [
        "1.50,1970-01-01 05:30:00.000001+0530,a,2020-01-02,0.12345,-1.00",
        ",,z,,,1.00",
    ]
    for kind in ("map", "list", "binary"):
        pq.write_table(pa.table({kind: CARRIED[kind], "x": [1, 3]}), "t.parquet")
        with pytest.raises(normcli.DataError, match=f"'{kind}'.*to='parquet'"):
            STATS.apply("t.parquet", "out.csv")


def test_from_csv_types_are_natural_where_nothing_is_lost(tiny_blocks):
    early = "1,7,1.5,007,1.10,NA,true,2020-01-02,2020-01-02 03:04:05,5,NA\n"
    late = "3,-8,2,12,2.5,EU,False,2021-03-04,2021-01-02 03:04:05,five,4\n"
    path = write(
        "t.csv", "x,int,float,zip,version,region,flag,day,time,late,gaps\n" + early * 99 + late
    )
    frame = STATS.apply(path)
    assert frame.row(0) == (
        -1,
        7,
        1.5,
        "007",
        "1.10",
        "NA",
        True,
        dt.date(2020, 1, 2),
        dt.datetime(2020, 1, 2, 3, 4, 5),
        "5",
        None,
    )
    assert frame.select("int", "float", "gaps").dtypes == [pl.Int64, pl.Float64, pl.Int64]


def test_numbers_stored_as_text_get_a_word_and_can_be_named():
    pl.DataFrame({"x": [1, 3], "y": ["1", "3"]}).write_parquet("t.parquet")
    assert codes(normcli.fit("t.parquet"), "y") == ["mixed"]
    assert normcli.fit("t.parquet", columns=["*", "y"]).apply("t.parquet").rows() == [
        (-1, -1),
        (1, 1),
    ]


def test_the_number_flags_serve_text_and_leave_decimals_be():
    pq.write_table(
        pa.table({"t": ["1.000,5", "2.001"], "d": [Decimal("1.500"), Decimal("0.75")]}), "t.parquet"
    )
    read = normcli.ReadOptions(thousands=".")
    for source in ("t.parquet", pl.read_parquet("t.parquet"), pq.read_table("t.parquet")):
        stats = normcli.fit(source, columns="t,d", method="maxabs", read=read)
        assert pl.DataFrame(stats.apply(source, read=read)).rows() == [(0.5, 1), (1, 0.5)]


def test_a_marker_matches_a_float32():
    frame = pl.DataFrame({"x": np.array([1, -999.9, 3], np.float32)})
    assert normcli.fit(frame, read=normcli.ReadOptions(na=["-999.9"])).apply(frame)[
        "x"
    ].to_list() == [-1, None, 1]


def test_pipes_and_no_rows():
    pl.DataFrame({"x": [1, 3], "k": ["a", "b"]}).write_parquet("t.parquet")
    data = Path("t.parquet").read_bytes()
    run("fit", "-m", "robust", "-o", "s.json", stdin=data)
    assert pl.read_parquet(run("apply", "-s", "s.json", stdin=data).stdout).rows() == [
        (-1, "a"),
        (1, "b"),
    ]
    assert "stdin: damaged" in run("fit", stdin=data[:-9], code=1).stderr
    pl.read_parquet("t.parquet").clear().write_parquet("none.parquet")
    assert STATS.apply("none.parquet").schema == {"x": pl.Float64, "k": pl.String}


@pytest.mark.parametrize("order", [1, -1])
def test_the_file_stays_small_whichever_rows_come_first(order):
    random, rows = np.random.default_rng(0), 1_200_000  # each half fills a row group
    halves = [random.normal(size=rows), random.poisson(5, rows) * 1.0][::order]
    frame = pl.DataFrame({"x": np.concatenate(halves), "noise": random.normal(size=2 * rows)})
    frame = frame.with_columns(price=random.lognormal(3, 1, 2 * rows).round(2))
    frame.write_parquet("t.parquet")
    normcli.fit(frame).apply("t.parquet", "out.parquet")
    result = pl.read_parquet("out.parquet")
    close(result, zscore(frame), 1e-9)
    result.write_parquet("polars.parquet")
    assert Path("out.parquet").stat().st_size < 1.1 * Path("polars.parquet").stat().st_size


def test_row_groups_are_sized_by_bytes():
    Path("small").mkdir()
    for number in range(20):
        pl.DataFrame({"x": [1, 3]}).write_parquet(f"small/{number}.parquet")
    assert pq.read_metadata(STATS.apply("small", "out.parquet")).num_row_groups == 1
    texts = [f"{number:08d}" * 6000 for number in range(2000)]
    pq.write_table(pa.table({"x": range(2000), "text": texts}), "t.parquet")
    written = pq.ParquetFile(STATS.apply("t.parquet", "out.parquet"))
    assert written.read()["text"].to_pylist() == texts
    groups = map(written.metadata.row_group, range(written.num_row_groups))
    assert max(group.total_byte_size for group in groups) < 40 << 20
