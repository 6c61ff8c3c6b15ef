"""The numbers of `norm rolling`, against pandas and against exact fractions."""

import math
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import normcli
from tests.helpers import close
from tests.jobs.norms.rolling.reference import LOOKS, by_pandas, name_of, series

every_look = pytest.mark.parametrize("look", LOOKS, ids=name_of)


def rolling(frame, **options):
    keys = {"by": "key", "time": "t"} if "key" in frame.columns else {}
    return normcli.norm("rolling", frame, **{**keys, "warn": lambda _: None, **options})


@every_look
@pytest.mark.parametrize("include_current", [False, True])
@pytest.mark.parametrize(("rows", "groups", "gaps"), [(600, 5, 0.15), (400, 1, 0)])
def test_against_pandas(look, include_current, rows, groups, gaps):
    frame = series(1, rows, groups, gaps)
    options = {
        **look,
        "include_current": include_current,
        "min_rows": min(3, look.get("window", 3)),
    }
    result = rolling(frame, keep_scale=True, **options)
    assert result.columns == [*frame.columns, "a_center", "a_scale", "b_center", "b_scale"]
    assert result["t", "key"].equals(frame["t", "key"])
    for column in "ab":
        for suffix, expected in zip(["", "_center", "_scale"], by_pandas(frame, column, **options)):
            close(result[column + suffix], expected, 1e-9)


@pytest.mark.parametrize(
    "look", [{"window": 40}, {"expanding": True}, {"halflife": 3}], ids=name_of
)
def test_many_groups_side_by_side(look):
    random = np.random.default_rng(2)
    frame = series(2, 30_000).with_columns(key=pl.Series(random.integers(0, 300, 30_000)))
    result = rolling(frame, min_rows=2, **look)
    for column in "ab":
        close(result[column], by_pandas(frame, column, 2, **look)[0], 1e-8)


@every_look
def test_a_row_gets_the_same_bits_wherever_batches_end(look, sizes):
    frame = series(3)
    whole = rolling(frame, keep_scale=True, **look)
    for size in (230, 1700):
        sizes(batch_bytes=size)
        assert_frame_equal(rolling(frame, keep_scale=True, **look), whole, check_exact=True)


@every_look
def test_a_later_row_changes_no_earlier_result(look):
    frame, random = series(4, 300), np.random.default_rng(4)
    whole = rolling(frame, keep_scale=True, **look)
    for row in random.integers(1, 300, 6).tolist():
        changed = frame.clone()
        changed[row, "a"], changed[row, "b"] = random.choice([1e12, np.nan, np.inf], 2).tolist()
        result = rolling(changed, keep_scale=True, **look)
        assert result[:row].equals(whole[:row])
        assert result[row, 4:].equals(whole[row, 4:])  # nor its own centre and scale
        assert rolling(frame[:row], keep_scale=True, **look).equals(whole[:row])


def exactly(values, row, weights):
    past = [(Fraction(w), Fraction(x)) for w, x in zip(weights, values[:row][::-1])]
    total = sum(w for w, _ in past)
    mean = sum(w * x for w, x in past) / total
    variance = sum(w * (x - mean) ** 2 for w, x in past) / total
    return float(Fraction(values[row]) - mean) / math.sqrt(variance)


@pytest.mark.parametrize(
    ("look", "weights"),
    [
        ({"window": 20}, [1] * 20),
        ({"window": 100}, [1] * 100),
        ({"expanding": True}, [1] * 400),
        ({"halflife": 1}, [0.5**age for age in range(400)]),
    ],
)
@pytest.mark.parametrize("spike", [None, 0, 99, 100])
def test_cents_near_a_billion_and_a_spike(look, weights, spike):
    prices = 1e9 + np.random.default_rng(5).integers(-5, 6, 400).cumsum() / 100
    if spike is not None:
        prices[spike] = 1e12
    rows = range(15, 400, 7)
    result = rolling(pl.DataFrame({"x": prices}), **look)["x"].gather(rows)
    close(result, [exactly(prices, row, weights) for row in rows], 1e-12)


@pytest.mark.parametrize("method", ["standard", "minmax", "robust"])
def test_a_spike_that_has_left_the_window_leaves_no_trace(method):
    x = np.random.default_rng(6).normal(0, 1e-3, 200)
    x[50] = -0.01
    calm = rolling(pl.DataFrame({"x": x}), window=30, method=method)
    spiked = rolling(
        pl.DataFrame({"x": np.where(np.arange(200) == 50, 1e12, x)}), window=30, method=method
    )
    assert spiked[81:].equals(calm[81:]) and not spiked[51:81].equals(calm[51:81])


@pytest.mark.parametrize("look", [look for look in LOOKS if look.get("window", 9) > 5], ids=name_of)
def test_columns_together_share_the_statistics_of_all_their_values(look):
    frame = series(7, 150, 1).with_columns(c=pl.col("a") * 2)
    result = rolling(frame, together="a,b", min_rows=4, keep_scale=True, **look)
    assert result["c"].equals(rolling(frame, min_rows=4, **look)["c"])
    assert result["a_scale"].equals(result["b_scale"]) and result["a"].null_count() == 4
    values = frame["a", "b"].to_numpy()
    for row in range(4, 150):
        past = values[max(0, row - look.get("window", row)) : row]
        weights = np.repeat(0.5 ** (np.arange(len(past))[::-1] / look.get("halflife", np.inf)), 2)
        x, weights = past[~np.isnan(past)], weights[~np.isnan(past.ravel())]
        mean = np.average(x, weights=weights)
        center, scale = {
            "standard": (mean, np.average((x - mean) ** 2, weights=weights) ** 0.5),
            "minmax": (x.min(), np.ptp(x)),
            "robust": (np.median(x), np.ptp(np.quantile(x, [0.25, 0.75]))),
        }[look.get("method", "standard")]
        close(result[row, ["a", "b"]].to_numpy()[0], (values[row] - center) / scale, 1e-11)


@pytest.mark.parametrize("look", LOOKS[1:], ids=name_of)
def test_a_past_without_spread_only_centres_and_is_reported(look):
    frame, found = pl.DataFrame({"x": [0.3, 0.1 + 0.2, 0.3, 0.3, 2.3]}), []
    result = rolling(frame, min_rows=2, keep_scale=True, warn=found.extend, **look)
    close(result["x"], [np.nan, np.nan, 0, 0, 2], 1e-15)
    assert result["x_scale"].to_list() == [None, None, 1, 1, 1]
    [finding] = found
    assert finding.code == ("zero-iqr" if look.get("method") == "robust" else "constant")
    assert "3 rows" in finding.message


@every_look
def test_an_infinity_takes_no_part_and_stays(look):
    frame = series(8, 80, 1, 0)
    infinite, missing = frame.clone(), frame.clone()
    infinite[50, "a"], missing[50, "a"] = -np.inf, None
    expected, found = rolling(missing, **look), []
    expected[50, "a"] = -np.inf
    assert rolling(infinite, warn=found.extend, **look).equals(expected)
    assert "infinite" in [finding.code for finding in found]


def test_the_fading_past_outlasts_any_run_of_gaps():
    frame = pl.DataFrame({"x": [1.0, 3.0, *[None] * 5000, 4.0]})
    close(rolling(frame, halflife=1, min_rows=2)["x"][-1], (4 - 7 / 3) / math.sqrt(8 / 9))


@pytest.mark.parametrize(
    ("look", "blank"),
    [
        ({"window": 1}, 1),
        ({"window": 3}, 2),
        ({"window": 14}, 7),
        ({"window": 90}, 10),
        ({"expanding": True}, 10),
    ],
)
def test_the_usual_least_number_of_rows(look, blank):
    assert rolling(series(9, 50, 1), **look)["a"].is_null().arg_true().to_list() == [*range(blank)]


def test_a_value_whose_square_could_overflow_is_invalid():
    frame = pl.DataFrame({"x": [1.0, 3.0, 1e200, 4.0]})
    with pytest.raises(normcli.DataError, match=r"row 3, column 'x': '1e\+200' is beyond"):
        rolling(frame, expanding=True)
    read = normcli.ReadOptions(on_invalid="missing")
    assert rolling(frame, expanding=True, min_rows=2, read=read)["x"].to_list() == [None] * 3 + [2]
