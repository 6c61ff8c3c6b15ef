"""Small Parquet files are read together, and must give what they would one by one."""

import datetime as dt
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import normcli
from tests.helpers import close, zscore

ROWS = 30
OTHERS = {
    "plain": pa.array([f"é{n}" if n % 7 else None for n in range(ROWS)]),
    "unsigned": pa.array([2**64 - 1 - n for n in range(ROWS)], pa.uint64()),
    "fixed list": pa.array([[n, None] for n in range(ROWS)], pa.list_(pa.int16(), 2)),
    "list": pa.array([["a"] * n if n % 4 else None for n in range(ROWS)]),
    "utc": pa.array(range(ROWS), pa.timestamp("ms", "UTC")),
    "offset": pa.array(range(ROWS), pa.timestamp("us", "+05:30")),
    "date": pa.array([dt.date(2024, 1, n + 1) for n in range(ROWS)]),
    "struct": pa.array([{"k": str(n)} for n in range(ROWS)]),
}


def shards(other, **options):
    tables = []
    for day in range(6):
        x = np.random.default_rng(day).normal(50, 10, ROWS)
        tables.append(pa.table({"x": x, "other": other}))
        Path(f"in/day={day}").mkdir(parents=True)
        pq.write_table(tables[-1], f"in/day={day}/a.parquet", **options)
    return pa.concat_tables(tables)


@pytest.mark.parametrize("checksums", [False, True])
@pytest.mark.parametrize("other", OTHERS)
def test_values_types_and_partitions_stay(other, checksums):
    whole = shards(OTHERS[other], write_page_checksum=checksums)
    written = pq.read_table(normcli.fit("in", columns="x").apply("in", "out.parquet"))
    close(written["x"], zscore(whole["x"]))
    assert written["other"].equals(whole["other"].cast(written["other"].type))
    assert written.field("other").type == pq.read_schema("in/day=0/a.parquet").field("other").type
    assert written["day"].to_pylist() == [str(n // ROWS) for n in range(6 * ROWS)]


def test_a_changed_bit_is_found_by_its_checksum():
    whole = shards(OTHERS["plain"], write_page_checksum=True, compression="none")
    path = Path("in/day=3/a.parquet")
    value = whole["x"].to_numpy()[3 * ROWS + 5].tobytes()
    path.write_bytes(path.read_bytes().replace(value, bytes([value[0] ^ 1]) + value[1:], 1))
    with pytest.raises(normcli.DataError, match=r"^in/day=3/a.parquet: damaged"):
        normcli.fit("in")


def test_a_fault_is_named_by_its_own_file_and_row():
    shards(OTHERS["plain"])
    table = pa.table({"x": [1.5, -2.5], "other": ["a", "b"]})
    pq.write_table(table, "in/day=4/a.parquet")
    with pytest.raises(normcli.DataError, match=r"^in/day=4/a.parquet, row 2"):
        normcli.fit("in", method="box-cox")
