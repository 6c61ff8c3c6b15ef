"""A sheet of a workbook is read as the CSV with its cells would be."""

import re
import zipfile
from datetime import date, datetime, time, timedelta
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import normcli
from normcli import ReadOptions
from tests.helpers import close, run, write

ROWS = [["k", "x"], ["a", 1.5], ["b", 3.5]]
FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm", time: "hh:mm"}


def workbook(path="t.xlsx", left=0, **sheets):
    Path(path).parent.mkdir(exist_ok=True)
    with xlsxwriter.Workbook(path) as book:
        styles = {kind: book.add_format({"num_format": text}) for kind, text in FORMATS.items()}
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for row, cells in enumerate(rows):
                for column, cell in enumerate(cells, left):
                    if str(cell).startswith("#"):
                        sheet.write_formula(row, column, "=1/0", None, cell)
                    else:
                        sheet.write(row, column, cell, styles.get(type(cell)))
            if name == "hidden":
                sheet.hide()
    return path


def test_cells_keep_their_meaning():
    moment, noon = datetime(2024, 1, 2, 10, 5), time(12, 30)
    rows = [
        ["code", "day", "at", "time", "ok", "note", "x"],
        ["007", date(2024, 1, 2), moment, noon, True, 'a, "b"\nc', 1.25e-20],
        [
            "08",
            date(2024, 1, 3),
            datetime(2024, 1, 3),
            noon,
            False,
            "2024-01-03 00:00:00",
            3.75e-20,
        ],
    ]
    stats = normcli.fit(workbook(data=rows))
    close(stats.summary()["center"] * 1e20, [2.5])
    stats.apply("t.xlsx", "o.csv", precision=1)
    assert Path("o.csv").read_text() == (
        'code,day,at,time,ok,note,x\n007,2024-01-02,2024-01-02 10:05:00,12:30:00,true,"a, ""b""'
        '\nc",-1.0\n08,2024-01-03,2024-01-03 00:00:00,12:30:00,false,2024-01-03 00:00:00,1.0\n'
    )
    assert stats.apply("t.xlsx").row(0)[:3] == ("007", date(2024, 1, 2), moment)


def test_numbers_keep_all_their_digits():
    values = [0.1234567890123456, 1234.567890123456, 1e-300, 1e22]
    stats = normcli.fit(pl.DataFrame({"x": [-1.0, 1.0]}), columns="x", method="maxabs")
    result = stats.apply(workbook(data=[["x"], *([x] for x in values)]), warn=len)
    assert result["x"].to_list() == values


@pytest.mark.parametrize("left", [0, 2])
def test_a_title_and_empty_rows_above_the_header(left):
    workbook(left=left, data=[[], ["Sales, by shop"], [], *ROWS])
    expected = run("fit", stdin="k,x\na,1.5\nb,3.5\n").stdout
    assert run("fit", "t.xlsx").stdout == run("fit", stdin=Path("t.xlsx").read_bytes()).stdout
    assert run("fit", "t.xlsx").stdout == expected


@pytest.mark.parametrize("left", [0, 2])
@pytest.mark.parametrize("error", ["#DIV/0!", "#N/A", "#REF!"])
def test_an_error_cell_is_as_in_a_csv(error, left):
    stats = normcli.fit(workbook(data=ROWS))
    workbook(left=left, data=[[], *ROWS, ["c", error]])
    write("t.csv", f"\nk,x\na,1.5\nb,3.5\nc,{error}\n")

    def outcome(path):
        try:
            return stats.apply(path).rows()
        except normcli.DataError as refusal:
            return str(refusal).replace(path, "FILE")

    assert outcome("t.xlsx") == outcome("t.csv")
    assert stats.apply("t.xlsx", read=ReadOptions(na=[error]))["x"].to_list() == [-1, 1, None]


def test_a_stored_number_is_never_read_by_other_marks():
    stats = normcli.fit(write("t.csv", "k;x\na;1,5\nb;3,5\n"))
    workbook(data=[["k", "x", "note"], ["a", 1.125, "2,5"], ["b", 2.375, "3,5"]])
    assert stats.apply("t.xlsx")["x"].to_list() == [-1.375, -0.125]
    close(normcli.fit("t.xlsx", columns="x").summary()["center"], [1.75])
    for options in ({"decimal_comma": True}, {"separator": ";"}, {"encoding": "latin-1"}):
        with pytest.raises(normcli.UsageError, match=next(iter(options))):
            normcli.fit("t.xlsx", read=ReadOptions(**options))


def test_choosing_a_sheet():
    assert normcli.fit(workbook(empty=[], data=ROWS, hidden=[["y"], [1]])).rows == 2
    workbook(first=ROWS, second=[*ROWS, ["c", 9.5]])
    message = run("fit", "t.xlsx", code=1).stderr
    assert "(first, second)" in message and "--sheet second" in message
    run("fit", "t.xlsx", "--sheet", "second", "-o", "s.json")
    assert normcli.load("s.json").rows == normcli.fit("t.xlsx", recipe="s.json").rows == 3
    assert "nearest: second" in run("fit", "t.xlsx", "--sheet", "secnd", code=2).stderr
    assert "goes with a workbook" in run("fit", "--sheet", "a", stdin="x\n1\n", code=2).stderr
    with pytest.raises(normcli.DataError, match="is empty"):
        normcli.fit(workbook(empty=[]))


def test_a_folder_of_workbooks_and_a_row_of_totals():
    write("d/~$a.xlsx", "lock")
    assert normcli.fit([workbook(f"d/{name}.xlsx", data=ROWS) for name in "ab"]).rows == 4
    assert normcli.fit("d").rows == 4
    workbook(data=[*ROWS, ["c", 7.25], ["Total", 12.25]])
    with pytest.raises(normcli.DataError, match="totals"):
        normcli.fit("t.xlsx")
    assert normcli.fit("t.xlsx", read=ReadOptions(skip_footer=1)).rows == 3


def test_it_is_not_written():
    normcli.fit(workbook(data=ROWS)).save("s.json")
    for output in ("-", "o.xlsx", "t.xlsx"):
        assert "--to" in run("apply", "t.xlsx", "-s", "s.json", "-o", output, code=2).stderr
    assert run("apply", "t.xlsx", "-s", "s.json", "--to", "csv").stdout == b"k,x\na,-1.0\nb,1.0\n"


def test_the_limits():
    for far, is_read in (("", True), ("x", False)):
        with xlsxwriter.Workbook("t.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_column(0, 0, ["x", 1.5, 3.5])
            sheet.write("XFD1048576", far, book.add_format({"bold": True}))
        if is_read:
            assert normcli.fit("t.xlsx").rows == 2
        else:
            assert "up to 20,000,000 cells" in run("fit", "t.xlsx", code=1).stderr


def rewritten(path, part, change):
    with zipfile.ZipFile(path) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        for name, content in parts.items():
            book.writestr(name, change(content) if name.endswith(part) else content)
    return path


def test_the_limits_judge_the_sheet_that_is_read_by_what_it_holds():
    rewritten(workbook(data=ROWS, big=ROWS), "sheet2.xml", lambda xml: xml + b" " * (201 << 20))
    assert "200 MB unpacked; save it as CSV" in run("fit", "t.xlsx", "--sheet=big", code=1).stderr
    assert normcli.fit("t.xlsx", read=ReadOptions(sheet="data")).rows == 2
    far = b'<row r="1048576"><c r="XFD1048576"><v>1</v></c></row></sheetData>'
    rewritten(workbook(data=ROWS), "sheet1.xml", lambda xml: xml.replace(b"</sheetData>", far))
    assert "up to 20,000,000 cells" in run("fit", "t.xlsx", code=1).stderr
    workbook(data=[["k", "x"], *[["long" * 8000, 1.5]] * 7000])
    assert "200 MB of text" in run("fit", "t.xlsx", code=1).stderr


def by_openpyxl(rows, change=lambda sheet: None, epoch=None):
    book = openpyxl.Workbook()
    book.epoch = epoch or book.epoch
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save("t.xlsx")
    return "t.xlsx"


@pytest.mark.parametrize("make", [by_openpyxl, lambda rows: workbook(data=rows)])
def test_a_formula_that_was_never_calculated_stops(make):
    make([*ROWS, ["c", "=B2*10"], ["d", 7.5]])
    assert "x: formula (t.xlsx, row 4: the one in B4" in run("fit", "t.xlsx", code=1).stderr
    rewritten("t.xlsx", "sheet1.xml", lambda xml: re.sub(rb' r="\w+"', b"", xml))
    assert "B4" in run("fit", "t.xlsx", code=1).stderr  # cells need not state their places
    make([["x"], ["=1+1"], ["=2+2"]])
    assert "never calculated" in run("fit", "t.xlsx", code=1).stderr
    make([*ROWS, ["Total", "=SUM(B2:B3)"]])
    assert "--skip-footer 1" in run("fit", "t.xlsx", code=1).stderr
    assert normcli.fit("t.xlsx", read=ReadOptions(skip_footer=1)).rows == 2


def test_a_calculated_zero_is_a_number():
    workbook(data=[*ROWS, ["c", "=B2*0"]])
    rewritten("t.xlsx", "workbook.xml", lambda xml: xml.replace(b' fullCalcOnLoad="1"', b""))
    close(normcli.fit("t.xlsx").summary()["center"], [5 / 3])


@pytest.mark.parametrize("options", [{}, {"skip_footer": 1}, {"keep_empty_rows": True}])
def test_a_declared_row_of_totals_is_no_data(options):
    with xlsxwriter.Workbook("t.xlsx") as book:
        columns = [{"header": "k"}, {"header": "x", "total_function": "average"}]
        table = {"data": ROWS[1:], "total_row": True, "columns": columns}
        book.add_worksheet().add_table("B2:C5", table)
    stats = normcli.fit("t.xlsx", read=ReadOptions(**options))
    assert (stats.rows, stats.warnings) == (2, [])


def test_a_merged_cell_gives_its_value_to_each_of_its_rows():
    index = pd.MultiIndex.from_product([["north", "south"], list("abc")], names=["site", "plot"])
    pd.DataFrame({"y": [1.5, 2, 4, 8, 9, 13]}, index).to_excel("t.xlsx")
    close(normcli.fit("t.xlsx", by="site").group_summary()["center"], [2.5, 10])


def test_durations_and_times_stay_so_in_a_1904_workbook():
    rows = [
        [timedelta(hours=25, minutes=20), time(12, 30), 1.5],
        [-timedelta(hours=3), time(), 3.5],
    ]
    by_openpyxl([["took", "at", "x"], *rows], epoch=datetime(1904, 1, 1))
    normcli.fit("t.xlsx", scaled="o.csv")
    assert (
        Path("o.csv").read_text() == "took,at,x\n25:20:00,12:30:00,-1.0\n-03:00:00,00:00:00,1.0\n"
    )


@pytest.mark.parametrize(("style", "factor"), [("0%", 1), ("#,##0.0%", 1), ('0"%"', 100)])
def test_a_percentage_scales_as_in_a_csv(style, factor):
    def shown_so(sheet):
        for cell in sheet["A"][1:]:
            cell.number_format = style

    by_openpyxl([["p"], [0.07 * factor], [0.29 * factor]], shown_so)
    stats = normcli.fit(write("t.csv", "p\n7%\n29%\n"), columns="p")
    close(stats.apply("t.xlsx")["p"], [-1, 1])


def test_rows_are_counted_as_the_sheet_does_and_a_stray_cell_is_left_out():
    rows = [["note", "x"], *(["two\nlines", n + 0.5] for n in range(99)), ["A\nnote"]]
    by_openpyxl(rows, lambda sheet: [sheet.cell(70, 3, "."), sheet.cell(3, 6, 5)])
    stats = normcli.fit("t.xlsx", read=ReadOptions(skip_footer=1))
    assert stats.rows == 99 and "the first is F3" in stats.warnings[0].message
    assert run("fit", "t.xlsx", "-q", "--skip-footer=1").stderr == ""
    by_openpyxl(rows, lambda sheet: sheet.cell(20, 2, "#SPILL!"))
    assert "line 20" in (message := run("fit", "t.xlsx", code=1).stderr) and "#SPILL!" in message


def test_the_sheet_that_is_suggested_can_be_fitted():
    workbook(about=[["Read me"], ["Version", 2, "of"]] * 9, data=ROWS)
    assert "--sheet data" in run("fit", "t.xlsx", code=1).stderr


def test_damage_is_named():
    for content in (Path(workbook(data=ROWS)).read_bytes()[:-50], b"x\n1\n"):
        with pytest.raises(normcli.DataError, match=r"^t.xlsx: damaged, cut off or not an .xlsx"):
            normcli.fit(write("t.xlsx", content))


def test_a_hint_names_rows_to_skip_and_never_a_separator():
    with pytest.raises(normcli.DataError, match="no numeric column") as caught:
        normcli.fit(workbook(data=[["a;b"], ["1.5;2"], ["2.5;4"]]))
    assert not caught.value.mend
    rows = [[f"shop {n}", n + 0.5, n * 2.5] for n in range(20)]
    workbook(data=[["Source", "us"], ["Year", "last"], [], ["k", "x", "y"], *rows])
    with pytest.raises(normcli.DataError) as caught:
        normcli.fit("t.xlsx")
    assert caught.value.mend == {"skip_rows": 3}
    assert normcli.fit("t.xlsx", read=ReadOptions(skip_rows=3)).rows == 20


def test_a_column_that_is_stored_as_text_keeps_its_one_leading_zero():
    codes = ["007", *map(str, range(5, 500, 9))]
    path = workbook(data=[["code", "x"], *([code, n + 0.5] for n, code in enumerate(codes))])
    assert normcli.fit(path).apply(path)["code"].to_list() == codes
    assert list(normcli.fit(path, columns="code").columns) == ["code"]
