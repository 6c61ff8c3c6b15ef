import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import normcli
from tests.helpers import close, run, table, write, zscore


def frame(*values):
    return pl.DataFrame({"x": np.array(values, float)})


@pytest.mark.parametrize(("method", "value"), [("box-cox", "0"), ("log", "-1"), ("log", "-inf")])
def test_a_value_outside_the_domain_is_an_invalid_cell(method, value):
    stats, path = normcli.fit(frame(1, 2, 9), method=method), write("t.csv", f"x\n4\n{value}\n5\n")
    for attempt in (lambda: stats.apply(path), lambda: normcli.fit(path, method=method)):
        with pytest.raises(normcli.DataError, match=f"t.csv, line 3, column 'x'.*{method}"):
            attempt()
    with pytest.warns(normcli.NormWarning, match="1 cell blanked"):
        blanked = stats.apply(path, read=normcli.ReadOptions(on_invalid="missing"))
    assert blanked["x"].is_null().to_list() == [False, True, False]


@pytest.mark.parametrize(
    ("options", "value"),
    [
        ({"method": "yeo-johnson"}, 3),
        ({"method": "quantile"}, 1.1),
        ({"squash": "tanh"}, 1.0000001),
        ({"squash": "sigmoid"}, -0.1),
    ],
)
def test_no_inverse_exists(options, value):
    with pytest.raises(normcli.DataError, match=r"row 2, column 'x'.*no inverse"):
        normcli.fit(frame(1, 2, 3, 5, 900), **options).inverse(frame(0.1, value))


@pytest.mark.parametrize(
    "options", [{"clip": True}, {"squash": "hard-sigmoid"}, {"method": "quantile-normal"}]
)
def test_an_inverse_says_what_was_lost(options):
    stats = normcli.fit(frame(1, 2, 3, 5), **options)
    close(stats.inverse(stats.apply(frame(2.5))), frame(2.5), 1e-9)
    with pytest.warns(normcli.NormWarning, match=r"x: lossy \(1 value"):
        stats.inverse(stats.apply(frame(2.5, 1000)))


def test_infinities_pass_through_with_a_warning_and_overflow_does_not():
    stats = normcli.fit(frame(0, 0.5), method="minmax", range=(-1, 1))
    with pytest.warns(normcli.NormWarning, match=r"infinite \(2 values"):
        assert stats.apply(frame(np.inf, -np.inf, 0))["x"].to_list() == [np.inf, -np.inf, -1]
    for value, dtype in [(1e308, None), (1e300, "float32")]:
        with pytest.raises(normcli.DataError, match="too large"):
            stats.apply(frame(0, value), dtype=dtype)


def test_values_in_a_column_that_was_empty_are_warned_of():
    stats = normcli.fit(write("t.csv", "a,b\n1,\n3,\n"))
    with pytest.warns(normcli.NormWarning, match=r"b: empty.*unscaled"):
        assert stats.apply(write("t.csv", "a,b\n2,5\n")).row(0) == (0, "5")


def test_absent_columns_and_the_inverse_of_a_target_alone():
    run("fit", "-o", "s.json", "-m", "target=log", stdin="x,target\n1,5\n3,7\n")
    assert (
        "fit with --target target, or pass --allow-missing"
        in run("apply", "-s", "s.json", stdin="x\n3\n", code=1).stderr
    )
    done = run("apply", "-s", "s.json", "--inverse", "--allow-missing", stdin="target\n-1\n1\n")
    close(table(done)["target"], [5, 7])
    assert done.stderr == ""
    run("apply", "-s", "s.json", "--allow-missing", stdin="other\n1\n", code=1)


def test_dtype_and_precision():
    stats = normcli.fit(frame(0, 3), method="maxabs")
    stats.save("s.json")
    assert (
        run("apply", "-s", "s.json", "--precision", "3", stdin="x,y\n1,0.12345\n").stdout
        == b"x,y\n0.333,0.12345\n"
    )
    assert (
        run("apply", "-s", "s.json", "--dtype", "float32", stdin="x\n1\n").stdout
        == b"x\n0.33333334\n"
    )
    assert stats.apply(frame(1), precision=2)["x"].to_list() == [0.33]
    assert stats.apply(frame(1).cast(pl.Float32), dtype="float64")["x"].to_list() == [1 / 3]


def test_a_marker_is_not_looked_for_among_scaled_values():
    stats = normcli.fit(frame(1, -1, 3), read=normcli.ReadOptions(na=["-1"]))
    assert stats.inverse(stats.apply(frame(1, -1, 3)))["x"].to_list() == [1, None, 3]


def test_csv_needs_no_pyarrow():
    normcli.fit(frame(1, 3)).save("s.json")
    write("t.csv", "x,k\n1,a\n,b\n")
    script = "import normcli, sys; normcli.load('s.json').apply('t.csv', '-'); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.startswith("x,k\n-1.0,a\n,b\n") and "pyarrow" not in done.stdout.split()


def test_a_value_gets_the_same_bits_among_many_columns_as_alone():
    wide = pl.DataFrame(np.random.default_rng(0).lognormal(size=(500, 300)))
    methods = ["standard", "yeo-johnson", "quantile-normal"] * 100
    stats = normcli.fit(wide, method=dict(zip(wide.columns, methods)))
    scaled = stats.apply(wide)
    for name in wide.columns[::37]:
        assert stats.apply(wide[7].select(name), allow_missing=True).item() == scaled[name][7]
    close(scaled[:, ::3], zscore(wide[:, ::3]))
    assert normcli.fit(frame(0, 49), method="maxabs").apply(frame(49, 49))["x"].to_list() == [1, 1]


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_many_small_files_keep_their_order_and_their_names_in_errors(form):
    def save(number, values):
        part = frame(*values).with_columns(k=pl.lit(f"file{number}"))
        getattr(part, f"write_{form}")(write(f"in/{number:03d}.{form}", ""))
        return part

    sizes = [*[2] * 70, 0, 20_000, 1, 3]
    whole = pl.concat(save(number, np.arange(size) + number) for number, size in enumerate(sizes))
    stats = normcli.fit(whole, method="log")
    result = stats.apply("in")
    close(result["x"], zscore(np.log1p(whole["x"].to_numpy())))
    assert result["k"].equals(whole["k"])
    save(66, [1, -5])
    with pytest.raises(normcli.DataError, match=rf"066.{form}, (line 3|row 2), column 'x': '-5"):
        stats.apply("in")


def test_filling_is_a_scaler_followed_by_an_imputer():
    train = frame(1, 2, 9, np.nan)
    pipeline = make_pipeline(StandardScaler(), SimpleImputer(strategy="median"))
    close(normcli.fit(train, fill="median").apply(train), pipeline.fit_transform(train.to_numpy()))
