"""Pickles of every release keep loading. Those in pickles/ were made by 0.1.0: never edit them.

Beside each lie the stats file that it saved, and the numbers that it gave for input.csv.
"""

import copy
import pickle
import pickletools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import normcli
from normcli.sklearn import NormScaler

FROZEN = Path(__file__).parent / "pickles"
INPUT = pd.read_csv(FROZEN / "input.csv")
EXAMPLES = ["groups", "options", "together", "imported", "scaler", "scaler_with_stats"]


def unpickled(name):
    return pickle.loads((FROZEN / f"{name}.pickle").read_bytes())


def numbers(fitted):
    if isinstance(fitted, NormScaler):
        return fitted.transform(INPUT.drop(columns="shop"))
    return fitted.apply(INPUT, warn=len).drop(columns="shop").to_numpy(float)


def saved(fitted):
    getattr(fitted, "stats_", fitted).save("saved.json")
    return Path("saved.json").read_text()


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_released_pickle_opens_whole(name):
    old = unpickled(name)
    for fitted in (old, pickle.loads(pickle.dumps(old)), copy.deepcopy(old)):
        expected = np.loadtxt(FROZEN / f"{name}.csv", delimiter=",")
        np.testing.assert_allclose(numbers(fitted), expected, rtol=1e-13, atol=1e-13)
        assert saved(fitted) == saved(normcli.load(FROZEN / f"{name}.json"))


def test_in_a_process_that_has_imported_nothing():
    program = "import pickle, sys; print(*pickle.load(sys.stdin.buffer).columns)"
    data = (FROZEN / "groups.pickle").read_bytes()
    done = subprocess.run([sys.executable, "-c", program], input=data, capture_output=True)
    assert done.stdout == b"a b c flag\n", done.stderr


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_new_pickle_names_only_the_public_classes(name):
    fitted = unpickled(name)
    before = numbers(fitted)
    data = pickle.dumps(fitted, protocol=3)
    classes = {arg for op, arg, _ in pickletools.genops(data) if op.name == "GLOBAL"}
    own = {path.split()[1] for path in classes if path.startswith("normcli")}
    assert own == {"Stats", type(fitted).__name__}
    assert_array_equal(numbers(pickle.loads(data)), before)
