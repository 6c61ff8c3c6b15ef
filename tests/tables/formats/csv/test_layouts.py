"""Synthetic tables, laid out as instruments, portals and R export them."""

import gzip
import re
import shlex
import subprocess

import numpy as np
import polars as pl
import pytest

import normcli
from normcli import ReadOptions
from normcli.errors import as_flags, message_of
from tests.helpers import close, run, table, write, zscore

A, B = np.random.default_rng(0).normal(20, 5, (2, 70)).round(2)


def rows(form):
    return "".join(form.format(n=n, a=a, b=b) + "\n" for n, (a, b) in enumerate(zip(A, B), 1))


PLAIN = "a,b\n" + rows("{a},{b}")
# Each with the flags that it needs. Its last column holds B.
EXPORTS = {
    "aligned": ("   a       b\n" + rows(" {a:7} {b:7} "), "--separator whitespace"),
    "tabs below spaces": ("a    b\n" + rows("{a}\t{b}"), "--separator whitespace"),
    "a space in a heading": (
        "Rain  Max Temp\n" + rows("{a}  {b}"),
        "--separator whitespace --skip-rows 1 --no-header",
    ),
    "aligned, no header": (rows('{a:7}\t"car {n}" {b:7}'), "--separator whitespace --no-header"),
    "aligned, decimal commas": (
        "a   b\n" + rows("{a}   {b}").replace(".", ","),
        "--separator whitespace",
    ),
    "savetxt": ("# a b\n" + rows("{a:.18e} {b:.18e}"), "--separator whitespace"),
    "write.table": ('"a" "b"\n' + rows('"{n}" {a} {b}'), "--separator whitespace"),
    "gene counts": ("a\tb\n" + rows("ENSG{n:05}\t{a}\t{b}"), ""),
    "comments": ('# a "note, with; marks\n' * 400 + PLAIN, ""),
    "preamble": (
        "Site,Hill\nRemark, one, two\n" * 60 + "day,v,w\n" + rows("{n},{a},{b}"),
        "--skip-rows 120",
    ),
    "preamble, no header": (
        "PLACE,Hill,CO,39.8,-104.6\nDESIGN,0\nPERIODS,1\n" + rows("1995,{n},{a},{b}"),
        "--skip-rows 3 --no-header",
    ),
    "logger": (
        '"TOA5","hill","CR1000","12","T1"\n"TIME","a","b"\n"TS","Volts","Deg C"\n"","Min","Avg"\n'
        + rows('"2020-01-01 00:00:{n}",{a},{b}'),
        "--skip-rows 1 --skip-after-header 2",
    ),
    "tickers": (
        "Price,Close,High\nTicker,ABC,ABC\nDate,,\n" + rows("2020-01-{n},{a},{b}"),
        "--skip-after-header 2",
    ),
    "legend": (PLAIN + "\na: height (m)\nb: speed, at 10 m\n\n(c) 2020\n\n", "--skip-footer 6"),
    "fence": (PLAIN + "```\n", "--skip-footer 1"),
    "rule": (PLAIN + "-----", "--skip-footer 1"),
    "note": (PLAIN + "2020 figures are provisional\n", "--skip-footer 1"),
    "note of two fields": (PLAIN + "Measured at noon, by hand\n", "--skip-footer 1"),
}
SAVED = {
    "CRLF and BOM": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "gzip": lambda text: gzip.compress(text.encode()),
}


def read_options(flags):
    given = dict(re.findall(r"--(skip\S+|separator) (\w+)", flags))
    given = {key.replace("-", "_"): int(x) if x.isdigit() else x for key, x in given.items()}
    return ReadOptions(header="--no-header" not in flags, **given)


@pytest.mark.parametrize("kind", EXPORTS)
def test_the_message_names_the_flags_that_give_the_plain_result(kind):
    text, flags = EXPORTS[kind]
    if flags:
        message = run("fit", stdin=text, code=1).stderr
        assert f"pass {flags}" in message and "cut off" not in message
    run("fit", write("t.txt", text), "-o", "s.json", *flags.split())
    run("apply", "-s", "s.json", "-o", "out.parquet", *flags.split(), stdin=text)
    close(pl.read_parquet("out.parquet")[:, -1], zscore(B))


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("kind", EXPORTS)
def test_however_it_is_saved_and_in_several_files(kind, saved):
    text, flags = EXPORTS[kind]
    paths, read = [write(n, SAVED[saved](text)) for n in ("t.txt", "u.txt")], read_options(flags)
    if flags:
        with pytest.raises(normcli.DataError) as refusal:
            normcli.fit(paths)
        assert f"pass {flags}" in as_flags(message_of(refusal.value))
    close(normcli.fit(paths, read=read).apply(paths, read=read)[:, -1], zscore([*B, *B]))


def test_aligned_columns_beside_a_tab_are_not_passed_over_in_silence():
    text = "a  c\tb\n" + rows("{a}  -{a}\t{b}")
    assert "pass --separator whitespace" in run("fit", stdin=text, code=1).stderr


def test_aligned_columns_come_out_with_commas_and_row_names_pass_through():
    text = '"a" "b"\n"Fiat, red"   1  10\n"Audi 80"  3\t30\n'
    scaled = run("norm", "batch", "--eps", 0, "--separator", "whitespace", stdin=text)
    assert scaled.stdout == b',a,b\n"Fiat, red",-1.0,-1.0\nAudi 80,1.0,1.0\n'


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n" + rows("{a},{n},{b}"),
        "a,b\n" + rows("{n},{a},{b}"),
        "name,b\n" + rows("n{n},{a},{b}"),
    ],
    ids=["numbers", "a count", "a heading for the names"],
)
def test_a_heading_that_may_be_lost_is_an_error_with_a_way_out(text):
    message = run("fit", stdin=text, code=1).stderr
    assert "the header has 2 fields and the rows have 3" in message
    command = shlex.split(message.partition("through ")[2])
    mended = subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout
    close(table(run("norm", "batch", "--eps", 0, stdin=mended))["b"], zscore(B))


@pytest.mark.parametrize("end", ["12.", "12.5\n"])
def test_a_file_that_is_cut_off_says_so(end):
    message = run("fit", stdin=PLAIN + end, code=1).stderr
    assert "is the file cut off?" in message and "--skip-footer" not in message


def test_a_footer_flag_does_not_hide_lost_data():
    assert "cut off" in run("fit", "--skip-footer", 3, stdin=PLAIN + "12.", code=1).stderr
    assert "2 rows of data" in run("fit", "--skip-footer", 2, stdin=PLAIN, code=1).stderr
    assert "skipped-data" in run("fit", "--skip-after-header", 1, stdin=PLAIN, code=1).stderr
    path, read = write("t.csv", PLAIN), ReadOptions(skip_footer=2)
    assert normcli.fit(path, read=read, ignore="skipped-data").rows == len(A) - 2


def test_notes_that_are_padded_to_rows_get_a_warning():
    text = "k,a,b\n" + rows("k{n},{a},{b}") + ",,\nSource: our meter,,\n"
    assert "--skip-footer 2" in run("fit", stdin=text).stderr
    assert not run("fit", "--skip-footer", 2, stdin=text).stderr


@pytest.mark.parametrize("command", ["apply", "check"])
def test_a_forgotten_flag_is_recalled(command):
    text, flags = "a  b\ns  m\n" + rows("{a}  {b}"), "--separator whitespace --skip-after-header 1"
    run("fit", write("t.txt", text), "-o", "s.json", *flags.split())
    message = run(command, "t.txt", "-s", "s.json", code=1).stderr
    assert message.endswith(f"The training file was read with {flags}\n")
    assert "--allow-missing" not in message
    run(command, "-s", "s.json", stdin=PLAIN)


def test_the_stats_file_keeps_the_options_in_plain_types():
    read = ReadOptions(skip_rows=np.int64(1), header=None)
    normcli.fit(write("t.csv", PLAIN), read=read).save("s.json")
    assert "[read]\nskip_rows = 1\nheader = false\n" in normcli.load("s.json").to_recipe()


def test_eurostat_flags_and_gaps():
    text = "unit,geo\\time\t2019 \t2020 \nPC,AT\t12.3 p\t: \nPC,BE\t4.3 \t1 be\nPC,CZ\t: c\t3 \n"
    message = run("fit", stdin=text, code=1).stderr
    assert "'12.3 p'" in message and "a flag after it" in message and "--na :" in message
    command = shlex.split(re.search("through (.*) to drop", message)[1])
    mended = subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout
    assert "--na :" in run("fit", stdin=mended, code=1).stderr
    stats = normcli.fit(write("t.tsv", mended), read=ReadOptions(na=[":"]))
    close(stats.apply("t.tsv")[:, 1:], [[1, np.nan], [-1, -1], [np.nan, 1]])
