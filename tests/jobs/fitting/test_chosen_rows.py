"""A fit on some rows equals the fit on a table of those rows, whatever the others hold."""

import datetime as dt
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.preprocessing import StandardScaler

import normcli
from normcli import DataError, UsageError
from normcli.sklearn import NormScaler
from tests.helpers import close, run, write

ROWS = 400
RANDOM = np.random.default_rng(0)
ALL = pl.DataFrame(
    {
        "split": RANDOM.choice(["train", "test", "a=b"], ROWS),
        "at": [dt.datetime(2024, 1, 1) + dt.timedelta(hours=6 * n) for n in range(ROWS)],
        "open": RANDOM.random(ROWS) < 0.5,
        "shop": [f"s{n % 3}" for n in range(ROWS)],
        "dose": RANDOM.integers(2, 20, ROWS),
        "x": RANDOM.lognormal(0, 1, ROWS).round(4),
    }
).with_columns(day=pl.col("at").dt.date())
C, FEBRUARY = pl.col, dt.date(2024, 2, 1)
CHOICES = {
    "text": ({"where": "split = train"}, ALL.filter(split="train")),
    "other text": ({"where": "split!='test'"}, ALL.filter(C("split") != "test")),
    "an operator in the value": ({"where": "split = a=b"}, ALL.filter(split="a=b")),
    "numbers": ({"where": "dose < 10"}, ALL.filter(C("dose") < 10)),
    "dates": ({"where": "day >= 2024-02-01"}, ALL.filter(C("day") >= FEBRUARY)),
    "a whole day": ({"where": "at <= 1 Feb 2024"}, ALL.filter(C("day") <= FEBRUARY)),
    "times": ({"where": "at > 2024-04-01 06:00"}, ALL[366:]),
    "booleans": ({"where": "open = True"}, ALL.filter("open")),
    "and": ({"where": ["split = train", "x > 1"]}, ALL.filter(C("x") > 1, split="train")),
    "first": ({"first": 150}, ALL[:150]),
    "a share": ({"first": "57%"}, ALL[:228]),
    "both": ({"where": "shop != s1", "first": "50%"}, ALL.filter(C("shop") != "s1")[:133]),
}


def saved(frame, form):
    if form == "frame":
        return frame
    getattr(frame, f"write_{form}")(f"t.{form}")
    return f"t.{form}"


@pytest.mark.parametrize("form", ["csv", "parquet", "frame"])
@pytest.mark.parametrize("name", CHOICES)
def test_the_statistics_are_those_of_the_chosen_rows(name, form, sizes):
    sizes(batch_bytes=4096, head_rows=60)
    options, chosen = CHOICES[name]
    stats = normcli.fit(saved(ALL, form), method={"x": "robust"}, **options)
    assert stats.rows == chosen.height
    scaled = stats.apply(ALL, warn=len)
    low, median, high = np.percentile(chosen["x"], [25, 50, 75])
    close(scaled["x"], (ALL["x"] - median) / (high - low))
    close(scaled.select("dose"), StandardScaler().fit(chosen[["dose"]]).transform(ALL[["dose"]]))


@pytest.mark.parametrize("options", [{"where": "split = train"}, {"first": 150}, {"first": "50%"}])
@pytest.mark.parametrize("blocks", ["whole", "tiny"])
def test_nothing_of_the_other_rows_reaches_the_stats_file(options, blocks, request):
    if blocks == "tiny":
        request.getfixturevalue("tiny_blocks")
    train = "".join(f"train,s{n % 3},{n % 2},{1.5 + n * n % 17}\n" for n in range(150))
    files = []
    for others in ["s0,1,2.5", "new,7,-9999", ",,TBD", "s1,0,1e300"]:
        text = "split,shop,flag,x\n" + train + f"test,{others}\n" * 150
        normcli.fit(write("t.csv", text), by="shop", method={"x": "log"}, **options).save("s.json")
        files.append(Path("s.json").read_text())
    assert len(set(files)) == 1


def test_a_fault_in_a_chosen_row_names_its_own_line():
    text = "split,x\n" + "test,oops\ntrain,1.5\n" * 30 + "train,bad\n"
    with pytest.raises(DataError, match="line 62, column 'x': 'bad'"):
        normcli.fit(write("t.csv", text), where="split = train")


def test_a_totals_row_or_a_header_counts_where_it_is_chosen():
    path = write("t.csv", "split,x\ntrain,1.5\ntest,20\ntrain,3\nTotal,24.5\n")
    assert normcli.fit(path, where="split = train").rows == normcli.fit(path, first=2).rows == 2
    with pytest.raises(DataError, match="totals"):
        normcli.fit(path, where="split != test")
    with pytest.raises(DataError, match="header=False"):
        normcli.fit(write("t.csv", "5.1,3.5\n4.9,3\n4.7,3.2\n5,3.6\n"), first=2)


def test_the_column_of_an_equality_is_left_alone_and_folders_count():
    stats = normcli.fit(pl.DataFrame({"fold": [2, 2, 3], "x": [1, 3, 9]}), where="fold = 2")
    assert list(stats.columns) == ["x"]
    for year, cells in {2023: "9\n70", 2024: "1\n3"}.items():
        write(f"lake/year={year}/part.csv", f"x\n{cells}\n")
    assert normcli.fit("lake", where="year > 2023").apply({"x": 3}) == {"x": 1}


def test_gaps_large_numbers_and_narrow_floats():
    frame = pl.DataFrame(
        {
            "key": [2**60, 2**60 + 1, None],
            "rate": pl.Series([0.1, 0.2, None], dtype=pl.Float32),
            "x": [1.5, 2.5, 4.0],
        }
    )
    counts = {f"key = {2**60}": 1, "key < 1e30": 2, "rate <= 0.1": 1, "rate != 0.1": 2}
    for form in ("csv", "parquet"):
        path = saved(frame, form)
        assert {
            where: normcli.fit(path, columns="x", where=where).rows for where in counts
        } == counts


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"where": "split = Training"}, DataError, "no row meets.*'split' has 'train', 'test'"),
        ({"where": "splt = train"}, UsageError, "nearest: split"),
        ({"where": "split is train"}, UsageError, "COLUMN OP VALUE"),
        ({"where": "split <> train"}, UsageError, "COLUMN OP VALUE"),
        ({"where": "split < 5"}, DataError, "line 2: 'train' cannot be compared with a number"),
        ({"where": "x < 1 or x > 2"}, UsageError, "one COLUMN OP VALUE at a time"),
        ({"where": "x < 2kg"}, DataError, "cannot be compared with text"),
        ({"where": "day < 2024-13-45"}, DataError, "cannot be compared with text"),
        ({"where": "day < 01/02/2024"}, UsageError, "day or its month"),
        ({"where": "day < 2024-02-01"}, DataError, "line 2: '01/02/2024' may have its day"),
        ({"first": 0}, UsageError, "first="),
        ({"first": 0.7}, UsageError, "70%"),
        ({"first": "10%"}, DataError, "less than one row"),
    ],
    ids=str,
)
def test_what_cannot_be_meant_is_refused(options, error, words):
    path = write("t.csv", "split,day,x\ntrain,01/02/2024,1.5\ntest,01/03/2024,2.5\n")
    with pytest.raises(error, match=words):
        normcli.fit(path, **options)


@pytest.mark.parametrize(
    "flags", [["--where", "day >= 2024-04-01"], ["--first", "30%"], ["--first", 9]]
)
def test_a_pipe_gives_the_files_results_and_show_names_the_choice(flags):
    path = saved(ALL, "csv")
    run("fit", path, *flags, "-o", "file.json")
    run("fit", *flags, "-o", "pipe.json", "--scaled", "all.csv", stdin=ALL.write_csv())
    assert Path("file.json").read_bytes() == Path("pipe.json").read_bytes()
    assert Path("all.csv").read_bytes() == run("apply", path, "-s", "file.json").stdout
    assert str(flags[1]) in run("show", "file.json").stdout.decode()


def test_recipes_merging_and_the_scaler():
    stats = normcli.fit(ALL, where="split = train", first="50%")
    assert normcli.fit(ALL, recipe=stats).rows == stats.rows
    assert normcli.fit(ALL, recipe=stats, where=[], first="100%").rows == ROWS
    assert normcli.merge(stats, stats, ignore="already-merged").to_recipe() == stats.to_recipe()
    with pytest.raises(DataError, match="different where="):
        normcli.merge(stats, normcli.fit(ALL))
    x = ALL.select("dose", "x")
    close(NormScaler(first=100).fit_transform(x), StandardScaler().fit(x[:100]).transform(x))


@pytest.mark.slow
def test_a_cluster_takes_conditions_but_no_first_rows():
    paths = [write(f"{n}.csv", ALL[n * 200 : n * 200 + 200].write_csv()) for n in range(2)]
    stats = normcli.fit(paths, where="day > 2024-03-01", method="robust", cluster="local")
    alone = normcli.fit(ALL.filter(C("day") > dt.date(2024, 3, 1)), method="robust")
    close(*(one.apply(ALL, warn=len)["x"] for one in (stats, alone)))
    with pytest.raises(UsageError, match="first="):
        normcli.fit(paths, first=10, cluster="local")


def test_scaled_from_python():
    stats = normcli.fit(saved(ALL, "parquet"), first=300, scaled="all.parquet")
    assert pl.read_parquet("all.parquet").equals(stats.apply(ALL))


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        (["--first", 20], 1, "'oops' is not a number"),
        (["--first", 10, "--by", "k", "--na", "oops"], 1, "--ignore unseen"),
        (["--na", "oops", "--strict", "--by", "x", "-c", "y"], 3, "no output file"),
        (["--na", "oops", "-o", "absent/s.json"], 1, "absent"),
        (["--scaled", "s.json"], 2, "--scaled"),
        (["--scaled", "t.csv"], 2, "training data"),
    ],
    ids=str,
)
def test_a_failed_run_leaves_both_earlier_files_whole(flags, code, words):
    rows = "".join(f"{'ab'[n // 10]},{n}.5,{n % 7}\n" for n in range(20))
    path = write("t.csv", f"k,x,y\n{rows}b,oops,1\n")
    earlier = [write(name, "earlier") for name in ("s.json", "all.csv")]
    assert (
        words in run("fit", path, "-o", "s.json", "--scaled", "all.csv", *flags, code=code).stderr
    )
    assert [Path(name).read_text() for name in earlier] == ["earlier"] * 2
