"""Key-value metadata stays, and the schemas in it describe the output."""

import json

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import normcli

RECORD = b"normcli.scaled"
SPARK = "org.apache.spark.sql.parquet.row.metadata"
TABLE = pa.table({"area": [2, None, 6], "label": [0, 1, 1], "v": [[3, 4]] * 3})
STATS = normcli.fit(TABLE, columns="area", indicator=True)
GEO = {
    "columns": {"shape": {"bbox": [0, 0, 1, 1], "geometry_types": ["Point"], "crs": {"area": 1}}}
}


def with_notes(notes):
    return TABLE.replace_schema_metadata({key: json.dumps(note) for key, note in notes.items()})


def notes_of(table):
    notes = (table.schema.metadata or {}).items()
    return {key.decode(): json.loads(note) for key, note in notes if key != RECORD}


@pytest.fixture(params=["file", "table"])
def through(request):
    def run(change, table):
        if request.param == "table":
            return change(table)
        pq.write_table(table, "t.parquet")
        return pq.read_table(change("t.parquet", output="out.parquet"))

    return run


def unit(source, **options):
    return normcli.norm("unit", source, columns="v", **options)


def spark_field(name, kind, **notes):
    return {"name": name, "type": kind, "nullable": True, "metadata": notes}


def test_a_mention_of_a_changed_column_is_no_description(through):
    notes = {"geo": GEO, "source": {"joined on": "area"}, "my.schema": {"name": "area"}}
    assert notes_of(through(STATS.apply, with_notes(notes))) == notes


def test_another_schema_of_a_changed_column_goes(through):
    stale = {"fields": [{"name": "area", "type": "long"}]}
    notes = {"parquet.avro.schema": stale, "iceberg.schema": stale, "huggingface": ["area"]}
    assert notes_of(through(STATS.apply, with_notes(notes))) == {}


def test_the_spark_schema_is_corrected(through):
    def array(items):
        return {"type": "array", "elementType": items, "containsNull": True}

    label, v = spark_field("label", "long", comment="sold"), spark_field("v", array("long"))
    area = spark_field("area", "long", comment="floor", ml_attr={"max": 6})
    table = with_notes({SPARK: {"type": "struct", "fields": [area, label, v]}})
    scaled = through(STATS.apply, table)
    fields = [spark_field("area", "double", comment="floor"), label, v]
    assert notes_of(scaled)[SPARK]["fields"] == [*fields, spark_field("area_missing", "byte")]
    assert notes_of(through(STATS.inverse, scaled))[SPARK]["fields"] == fields
    lists = notes_of(through(unit, table))[SPARK]["fields"]
    assert lists == [area, label, spark_field("v", array("double"))]


def test_the_hugging_face_schema_is_corrected(through):
    def value(dtype):
        return {"dtype": dtype, "_type": "Value"}

    features = {
        "area": value("int64"),
        "label": {"names": ["no", "yes"], "_type": "ClassLabel"},
        "v": {"feature": value("int64"), "_type": "List"},
    }
    table = with_notes({"huggingface": {"info": {"features": features}, "fingerprint": "7"}})
    scaled = features | {"area": value("float64"), "area_missing": value("int8")}
    assert notes_of(through(STATS.apply, table))["huggingface"] == {"info": {"features": scaled}}
    lists = notes_of(through(unit, table))["huggingface"]["info"]["features"]
    assert lists == features | {"v": {"feature": value("float64"), "_type": "List"}}


def test_the_pandas_schema_is_corrected(through):
    frame = TABLE.to_pandas(types_mapper=pd.ArrowDtype).set_axis([7, 2, 5])
    frame.attrs = {"by": "area"}
    back = through(STATS.apply, pa.Table.from_pandas(frame.drop(columns="v"))).to_pandas()
    assert back["area"].dropna().to_dict() == {7: -1, 5: 1}
    assert (back["label"].dtype, back.attrs) == (frame["label"].dtype, frame.attrs)
    assert through(unit, pa.Table.from_pandas(frame)).to_pandas()["v"][7].tolist() == [0.6, 0.8]


def test_bytes_and_the_notes_of_untouched_fields_stay(through):
    label = pa.field("label", pa.int64(), nullable=False, metadata={"of": "area"})
    table = TABLE.cast(TABLE.schema.set(1, label)).replace_schema_metadata({"raw": b"\xff"})
    scaled = through(STATS.apply, table)
    assert scaled.schema.metadata | {RECORD: b""} == {b"raw": b"\xff", RECORD: b""}
    assert scaled.field("label").equals(label, check_metadata=True)


def test_polars_reads_an_output_with_bytes_in_its_metadata():
    pq.write_table(TABLE.replace_schema_metadata({"raw": b"\xff"}), "t.parquet")
    assert pl.read_parquet(STATS.apply("t.parquet", "out.parquet"))["area"][0] == -1


def test_a_key_that_was_added_last_stays():
    with pq.ParquetWriter("t.parquet", TABLE.schema) as writer:
        writer.write_table(TABLE)
        writer.add_key_value_metadata({"late": "yes"})
    assert pq.read_metadata(STATS.apply("t.parquet", "out.parquet")).metadata[b"late"] == b"yes"


def test_joined_files_do_not_claim_the_bounds_of_the_first(tmp_path):
    for day in ("day=1", "day=2"):
        (tmp_path / "parts" / day).mkdir(parents=True)
        table = with_notes({"geo": GEO, SPARK: {"fields": []}})
        pq.write_table(table, f"parts/{day}/t.parquet")
    notes = notes_of(pq.read_table(STATS.apply("parts", "out.parquet")))
    assert notes["geo"] == {"columns": {"shape": {"geometry_types": [], "crs": {"area": 1}}}}
    assert spark_field("day", "string") in notes[SPARK]["fields"]


def test_an_index_that_is_not_written_is_forgotten():
    pd.DataFrame({"x": [1.0, 3.0]}, pd.Index(["a", "b"], name="key")).to_parquet("t.parquet")
    normcli.fit("t.parquet").apply("t.parquet", only_fitted=True, output="out.parquet")
    assert pd.read_parquet("out.parquet").to_dict("list") == {"x": [-1, 1]}
