from fractions import Fraction
from functools import reduce

import numpy as np
import pytest
from scipy import stats

from normcli.scaling.summaries.blocks import Block
from normcli.scaling.summaries.groups import GroupMoments
from normcli.scaling.summaries.moments import Moments
from tests.helpers import close


def figures(moments):
    return [moments.count, moments.mean, moments.std(), moments.low, moments.high, *moments.shape()]


def reference(x):
    x = x[np.isfinite(x)]
    return [len(x), x.mean(), x.std(), x.min(), x.max(), stats.skew(x), stats.kurtosis(x)]


@pytest.mark.parametrize("seed", range(10))
def test_merged_equals_whole_equals_scipy(seed):
    random = np.random.default_rng(seed)
    x = random.lognormal(size=3000) - 5
    x[random.choice(3000, 300)] = random.choice([np.nan, np.inf, -np.inf], 300)
    pieces = np.split(x, np.sort(random.integers(0, 3000, 12)))
    merged = reduce(Moments.merge, (Moments.of(piece[None])[0] for piece in pieces))
    close(figures(merged), reference(x))
    close(figures(Moments.of(x[None])[0]), reference(x))
    assert merged.infinite == np.isinf(x).sum()


@pytest.mark.parametrize("shape", [(3, 8193), (7, 20_001), (2, 65_536), (700, 100)])
def test_a_block_gives_the_same_bits_however_it_is_cut(shape):
    x = np.random.default_rng(0).lognormal(size=shape)
    x[1, -1] = np.nan
    whole = Moments.of(x)
    pieces = [list(piece) for piece in np.split(x, [1, shape[1] // 3], axis=1)]
    assert np.array_equal(Moments.of(Block(pieces)).data, whole.data)
    for column in (0, 1, -1):
        close(figures(whole[column]), reference(x[column]))


def test_groups_equal_their_own_rows():
    random = np.random.default_rng(0)
    x, groups = random.exponential(size=(2, 2000)), random.choice([0, 1, 3, 4], 2000)
    x[1, ::7] = np.nan
    moments = GroupMoments.of(Block([x], groups=groups)).moments
    assert not moments.count[:, 2].any()
    for row in range(2):
        for group in (0, 1, 3, 4):
            close(figures(moments[row, group]), reference(x[row, groups == group]))


def test_many_merges_at_a_large_offset_match_exact_arithmetic():
    x = 1e12 + np.random.default_rng(0).normal(size=2000)
    merged = reduce(Moments.merge, (Moments.of(p[None])[0] for p in np.split(x, 400))).settled()
    mean = sum(map(Fraction, x)) / len(x)
    variance = sum((Fraction(value) - mean) ** 2 for value in x) / len(x)
    assert merged.mean == float(mean)
    close(merged.std(), float(variance) ** 0.5, 1e-14)


@pytest.mark.parametrize("size", [1e-300, 1e-170, 1e-18, 1e80, 1e200, 1e305])
def test_extreme_sizes_neither_overflow_nor_vanish(size):
    x = np.array([0.0, 0.0, 1, 2, 3, 10])
    moments = Moments.of(x[None, :2] * size)[0].merge(Moments.of(x[None, 2:] * size)[0])
    close([moments.mean / size, moments.std() / size], [x.mean(), x.std()])
    close(moments.shape(), [stats.skew(x), stats.kurtosis(x)])


def test_a_constant_has_no_rounding_noise():
    one = Moments.of(np.full((1, 1001), 0.1))[0]
    merged = one.merge(one).merge(one).settled()
    assert (merged.mean, merged.std()) == (0.1, 0)
