"""Which negative nines are codes for missing, in `fit` and in `apply`."""

import numpy as np
import polars as pl
import pytest

import normcli

AGES = list(range(20, 60))
TEMPERATURES = np.linspace(-31, 38, 365).round(1).tolist()


def frame(values):
    return pl.DataFrame({"x": pl.Series(values, dtype=pl.Float64)})


@pytest.mark.parametrize(
    ("rest", "codes"),
    [
        (AGES, ["-9999", "-8888"]),
        (AGES, ["-999", "-998"]),
        (AGES, ["-99", "-98", "-97"]),
        (TEMPERATURES, ["-99.9"]),
    ],
)
def test_codes_stop_and_hide_no_other(rest, codes):
    coded = frame([*rest, *map(float, codes)])
    for call in (normcli.fit, normcli.fit(frame(rest)).apply):
        with pytest.raises(normcli.DataError, match="sentinel") as raised:
            call(coded)
        assert sorted(raised.value.mend["na"]) == sorted(codes)


@pytest.mark.parametrize(
    "values",
    [
        [-15, 120, 40, -8, 300, 75, -99, 210, -19, 55],
        [-25, -3, 2, 4, -77, -88, -99, 1],
        [*AGES, -88],
    ],
)
def test_losses_are_data(values):
    assert normcli.fit(frame(values)).rows == len(values)
