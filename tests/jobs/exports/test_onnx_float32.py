"""The Float32 model, in front of a trained network."""

import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest
from onnx import numpy_helper, parser
from sklearn.datasets import load_wine
from sklearn.neural_network import MLPClassifier

import normcli
from tests.helpers import blocks, close, run
from tests.jobs.exports.engines import run_model

NETWORK = """
<ir_version: {}, opset_import: ["" : {}]>
network (float[N, 13] input) => (float[N, 3] output) {{
    v0 = Gemm(input, w0, b0)
    v1 = Relu(v0)
    v2 = Gemm(v1, w1, b1)
    output = Softmax(v2)
}}
"""


@pytest.mark.parametrize("versions", [(7, 13), (10, 21)], ids=["older", "newer"])
def test_joined_in_front_of_a_network_as_documented(versions):
    X, y = load_wine(return_X_y=True, as_frame=True)
    X.to_csv("wine.csv", index=False)
    run("fit", "wine.csv", "-m", "proline=yeo-johnson", "-m", "ash=robust", "-o", "stats.json")
    run("export", "stats.json", "--to", "onnx", "--dtype", "float32", "-o", "scaler.onnx")
    scaled = normcli.load("stats.json").apply(X)
    trained = MLPClassifier((8,), solver="lbfgs", alpha=1, tol=1e-2, random_state=0).fit(scaled, y)
    network = parser.parse_model(NETWORK.format(*versions))
    for name, weights in zip(["w0", "w1", "b0", "b1"], [*trained.coefs_, *trained.intercepts_]):
        network.graph.initializer.append(numpy_helper.from_array(weights.astype(np.float32), name))
    onnx.save(network, "model.onnx")

    exec(blocks("docs/exports.md", "python")[0], {})

    session = onnxruntime.InferenceSession("joined.onnx")
    [shares] = session.run(None, {"scaler_input": X.to_numpy(np.float32)})
    close(shares, trained.predict_proba(scaled), 1e-5)
    assert (shares.argmax(axis=1) == y).mean() > 0.95


def test_a_result_that_float32_cannot_hold_is_no_number():
    stats = normcli.fit(pl.DataFrame({"x": [-1e-10, 1e-10]}))
    given = pl.DataFrame({"x": [1.0, 1e30, -np.inf]})
    result = run_model(stats.to_onnx(dtype="float32"), given, np.float32)
    close(result, [[1e10], [np.nan], [-np.inf]], 1e-7)
    with pytest.raises(normcli.UsageError, match="'float16' is not one of float32, float64"):
        stats.to_onnx(dtype="float16")
