import pytest

from normcli.batching import RowCutter, gather

WORDS = ["ab", "", "cdefgh", "i", "jk"]


def test_gathering_ends_each_list_once_it_is_large_enough():
    assert list(gather(WORDS, len, 3)) == [["ab", "", "cdefgh"], ["i", "jk"]]
    assert list(gather(WORDS, len, 9)) == [["ab", "", "cdefgh", "i"], ["jk"]]


@pytest.mark.parametrize(
    ("or_multiple", "expected"),
    [(False, ["abc", "def", "ghi", "jk"]), (True, ["abcdef", "ghi", "jk"])],
)
def test_cutting_gives_exact_lengths_and_then_the_rest(or_multiple, expected):
    rows = RowCutter(WORDS, len)
    runs = iter(lambda: rows.take(3, or_multiple), [])
    assert ["".join(word[share] for word, share in run) for run in runs] == expected
