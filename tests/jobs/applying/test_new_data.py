"""New data that would give wrong numbers: a code for "missing", or a column on another scale."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import normcli
from tests.helpers import close, run, write

RANDOM = np.random.default_rng(0)
TRAIN = pl.DataFrame({"t": RANDOM.normal(15, 3, 500), "fare": RANDOM.lognormal(2.5, 1, 500)})
STATS = normcli.fit(TRAIN)
FORMS = {
    "frame": lambda stats, frame, **options: stats.apply(frame, **options),
    "array": lambda stats, frame, **options: stats.apply(frame.to_numpy(), **options),
    "lazy": lambda stats, frame, **options: stats.apply(frame.lazy(), **options).collect(),
    "head": lambda stats, frame, **options: (
        stats.apply(frame.lazy(), **options).head(frame.height).collect()
    ),
}


def with_t(*values):
    return pl.DataFrame({"t": np.array(values, float), "fare": 10.0})


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("code", [-99, -99.9, -9999, -3.4028235e38, 9.96921e36])
def test_a_code_for_missing_stops(form, code):
    given = with_t(14, code, 16, code)
    with pytest.raises(normcli.DataError, match=r"t: sentinel \(the \w+, row 2 holds") as stop:
        FORMS[form](STATS, given)
    blanked = FORMS[form](STATS, given, read=normcli.ReadOptions(**stop.value.mend))
    close(blanked, STATS.apply(with_t(14, np.nan, 16, np.nan)))
    accepted = FORMS[form](STATS, given, ignore="sentinel")
    close(np.asarray(accepted)[1, 0], (code - TRAIN["t"].mean()) / TRAIN["t"].std(0))


@pytest.mark.parametrize("row", [{"t": -999, "fare": 1}, np.array([-999, 1], np.float32)])
def test_a_code_in_one_row_stops(row):
    with pytest.raises(normcli.DataError, match=r"t: sentinel.*ReadOptions\(na=\['-999'\]\)"):
        STATS.apply(row)


def test_the_first_code_is_named_and_the_earlier_output_stays():
    STATS.save("s.json")
    write("in/a.csv", "t,fare\n" + "14,10\n" * 8 + "-9999,10\n" * 3)
    write("in/b.csv", "t,fare\n-9999,10\n")
    write("out.csv", "earlier")
    message = run("apply", "in", "-s", "s.json", "-o", "out.csv", "-q", code=1).stderr
    assert "a.csv, line 10 holds -9999" in message and "--na=-9999" in message
    assert Path("out.csv").read_text() == "earlier"


@pytest.mark.parametrize("form", FORMS)
def test_nines_that_are_data_pass(form):
    losses = normcli.fit(with_t(-95, -40, 30, 80))
    accepted = normcli.fit(with_t(14, 15, 16, -999), ignore="sentinel")
    for stats, values in [
        (losses, [-99]),
        (accepted, [-999, 15]),
        (STATS, [-99, -90, 15]),  # the other new values reach as far
        (STATS, [999]),
    ]:
        assert len(FORMS[form](stats, with_t(*values))) == len(values)
    close(STATS.apply(STATS.inverse(with_t(-99, 0))), with_t(-99, 0))


def test_the_verdict_on_a_code_does_not_depend_on_the_batches(sizes):
    sizes(batch_bytes=64)
    assert STATS.apply(with_t(-99, *[15] * 200, -90)).height == 202
    with pytest.raises(normcli.DataError, match="row 10 holds -999"):
        STATS.apply(with_t(*[15] * 9, *[-999] * 200))


@pytest.mark.parametrize(
    ("kind", "options"),
    [("layer", {}), ("batch", {"batch_size": 50}), ("rolling", {"window": 5}), ("rank", {})],
)
def test_a_code_stops_a_norm(kind, options):
    coded = TRAIN.with_columns(t=TRAIN["t"].clone().scatter(7, -9999))
    with pytest.raises(normcli.DataError, match=r"t: sentinel \(the frame, row 8 holds -9999"):
        normcli.norm(kind, coded, **options)
    assert normcli.norm(kind, coded, ignore="sentinel", warn=len, **options).height == 500


def off_scale(stats, frame, form="frame"):
    findings = []
    FORMS[form](stats, frame, warn=findings.extend)
    return [finding.column for finding in findings if finding.code == "off-scale"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("method", ["standard", "minmax", "robust", "yeo-johnson", "quantile"])
def test_scaled_data_is_warned_of(method, form):
    stats = normcli.fit(TRAIN, method=method)
    assert off_scale(stats, stats.apply(TRAIN), form) == ["t", "fare"]
    assert "t" in off_scale(stats, stats.apply(TRAIN.head(3)), form)


@pytest.mark.parametrize("factor", [1000, 0.001])
def test_another_unit_is_warned_of(factor):
    assert off_scale(STATS, TRAIN.with_columns(pl.col("t") * factor)) == ["t"]


@pytest.mark.parametrize("method", ["standard", "minmax"])
def test_honest_data_is_silent(method):
    random = np.random.default_rng(1)

    def sample(rows):
        return pl.DataFrame(
            {
                "heavy": random.standard_cauchy(rows),
                "wealth": random.pareto(0.8, rows),
                "rare": random.lognormal(6, 2, rows) * (random.random(rows) < 0.02),
                "unit": random.normal(size=rows),
                "share": random.random(rows),
            }
        )

    stats = normcli.fit(sample(400), method=method)
    for rows in [1, 2, *[3] * 40, 10, 100, 20_000]:
        assert off_scale(stats, sample(rows), "array") == []
    years = normcli.fit(pl.DataFrame({"year": range(1990, 2011)}), method=method)
    assert off_scale(years, pl.DataFrame({"year": range(2011, 2030)})) == []


def test_a_file_is_not_scaled_twice_in_place():
    STATS.save("s.json")
    TRAIN.write_csv("t.csv")
    assert run("apply", "t.csv", "-s", "s.json", "-o", "t.csv").stderr == ""
    once = Path("t.csv").read_text()
    assert "off-scale" in run("apply", "t.csv", "-s", "s.json", "-o", "twice.csv").stderr
    message = run("apply", "t.csv", "-s", "s.json", "-o", "./t.csv", "-q", code=1).stderr
    assert "looks scaled already" in message and "--ignore off-scale" in message
    assert Path("t.csv").read_text() == once
    STATS.apply("t.csv", "t.csv", ignore="off-scale")
    assert Path("t.csv").read_text() == Path("twice.csv").read_text()


def test_a_lazy_query_warns_once_and_counts_rows_in_the_whole(sizes):
    sizes(batch_bytes=4096)
    given, findings = with_t(*[15, np.inf] * 2000), []
    STATS.apply(pl.concat([given.lazy()] * 3), warn=findings.extend).collect()
    assert [finding.message[:22] for finding in findings] == ["infinite (6,000 values"]
    with pytest.raises(normcli.DataError, match="row 3001, column 't'"):
        STATS.apply(with_t(*[15] * 3000, 1e300).lazy(), dtype="float32").collect()


FLAGS = pl.DataFrame({"x": [1.0, 2, 3, 4], "sold": [0, 1, 1, 0]})


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("na", "code"), [([], -999), (["-999"], -999), (["9"], 9)])
def test_a_code_in_a_flag_stops(form, na, code):
    stats = normcli.fit(FLAGS, read=normcli.ReadOptions(na=na))
    close(np.asarray(FORMS[form](stats, FLAGS))[:, 1], FLAGS["sold"])
    coded = FLAGS.with_columns(sold=pl.Series([0, 1, code, 0]))
    with pytest.raises(normcli.DataError, match=rf"sold: sentinel \(the \w+, row 3 holds {code},"):
        FORMS[form](stats, coded)
    named = normcli.fit(FLAGS, columns=["*", "sold"], read=normcli.ReadOptions(na=[str(code)]))
    close(np.asarray(FORMS[form](named, coded), float)[:, 1], [-1, 1, np.nan, -1])


def test_an_unscaled_column_gets_its_indicator():
    stats = normcli.fit(write("t.csv", "a,b\n1,5\nNA,6\n3,7\n"), method="none", indicator=True)
    stats.apply("t.csv", "out.csv")
    assert Path("out.csv").read_text() == "a,b,a_missing\n1,5,0\nNA,6,1\n3,7,0\n"
    stats.inverse("out.csv", "back.csv")
    assert Path("back.csv").read_text() == Path("t.csv").read_text()
    assert stats.apply({"a": None, "b": 1}) == {"a": None, "b": 1, "a_missing": 1}
    assert stats.inverse({"a": 2, "b": 1, "a_missing": 0}) == {"a": 2, "b": 1}
    given = pl.DataFrame({"a": [2, None], "b": 1})
    for form in FORMS.values():
        close(form(stats, given), [[2, 1, 0], [np.nan, 1, 1]])
    assert stats.apply(given.lazy()).select("a_missing").collect().rows() == [(0,), (1,)]
    with pytest.raises(normcli.DataError, match="line 2, column 'a': 'one' is not a number"):
        stats.apply(write("t.csv", "a,b\none,5\n"))


@pytest.mark.parametrize("form", FORMS)
def test_values_in_a_column_that_was_only_ever_filled_are_warned_of(form):
    stats, findings = normcli.fit(with_t(np.nan, np.nan), fill=0), []
    close(FORMS[form](stats, with_t(np.nan)), [[0, 0]])
    close(FORMS[form](stats, with_t(5), warn=findings.extend), [[5, 0]])
    assert [(finding.code, finding.column) for finding in findings] == [("empty", "t")]


@pytest.mark.parametrize("method", ["minmax", "maxabs", "standard"])
def test_scaling_in_place_twice_stops_though_the_results_lie_in_the_training_range(method):
    pl.DataFrame({"x": np.random.default_rng(1).normal(0.5, 20, 400)}).write_csv("t.csv")
    stats = normcli.fit("t.csv", method=method)
    stats.apply("t.csv", output="t.csv")
    once = Path("t.csv").read_bytes()
    with pytest.raises(normcli.DataError, match="off-scale"):
        stats.apply("t.csv", output="t.csv")
    assert Path("t.csv").read_bytes() == once
