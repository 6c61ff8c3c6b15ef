"""Files that would give wrong numbers stop with the mend, and their honest look-alikes are read."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest

import normcli
from normcli import DataError, ReadOptions
from normcli.errors import Place
from tests.helpers import close, run, write, zscore

SALES = [112.5, 87.25, 301.0, 45.75, 160.5, 99.0, 210.25]


def table_of(values, last=""):
    return "k,x\n" + "".join(f"k{n},{x}\n" for n, x in enumerate(values)) + last


def refusal(text, **options):
    with pytest.raises(DataError) as raised:
        normcli.fit(write("t.csv", text), **options)
    return raised.value


def fitted_rows(text, **read):
    return normcli.fit(write("t.csv", text), read=ReadOptions(**read)).rows


# Each with the number of its rows of data, and of the lines from its totals row on.
TOTALS = {
    "labelled": (table_of(SALES, "Total,1016.25\n"), 7, 1),
    "two rows": (table_of([1, 2], "Grand total:,3\n"), 2, 1),
    "no label": (table_of([12, 30], ",42\n"), 2, 1),
    "another label": (table_of(SALES, "World,1016.25\n"), 7, 1),
    "numbers alone": ("x,y\n120,31\n85,12\n47,66\n252,109\n", 3, 1),
    "gaps": (table_of(["NA", *SALES, ""], "World,1016.25\n"), 9, 1),
    "rounded total": (table_of(SALES, "World,1016\n"), 7, 1),
    "rounded parts": (table_of([33, 33, 33], "Total,100\n"), 3, 1),
    "losses": (table_of([-x for x in SALES], "Net,-1016.25\n"), 7, 1),
    "beside a mean": ("k,x,y\na,10,1.5\nb,25,2.5\nc,7,3.5\nTotal,42,2.5\n", 3, 1),
    "blank lines around": (table_of(SALES, "\nTotal,1016.25\n,\n\n"), 7, 3),
    "decimal commas": (
        table_of(SALES, "Netto,1_016.25").translate(str.maketrans(",._", ";,.")),
        7,
        1,
    ),
    "long": (table_of(range(1, 3001), f"Site,{3000 * 3001 // 2}\n"), 3000, 1),
    "below years": ("year,x,y\n2019,1,5\n2020,2,6\n2021,4,7\nTotal,7,18\n", 3, 1),
    "below many years": (
        "year,x,y\n" + "".join(f"{1990 + n},1,{n}\n" for n in range(30)) + "Total,30,435\n",
        30,
        1,
    ),
}


@pytest.mark.parametrize("kind", TOTALS)
def test_a_totals_row_stops_and_its_mend_works(kind):
    text, rows, lines = TOTALS[kind]
    assert refusal(text).mend == {"skip_footer": lines}
    assert fitted_rows(text, skip_footer=lines) == rows


@pytest.mark.parametrize(
    "text",
    [
        table_of([1, 2, 3]),
        table_of([10, 20, 30, 60]),
        table_of([19.99, 19.99, 39.98]),
        table_of([1, 1, 1, 1, 1, 5]),
        table_of([0, 0, 500.25, 0, 0, 0, 500.25]),
        table_of([2**n for n in range(12)]),
        table_of([2**n for n in range(60)]),
        table_of([5, -5, 3, -3, 0]),
        table_of(SALES, "Total,120\n"),
        "a,b,c\n1,10,100\n2,20,200\n3,30,300\n",
    ],
)
def test_a_label_alone_or_a_sum_by_chance_is_data(text):
    assert fitted_rows(text) == text.count("\n") - 1


def test_every_verb_stops_at_totals_and_can_be_told_to_go_on():
    stats = write("s.json", run("fit", stdin=table_of(SALES)).stdout)
    path = write("t.csv", TOTALS["labelled"][0])
    output = ["-o", "out"]
    for command in (["fit"], ["apply", "-s", stats], ["norm", "batch"], ["norm", "rank"]):
        message = run(*command, path, *output, "-q", code=1).stderr
        assert "t.csv, line 9" in message and "--skip-footer 1" in message
        assert "--ignore totals" in message and not Path("out").exists()
        run(*command, path, "--ignore", "totals")
    assert "--skip-footer 1" in run("check", path, "-s", stats, code=1).stderr


@pytest.mark.parametrize(
    "text",
    [
        "5.1,3.5\n4.9,3.0\n4.7,3.2\n",
        "5.1,3.5,1.4,0.2,setosa\n4.9,3.0,1.4,0.2,setosa\n6.4,3.2,4.5,1.5,versicolor\n",
        "ann,25,50000\nbo,31,62000\ncy,45,58000\n",
        "2024-01-01,10.5\n2024-01-02,11\n2024-01-03,9\n",
        "2019,?,7.5\n2020,3,8\n2021,4,9\n",
        "17.5\n12\n19.25\n",
        "a;1,5;20\nb;2,5;31\nc;0,5;28\n",
        "0,0,7.5\n1,3,8\n0,4,9\n",
    ],
)
def test_a_header_that_is_data_stops(text):
    error = refusal(text)
    assert (error.mend, error.place) == ({"header": False}, Place("t.csv", 1))
    assert fitted_rows(text, header=False) == text.count("\n")


@pytest.mark.parametrize(
    "text",
    [
        "country,2019\na,1.5\nb,3.5\n",
        "2020,2018,2019\n1500,1700,2600\n2500,1200,900\n",
        "400.5,410.5,420.5\n0.11,0.25,0.31\n0.13,0.21,0.39\n",
        "sample,450,550\na,0.1,0.5\nb,0.3,0.2\n",
        "443,482,561,655,865\n700,300,900,450,610\n520,880,410,950,300\n",
        "0,1,2\n0,1,2\n3,1,0\n1,1,5\n",
        "id,1,2\n1,5,2\n2,3,1\n",
        "place,2020-01-01,2020-01-02\na,1,5\nb,3,7\n",
    ],
)
def test_years_wavelengths_and_positions_are_names(text):
    stats = normcli.fit(write("t.csv", text))
    assert stats.rows == text.count("\n") - 1
    assert "header" not in [finding.code for finding in stats.warnings]


def test_names_that_a_fit_has_accepted_are_names_to_apply():
    path = write("t.csv", "5.1,3.5\n4,3\n6,4\n")
    close(normcli.fit(path, ignore="header").apply(path), [[-1, -1], [1, 1]])
    assert "--no-header" in run("norm", "batch", path, code=1).stderr


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ("fruit,sales\napple,1,200\npear,3,400\n", "1,200"),
        ("fruit,price\napple,1,5\npear,3,25\n", "1,5"),
        ("shop,staff,sales\nS1,4,12,000.50\nS2,7,3,400.00\n", "12,000.50"),
    ],
)
def test_a_number_that_its_comma_splits_makes_no_row_names(text, cells):
    error = refusal(text)
    assert error.place == Place("t.csv", 2) and f"'{cells}' is one number" in str(error)


@pytest.mark.parametrize(
    "text",
    [
        "s1,s2\nBRCA,1,200\nEGFR,3,400\n",
        "mpg,hp\nFiat,32.4,66\nVolvo,21.4,109\n",
        '"n","hp"\n"1",1,200\n"2",3,400\n',
    ],
)
def test_row_names_on_sure_evidence(text):
    scaled = normcli.fit(write("t.csv", text)).apply("t.csv")
    assert scaled.columns[0] == "" and scaled[:, -1].to_list() == [-1, 1]


@pytest.mark.parametrize("header", ["k,x", "country,2019", '"k","x"'])
@pytest.mark.parametrize("rows", [2, 200])
@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_a_header_that_repeats_is_named(header, rows, start, end, tiny_blocks):
    part = start + header + end + f"a,1{end}b,3{end}" * (rows // 2)
    error = refusal(part * 2)
    assert "header is repeated" in str(error) and error.place == Place("t.csv", rows + 2)
    assert not error.mend


@pytest.mark.parametrize(
    "second",
    [
        "\nhour,wind\n6,14\n12,17\n",
        "hour,wind\n6,14\n12,17\n",
        "\nWind\nhour,speed,gust\n" + "6,14,20\n" * 90,
        ",\nsite,2019,2020\na,6,14\n",
    ],
)
@pytest.mark.parametrize("rows", [3, 300])
def test_a_second_table_is_named_and_its_mend_works(second, rows):
    text = "depth,temp\n" + "".join(f"{n},{n % 7}.5\n" for n in range(rows)) + second
    error = refusal(text)
    assert "second table" in str(error) and "na=" not in str(error)
    assert error.mend == {"skip_footer": second.count("\n")}
    assert fitted_rows(text, **error.mend) == rows


@pytest.mark.parametrize("word", ["Pending", "sick"])
@pytest.mark.parametrize("row", [0, 1, 29])
def test_a_word_among_numbers_is_sent_to_na_and_is_never_skipped(word, row):
    cells = [n + 0.5 for n in range(30)]
    cells[row] = word
    error = refusal(table_of(cells))
    assert error.mend == {"na": [word]} and "skip" not in str(error)
    assert fitted_rows(table_of(cells), **error.mend) == 30


@pytest.mark.parametrize(
    ("above", "mend"),
    [
        ("Site,Hill\nname,x\n", {"skip_rows": 1}),
        ("Site,Hill\n\nk,x\n", {"skip_rows": 2}),
        ("k,x\nunit,kg\n", {"skip_after_header": 1}),
    ],
)
def test_a_heading_is_not_sent_to_na(above, mend):
    error = refusal(above + table_of(range(5, 35)).partition("\n")[2])
    assert error.mend == mend and "na=" not in str(error)


@pytest.mark.parametrize("setting", ["Gain {n},{n}.5", "Gain {n} = {n}.5", "ch,{n},{n},on"])
@pytest.mark.parametrize("rows", ["0,10.5\n", "0,10.5\n1,11.5\n"])
def test_a_tiny_table_below_a_long_preamble(setting, rows):
    preamble = "Logger 7\n" + "".join(setting.format(n=n) + "\n" for n in range(80))
    text = f"{preamble}time,temp\n{rows}"
    assert refusal(text).mend == {"skip_rows": 81}
    assert fitted_rows(text, skip_rows=81) == rows.count("\n")


@pytest.mark.parametrize("marker", [".", "-", "\\N", "Unknown", "withheld"])
@pytest.mark.parametrize("mark", ".,")
def test_a_column_that_is_mostly_markers_stops_with_na(marker, mark):
    values = [n + 0.5 if n % 10 == 9 else np.nan for n in range(100)]
    cells = [marker if np.isnan(x) else str(x).replace(".", mark) for x in values]
    text = "n;x\n" + "".join(f"{n % 7};{cell}\n" for n, cell in enumerate(cells))
    assert refusal(text).mend == {"na": [marker]}
    close(normcli.fit("t.csv", read=ReadOptions(na=[marker])).apply("t.csv")["x"], zscore(values))


@pytest.mark.parametrize("encoding", ["big5", "cp1252", "utf-16"])
def test_no_encoding_is_guessed(encoding):
    message = run("fit", stdin="°C,x\n1,1\n3,3\n".encode(encoding), code=1).stderr
    assert message.endswith("--encoding\n")


def test_rows_that_end_in_two_crs(tiny_blocks):
    text, notes = io.StringIO(), ["dry, calm", "wet", 'a 5" pipe'] * 30
    csv.writer(text).writerows([("x", "note"), *zip([1, 3] * 45, notes)])
    path = write("t.csv", text.getvalue().replace("\n", "\r\n"))
    assert normcli.fit(path).apply(path).rows() == list(zip([-1, 1] * 45, notes))


@pytest.mark.parametrize("rows", [0, 1, 20_000])
def test_a_row_of_millions_of_commas_is_refused_with_its_line(rows):
    text = "a,b\n" * bool(rows) + "1,2\n" * rows + "," * 20_000_000 + "\n3,4\n"
    message = run("fit", write("t.csv", text), code=1).stderr
    assert f"line {rows + bool(rows) + 1}: " in message and "50,000 columns" in message


def test_a_column_of_labels_that_are_mostly_digits_can_be_left_out():
    text = "family,x\n" + "".join(f"{n},{n % 9}\n" for n in range(2, 40)) + "136A,4\n"
    assert run("fit", stdin=text, code=1).stderr.endswith("leave the column out with -x family\n")
    run("fit", "-x", "family", stdin=text)


def test_a_long_column_below_settings_and_comments():
    text = "# Made in\n# 1998\nn = 200\nmean = -177.4\n\n# Data\n" + "  -213\n   564\n" * 20
    assert fitted_rows(text, **refusal(text).mend) == 40


@pytest.mark.parametrize(
    ("ending", "lines"),
    [
        ("Total,1016.25\nAverage,145.18\n", 2),
        ("Mean,145.18\nMax,301\nSum,1016.25\n", 3),
        ("World,1016.25\n\nSource: the ledger,\n", 3),
    ],
)
@pytest.mark.parametrize("files", [1, 4])
def test_totals_among_means_and_notes(ending, lines, files):
    paths = [write(f"{n}.csv", table_of(SALES)) for n in range(files)]
    write(paths[-1], table_of(SALES, ending))
    with pytest.raises(DataError, match="totals") as raised:
        normcli.fit(paths)
    assert raised.value.mend == {"skip_footer": lines}
    assert fitted_rows(table_of(SALES, ending), skip_footer=lines) == len(SALES)


def test_a_total_without_a_label_among_averages():
    header = ",".join(["k", *(f"rate{n}" for n in range(12))]).replace("rate6", "units")
    rows = [[f"k{n}", *[n + 1.5] * 6, 10 * n + 7, *[n + 2.5] * 5] for n in range(5)]
    rows.append(["", *[3.5] * 6, 135, *[4.5] * 5])
    text = "\n".join([header, *(",".join(map(str, row)) for row in rows)])
    assert refusal(text).mend == {"skip_footer": 1}


@pytest.mark.parametrize("decimals", [0, 1, 2])
def test_gains_and_losses_that_happen_to_add_up_are_data(decimals):
    changes = np.random.default_rng(decimals).normal(0, 8, 30).round(decimals)
    changes[0] += 11 - changes.sum()
    assert fitted_rows(table_of([*changes.round(decimals), 11])) == 31
    assert refusal(table_of(changes.round(decimals), "Total,11\n")).mend == {"skip_footer": 1}


def test_years_are_names_above_values_of_which_one_is_like_a_year():
    assert fitted_rows("2019,2020\n120,1950\n2010,340\n560,75\n80,910\n") == 4


def test_a_few_measurements_below_very_many_markers():
    rows = ["-,1\n-,2\n"] * 10_000
    rows[7_001] = "1.5,3\n2.5,4\n"
    assert refusal("a,x\n" + "".join(rows)).mend == {"na": ["-"]}


def test_the_lines_of_a_quoted_cell_are_no_preamble():
    assert fitted_rows('a,b\n1,"so \n""so"" \nso"\n3,4\n') == 2


def test_a_columns_own_name_among_its_numbers_is_not_sent_to_na():
    error = refusal("Item,Amount\na,1\nb,2\nc,5\nOther,Amount\nd,4\ne,9\n")
    assert "another table" in str(error) and not error.mend


def test_a_short_row_of_totals_is_not_taken_for_a_cut():
    assert refusal("k,a,b\nx,100,5\ny,235,7\nz,400,9\nTotal,735\n").mend == {"skip_footer": 1}


@pytest.mark.parametrize("others", [["Count"], ["N", "Std. dev.", "Anzahl"]])
@pytest.mark.parametrize("files", [1, 3])
def test_totals_are_found_whatever_follows_them(others, files):
    rows = "name,a\n" + "".join(f"k{n},{n * 1.25}\n" for n in range(30))
    for number in range(files):
        write(f"d/{number}.csv", rows)
    write(f"d/{files - 1}.csv", f"{rows}Total,543.75\n" + "".join(f"{x},30\n" for x in others))
    assert f"--skip-footer {1 + len(others)}" in run("fit", "d", code=1).stderr
