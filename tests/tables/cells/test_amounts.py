"""Money and percentages in the columns that are named."""

import json

import polars as pl
import pytest

import normcli
from normcli import ReadOptions
from tests.helpers import close, codes, run, table, write, zscore


def saved(cells, name="t.csv", separator=","):
    frame = pl.DataFrame({"n": range(len(cells)), "v": cells})
    if name.endswith(".parquet"):
        frame.write_parquet(name)
        return name
    return write(name, frame.write_csv(separator=separator))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$1,200.00", "($300.00)", "-$5", "$(7)", " $ - ", "8"], [1200, -300, -5, -7, 0, 8]),
        (["1,5%", "12%", "-0,25 %"], [1.5, 12, -0.25]),
        (["1.5%", "1.234%", "(2%)"], [1.5, 1.234, -2]),
        (["12 €", "1.200,50 €", "3,- €"], [12, 1200.5, 3]),
        (["1 200,50 €", "1\u202f300,00\u00a0€"], [1200.5, 1300]),
        (["300-", "1,200.50", "5"], [-300, 1200.5, 5]),
        (["CHF 1'200.50", "12 CHF"], [1200.5, 12]),
    ],
)
def test_amounts_are_read_and_that_is_stored(cells, values):
    for path in (saved(cells), saved(cells, "s.csv", ";"), saved(cells, "t.parquet")):
        normcli.fit(path, method={"v": "standard"}).save("s.json")
        stats = normcli.load("s.json")
        for source in (path, pl.DataFrame({"n": 0, "v": cells})):
            close(stats.apply(source)["v"], zscore(values))
        close(stats.inverse(stats.apply(path))["v"], values)


def test_the_warning_says_to_name_the_column_and_that_works():
    path = saved(["$1,200.00", "($300.00)", "$450.00"])
    assert "-c '*' -c v" in run("fit", path).stderr
    stats = write("s.json", run("fit", path, "-c", "*", "-c", "v", "-m", "minmax").stdout)
    close(table(run("apply", path, "-s", stats))["v"], [1, 0, 0.5])
    close(table(run("apply", "-s", stats, stdin='n,v\n1,"$1,200"\n'))["v"], [1])
    run("check", path, "-s", stats)
    assert "is in '€'" in run("apply", "-s", stats, stdin="n,v\n1,€5\n", code=1).stderr


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["$5"] * 200 + ["€6"], "line 202, column 'v': '€6' is in '€'"),
        (["5"] * 100 + ["£5"] * 100 + ["6%"], "line 202, column 'v': '6%' is in '%'"),
        (["$1,200", "$5"], "is in doubt; pass ReadOptions.thousands=','"),
        (["1.200 €", "5 €"], "is in doubt; pass ReadOptions.thousands='.'"),
        (["$5k", "$5"], "an abbreviated number"),
        (["(-5)", "$5"], "is not a number"),
    ],
)
def test_what_is_in_doubt_is_refused(cells, words, tiny_blocks):
    with pytest.raises(normcli.DataError, match=words):
        normcli.fit(saved(cells), columns="v")


def test_another_currency_can_be_blanked(tiny_blocks):
    path, read = saved(["$1", "$3"] * 50 + ["€9"] * 50), ReadOptions(on_invalid="missing")
    scaled = normcli.fit(path, columns="v", read=read).apply(path, read=read, warn=len)["v"]
    assert scaled.to_list() == [-1, 1] * 50 + [None] * 50


def test_merging_keeps_the_unit_and_refuses_two():
    for name, cells in {"a": ["1", "2"], "b": ["$3", "$4"], "c": ["£3", "£4"]}.items():
        normcli.fit(saved(cells), columns="v").save(name)
    assert json.loads(run("merge", "a", "b").stdout)["reading"]["units"] == {"v": "$"}
    assert "convert it to one unit" in run("merge", "b", "c", code=1).stderr


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([">40", "<20", "20-40"] * 9, []),
        ([">50K", "<=50K"] * 9, []),
        (["5k", "10k"] * 9, []),
        (["5k", "1.2M", "13k", "7k"], ["mixed"]),
        (["1", "2", ">40"] * 9, ["mixed"]),
    ],
)
def test_bounds_and_multiples_that_name_classes_get_no_warning(cells, expected):
    assert codes(normcli.fit(saved(cells)), "v") == expected


@pytest.mark.parametrize("kind", ["batch", "rank", "rolling --expanding --min-rows 2"])
def test_norm_reads_them_too(kind):
    command = ["norm", *kind.split(), "-c", "v"]
    plain = run(*command, stdin="v\n1\n-3\n8\n5\n").stdout
    assert run(*command, stdin="v\n$1\n($3)\n$8\n5\n").stdout == plain


def test_a_rolling_state_remembers_the_unit():
    command = ["norm", "rolling", "--expanding", "--time", "t", "--state", "state.json", "-c", "v"]
    run(*command, stdin="t,v\n1,$1\n")
    run(*command, stdin="t,v\n2,4\n")
    assert "is in '€'" in run(*command, stdin="t,v\n3,€1\n", code=1).stderr
