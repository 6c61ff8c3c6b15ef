"""Test accuracy of a small network on scikit-learn's bundled data, by method and activation."""

import warnings

import numpy as np
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import StratifiedKFold
from sklearn.neural_network import MLPClassifier

from normcli.options.methods import METHODS
from normcli.sklearn import NormScaler

DATA = {"cancer": load_breast_cancer(return_X_y=True), "wine": load_wine(return_X_y=True)}
ACTIVATIONS = {"sigmoid": "logistic", "tanh": "tanh", "relu": "relu"}


def accuracies(method, x, y):
    if method == "box-cox" and x.min() <= 0:
        return ["n/a"] * len(ACTIVATIONS)
    scores = []
    for seed, (train, test) in enumerate(
        StratifiedKFold(5, shuffle=True, random_state=0).split(x, y)
    ):
        scaled = NormScaler(method).fit(x[train]).transform(x)
        networks = (
            MLPClassifier((16,), name, batch_size=32, max_iter=60, random_state=seed)
            for name in ACTIVATIONS.values()
        )
        scores.append(
            [n.fit(scaled[train], y[train]).score(scaled[test], y[test]) for n in networks]
        )
    return [f"{score:.1%}" for score in np.mean(scores, axis=0)]


if __name__ == "__main__":
    # Every network gets the same number of epochs, converged or not.
    warnings.simplefilter("ignore", ConvergenceWarning)
    print(
        "| Method | "
        + " | ".join(f"{data}, {name}" for data in DATA for name in ACTIVATIONS)
        + " |"
    )
    for method in ["none", *(method for method in METHODS if method != "none"), "auto"]:
        cells = [cell for x, y in DATA.values() for cell in accuracies(method, x, y)]
        print(f"| `{method}` | " + " | ".join(cells) + " |", flush=True)
