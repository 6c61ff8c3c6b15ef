import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import special
from sklearn import preprocessing as sk

import normcli
from tests.helpers import close, run, table, write, zscore

TENSOR = np.random.default_rng(0).normal(3, 2, (4, 3, 5, 2))  # N x C x H x W
PIXELS = pl.DataFrame(TENSOR.transpose(0, 2, 3, 1).reshape(-1, 3), ["r", "g", "b"]).with_columns(
    image=np.repeat(np.arange(4), 10)
)
X = PIXELS.drop("image").to_numpy()


def norm(*arguments, frame=PIXELS):
    return table(run("norm", *arguments, stdin=frame.write_csv()))


def as_tensor(frame):
    return frame.select("r", "g", "b").to_numpy().reshape(4, 5, 2, 3).transpose(0, 3, 1, 2)


def test_batch_instance_and_layer_match_the_tensor_formulas():
    affine = ["--gamma", "2", "--gamma", "g=3", "--beta", "0.5"]
    gamma = np.array([2, 3, 2])[:, None, None]
    close(
        as_tensor(norm("batch", "-x", "image", *affine)),
        gamma * zscore(TENSOR, (0, 2, 3), 1e-5) + 0.5,
    )
    order = np.random.default_rng(1).permutation(40)
    shuffled = norm("instance", "--by", "image", *affine, frame=PIXELS[order])
    close(as_tensor(shuffled[order.argsort()]), gamma * zscore(TENSOR, (2, 3), 1e-5) + 0.5)
    close(as_tensor(norm("layer", "-x", "image", *affine)), gamma * zscore(TENSOR, 1, 1e-5) + 0.5)
    flat = norm("layer", frame=pl.DataFrame(TENSOR.reshape(4, -1)))
    close(flat.to_numpy().reshape(TENSOR.shape), zscore(TENSOR, (1, 2, 3), 1e-5))


@pytest.mark.parametrize("size", [1, 16, 70, 1000])
@pytest.mark.parametrize(
    ("method", "scale"),
    [("standard", sk.scale), ("minmax", sk.minmax_scale), ("robust", sk.robust_scale)],
)
def test_runs_of_rows_across_many_blocks(size, method, scale, tiny_blocks):
    x, seen = np.random.default_rng(0).normal(size=(200, 2)), []
    pl.DataFrame(x).write_csv("t.csv")
    normcli.norm("batch", "t.csv", "o.csv", method=method, batch_size=size, eps=0, warn=seen.extend)
    close(
        pl.read_csv("o.csv"), np.vstack([scale(x[top : top + size]) for top in range(0, 200, size)])
    )
    assert [finding.code for finding in seen] == ["small-batch"] * (size == 1)


def test_batch_size_through_the_command():
    done = run("norm", "batch", "--batch-size", "4", "-x", "image", stdin=PIXELS.write_csv())
    close(table(done).drop("image"), zscore(X.reshape(10, 4, 3), 1, 1e-5).reshape(40, 3))
    assert "small-batch" in done.stderr


@pytest.mark.parametrize("order", ["l2", "l1", "max"])
def test_unit(order):
    x = np.vstack([X - 3, [0, 0, 0], [3, 4, 0]])
    close(
        norm("unit", "--order", order, frame=pl.DataFrame(np.vstack([x, x * 1e300]))),
        np.tile(sk.normalize(x, order), (2, 1)),
    )


def test_softmax():
    x = np.vstack([X, [1000, 1001, -1000], [-np.inf, 1, 2]])
    close(norm("softmax", frame=pl.DataFrame(x)), special.softmax(x, axis=1))
    assert "line 3, column 'b'" in run("norm", "softmax", stdin="a,b\n1,2\n1,inf\n", code=1).stderr


def test_missing_cells_take_no_part():
    done = run("norm", "unit", stdin="k,a,b,c\nx,3,NA,4\ny,,,\nz,0,2,0\n")
    assert done.stdout == b"k,a,b,c\nx,0.6,,0.8\ny,,,\nz,0.0,1.0,0.0\n"


@pytest.mark.parametrize(
    "kind", [pa.list_(pa.float32()), pa.list_(pa.float32(), 3), pa.large_list(pa.int64())], ids=str
)
@pytest.mark.parametrize(
    ("command", "formula"), [("unit", sk.normalize), ("layer", lambda x: zscore(x, 1, 1e-5))]
)
def test_list_columns(kind, command, formula):
    x = (X * 10).astype(int)
    pq.write_table(pa.table({"id": range(40), "v": pa.array(x.tolist(), kind)}), "t.parquet")
    run("norm", command, "t.parquet", "-o", "o.parquet")
    result = pq.read_table("o.parquet")
    close(result["v"].to_pylist(), formula(x), 1e-6)
    assert result["id"].to_pylist() == list(range(40))
    assert result["v"].type == (
        kind if kind.value_type == pa.float32() else pa.large_list(pa.float64())
    )


def test_ragged_lists():
    pl.DataFrame({"v": [[3.0, None, 4.0], None, [], [2.0]]}).write_parquet("t.parquet")
    run("norm", "unit", "t.parquet", "-o", "o.parquet")
    assert pl.read_parquet("o.parquet")["v"].to_list() == [[0.6, None, 0.8], None, [], [1.0]]


def test_unlike_columns_are_warned_of():
    text = "height,pressure\n1.7,120\n1.8,130\n"
    assert "very different scales" in run("norm", "layer", stdin=text).stderr
    assert run("norm", "layer", "-x", "image", stdin=PIXELS.write_csv()).stderr == ""


def test_adain():
    style = X[:20] * [2, 5, 0] + [1, 2, 3]
    pl.DataFrame(style, ["r", "g", "B"]).write_csv("style.csv")
    run("fit", "style.csv", "-m", "robust", "-o", "style.json")
    for path in ("style.csv", "style.json"):
        close(
            norm("adain", "--style", path, "-x", "image").drop("image"),
            zscore(X) * style.std(0) + style.mean(0),
        )
    each = zscore(X.reshape(4, 10, 3), 1).reshape(40, 3)
    close(
        norm("adain", "--style", "style.csv", "--by", "image").drop("image"),
        each * style.std(0) + style.mean(0),
    )
    assert (
        "-x z"
        in run("norm", "adain", write("t.csv", "z\n1\n2\n"), "--style", "style.csv", code=1).stderr
    )


@pytest.mark.parametrize("kind", [["rolling", "--window", "2"], ["layer"], ["batch"], ["rank"]])
def test_text_that_is_all_markers_reaches_a_typed_output(kind):
    run("norm", *kind, "-o", "out.parquet", stdin="note,x,y\nNA,1,5\nNone,2,9\n?,4,3\n")
    assert pl.read_parquet("out.parquet")["note"].to_list() == ["NA", "None", "?"]
