import numpy as np
import polars as pl
import pytest

import normcli
from normcli.options.methods import METHODS
from normcli.scaling.stats.file import read_stats
from normcli.scaling.steps.on_numpy import evaluate
from normcli.scaling.steps.primitives import join
from normcli.storage.sources import Source


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("inverse", [False, True])
def test_a_matrix_gets_the_bits_of_each_column_alone(method, inverse):
    random = np.random.default_rng(0)
    frame = pl.DataFrame(random.lognormal(size=(200, 3)))
    normcli.fit(frame, method=method, clip=True, gamma=2, squash="tanh").save("s.json")
    chains = [column.steps for column in read_stats(Source("s.json")).columns.values()]
    x, order = random.uniform(-0.5, 2, (3, 7001)), np.array([2, 0, 1])
    x[:, 5] = np.nan
    alone = [evaluate(chains[at], values, inverse=inverse) for at, values in zip(order, x)]
    np.testing.assert_array_equal(evaluate(join(chains), x, order[:, None], inverse), alone)
