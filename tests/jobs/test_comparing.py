"""`compare`, on synthetic tables whose best scaling is known."""

import datetime
import json
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, StandardScaler
from threadpoolctl import threadpool_limits

import normcli
from normcli.jobs.comparing import examples, trials
from normcli.options import ReadOptions, Request
from normcli.storage.sources import Source
from normcli.tables.table import Table
from tests.helpers import close, on_terminal, run, write

ROWS = 200
random = np.random.default_rng(0)
SIZES, NOISE = random.lognormal(3, 2, (ROWS, 2)), random.normal(size=(ROWS, 3))
LOGS = pl.DataFrame(SIZES, ["a", "b"]).with_columns(y=np.log(SIZES).sum(axis=1) + NOISE[:, 0] / 10)
BELLS = pl.DataFrame(NOISE[:, :2] * [1, 1000], ["a", "b"]).with_columns(y=NOISE @ [1, 1, 1])
DAYS = pl.date_range(datetime.date(2024, 1, 1), datetime.date(2024, 7, 18), eager=True)


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


def errors(found):
    return dict(found.table.select("scaling", "error").rows())


def facts(source, **options):
    return json.loads(normcli.compare(source, target="y", **options).to_json())


def sample_of(data, **options):
    with Table(data, ReadOptions()) as table:
        return examples.examples_of(table, Request.of(target="y", **options), None)


def test_the_winner_is_saved_and_its_flags_give_the_same_file():
    LOGS.rename({"y": "it's y"}).write_csv("t.csv")
    given = ["t.csv", "--target", "it's y", "--fill", "median", "--first", "90%"]
    done = run("compare", *given, "-o", "won.json", "--json")
    found = json.loads(done.stdout)
    best = found["table"][0]
    assert best["scaling"] == found["winner"] != "standard" and not done.stderr
    assert best["error"] < 0.6 and best["sure"] > 0.99 and found["rows"] == 180
    assert run("fit", *given, *shlex.split(best["flags"])).stdout == Path("won.json").read_bytes()
    assert normcli.load("won.json").columns["it's y"] == "standard"


def test_the_errors_are_those_of_pipelines_in_scikit_learn():
    x, y = LOGS.select("a", "b").to_numpy(), LOGS["y"].to_numpy()
    folds = trials.shuffled_folds(ROWS, 2)

    class Kernel(KernelRidge):
        def fit(self, x, y):
            self.gamma, self.mean_ = 1 / x.var(axis=0).sum(), y.mean()
            return super().fit(x, y - self.mean_)

        def predict(self, x):
            return super().predict(x) + self.mean_

    def error(scaler):
        models = RidgeCV(np.logspace(-2, 4, 13)), KNeighborsRegressor(15), Kernel(0.5, kernel="rbf")
        guesses = [cross_val_predict(make_pipeline(scaler, m), x, y, cv=folds) for m in models]
        most = np.linalg.norm(cross_val_predict(DummyRegressor(), x, y, cv=folds) - y)
        return np.prod([min(np.linalg.norm(guess - y), most) for guess in guesses]) ** (1 / 3)

    found = errors(normcli.compare(LOGS, target="y", method=["maxabs", "log"]))
    logarithm = make_pipeline(FunctionTransformer(np.log1p), StandardScaler())
    for name, scaler in {"maxabs": MaxAbsScaler(), "log": logarithm}.items():
        close(found[name], error(scaler) / error(StandardScaler()), 1e-6)


def test_it_says_when_nothing_beats_standard():
    BELLS.write_parquet("t.parquet")
    lines = (
        run("compare", "t.parquet", "--target", "y", "-o", "s.json").stdout.decode().splitlines()
    )
    assert lines[-1].startswith("Nothing beats standard")
    assert float(next(line for line in lines if line.startswith("none")).split()[1]) > 1.1
    assert Path("s.json").read_bytes() == run("fit", "t.parquet", "--target", "y").stdout
    unrelated = normcli.compare(LOGS.with_columns(y=NOISE[:, 1]), target="y")
    assert unrelated.winner == "standard" and "no model predicts" in repr(unrelated)


def test_no_scaling_wins_where_the_sizes_of_the_columns_are_the_signal():
    x = np.random.default_rng(1).normal(size=(ROWS, 30)) * np.append(100, np.ones(29))
    found = normcli.compare(pl.DataFrame(x).with_columns(y=np.sin(x[:, 0] / 100)), target="y")
    assert found.winner == found.stats.columns["column_0"] == "none"


def test_classes_are_judged_alike_however_they_are_written():
    number = LOGS["y"].rank().cast(pl.Int64) * 3 // (ROWS + 1)
    codes = [[0, 1, 2], [1, 70, 9], ["low", "middle", "high"]]
    frames = [LOGS.with_columns(y=number.replace_strict([0, 1, 2], one)) for one in codes]
    found = [normcli.compare(frame, target="y") for frame in frames]
    for frame, one in zip(frames, found):
        assert one.winner != "standard" and "(3 classes)" in repr(one)
        assert errors(one) == pytest.approx(errors(found[0]))
        assert one.stats.apply(frame)["y"].equals(frame["y"])
    assert facts(LOGS.with_columns(y=number > 1))["classes"] == 2


@pytest.mark.parametrize("written", ["%Y-%m-%d", "%d/%m/%Y", None])
def test_rows_are_split_in_order_of_time(written):
    days = DAYS.dt.strftime(written) if written else DAYS
    frame = LOGS.with_columns(date=days)
    shuffled = frame.sample(fraction=1, shuffle=True, seed=0)
    assert facts(frame)["time"] == facts(shuffled, columns=["a", "b"])["time"] == ["date"]
    ordered, mixed = (errors(normcli.compare(one, target="y")) for one in (frame, shuffled))
    assert ordered == pytest.approx(mixed)
    assert facts(frame, time="none")["table"] == facts(LOGS)["table"] != facts(frame)["table"]


def test_a_time_can_be_named_and_a_sorted_count_or_one_day_is_none():
    frame = LOGS.with_columns(step=np.arange(ROWS)[::-1] * 7)
    assert facts(frame, time="step")["time"] == ["step"] and not facts(frame)["time"]
    assert not facts(LOGS.with_columns(date=DAYS[0]))["time"]


def test_the_date_of_a_hive_folder_is_the_time():
    for day, part in enumerate(LOGS.iter_slices(40), 1):
        write(f"lake/day=2024-03-0{day}/part.csv", part.write_csv())
    assert facts("lake")["time"] == ["day"]


def test_a_pandas_index_of_dates_is_the_time():
    dated = LOGS.with_columns(date=DAYS)
    frame = dated.to_pandas().set_index("date")
    assert facts(frame) == facts(dated) and facts(frame.rename_axis(None))["time"]
    assert not facts(frame.set_axis([*"pq"] * 100), categories="onehot")["time"]


def test_rows_without_a_class_take_no_part():
    labels = pl.Series(["yes", "no", "?", None] * 50)
    found = facts(LOGS.with_columns(y=labels), read=ReadOptions(na=["?"]))
    assert (found["classes"], found["rows"]) == (2, 100)


def test_no_fold_learns_from_the_present_or_the_future():
    moments = np.random.default_rng(0).integers(0, 12, 300)
    folds = trials.folds_in_time(moments)
    assert len(folds) == 4 and all(moments[a].max() < moments[b].min() for a, b in folds)
    held_out = np.concatenate([unseen for _, unseen in folds])
    assert sorted(held_out) == np.flatnonzero(moments >= moments[held_out].min()).tolist()


def test_the_sample_is_the_same_however_the_rows_come(request, monkeypatch):
    monkeypatch.setattr(examples, "_ROWS", (500, 500))
    row = np.arange(20_000)
    frame = pl.DataFrame({"x": row + 0.5, "y": np.where(row % 4, -row - 0.5, np.nan)})
    frame.write_csv("t.csv")
    frame.write_parquet("t.parquet", row_group_size=700)
    whole = sample_of(frame)
    assert whole.labelled == 15_000 and len(np.unique(whole.values)) == 500
    assert abs(whole.values.mean() - 10_000) < 800 and (whole.values % 4 != 0.5).all()
    close(whole.answers, -whole.values / whole.values.max())
    request.getfixturevalue("tiny_memory")
    for path in ("t.csv", "t.parquet"):
        close(sample_of([Source(path)]).values, whole.values)


def test_the_models_see_flags_gaps_and_encoded_categories():
    frame = LOGS.with_columns(
        id=np.arange(ROWS),
        a=pl.when(pl.col("a") > 5).then("a"),
        flag=pl.Series([0, 1] * 100),
        shop=pl.Series([*"pqrs"] * 50),
    )
    assert sample_of(frame).others.shape == (ROWS, 1)
    sample = sample_of(frame, categories="onehot", indicator=True)
    assert [column.name for column in sample.columns] == ["a", "b"]
    close(sample.others, frame.select("flag", pl.col("a").is_null(), *frame["shop"].to_dummies()))
    found = normcli.compare(frame, target="y", categories="onehot", indicator=True, fill=0)
    assert {"shop_p", "a_missing"} <= set(found.stats.apply(frame).columns)
    assert errors(found) != errors(
        normcli.compare(frame, target="y", categories="onehot", indicator=True)
    )


def test_the_positions_of_a_list_are_features():
    vectors = LOGS.select("y", v=pl.concat_list("a", "b"))
    assert facts(vectors, columns="v")["table"] == facts(LOGS)["table"]


def test_a_pipe_chosen_rows_and_added_methods():
    parts = [LOGS.with_columns(split=pl.lit("train")), BELLS.with_columns(split=pl.lit("test"))]
    flags = ["--target", "y", "--where", "split = train", "-m", "mad", "-m", "b=log", "--json"]
    found = json.loads(run("compare", *flags, stdin=pl.concat(parts).write_csv()).stdout)
    expected = facts(LOGS, method={None: "mad", "b": "log"})
    assert found["table"] == [pytest.approx(row) for row in expected["table"]]
    assert "-m mad -m b=log -m y=standard" in [row["flags"] for row in found["table"]]


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (LOGS, {"target": "z"}, "no column matches 'z'"),
        (LOGS, {"target": "a,y"}, "takes one column"),
        (LOGS, {"target": None}, "needs target="),
        (LOGS, {"method": "best"}, "best"),
        (LOGS, {"method": {"y": "log"}}, "only the scaled features"),
        (BELLS, {"method": "log"}, "a sampled row, column '.'"),
        (LOGS.with_columns(t=pl.lit("soon")), {"time": "t"}, "cannot split the rows"),
        (LOGS[:29], {}, "has 29 values"),
        (LOGS.select("y", flag=pl.col("a").gt(9).cast(int)), {}, "no measurement to scale"),
        (LOGS.with_columns(y=1.5), {}, "has one value"),
        (LOGS.with_columns(y=pl.format("no {}", "a")), {}, "too many different values"),
        (
            LOGS.with_columns(a=pl.when(pl.col("a") > 5).then("a").otherwise(-999_999)),
            {},
            "sentinel",
        ),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(frame, options, message):
    with pytest.raises(normcli.NormError, match=message):
        normcli.compare(frame, **{"target": "y", **options}, output="s.json")
    assert not Path("s.json").exists()


def test_the_command_guards_its_files():
    LOGS.with_columns(c=1.5).write_csv("t.csv")
    before, command = Path("t.csv").read_bytes(), ["compare", "t.csv", "--target", "y"]
    run(*command, "-o", "t.csv", code=2)
    run(*command, "-o", "-", "--json", code=2)
    assert "c: constant" in run(*command, "-o", "s.json", "--strict", code=3).stderr
    assert Path("t.csv").read_bytes() == before and not Path("s.json").exists()
    assert json.loads(run(*command, "-o", "-").stdout)["format"] == "normcli-stats"


def test_on_a_terminal_a_name_stays_text():
    LOGS.rename({"y": "[red]\x1b[2Jy"}).write_parquet("t.parquet")
    code, shown = on_terminal("compare", "t.parquet", "--target", "*y", TERM="dumb")
    assert code == 0 and "[red]" in shown and "\x1b[2J" not in shown
    assert max(map(len, shown.splitlines())) <= 80 and "nothing was saved" in shown


def test_progress_only_rises():
    LOGS.write_csv("t.csv")
    reports = []
    normcli.compare("t.csv", target="y", progress=lambda done, total: reports.append(done / total))
    assert reports == sorted(reports) and len(set(reports)) > 20 and reports[-1] == 1
