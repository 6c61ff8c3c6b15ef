"""Every Arrow type passes through, or is refused by name."""

import datetime as dt
import json
import uuid
from decimal import Decimal
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import normcli
from tests.helpers import run


class Unhashable(pa.ExtensionType):
    def __init__(self):
        super().__init__(pa.int64(), "tests.unhashable")

    def __arrow_ext_serialize__(self):
        return b""

    @classmethod
    def __arrow_ext_deserialize__(cls, *_):
        return cls()

    def __eq__(self, other):
        return isinstance(other, Unhashable)


def union(make, *offsets):
    kinds = pa.array([0, 1, 0], pa.int8())
    return make(kinds, *offsets, [pa.array([1, 2, 3]), pa.array(["a", "b", "c"])])


def arrays():
    def of(values, *dtypes):
        return {str(dtype): pa.array(values, dtype) for dtype in dtypes}

    def extension(dtype, values):
        return {
            str(dtype): pa.ExtensionArray.from_storage(dtype, pa.array(values, dtype.storage_type))
        }

    words, lists, units = ["a", None, "b"], [[1], None, [2, 3]], ["s", "ms", "us", "ns"]
    views = pl.Series(words, dtype=pl.Categorical).to_arrow(compat_level=pl.CompatLevel.newest())
    runs = pa.RunEndEncodedArray.from_arrays
    return {
        **of([None] * 3, pa.null()),
        **of([True, None, False], pa.bool_()),
        **of([5, None, 7], pa.int8(), pa.uint64(), pa.float16(), pa.float32(), pa.float64()),
        **of([1, None, 2], pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns")),
        **of([1, None, 2], *map(pa.duration, units), *map(pa.timestamp, units)),
        **of([1, None, 2], pa.timestamp("s", "+05:30"), pa.timestamp("us", "Europe/Paris")),
        **of([dt.date(2024, 1, 2), None, dt.date(2024, 1, 3)], pa.date32(), pa.date64()),
        **of([(1, 2, 3), None, (4, 5, 6)], pa.month_day_nano_interval()),
        **of([Decimal("1.5"), None, Decimal(2)], pa.decimal32(5, 1), pa.decimal64(12, 1)),
        **of([Decimal("1.5"), None, Decimal(2)], pa.decimal128(20, 1), pa.decimal256(50, 1)),
        **of([Decimal("1E2"), None, Decimal("2E2")], pa.decimal128(5, -2)),
        **of(words, pa.string(), pa.large_string(), pa.string_view()),
        **of([b"\xff", None, b"b"], pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(1)),
        **of(lists, pa.list_(pa.int64()), pa.large_list(pa.float64())),
        **of(lists, pa.list_view(pa.int64()), pa.large_list_view(pa.float64())),
        **of([[1], None, [2]], pa.list_(pa.float32(), 1), pa.list_(pa.duration("s"))),
        **of([["a"], None, []], pa.list_(pa.string_view()), pa.list_view(pa.string())),
        **of([["a"], None, []], pa.list_(pa.dictionary(pa.int8(), pa.string()))),
        **of([{"a": 1}, None, {"a": 2}], pa.struct({"a": pa.int64()})),
        **of([{"a": "b"}, None, {}], pa.struct({"a": pa.string_view()})),
        **of([{"a": (1, 2, 3)}, None, {}], pa.struct({"a": pa.month_day_nano_interval()})),
        **of([{}, None, {}], pa.struct({})),
        **of([[("a", 1)], None, []], pa.map_(pa.string(), pa.int64())),
        **of([[(1, 1)], None, []], pa.map_(pa.int64(), pa.int64())),
        **of(words, pa.dictionary(pa.int8(), pa.string()), pa.dictionary(pa.uint64(), pa.binary())),
        "numbered categories": pa.array([5, None, 7]).dictionary_encode(),
        "dated categories": pa.array([1, None, 2], pa.date32()).dictionary_encode(),
        "Polars' categories": views,
        "list of Polars' categories": pa.ListArray.from_arrays([0, 1, 2, 3], views),
        "runs of numbers": runs([2, 3], [1.5, 2.5]),
        "runs of words": runs([2, 3], ["a", "b"]),
        "sparse union": union(pa.UnionArray.from_sparse),
        "dense union": union(pa.UnionArray.from_dense, pa.array([0, 0, 1], pa.int32())),
        **extension(pa.uuid(), [uuid.UUID(int=1).bytes, None, uuid.UUID(int=2).bytes]),
        **extension(pa.json_(), ["{}", None, "1"]),
        **extension(pa.bool8(), [1, None, 0]),
        **extension(pa.opaque(pa.int64(), "a", "b"), [1, None, 0]),
        **extension(pa.fixed_shape_tensor(pa.float32(), [1, 2]), [[1, 2], [3, 4], [5, 6]]),
        "Python extension": pa.ExtensionArray.from_storage(Unhashable(), pa.array([1, None, 0])),
    }


ARRAYS = arrays()
READERS = {"o.parquet": pq.read_table, "o.arrow": lambda path: pa.ipc.open_file(path).read_all()}
TEXT_HOLDS = ("bool", "float", "string", "date32[day]", "Polars' categories", "runs of words")
NOT_IN_PARQUET = ("interval", "union", "struct<>", "runs", "-2")


@pytest.fixture(autouse=True)
def _registered():
    pa.register_extension_type(Unhashable())
    yield
    pa.unregister_extension_type("tests.unhashable")


def refused(job):
    try:
        job()
    except normcli.NormError as error:
        assert "odd" in str(error) and "damaged" not in str(error)
        return True
    return False


@pytest.mark.parametrize("name", ARRAYS)
def test_a_type_passes_or_is_refused_by_name(name):
    table = pa.table({"odd": ARRAYS[name], "step": [3, 1, 2], "x": [1.5, 2.5, 4.5]})
    with pa.ipc.new_file("t.arrow", table.schema) as file:
        file.write_table(table)
    cells, quiet = table["odd"].to_pylist(), {"warn": len}
    for source in ("t.arrow", table):
        assert "x" in normcli.fit(source).columns
        assert normcli.fit(source, where="step > 1").rows == 2
        refused(lambda: normcli.fit(source, where="odd = a"))  # noqa: B023
        refused(lambda: normcli.fit(source, by="odd"))  # noqa: B023
        refused(lambda: normcli.fit(source, columns="odd"))  # noqa: B023
    stats = normcli.fit(table, columns="x")
    assert stats.apply(table)["odd"].to_pylist() == cells
    refused(lambda: stats.apply("t.arrow"))
    rolling = {"window": 2, "min_rows": 2, "time": "step", "sort": True, "columns": "x", **quiet}
    assert normcli.norm("rolling", table, **rolling)["odd"].to_pylist() == [*cells[1:], cells[0]]
    for output in ("o.arrow", "o.parquet", "o.csv", "o.jsonl"):
        for job, expected in [
            (lambda: stats.apply("t.arrow", output), cells),  # noqa: B023
            (lambda: normcli.norm("rolling", "t.arrow", output, **rolling), [*cells[1:], cells[0]]),  # noqa: B023
        ]:
            if refused(job):
                assert output != "o.arrow" and name not in TEXT_HOLDS[:-1]
                assert output != "o.parquet" or any(kind in name for kind in NOT_IN_PARQUET)
            elif output in READERS:
                assert READERS[output](output)["odd"].to_pylist() == expected
            elif output == "o.jsonl":
                lines = Path(output).read_text().splitlines()
                gaps = [json.loads(line)["odd"] is None for line in lines]
                assert gaps == [cell is None for cell in expected]


@pytest.mark.parametrize("write", ["write_parquet", "write_ipc"])
def test_integers_of_128_bits_are_no_damage(write):
    getattr(pl.DataFrame({"odd": pl.Series([1, 2], dtype=pl.Int128), "x": [1.5, 2.5]}), write)("t")
    message = run("fit", "t", code=1).stderr
    assert "128" in message and "damaged" not in message


def test_numbers_inside_a_struct_get_a_warning():
    vectors = [{"type": 1, "size": None, "values": [0.5, 1.5]}] * 2
    pq.write_table(pa.table({"features": vectors, "who": [{"n": "a"}] * 2, "x": [1.5, 4.5]}), "t")
    assert [(one.column, one.code) for one in normcli.fit("t").warnings] == [
        ("features", "list-column")
    ]
    assert not normcli.fit("t", exclude="features").warnings


def test_a_stream_without_its_end_mark_can_be_accepted():
    whole = pl.DataFrame({"x": [1.5, 2.5, 4.5]}).write_ipc_stream(None).getvalue()
    assert "--ignore no-end-mark" in run("fit", stdin=whole[:-8], code=1).stderr
    assert json.loads(run("fit", "--ignore", "no-end-mark", stdin=whole[:-8]).stdout)["rows"] == 3
    for cut in (4, 12):
        assert "cut off" in run("fit", "--ignore", "no-end-mark", stdin=whole[:-cut], code=1).stderr
