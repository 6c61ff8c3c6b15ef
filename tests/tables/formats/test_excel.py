"""A sheet of a workbook is read as the CSV with its cells would be."""

import zipfile
from datetime import date, datetime, time
from pathlib import Path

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
    assert "(first, second)" in message and "--sheet first" in message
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
    with zipfile.ZipFile(workbook(data=ROWS), "a", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("xl/worksheets/sheet2.xml", bytes(201 << 20))
    assert "200 MB unpacked; save it as CSV" in run("fit", "t.xlsx", code=1).stderr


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
