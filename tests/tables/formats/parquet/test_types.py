"""Logical types, field ids and times that Arrow or Polars would change."""

import re
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import normcli
from normcli.tables.cells.cell_text import as_text
from tests.helpers import run

STATS = normcli.fit(pl.DataFrame({"x": [1, 3]}))
DUCKDB = duckdb.connect(config={"autoinstall_known_extensions": False})


def write_with_duckdb(columns, options="", path="t.parquet"):
    rows = f"select {columns}, x from (values (1), (3)) t(x)"
    DUCKDB.execute(f"copy ({rows}) to '{path}' (format parquet, {options})".replace(", )", ")"))


def typed_cells(path):
    return DUCKDB.execute(f"select typeof(c), c::varchar from '{path}'").fetchall()


def field_ids(path):
    return re.findall(r"field_id=(\d+) (\w+)", str(pq.ParquetFile(path).schema))


@pytest.mark.parametrize(
    "value",
    [
        "'01:02:03+00'::timetz",
        "{'at': ['01:02:03+00'::timetz]}",
        "'01:02:03'::time",
        "'{}'::json",
        "['{}'::json]",
        "[uuid()]",
        "'a'::enum('a', 'b')",
        "1.5::decimal(4, 1)",
        "map {'a': 1}",
        "null",
        "'POINT(1 2)'::geometry",
        "'infinity'::date",
        "['-infinity'::date]",
        "'-infinity'::timestamp",
        "'infinity'::timestamptz",
    ],
)
def test_duckdb_reads_back_what_it_wrote(value):
    write_with_duckdb(f"{value} as c")
    STATS.apply("t.parquet", "out.parquet")
    assert typed_cells("out.parquet") == typed_cells("t.parquet")


@pytest.mark.parametrize("output", ["out.parquet", "out.csv"])
@pytest.mark.parametrize(
    ("value", "options", "kind"),
    [
        ("interval 3 day", "", "INTERVAL"),
        ("{'waits': [interval 3 day]}", "", "INTERVAL"),
        ("42::variant", "", "VARIANT"),
        ("'POINT(1 2)'::geometry", "geoparquet_version 'V2'", "GEOMETRY"),
    ],
)
def test_a_type_that_would_be_lost_is_refused_for_output_alone(value, options, kind, output):
    write_with_duckdb(f"{value} as c", options)
    stats = normcli.fit("t.parquet")
    assert stats.columns == STATS.columns
    with pytest.raises(normcli.DataError, match=f"column 'c[.a-z]*' has the Parquet type {kind}"):
        stats.apply("t.parquet", output)
    assert not Path(output).exists()


def test_an_enum_goes_to_csv_but_not_to_parquet():
    pq.write_table(pa.table({"c": ["a", "b"], "x": [1, 3]}), "t.parquet", store_schema=False)
    # No library at hand writes ENUM, so its codes replace those of STRING in the footer.
    path = Path("t.parquet")
    path.write_bytes(path.read_bytes().replace(b"\x25\x00\x4c\x1c", b"\x25\x08\x4c\x4c"))
    with pytest.raises(normcli.DataError, match="'c' has the Parquet type ENUM"):
        STATS.apply(path, "out.parquet")
    STATS.apply(path, "out.csv")
    assert Path("out.csv").read_text() == "c,x\na,-1.0\nb,1.0\n"


def test_check_reads_a_file_that_cannot_be_written():
    write_with_duckdb("interval 3 day as c, 42::variant as v")
    STATS.save("s.json")
    assert "Parquet type" not in run("check", "t.parquet", "-s", "s.json").stderr


def test_times_with_and_without_a_zone_do_not_share_an_output():
    write_with_duckdb("'01:02:03+00'::timetz as a, '01:02:03'::time as b")
    with pytest.raises(normcli.DataError, match="'a' is TIMETZ and 'b' is TIME"):
        STATS.apply("t.parquet", "out.parquet")
    write_with_duckdb("'01:02:03+00'::timetz as a")
    write_with_duckdb("'01:02:03'::time as a", path="u.parquet")
    with pytest.raises(normcli.DataError, match=r"u\.parquet: column 'a' is TIMETZ"):
        STATS.apply(["t.parquet", "u.parquet"], "out.parquet")


@pytest.mark.parametrize(
    ("value", "ids"),
    [
        ("'a'", "'auto'"),
        ("{'a': [1], 'b': map {'k': 1}}", "'auto'"),
        ("['a']", "{c: {element: 7}}"),
    ],
)
def test_field_ids_stay(value, ids):
    write_with_duckdb(f"{value} as c", f"field_ids {ids}")
    STATS.apply("t.parquet", "out.parquet")
    assert field_ids("out.parquet") == field_ids("t.parquet") != []


def test_a_normalized_list_keeps_its_field_ids():
    write_with_duckdb("[3, 4] as c", "field_ids 'auto'")
    run("norm", "unit", "t.parquet", "-c", "c", "-o", "out.parquet")
    assert field_ids("out.parquet") == field_ids("t.parquet") != []
    assert pq.read_table("out.parquet")["c"][0].as_py() == [0.6, 0.8]


@pytest.mark.parametrize("zone", ["Z", "GMT+1", "Mars/Olympus"])
def test_a_zone_that_polars_does_not_know(zone):
    times = pa.array([0, 0], pa.timestamp("ms", zone))
    table = pa.table({"t": times, "x": [1, 3]})
    pq.write_table(table, "t.parquet")
    stats = normcli.fit("t.parquet", by="t")
    stats.apply("t.parquet", "out.parquet")
    assert pq.read_table("out.parquet")["t"].equals(table["t"])
    stats.apply("t.parquet", "out.csv")
    assert Path("out.csv").read_text().splitlines()[1] == "1970-01-01 00:00:00.000+00:00,-1.0"
    assert stats.apply(table)["x"].to_pylist() == [-1, 1]


@pytest.mark.parametrize("zone", ["Z", "+05:30"])
def test_an_unknown_zone_comes_back_to_polars_as_utc(zone):
    def table(zone):
        time = pa.timestamp("ms", zone)
        nested = pa.array([{"at": [7]}, None], pa.struct({"at": pa.list_(time)}))
        return pa.table({"t": pa.array([5, None], time), "nested": nested, "x": [1, 3]})

    pq.write_table(table(zone), "t.parquet")
    assert STATS.apply("t.parquet").equals(STATS.apply(pl.DataFrame(table("UTC"))))


def test_an_infinite_time_at_a_fixed_offset():
    times = pa.array([2**63 - 1, 0], pa.timestamp("ms", "+05:30"))
    pq.write_table(pa.table({"t": times, "x": [1, 3]}), "t.parquet")
    STATS.apply("t.parquet", "out.csv")
    assert Path("out.csv").read_text() == "t,x\ninfinity,-1.0\n1970-01-01 05:30:00.000+0530,1.0\n"


def test_infinite_and_distant_times_have_a_text():
    days = pl.Series([2**31 - 1, -(2**31 - 1), 10**8, 0, None], dtype=pl.Int32).cast(pl.Date)
    assert as_text(days).to_list() == ["infinity", "-infinity", "275760-09-13", "1970-01-01", None]
    times = pl.Series([2**63 - 1, 10**18]).cast(pl.Datetime("us", "UTC"))
    assert as_text(times).to_list() == ["infinity", "33658-09-27T01:46:40.000000Z"]


@pytest.mark.parametrize("kind", ["date", "timestamp", "timestamptz"])
def test_infinity_is_a_group_key_and_goes_to_csv(kind):
    write_with_duckdb(f"if(x = 1, 'infinity', '-infinity')::{kind} as c")
    stats = normcli.fit("t.parquet", by="c")
    stats.apply("t.parquet", "out.csv")
    assert Path("out.csv").read_text() == "c,x\ninfinity,0.0\n-infinity,0.0\n"
    stats.apply("t.parquet", "out.parquet")
    assert typed_cells("out.parquet") == typed_cells("t.parquet")
    assert stats.apply(pl.read_parquet("t.parquet"))["x"].to_list() == [0, 0]


def test_long_texts_pass_through_where_a_name_with_a_dot_is_also_the_path_of_a_field():
    rows = range(30_000)
    untouched = pa.table(
        {
            "a": [{"b": "x" * 900 + str(row % 5), "c": [1, 2]} for row in rows],
            "a.b": ["y" * 800 + str(row % 7) for row in rows],
        }
    )
    pq.write_table(
        untouched.append_column("x", pa.array([row * 0.37 for row in rows])), "t.parquet"
    )
    normcli.fit("t.parquet").apply("t.parquet", "out.parquet")
    assert pq.read_table("out.parquet").drop_columns("x").equals(untouched)
