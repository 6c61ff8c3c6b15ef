"""Recipes: a refit makes the same choices."""

import json
import tomllib
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import normcli
from tests.helpers import codes, positive_frame, run, write

ODD = 'a "b",*\\\x1b.é'
TRAIN = positive_frame().with_columns(
    id=pl.int_range(pl.len()),
    shop=pl.format("s{}", pl.int_range(pl.len()) % 2),
    note=pl.lit("text"),
    **{ODD: pl.col("counts") - 3},
)


def saved(stats):
    stats.save("saved.json")
    return json.loads(Path("saved.json").read_text())


@pytest.mark.parametrize(
    "flags",
    [
        "-x id --by shop --ddof 1 --eps 1e-5 --na=-2 --target skewed --clip --squash tanh",
        "-c bell,counts -m minmax --range=-1,1 --gamma 2 --beta counts=0.5 --fill bell=3",
        "-m robust -m id=none --quantile-range 10,90 --fill mean --indicator --winsorize 1,99",
        "-m none -m skewed=quantile --knots 20 --clip --fill median --fill counts=none",
        "--together bell,counts --winsorize 2,98 --winsorize id=none --squash soft-clip",
    ],
)
def test_both_forms_give_the_bytes_that_the_flags_did(flags):
    train = write("train.csv", TRAIN.write_csv())
    first = run("fit", train, *flags.split())
    write("r.toml", run("show", write("s.json", first.stdout), "--recipe").stdout)
    for recipe in ("r.toml", "s.json"):
        again = run("fit", train, "--recipe", recipe)
        assert (again.stdout, again.stderr) == (first.stdout, first.stderr)


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (
            "Café\n t  v\n s  m\n 1  2\n 3  x\n 4  8\nEnd\n".encode("cp1252"),
            "--separator whitespace --skip-rows 1 --skip-after-header 1 --skip-footer 1 "
            "--encoding cp1252 --on-invalid missing -c t,v",
        ),
        ("1.200\t1,500\n\t\n2.000\t3\n", "--from tsv --no-header --thousands . --keep-empty-rows"),
        ("a\tb\n1,500\t2\n3\t-9\n4\t5\n", "--separator \\t --decimal-comma --na=-9"),
        ('k,cost,n\na,"$1,200.00",1\nb,($3.00),2\n', "-m cost=minmax"),
    ],
)
def test_it_reads_the_input_as_the_flags_did(text, flags):
    first = run("fit", *flags.split(), stdin=text)
    write("r.toml", run("show", write("s.json", first.stdout), "--recipe").stdout)
    for recipe in ("r.toml", "s.json"):
        assert run("fit", "--recipe", recipe, stdin=text).stdout == first.stdout


def test_a_footer_of_no_lines_beside_it_wins():
    earlier = normcli.fit(write("t.csv", "x\n1\n2\nEnd\n"), read=normcli.ReadOptions(skip_footer=1))
    whole = normcli.ReadOptions(skip_footer=0)
    again = normcli.fit(write("t.csv", "x\n1\n2\n3\n"), recipe=earlier, read=whole)
    assert saved(again)["rows"] == 3


def test_a_flag_beside_it_wins_even_with_its_default_value():
    lenient = ["-c", "é", "--encoding", "cp1252", "--on-invalid", "missing"]
    write("s.json", run("fit", *lenient, stdin="é\n1\n2\nx\n".encode("cp1252")).stdout)
    refit, text = ["fit", "--recipe", "s.json", "--encoding", "utf-8"], "é\n1\n3\nx\n"
    assert json.loads(run(*refit, stdin=text).stdout)["columns"]["é"]["summary"]["mean"] == 2
    assert "line 4" in run(*refit, "--on-invalid", "error", stdin=text, code=1).stderr


def test_it_holds_the_resolved_methods_and_nothing_learned():
    stats = normcli.fit(TRAIN, method="auto", fill="mean")
    text = stats.to_recipe()
    assert tomllib.loads(text)["columns"] == stats.columns and "\x1b" not in text
    later = TRAIN.with_columns(skewed=pl.col("skewed").log())
    again = normcli.fit(later, recipe=stats)
    assert again.columns["skewed"] == "root" and again.to_recipe() == text


@pytest.mark.parametrize(
    ("beside", "alone"),
    [
        ({"method": "minmax"}, {"method": "minmax"}),
        ({"method": {"sk*": "asinh"}}, {"method": {None: "robust", "skewed": "asinh"}}),
        ({"fill": 0, "ddof": 0, "clip": False}, {"fill": 0, "ddof": 0, "clip": False}),
        ({"exclude": "bell"}, {"exclude": ["id", "bell"], "fill": None}),
        ({"by": "shop"}, {"by": "shop"}),
    ],
)
def test_options_beside_it_win(beside, alone):
    method = {None: "robust", "skewed": "log"}
    options = {"method": method, "fill": {"bell": "mean"}, "ddof": 1, "clip": True, "exclude": "id"}
    earlier = normcli.fit(TRAIN, **options)
    expected = normcli.fit(TRAIN, **options | alone)
    assert saved(normcli.fit(TRAIN, recipe=earlier, **beside)) == saved(expected)


def test_columns_can_be_chosen_beside_it():
    earlier = normcli.fit(TRAIN, columns="bell,skewed", method="log")
    assert normcli.fit(TRAIN, recipe=earlier, columns="bell,id").columns == {
        "bell": "log",
        "id": "standard",
    }
    assert len(normcli.fit(TRAIN, recipe=earlier, method={"id": "l2"}).columns) == 3


def test_a_new_numeric_column_is_left_alone_and_named(tiny_blocks):
    earlier = normcli.fit(TRAIN, exclude="id")
    late = pl.when(pl.int_range(pl.len()) > 100).then(1.5)
    later = TRAIN.drop("id").with_columns(new=pl.col("counts"), late=late, words=pl.lit("a"))
    stats = normcli.fit(write("later.csv", later.write_csv()), recipe=earlier)
    assert stats.columns == earlier.columns
    assert [codes(stats, n) for n in ("new", "late", "words")] == [*[["unknown-column"]] * 2, []]
    assert stats.apply(later)["new"].equals(later["new"])


def test_a_column_that_is_gone_or_no_longer_numeric_is_an_error():
    earlier = normcli.fit(TRAIN)
    with pytest.raises(normcli.UsageError, match="recipe: no column matches 'bell'"):
        normcli.fit(TRAIN.drop("bell"), recipe=earlier)
    with pytest.raises(normcli.DataError, match="'bell': 'high' is not a number"):
        normcli.fit(TRAIN.with_columns(bell=pl.lit("high")), recipe=earlier)


def test_a_released_stats_file_is_a_recipe():
    frozen = Path(__file__).parents[1] / "scaling/stats/frozen"
    earlier = normcli.load(frozen / "v1-methods.json")
    assert normcli.fit(frozen / "input.csv", recipe=earlier).columns == earlier.columns


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        ('winsorise = [1, 99]\n[columns]\nx = "log"', 2, "'winsorise' is not a key; nearest: wins"),
        ("[columns]\nx = { fil = 0 }", 2, "'fil' is not a key for the column 'x'; nearest: fill"),
        ('[read]\nskiprows = 1\n[columns]\nx = "log"', 2, "nearest: skip_rows"),
        ('[columns]\nx = "logg"', 2, "'logg' is not one of"),
        ('[columns]\nx = { fill = "mode" }', 2, "not 'mode'"),
        ('ddof = 2\n[columns]\nx = "log"', 2, "is 0 (population) or 1"),
        ('by = 3\n[columns]\nx = "log"', 2, "takes names of columns, not '3'"),
        ("ddof = 1", 2, "names no column"),
        ("[columns\n", 1, "line 1"),
    ],
)
def test_a_wrong_recipe(text, code, words):
    done = run("fit", "--recipe", write("r.toml", text), stdin="x\n1\n2\n", code=code)
    assert "r.toml: " in done.stderr and words in done.stderr


def test_a_recipe_as_windows_saves_it_and_never_overwritten():
    write("r.toml", '\ufeff[columns]\r\nx = "minmax"\r\n')
    assert b'"minmax"' in run("fit", "--recipe", "r.toml", stdin="x\n1\n2\n").stdout
    run("fit", "--recipe", "r.toml", "-o", "r.toml", stdin="x\n1\n2\n", code=2)


def test_a_released_recipe_gives_the_numbers_that_it_gave():
    frozen = Path(__file__).parents[1] / "scaling/stats/frozen"
    stats = normcli.fit(frozen / "input-gaps.csv", recipe=frozen / "released-recipe.toml")
    scaled = stats.apply(frozen / "input-gaps.csv")
    assert_frame_equal(scaled, pl.read_csv(frozen / "released-recipe.csv"), check_dtypes=False)
