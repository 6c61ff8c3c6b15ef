"""List columns, whose positions are scaled as columns of their own, against NumPy."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import normcli
from tests.helpers import close, run, zscore

RANDOM = np.random.default_rng(0)
ACTIONS = RANDOM.normal([5, 50, 500], [1, 10, 100], (60, 3))
CHUNKS = RANDOM.normal([-3, 30], [2, 20], (60, 4, 2))
REWARDS = RANDOM.normal(9, 2, 60)
TASKS = np.array([*"ab"] * 30)
EPISODES = pl.DataFrame({"task": TASKS, "action": ACTIONS, "reward": REWARDS, "chunk": CHUNKS})
ALL = ["action", "reward", "chunk"]


def chunk_scores(chunks):
    return zscore(chunks.reshape(-1, chunks.shape[-1])).reshape(chunks.shape)


def episodes(frame=EPISODES):
    for number, part in enumerate(frame.iter_slices(25)):
        part.write_parquet(f"data/{number}.parquet", mkdir=True, row_group_size=10)
    return "data"


@pytest.mark.parametrize("kind", [pa.list_, pa.large_list, lambda item: pa.list_(item, 3)])
@pytest.mark.parametrize("item", [pa.float32(), pa.float64()])
def test_a_folder_of_episodes_and_back(kind, item):
    actions = ACTIONS.astype(item.to_pandas_dtype())
    table = pa.table({"action": pa.array(list(actions), kind(item)), "step": range(60)})
    pq.write_to_dataset(table, "data", max_rows_per_file=25, row_group_size=25)
    pq.write_table(table, "episode.parquet")
    flags = "-c action -x action[2] -m robust-minmax --range=-1,1 -o s.json"
    assert run("fit", "data", *flags.split()).stderr == ""
    assert run("apply", "episode.parquet", "-s", "s.json", "-o", "y.parquet").stderr == ""
    run("apply", "y.parquet", "-s", "s.json", "--inverse", "-o", "x.parquet")
    scaled, restored = pq.read_table("y.parquet"), pq.read_table("x.parquet")
    assert scaled.schema == restored.schema == table.schema
    low, high = np.percentile(actions.astype(float), [1, 99], axis=0)
    results = np.array(scaled["action"].to_pylist())
    close(results[:, :2], ((actions - low) / (high - low) * 2 - 1)[:, :2], 1e-6)
    assert (results[:, 2] == actions[:, 2]).all() and scaled["step"] == table["step"]
    close(restored["action"].to_pylist(), actions, 1e-6)


@pytest.mark.parametrize("batch_bytes", [200, 1 << 20])
def test_flat_and_nested_lists_beside_a_plain_column(sizes, batch_bytes):
    sizes(batch_bytes=batch_bytes)
    stats = normcli.fit(episodes(), columns=ALL)
    assert list(stats.columns) == [
        *(f"action[{n}]" for n in "012"),
        "reward",
        "chunk[0]",
        "chunk[1]",
    ]
    assert (stats.rows, stats.warnings, stats.summary()["missing_rate"].max()) == (60, [], 0)
    assert stats.to_dict()["chunk"]["count"] == [240, 240]
    for scaled in (
        stats.apply("data"),
        stats.apply(EPISODES),
        stats.apply(EPISODES.lazy()).collect(),
    ):
        assert scaled.schema == EPISODES.schema and scaled["task"].equals(EPISODES["task"])
        close(scaled["action"], zscore(ACTIONS))
        close(scaled["reward"], zscore(REWARDS))
        close(scaled["chunk"], chunk_scores(CHUNKS))
    close(stats.inverse(scaled)["chunk"], CHUNKS)
    result = stats.check("data")
    assert (result.drift, result.rows, result.columns["reward"].missing_rate) == (False, 60, 0)


def test_exact_quantiles_beside_a_nested_list_take_further_passes(tiny_memory):
    chunks, rewards = RANDOM.normal(size=(900, 3, 2)), RANDOM.normal(size=900)
    pl.DataFrame({"chunk": chunks, "reward": rewards}).write_parquet("t.parquet")
    stats = normcli.fit("t.parquet", columns="chunk,reward", method={"reward": "robust"})
    close(stats.summary()["center"], [*chunks.mean((0, 1)), np.median(rewards)])


def test_nulls_and_chunks_of_any_number_of_steps():
    rows = [[1.0, None], None, [3.0, 10.0], [None, 30.0]]
    chunks = [[[1.0], [3.0]], [], None, [None, [None], [2.0]]]
    frame = pl.DataFrame({"v": rows, "c": chunks, "x": [1.0, None, 3.0, 2.0]})
    stats = normcli.fit(frame, columns="v,c,x", method="minmax")
    assert stats.summary()["missing_rate"].to_list() == [0.5, 0.5, 0.4, 0.25]
    assert stats.apply(frame).to_dict(as_series=False) == {
        "v": [[0, None], None, [1, 0], [None, 1]],
        "c": [[[0], [1]], [], None, [None, [None], [0.5]]],
        "x": [0, None, 1, 0.5],
    }
    filled = normcli.fit(frame, columns="v", method="minmax", fill="mean", indicator=True)
    scaled = filled.apply(frame)
    assert scaled["v"].to_list() == [[0, 0.5], None, [1, 0], [0.5, 1]]
    assert scaled["v[1]_missing"].to_list() == [1, 1, 0, 0]
    assert filled.inverse(scaled).equals(frame)
    assert stats.apply(frame[1:2]).equals(frame[1:2]) and stats.apply(frame[:0]).equals(frame[:0])


@pytest.mark.parametrize("nested", [False, True])
def test_another_length_stops(nested):
    rows = [[1.0, 2.0], [3.0, 5.0], [1.0, 2.0, 3.0]]
    frame = pl.DataFrame({"v": [[row, row] for row in rows] if nested else rows})
    frame.write_parquet("t.parquet")
    words = "t.parquet, row 3, column 'v': this list has 3 values, where 2 are expected"
    assert words in run("fit", "t.parquet", "-c", "v", code=1).stderr
    normcli.fit(frame[:2], columns="v").save("s.json")
    for command in ("apply", "check"):
        assert words in run(command, "t.parquet", "-s", "s.json", code=1).stderr
    with pytest.raises(normcli.DataError, match=r"row 1.* 3 values, where 2"):
        normcli.load("s.json").apply(frame[2:])


def test_a_list_is_left_alone_unless_it_is_chosen():
    frame = EPISODES.drop("chunk").with_columns(tokens=[1, 2], ragged=pl.Series([[1.0], []] * 30))
    frame.write_parquet("t.parquet")
    [warning] = run("fit", "t.parquet", "-o", "s.json").stderr.splitlines()
    assert warning.startswith("warning: action: list-column") and "-c action" in warning
    run("fit", "t.parquet", "--strict", code=3)
    assert normcli.load("s.json").apply(frame).drop("reward").equals(frame.drop("reward"))
    for flags in (["-x", "action"], ["-c", "reward"], ["-c", "*", "-c", "action"]):
        assert run("fit", "t.parquet", "--strict", *flags).stderr == ""
    assert len(normcli.fit(frame, columns=["a*", "t*", "r*"]).columns) == 4
    assert normcli.fit(frame, method={"action[1]": "robust"}).columns["action[1]"] == "robust"
    with pytest.raises(
        normcli.DataError, match=r"only if it is named, as with columns=\['action'\]"
    ):
        normcli.fit(frame.select("action"))


def test_together_and_groups():
    stats = normcli.fit(EPISODES, columns="action", together="action")
    close(stats.apply(EPISODES)["action"], zscore(ACTIONS, None))
    for method in ("standard", "robust"):
        stats = normcli.fit(episodes(), columns=ALL, by="task", method=method)
        own = EPISODES.filter(task="b")
        expected = normcli.fit(own, columns=ALL, method=method).apply(own)
        for name in ALL:
            close(stats.apply("data").filter(task="b")[name], expected[name])
        assert not stats.check("data").drift


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ({"first": 7}, np.arange(7)),
        ({"first": "50%"}, np.arange(30)),
        ({"where": "task = b"}, np.arange(1, 60, 2)),
        ({"where": "action[0] > 5"}, np.flatnonzero(ACTIONS[:, 0] > 5)),
        ({"weights": "w"}, np.arange(60).repeat(np.arange(60) % 3)),
    ],
)
def test_chosen_and_weighted_rows(options, rows):
    source = episodes(EPISODES.with_columns(w=np.arange(60) % 3))
    stats = normcli.fit(source, columns=ALL, **options)
    expected = [*ACTIONS[rows].mean(0), REWARDS[rows].mean(), *CHUNKS[rows].mean((0, 1))]
    close(stats.summary()["center"], expected)
    assert (stats.rows, stats.summary()["missing_rate"].max()) == (len({*rows}), 0)


@pytest.mark.parametrize(
    "options",
    [{"by": "chunk[0]"}, {"weights": "chunk[0]"}, {"where": "chunk[0] > 1"}, {"indicator": True}],
)
def test_what_needs_one_value_in_each_row(options):
    with pytest.raises(normcli.UsageError, match=r"needs one value in each row.*'chunk'"):
        normcli.fit(EPISODES, columns="chunk[1]", **options)


def test_merge_and_recipes():
    options = {"columns": ALL, "exclude": "action[1]", "method": {"chunk": "minmax"}}
    whole = normcli.fit(EPISODES, **options)
    merged = normcli.merge(*(normcli.fit(part, **options) for part in EPISODES.iter_slices(25)))
    for stats in (merged, normcli.fit(EPISODES, recipe=whole)):
        assert (stats.columns, stats.rows, stats.warnings) == (whole.columns, 60, [])
        for name in ALL:
            close(stats.apply(EPISODES)[name], whole.apply(EPISODES)[name])


def test_check_names_the_position():
    normcli.fit(EPISODES, columns=ALL).save("s.json")
    EPISODES.with_columns(action=ACTIONS + np.array([0, 100, 0])).write_parquet("new.parquet")
    check = ["check", "new.parquet", "-s", "s.json"]
    found = json.loads(run(*check, "-c", "action", "--json", code=3).stdout)["columns"]
    assert [bool(own["drift"]) for own in found.values()] == [False, True, False]
    run(*check, "-x", "action[1]")


def test_the_columns_that_come_out():
    stats = normcli.fit(EPISODES, columns=ALL, exclude="action[2]")
    expected = np.c_[zscore(ACTIONS)[:, :2], ACTIONS[:, 2]]
    shuffled = EPISODES.select("chunk", "reward", "task", "action")
    shuffled.write_parquet("t.parquet")
    for source in (shuffled, "t.parquet"):
        assert stats.apply(source, only_fitted=True, keep="task").columns == ["task", *ALL]
        only = stats.apply(source, only_fitted=True, suffix="_z")
        assert only.columns == ["action_z", "reward_z", "chunk_z"]
        close(only["action_z"], expected)
    beside = stats.apply("t.parquet", suffix="_z")
    assert beside.columns == [
        "chunk",
        "chunk_z",
        "reward",
        "reward_z",
        "task",
        "action",
        "action_z",
    ]
    assert beside[shuffled.columns].equals(shuffled)
    close(stats.apply(EPISODES.lazy()).select("action").collect()["action"], expected)
    with pytest.raises(normcli.DataError, match="already has action_z"):
        stats.apply(EPISODES.with_columns(action_z=1), suffix="_z")


def test_predictions_of_a_list():
    stats, how = normcli.fit(EPISODES, target="action", columns="action"), {"as_": {"y": "action"}}
    close(stats.inverse(pl.DataFrame({"y": zscore(ACTIONS)}), **how)["y"], ACTIONS)
    close(stats.inverse({"y": zscore(ACTIONS)}, **how)["y"], ACTIONS)
    close(stats.inverse(zscore(ACTIONS)[0], **how), ACTIONS[0])
    with pytest.raises(normcli.UsageError, match="'action' is a list, and 'y' is not"):
        stats.inverse(pl.DataFrame({"y": [1.0]}), **how)


def test_pandas_and_arrow():
    frame = pd.DataFrame({"action": list(ACTIONS.astype("f4")), "chunk": list(CHUNKS)})
    scaled = normcli.fit(frame, columns="action,chunk").apply(frame)
    assert scaled["action"][0].dtype == np.float32
    close(np.stack(scaled["action"]), zscore(ACTIONS), 1e-5)
    close([np.stack(chunk) for chunk in scaled["chunk"]], chunk_scores(CHUNKS))
    table = EPISODES.to_arrow()
    scaled = normcli.fit(table, columns=ALL).apply(table)
    assert scaled.schema == table.schema
    close(scaled["chunk"].to_pylist(), chunk_scores(CHUNKS))


@pytest.mark.parametrize("by", [None, "task"])
def test_sql_takes_and_gives_lists(database, by):
    stats = normcli.fit(EPISODES, columns="action", exclude="action[1]", by=by)
    dialect, expected = database.dialect, stats.apply(EPISODES[:2])["action"].to_list()
    if dialect == "sqlite":  # it has no lists, so each position is a column
        columns = pl.DataFrame(ACTIONS[:2], [f"action[{n}]" for n in "012"], orient="row")
        scaled = database.scale(stats, columns.with_columns(task=TASKS[:2]))
        close(scaled, expected)
        return
    values = [f"ARRAY{row.tolist()}" for row in ACTIONS[:2]] + ["NULL", "ARRAY[1.0]"]
    rows = ", ".join(f"({n}, '{TASKS[n]}', CAST({v} AS FLOAT8[]))" for n, v in enumerate(values))
    database.connection.execute(
        f"CREATE TEMP TABLE e AS SELECT * FROM (VALUES {rows}) v(id, task, action)"
    )
    query = stats.to_sql("e", dialect=dialect, keep="id")
    found = dict(database.connection.execute(query).fetchall())
    close([found[0], found[1]], expected)
    assert found[2] is found[3] is None


def test_onnx_takes_whole_vectors():
    import onnxruntime

    stats = normcli.fit(EPISODES, columns="action", exclude="action[1]")
    [scaled] = onnxruntime.InferenceSession(stats.to_onnx()).run(None, {"input": ACTIONS})
    close(scaled, stats.apply(EPISODES)["action"])


@pytest.mark.parametrize("columns", [None, "*"])
@pytest.mark.parametrize("use", [{"where": "v[0] > 0"}, {"weights": "v[0]"}, {"by": "v[0]"}])
def test_a_position_that_is_only_consulted_scales_no_list(use, columns):
    frame = pl.DataFrame({"v": [[2.0, 1.5 * n] for n in range(60)], "reward": REWARDS})
    scaled = normcli.fit(frame, columns=columns, **use).apply(frame)
    assert scaled["v"].equals(frame["v"])
    close(scaled["reward"], zscore(REWARDS))


@pytest.mark.parametrize(
    "option", [{"method": {"action": "robust"}}, {"together": "action"}, {"target": "action"}]
)
def test_an_option_of_a_whole_list_spares_an_excluded_position(option):
    stats = normcli.fit(EPISODES, exclude="action[1]", **option)
    assert list(stats.columns) == ["action[0]", "action[2]", "reward"]
    with pytest.raises(normcli.UsageError, match="both excluded"):
        normcli.fit(EPISODES, exclude="action", **option)


def test_the_first_values_of_a_list_may_come_late():
    lists = pl.Series("v", [None] * 35 + ACTIONS.tolist(), pl.List(pl.Float64))
    folder = episodes(lists.to_frame())
    close(normcli.fit(folder, columns="v").summary()["center"], ACTIONS.mean(axis=0))


def test_an_excluded_integer_is_never_rounded():
    frame = pl.DataFrame({"v": [[2**60, 1], [2**60 + 1, 5]]})
    with pytest.raises(normcli.DataError, match=r"row 2, column 'v\[0\]'.* would be rounded"):
        normcli.fit(frame, columns="v", exclude="v[0]").apply(frame)


@pytest.mark.parametrize("road", ["file", "table"])
def test_arrow_tensors_are_nested_lists(road):
    whole = pa.FixedShapeTensorArray.from_numpy_ndarray(CHUNKS.astype(np.float32))
    table = pa.table({"chunk": whole.take([None, *range(60)]), "reward": [9, *REWARDS]})
    pq.write_table(table, "t.parquet", row_group_size=25)
    source = "t.parquet" if road == "file" else table
    assert [finding.code for finding in normcli.fit(source).warnings] == ["list-column"]
    stats = normcli.fit(source, columns="chunk")
    scaled = (
        pq.read_table(stats.apply(source, "y.parquet")) if road == "file" else stats.apply(table)
    )
    assert scaled.schema == table.schema and scaled["chunk"].null_count == 1
    close(scaled["chunk"][1:].combine_chunks().to_numpy_ndarray(), chunk_scores(CHUNKS), 1e-5)


def test_sql_refuses_a_nested_list():
    with pytest.raises(normcli.UsageError, match="nested list"):
        normcli.fit(EPISODES, columns="chunk").to_sql()


def test_a_shorter_list_stops_too():
    frame = pl.DataFrame({"v": [[1.5, 2.5], [3.5], [4.5, 5.5]]})
    with pytest.raises(
        normcli.DataError, match="row 2, column 'v': this list has 1 value, where 2"
    ):
        normcli.fit(frame, columns="v")


def test_a_day_without_any_list_has_no_list_type():
    stats = normcli.fit(EPISODES, columns="action,reward")
    day = pa.table({"action": pa.nulls(60), "reward": REWARDS})
    pq.write_table(day, "t.parquet")
    for scaled in (stats.apply("t.parquet"), pl.DataFrame(stats.apply(day))):
        assert scaled["action"].null_count() == 60
        close(scaled["reward"], zscore(REWARDS))
