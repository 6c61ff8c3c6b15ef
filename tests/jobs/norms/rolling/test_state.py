"""`norm rolling --state`: a history in pieces, and runs that fail or meet."""

import json
import os
import shutil
import subprocess
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import normcli
from normcli.limits import SIZES
from tests.helpers import NORMCLI, close, run, table, write
from tests.jobs.norms.rolling.reference import LOOKS, by_pandas, name_of, series

FROZEN = Path(__file__).parent / "frozen"
FLAGS = ["norm", "rolling", "--window", "2", "--by", "k", "--time", "t", "--state", "s.json"]
FIRST = "t,k,x\n2024-01-01,1,1\n2024-01-02,1,3\n2024-01-01,2,5\n"
NEXT = "t,k,x\n2024-01-03,1,4\n"


@pytest.fixture
def state():
    """The bytes of a state after the first piece."""
    run(*FLAGS, stdin=FIRST)
    return Path("s.json").read_bytes()


@pytest.mark.parametrize("look", LOOKS, ids=name_of)
@pytest.mark.parametrize("more", [{}, {"include_current": True, "together": "a,b"}], ids=len)
def test_any_pieces_give_the_bits_of_one_run(look, more):
    frame = series(1, 400).with_columns(pl.col("a") / 100 + 1e9)
    options = {**look, **more, "by": "key", "time": "t", "keep_scale": True, "warn": lambda _: None}
    cuts = [0, 0, 1, 2, *np.sort(np.random.default_rng(1).integers(2, 400, 12)).tolist(), 400]
    pieces = [
        normcli.norm("rolling", frame[start:stop], state="s.json", **options)
        for start, stop in pairwise(cuts)
    ]
    whole = normcli.norm("rolling", frame, state="whole.json", **options)
    assert_frame_equal(pl.concat(pieces), whole, check_exact=True)
    assert Path("s.json").read_text() == Path("whole.json").read_text()


def test_the_state_is_readable_and_nothing_else_is_left(state):
    first, second = json.loads(state)["groups"]
    last = {"time": ["2024-01-02"], "ties": 1}
    assert first == {"key": ["1"], **last, "rows": 2, "values": {"x": [1, 3]}}
    assert second["values"] == {"x": [5]} and os.listdir() == ["s.json"]


def test_the_next_piece_may_be_typed_and_ordered_otherwise(state):
    day = pl.Series(["2024-01-02", "2024-01-03"]).str.to_datetime()
    pl.DataFrame({"X": [7, 4], "k": [2.0, 1.0], "t": day}).write_parquet("next.parquet")
    assert table(run(*FLAGS, "next.parquet", "--to", "csv"))["X"].to_list() == [None, 2]
    assert "already done" in run(*FLAGS, stdin=NEXT, code=1).stderr


@pytest.mark.parametrize("again", [FIRST, f"{NEXT}2024-01-01,2,9\n"])
def test_a_row_that_is_not_later_is_refused(state, again):
    write("out.csv", "earlier")
    error = run(*FLAGS, "-o", "out.csv", stdin=again, code=1).stderr
    assert "no later than" in error and "already done" in error
    assert (Path("s.json").read_bytes(), Path("out.csv").read_text()) == (state, "earlier")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--window 3", "made with --window 2, and this run has --window 3"),
        ("-m minmax", "made with -m standard"),
        ("--include-current", "no --include-current, and this run has --include-current"),
        ("--min-rows 1", "--min-rows 2"),
        ("-c x", "no -c, and this run has -c x"),
        ("--by x", "--by k, and this run has --by k,x"),
    ],
)
def test_other_options_are_refused(state, flags, words):
    assert words in run(*FLAGS, *flags.split(), stdin=NEXT, code=1).stderr
    assert Path("s.json").read_bytes() == state


def test_a_failed_run_leaves_the_state_and_can_be_made_again(state):
    assert (
        "'oops' is not a number" in run(*FLAGS, stdin=f"{NEXT}2024-01-04,1,oops\n", code=1).stderr
    )
    assert "lacks x, whose past" in run(*FLAGS, stdin=NEXT.replace("x", "y"), code=1).stderr
    run(*FLAGS, "--strict", stdin=NEXT.replace(",4", ",inf"), code=3)
    run(*FLAGS, "-o", "/dev/full", stdin=NEXT, code=1)
    assert Path("s.json").read_bytes() == state
    assert run(*FLAGS, stdin=NEXT).stdout.endswith(b",2.0\n")


def test_the_output_is_whole_before_the_state_changes(state, monkeypatch):
    def replace(source, target, replace=os.replace):
        if target.endswith("s.json"):
            raise KeyboardInterrupt
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace)
    with pytest.raises(KeyboardInterrupt):
        normcli.norm(
            "rolling", write("in.csv", NEXT), "out.csv", window=2, by="k", time="t", state="s.json"
        )
    assert Path("s.json").read_bytes() == state
    assert run(*FLAGS, "in.csv").stdout == Path("out.csv").read_bytes()


def test_a_second_run_is_refused_until_the_first_ends_even_by_a_kill(state):
    os.symlink("s.json", "link.json")
    with subprocess.Popen(
        [NORMCLI, *FLAGS], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as first:
        first.stdin.write(NEXT.encode() + b"2024-01-04,1,4\n" * SIZES.head_rows)
        first.stdin.flush()
        assert first.stdout.readline()
        assert "in use by another run" in run(*FLAGS[:-1], "link.json", stdin=NEXT, code=1).stderr
        first.kill()
    assert run(*FLAGS, stdin=NEXT).stdout.endswith(b",2.0\n")


def test_columns_stay_what_their_first_values_made_them():
    flags = "norm", "rolling", "--window", 2, "--time", "t", "--state", "s.json"
    run(*flags, "--na=-1", stdin="t;code;x;late;note\n13/01/24;A;1,5;;\n14/01/24;B;3,5;;\n")
    run(*flags, stdin="t;code;x;late;note\n01/02/24;7;-1;1;see\n02/02/24;8;1,000;3;\n")
    last = run(*flags, stdin="t;code;x;late;note\n03/02/24;9;3;4;5\n").stdout
    assert last.endswith(b"03/02/24;9;;2,0;5\n")
    stored = json.loads(Path("s.json").read_text())
    assert stored["groups"][0]["values"] == {"x": [1, 3], "late": [3, 4]}
    assert (stored["day_first"], stored["text"]) == (True, ["code", "note"])


@pytest.mark.parametrize("form", ["frame", "parquet"])
def test_a_typed_column_without_values_is_still_open(form):
    options = {"window": 2, "time": "t", "state": "s.json", "ignore": "all-missing"}
    first = pl.DataFrame({"t": [1], "x": [1], "late": [None], "note": ["a"]})
    first.write_parquet("in.parquet")
    normcli.norm("rolling", first if form == "frame" else "in.parquet", **options)
    later = pl.DataFrame({"t": [2, 3, 4], "x": [2, 4, 8], "late": [1, 3, 4], "note": [1, 2, 3]})
    assert normcli.norm("rolling", later, **options).row(-1) == (4, 5, 2, 3)


def test_amounts_keep_their_unit_and_plain_columns_take_none():
    flags = "norm", "rolling", "--window=2", "--time=t", "-c*", "-cx", "--state=s.json"
    run(*flags, stdin="t,x,y\n1,$1,1\n2,$3,2\n")
    run(*flags, stdin="t,x,y\n3,,4\n")
    assert "column 'x'" in run(*flags, stdin="t,x,y\n4,€4,1\n", code=1).stderr
    assert "column 'y'" in run(*flags, stdin="t,x,y\n4,$4,1%\n", code=1).stderr
    run(*flags, stdin="t,x,y\n4,$4,1\n")
    assert json.loads(Path("s.json").read_text())["groups"][0]["values"]["x"] == [None, 4]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (b"]\n}", b"", "damaged"),
        (b"normcli-rolling-state", b"other", "not a state file"),
        (b'"version": 1', b'"version": 2', "upgrade normcli"),
        (b"[1.0,3.0]", b"[1.0]", "wrong length"),
        (b"[1.0,3.0]", b'[1.0,"a"]', "damaged"),
        (b'"rows":2', b'"rows":-5', "damaged"),
        (b'"rows":2', b'"rows":1' + b"0" * 30, "damaged"),
        (b'"key":["2"]', b'"key":["1"]', "bad keys"),
        (b'"2024-01-02"', b'"soon"', "s.json, column 't'"),
    ],
)
def test_a_damaged_state_is_refused_and_kept(state, old, new, words):
    write("s.json", damaged := state.replace(old, new))
    assert words in run(*FLAGS, stdin=NEXT, code=1).stderr
    assert Path("s.json").read_bytes() == damaged


@pytest.mark.parametrize(
    ("look", "damage"),
    [
        *(({"expanding": True}, {"count": count}) for count in (-5, 0.5, 1e30)),
        *(({"halflife": 2}, {field: -1}) for field in ("squares", "weight")),
        ({"expanding": True}, {"weight": 7}),
        ({"expanding": True}, {"last": 1e300}),
        ({"expanding": True, "method": "minmax"}, {"low": 99}),
    ],
    ids=str,
)
def test_a_summary_that_no_values_give_is_refused(look, damage):
    options = {**look, "by": "k", "min_rows": 1, "state": "s.json"}
    normcli.norm("rolling", write("in.csv", FIRST), time="t", **options)
    stored = json.loads(Path("s.json").read_text())
    stored["groups"][0]["summaries"]["x"] |= damage
    write("s.json", json.dumps(stored))
    with pytest.raises(normcli.DataError, match=r"s\.json: damaged state file .*'x'"):
        normcli.norm("rolling", write("in.csv", NEXT), **options)


def test_a_float32_time_is_not_accepted_twice():
    frame = pl.DataFrame({"t": pl.Series([0.1, 0.2, 0.3], dtype=pl.Float32), "x": [1, 3, 4]})
    normcli.norm("rolling", frame, window=2, time="t", state="s.json")
    with pytest.raises(normcli.DataError, match="already done"):
        normcli.norm("rolling", frame[2:], window=2, time="t", state="s.json")


@pytest.mark.parametrize("form", ["csv", "parquet", "polars", "pandas", "arrow"])
@pytest.mark.parametrize("sort", [False, True])
def test_overlapping_downloads_give_the_bits_of_one_run(form, sort):
    frame = series(2, 300).with_columns(date=pl.col("t").cast(pl.Date)).drop("t")
    options, pieces = {"window": 20, "by": "key", "keep_scale": True}, []
    for start, stop in [(0, 100), (50, 200), (150, 200), (0, 300)]:
        source = frame[start:stop].reverse() if sort else frame[start:stop]
        if form in ("csv", "parquet"):
            getattr(source, f"write_{form}")(source := f"in.{form}")
        elif form != "polars":
            source = getattr(source, f"to_{form}")()
        new = normcli.norm("rolling", source, state="s.json", skip_done=True, sort=sort, **options)
        pieces.append(pl.DataFrame(new))
    assert [len(piece) for piece in pieces] == [100, 100, 0, 100]
    joined = pl.concat(piece for piece in pieces if len(piece)).cast({"date": pl.Date})
    assert_frame_equal(joined, normcli.norm("rolling", frame, **options), check_exact=True)


def test_the_refusal_of_done_rows_names_the_flag_that_drops_them(state):
    assert "--skip-done" in run(*FLAGS, stdin=FIRST, code=1).stderr
    done = run(*FLAGS, "--skip-done", stdin=FIRST)
    assert (done.stdout, done.stderr, Path("s.json").read_bytes()) == (b"t,k,x\n", "", state)
    done = run(*FLAGS, "--skip-done", stdin=FIRST + "2024-01-03,1,4\n")
    assert done.stdout == b"t,k,x\n2024-01-03,1,2.0\n"


def test_a_flag_stays_one_and_a_code_for_missing_is_judged_by_the_past():
    flags = "norm", "rolling", "--window=5", "--state=s.json"
    run(*flags, stdin="date,x,open\n" + "".join(f"2024010{t},{t},{t % 2}\n" for t in range(1, 9)))
    assert run(*flags, stdin="date,x,open\n20240109,6,1\n").stdout.endswith(b",0.0,1\n")
    assert "binary" in run(*flags, stdin="date,x,open\n20240110,6,2\n", code=1).stderr
    assert "--na" in run(*flags, stdin="date,x,open\n20240110,-9999,1\n", code=1).stderr


def test_a_query_cannot_advance_a_state():
    with pytest.raises(normcli.UsageError, match="state= needs a collected frame"):
        normcli.norm("rolling", series(1).lazy(), window=5, time="t", state="s.json")


@pytest.mark.parametrize(
    "look",
    [{"window": 20}, {"expanding": True, "method": "minmax"}, {"halflife": 0.5}],
    ids=name_of,
)
def test_a_frozen_state_of_version_1_goes_on(look):
    """Each was written from the first 200 rows."""
    frame = pl.read_csv(FROZEN / "series.csv")
    shutil.copy(FROZEN / f"v1-{name_of(look)}.json", "s.json")
    result = normcli.norm("rolling", frame[200:], by="key", time="t", state="s.json", **look)
    close(result["b"], by_pandas(frame, "b", 10, **look)[0][200:], 1e-9)


def test_downloads_that_end_in_the_middle_of_a_second(tiny_blocks):
    rows = [f"{n // 6},{'ab'[n % 2]},{n * n % 17}.5\n" for n in range(60)]
    options = {"window": 4, "by": "k", "time": "t", "warn": len}

    def scaled(start, stop, **more):
        path = write("t.csv", "t,k,x\n" + "".join(rows[start:stop]))
        return normcli.norm("rolling", path, **options, **more)

    cuts = [(0, 14), (3, 15), (10, 17), (12, 17), (0, 45), (40, 60)]
    pieces = [scaled(*cut, state="s.json", skip_done=True) for cut in cuts]
    assert pl.concat(piece["x"] for piece in pieces).equals(scaled(0, 60)["x"])
