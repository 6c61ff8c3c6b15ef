"""A file as people save it gives the clean file's result, or a message with the way out."""

import gzip
from pathlib import Path

import pyarrow as pa
import pytest

import normcli
from normcli import DataError, ReadOptions
from normcli.limits import LONGEST_ROW
from tests.helpers import close, codes, run, write, zscore

CLEAN = "name,x,y\nann,1.5,1200\nbo,2.25,800\ncy,7,3000.5\n"
EXPECTED = zscore([[1.5, 1200], [2.25, 800], [7, 3000.5]])
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
SAME = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS,
    "quoted decimal commas": 'name,x,y\nann,"1,5",1200\nbo,"2,25",800\ncy,7,"3000,5"\n',
    "thousands": CLEAN.replace("1200", '"1,200"').replace("3000.5", '"3,000.5"'),
    "german thousands": SEMICOLONS.replace("1200", "1.200").replace("3000", "3.000"),
    "french thousands": SEMICOLONS.replace("1200", "1\u202f200").replace("3000", "3\u00a0000"),
    "swiss thousands": CLEAN.replace("1200", "1'200").replace("3000", "3'000"),
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr cr lf": CLEAN.replace("\n", "\r\r\n"),
    "dos": CLEAN + "\x1a",
    "dos, no last line end": CLEAN.rstrip() + "\x1a",
    "full width": CLEAN.replace("1.5", "\uff11\uff0e\uff15"),
    "fortran": CLEAN.replace("1200", "1.2D+03").replace("2.25", "0.225d1"),
    "no last line end": CLEAN.rstrip(),
    "padding": CLEAN.replace(",", " , "),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.split()),
    "space before quotes": "".join(
        '"' + line.replace(",", '", "') + '"\n' for line in CLEAN.split()
    ),
    "blank rows": "\n" + CLEAN.replace("\nbo", "\n\n  \nbo") + "\n,,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing in the header": CLEAN.replace("\n", ",\n", 1),
    "trailing in the rows": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "sep line": "sep=;\n" + SEMICOLONS,
    "title": "Monthly export\n\n" + CLEAN,
    "padded title": "Monthly export;;\n;;\n" + SEMICOLONS,
    "comments": "# made by a logger, v2\n# more\n" + CLEAN,
    "other case and order": "Y, X ,NAME\n1200,1.5,ann\n800,2.25,bo\n3000.5,7,cy\n",
    "inch marks": CLEAN.replace("ann", '5" pipe'),
    "gzip": gzip.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
}


def scaled(stats, path, **read):
    frame = stats.apply(path, read=ReadOptions(**read))
    return frame.rename(lambda name: name.strip().lower()).select("x", "y")


@pytest.mark.parametrize("variant", SAME)
@pytest.mark.parametrize("blocks", ["whole", "tiny"])
def test_gives_the_clean_result(variant, blocks, request):
    if blocks == "tiny":
        request.getfixturevalue("tiny_blocks")
    clean, path = write("clean.csv", CLEAN), write("data [1].CSV", SAME[variant])
    close(scaled(normcli.fit(clean), path), EXPECTED)
    close(scaled(normcli.fit(path), clean), EXPECTED)


@pytest.mark.parametrize(
    ("content", "words", "read"),
    [
        (
            CLEAN.replace("name", "°C").encode("cp1252"),
            "line 1.*encoding=",
            {"encoding": "cp1252"},
        ),
        (CLEAN.encode("utf-16"), "encoding=", {"encoding": "utf-16"}),
        (CLEAN.encode("utf-16-le"), "encoding=", {"encoding": "utf-16-le"}),
        ("Source,Bank\n\nUpdated,2020\n\n" + CLEAN, "skip_rows=4", {"skip_rows": 4}),
        ("Source,Bank,,\n" + CLEAN.replace("\n", ",z\n"), "skip_rows=1", {"skip_rows": 1}),
        (CLEAN.replace(",", "~"), "separator=", {"separator": "~"}),
    ],
)
def test_a_refusal_names_the_flag_that_mends_it(content, words, read):
    path = write("t.csv", content)
    with pytest.raises(DataError, match=words):
        normcli.fit(path)
    close(scaled(normcli.fit(path, read=ReadOptions(**read)), path, **read), EXPECTED)


ROWS = "k,x\n" + "a,1\nb,3\n" * 50


@pytest.mark.parametrize("blocks", ["whole", "tiny"])
@pytest.mark.parametrize(
    ("content", "words"),
    [
        (ROWS + "c", "line 102: expected 2 fields, found 1"),
        (ROWS + "c,1,2\n" + ROWS[4:], "line 102: expected 2 fields, found 3"),
        (ROWS + "c,1,\n", "line 102: expected 2"),
        (ROWS + "c,\nd\ne,1,2\n", "line 103: expected 2"),
        (ROWS + '"two\nlines",1\n\nd,oops\n', "line 105, column 'x': 'oops'"),
        (ROWS + '"open,1\nd,2\n', "line 102: a quote"),
        (ROWS + '"open,1\nd,2\n"e",3\n', "line 102: a quote"),
        (ROWS.encode() + b"\xe9,1\n", "line 102.*encoding="),
        ("k,x\nunit,kg\n" + ROWS[4:], "line 2, column 'x': 'kg'"),
        ('k,"x\n1,2\n', "line 1: a quote"),
        ("x,x\n1,2\n", "line 1: duplicate column name: x"),
        ("k,x,\n" + "a,1,\n" * 60 + "b,2,3\n", "line 62"),
        ("", "empty"),
        ("\n\n", "empty"),
        (gzip.compress(ROWS.encode())[:-9], "cut-off archive"),
        (b"BZh91AY&SY....", "bzcat"),
        (b"PK\x03\x04....", "zip archive"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 45 else "",
)
def test_faults_are_named(content, words, blocks, request):
    if blocks == "tiny":
        request.getfixturevalue("tiny_blocks")
    stats, path = normcli.fit(write("good.csv", ROWS)), write("bad.csv", content)
    for attempt in (lambda: normcli.fit(path), lambda: stats.apply(path, "out.csv")):
        with pytest.raises(DataError, match=f"bad.csv.*{words}"):
            attempt()
    assert not Path("out.csv").exists()


def apply(train, test=None, name="out.csv", read=None, fit=None, **options):
    read = ReadOptions(**read or {})
    stats = normcli.fit(write("train.csv", train), read=read, **fit or {})
    stats.apply(write("test.csv", test or train), name, read=read, warn=len, **options)
    return Path(name).read_bytes().decode()


def test_untouched_cells_and_the_dialect_stay():
    rows = ["zip;note;v;x", "00417;NA;1.10;{}", 'x^;"a;""b""\n";;{}', '09;"";1e3;{}']
    text = "\n".join(rows) + "\n"
    assert apply(text.format("1,5", "2,5", "N/A"), fit={"columns": "x"}) == text.format(
        "-1,0", "1,0", ""
    )
    assert apply("k,x\nx^,1\n\ufeffb,3\n") == "k,x\nx^,-1.0\n\ufeffb,1.0\n"
    assert (
        apply('"a ""b""",*,^x$\n1,5,7\n3,6,8\n', fit={"columns": "*"})
        == '"a ""b""",*,^x$\n1,-1.0,7\n3,1.0,8\n'
    )


def test_a_column_of_lists_is_no_sign_of_decimal_commas():
    assert apply('tags,x\n"1,2",1\n"1,2,3",3\n') == 'tags,x\n"1,2",-1.0\n"1,2,3",1.0\n'


def test_missing_markers():
    cells = ["1", "", "NA", " n/a ", "#N/A", "nan", "NULL", "None", "?", "-200.0", "-", "3"]
    text = "k,x\n" + "".join(f"NA,{cell}\n" for cell in cells)
    stats = normcli.fit(write("t.csv", text), read=ReadOptions(na=["-200", "-"]))
    scaled = stats.apply("t.csv")
    assert scaled["x"].to_list() == [-1, *[None] * 10, 1]
    assert set(scaled["k"]) == {"NA"}


@pytest.mark.parametrize("blocks", ["whole", "tiny"])
def test_one_column(blocks, request):
    if blocks == "tiny":
        request.getfixturevalue("tiny_blocks")
    assert apply("x\n1\n" + "\n" * 99 + "3\n\n\n") == "x\n-1.0\n" + '""\n' * 99 + "1.0\n"
    assert apply("x\n1,5\n3,5\n") == "x\n-1,0\n1,0\n"


def test_a_header_alone():
    assert apply(ROWS, "k,x\n") == "k,x\n"
    assert normcli.fit("train.csv").apply("test.csv").shape == (0, 2)
    with pytest.raises(DataError, match="no rows"):
        normcli.fit("test.csv")


def test_no_header():
    assert apply("1.5,a\n3.5,b\n", read={"header": False}) == "-1.0,a\n1.0,b\n"


def test_a_zero_width_space_stays_at_the_start_of_any_batch(tiny_blocks):
    assert apply("k,x\n" + "\ufeffa,1\n\ufeffb,3\n" * 50).count("\ufeff") == 100


def test_a_first_name_that_starts_like_another_format():
    assert apply("ARROW1,x\n1,1\n3,3\n") == "ARROW1,x\n-1.0,-1.0\n1.0,1.0\n"


def test_a_typographic_minus_beside_a_decimal_comma():
    assert apply("k;x\na;\u22121,5\nb;\u22123,5\n") == "k;x\na;1,0\nb;-1,0\n"


def test_a_doubtful_comma_is_never_guessed_and_the_answer_is_remembered():
    path = write("t.csv", 'k,x\na,"1,200"\nb,800\n')
    with pytest.raises(DataError, match=r"line 2.*thousands=','.*decimal_comma=True"):
        normcli.fit(path)
    assert normcli.fit(path, read=ReadOptions(thousands=",")).apply(path)["x"].to_list() == [1, -1]
    close(normcli.fit(path, read=ReadOptions(decimal_comma=True)).apply(path)["x"], [-1, 1])
    with pytest.raises(DataError, match=r"line 32.*'1\.25'"):
        normcli.fit(write("t.csv", "k;x\n" + "a;1,5\n" * 30 + "b;1.25\n"))


@pytest.mark.parametrize("style", ["{}%", "${}", "{} kg", "({})", "{} 000", "EUR {}"])
def test_dressed_numbers_are_not_passed_over_in_silence(style):
    text = "x,y\n" + "".join(f"{n / 7},{style.format(n + 1)}\n" for n in range(10))
    [finding] = normcli.fit(write("t.csv", text)).warnings
    assert (finding.code, finding.column) == ("mixed", "y")
    assert f"line 2 holds '{style.format(1)}'" in finding.message


def test_text_codes_and_dates_are_left_in_silence():
    text = "x,zip,day,dotted,flag,ip,seat\n" + "".join(
        f"{n / 7},0{n}41,2024-01-0{n},0{n}.01.2024,true,10.0.0.{n},{n}A\n" for n in range(1, 9)
    )
    stats = normcli.fit(write("t.csv", text))
    assert (list(stats.columns), stats.warnings) == (["x"], [])


def test_values_that_start_late(sizes):
    sizes(head_rows=100)
    early, late = "1,,,,pending\n" * 300, "2,{0},word,0{0},{0}\n"
    path = write(
        "t.csv", "a,depth,text,code,turns\n" + early + "".join(map(late.format, range(1, 999)))
    )
    with pytest.raises(DataError, match=r"turns: mixed .*'pending'"):
        normcli.fit(path)
    stats = normcli.fit(path, ignore="mixed")
    assert list(stats.columns) == ["a", "depth"]
    assert codes(stats, "turns") == ["mixed"]
    with open(path, "a") as file:
        file.write("3,oops,,,\n")
    with pytest.raises(DataError, match="line 1300, column 'depth'"):
        normcli.fit(path)


def test_invalid_cells_can_be_blanked_and_counted():
    path, read = write("t.csv", ROWS + "c,oops\nd,1e\n"), ReadOptions(on_invalid="missing")
    stats, seen = normcli.fit(path, read=read), []
    assert "2 cells blanked" in stats.warnings[0].message
    assert stats.apply(path, read=read, warn=seen.extend)["x"].tail(3).to_list() == [1, None, None]
    assert "t.csv, line 102" in str(seen[0])


def test_limits():
    wide = [",".join(f"{prefix}{n}" for n in range(10_000)) for prefix in ("c", "1", "2")]
    assert apply("\n".join(wide)).splitlines()[2] == ",".join(["1.0"] * 10_000)
    with pytest.raises(DataError, match="50,000 columns"):
        normcli.fit(write("t.csv", ",".join(map(str, range(50_001)))))
    for content in ("x" * (3 * LONGEST_ROW), ROWS + '"' + "a,1\n" * (LONGEST_ROW // 2)):
        with pytest.raises(DataError, match="over the limit"):
            normcli.fit(write("t.csv", content))


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("separator", [",", "\t"])
def test_our_own_rows_of_gaps_come_back(header, separator, tiny_blocks):
    rows = ["k,a,b"] * header + [",NA,NA", '"\n,,\n",1,10', ",NA,NA", "z,3,30", ",NA,NA"]
    read = ReadOptions(header=header)
    stats = normcli.fit(write("t.csv", "\n".join(rows).replace(",", separator)), read=read)
    back = stats.inverse(stats.apply("t.csv", "scaled.csv", read=read), read=read)
    gap = (None, None, None)
    assert back.rows() == [gap, (f"\n{separator * 2}\n", 1, 10), gap, ("z", 3, 30), gap]


@pytest.mark.parametrize("blocks", ["whole", "tiny"])
def test_rows_of_bare_separators_inside_a_file_are_reported_or_kept(blocks, request):
    if blocks == "tiny":
        request.getfixturevalue("tiny_blocks")
    path = write("t.csv", ROWS + ",\n" * 30 + "\na,1\nb,3\n" + ",\n" * 40)
    stats = normcli.fit(path)
    with pytest.warns(normcli.NormWarning, match="30 rows.*line 102.*--keep-empty-rows"):
        assert stats.apply(path).height == stats.rows == 102
    assert codes(stats, None) == ["empty-rows"]
    kept = run("apply", path, "-s", "-", "--keep-empty-rows", stdin=run("fit", path).stdout)
    assert (kept.stdout.count(b"\n"), kept.stderr) == (173, "")


@pytest.mark.parametrize(
    ("cells", "scaled"),
    [
        (["71.5", "72.5"] * 200 + ["072"], True),
        (["171", "172"] * 200 + ["072"], True),
        (["71", "172"] * 200 + ["072", "085"], True),
        (["71.5", "80", "072"], True),
        (["94107", "10001"] * 200 + ["02134", "01002"], False),
        (["0171234", "44171234", "555"] * 50, False),
        (["007", "120"], False),
    ],
)
def test_codes_are_padded_as_a_rule(cells, scaled):
    path = write("t.csv", "x,w\n" + "".join(f"1,{cell}\n" for cell in cells))
    assert ("w" in normcli.fit(path).columns) == scaled


@pytest.mark.parametrize("header", [",a", '"","a"'])
def test_an_unnamed_first_column_stays_as_it_is(header):
    text = header + "\n0,1\n1,3\n"
    for options in ({}, {"columns": "*"}, {"exclude": "column_0"}, {"exclude": ""}):
        assert apply(text, fit=options) == ",a\n0,-1.0\n1,1.0\n"
    assert apply(text, fit={"columns": ""}) == ",a\n-1.0,1\n1.0,3\n"
    stats = normcli.fit("train.csv", columns="")
    assert stats.inverse(write("old.csv", "column_0,a\n1.0,3\n")).row(0) == (1, 3)
    assert stats.apply("train.csv").columns == ["", "a"]
