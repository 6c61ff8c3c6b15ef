import numpy as np
import polars as pl
import pytest

import normcli

FRAME = pl.DataFrame({name: [1.0, 2, 4] for name in ["a1", "a2", "a*", "b,c", "b", "c", "Café"]})


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"columns": "a*"}, ["a*"]),
        ({"columns": "a?"}, ["a1", "a2", "a*"]),
        ({"columns": "b,c"}, ["b,c"]),
        ({"columns": "c,a1"}, ["a1", "c"]),
        ({"columns": " CAFE\u0301"}, ["Café"]),
        ({"exclude": ["a?", "[bc]"]}, ["b,c", "Café"]),
        ({"columns": "b", "method": {"c": "log"}}, ["b", "c"]),
    ],
)
def test_selectors(options, expected):
    assert list(normcli.fit(FRAME, **options).columns) == expected


def test_a_name_beats_a_pattern_which_beats_the_default():
    methods = {"a1": "log", "a?": "robust", None: "minmax"}
    stats = normcli.fit(FRAME, columns="a1,a2,b", method=methods)
    assert stats.columns == {"a1": "log", "a2": "robust", "b": "minmax"}


def test_a_column_set_to_none_escapes_the_general_options():
    stats = normcli.fit(FRAME, method={"b": "none"}, beta=5.0, squash="tanh")
    assert stats.apply(FRAME)["b"].equals(FRAME["b"])
    assert normcli.fit(FRAME, method="none", beta=5.0).apply(FRAME)["b"].to_list() == [6, 7, 9]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"columns": "cafes"}, "columns: no column matches 'cafes'"),
        ({"exclude": "a11"}, "nearest: a1"),
        ({"method": {"b": "zscore"}}, "'zscore' is not one of standard"),
        ({"by": "b", "columns": "b"}, "both a by= key and scaled"),
        ({"exclude": "b", "gamma": {"b": 2}}, "excluded"),
        ({"exclude": "*"}, "no column to scale"),
        ({"range": (1, 1)}, "range="),
        ({"gamma": 0}, "0 would erase the column"),
        ({"eps": float("nan")}, "eps="),
        ({"for_activation": "step"}, "relu"),
    ],
)
def test_bad_usage(options, words):
    with pytest.raises(normcli.UsageError, match=words):
        normcli.fit(FRAME, **options)


@pytest.mark.parametrize("method", ["none", {"*": "none"}, {"a": "none"}])
def test_general_options_hold_where_no_column_is_scaled(method):
    frame = pl.DataFrame({"a": [2.5, None, 4]})
    stats = normcli.fit(frame, method=method, indicator=True, fill=0)
    assert stats.apply(frame).rows() == [(2.5, 0), (0, 1), (4, 0)]


def test_a_numpy_truth_value_is_no_number_to_fill_with():
    frame = pl.DataFrame({"a": [2.5, None, 4]})
    assert normcli.fit(frame, fill=np.False_).apply(frame)["a"].null_count() == 1
    with pytest.raises(normcli.UsageError, match="fill"):
        normcli.fit(frame, fill=np.True_)
