"""A script written against normcli 0.1.0, with every command and flag that it had.

Never edit this file: if it fails, a user's script fails too. Run it in an empty folder.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl

Path("d.csv").write_text("k,x,y\na,1,5\na,2,4\na,3,9\nb,10,1\nb,20,2\nb,30,3\n")
X, Y = np.array([[1, 2, 3, 10, 20, 30], [5, 4, 9, 1, 2, 3]], float)
Z = (X - X.mean()) / X.std()

# A file that needs every reading flag. Its second column is 1000.5, 3000.5 and two gaps.
Path("odd.txt").write_bytes("title\né;1.000,5;1\né;3.000,5;2\né;-9;3\né;?!;4\n".encode("latin-1"))
ODD = (
    "odd.txt --from csv --separator ; --decimal-comma --thousands . --skip-rows 1 --no-header "
    "--encoding latin-1 --na=-9 --on-invalid missing --quiet"
)
WRITING = "--to parquet --dtype float32 --precision 2 --output out"

# The flags of a fit, and what they make of the column x.
FITS = {
    "-m minmax -c x --by k --range=-2,2 --clip": [-2, 0, 2] * 2,
    "--method x=robust --column x,y --quantile-range 20,80": (X - 6.5) / 18,
    "-m quantile --knots 6 -x y": np.linspace(0, 1, 6),
    "--exclude y --ddof 1 --eps 4": (X - X.mean()) / np.sqrt(X.var(ddof=1) + 4),
    "--for-activation relu --gamma x=0.5 --beta 1 --squash tanh": np.tanh(Z / 2 + 1),
}
# Each kind of norm with its own flags, and what they make of the column x.
NORMS = {
    "batch --batch-size 3 -m minmax --gamma 2 --beta 1 -c x": [1, 2, 3] * 2,
    "batch --method standard --eps 0 -x y": Z,
    "instance --by k --eps 0 --gamma 2 --beta x=1 -c x": np.tile([-1, 0, 1], 2) * 6**0.5 + 1,
    "layer --eps 0 --gamma 2 --beta 1 -c x,y -x k": np.sign(X - Y) * 2 + 1,
    "unit --order l1 -c x,y -x k": X / (X + Y),
    "softmax -c x,y -x k": 1 / (1 + np.exp(Y - X)),
    "adain --style d.csv --eps 0 -c x -x y": X,
}
# The same kinds on the odd file, and what they make of its first number.
ODD_NORMS = {
    "batch": -1,
    "instance --by column_1": -1,
    "layer": 1,
    "unit": 1,
    "softmax": 1,
    "adain --style odd.json --by column_1": 1000.5,
}


def normcli(line, code=0, stdin=b""):
    command = [sys.executable, "-m", "normcli", *line.split()]
    done = subprocess.run(command, input=stdin, capture_output=True)
    assert done.returncode == code, (line, done.stderr)
    return done.stdout


def gives(csv, expected):
    np.testing.assert_allclose(pl.read_csv(csv)["x"], expected, rtol=1e-9, atol=1e-9)


assert re.fullmatch(rb"normcli \d\S+\n", normcli("--version"))
assert b"--install-completion" in normcli("--help") and b"--show-completion" in normcli("-h")
assert b"--method" in normcli("fit -h") and b"softmax" in normcli("norm --help")

for flags, expected in FITS.items():
    gives(normcli("apply d.csv -s -", stdin=normcli(f"fit d.csv {flags}")), expected)
normcli("fit d.csv --cluster local --strict -q -o s.json")
normcli("apply d.csv --stats s.json --cluster local --strict -q -o parts")
gives("parts/d.csv", Z)
gives(normcli("apply -s s.json --inverse --allow-missing", stdin=b"x\n0\n"), [11])
normcli("apply - -s s.json", 1, b"x\n0\n")
normcli("fit d.csv --ddof 2", 2)
normcli("fit --strict", 3, b"x\n1\n1\n")

normcli(f"fit {ODD} -c column_2,column_3 --output odd.json")
normcli(f"apply {ODD} {WRITING} -s odd.json --unseen global")
assert pl.read_parquet("out")["column_2"].to_list() == [-1, 1, None, None]
assert pl.read_parquet("out")["column_2"].dtype == pl.Float32

assert b"standard" in normcli("show s.json")
assert normcli("show s.json --json --html s.html") == Path("s.json").read_bytes()
assert "<html" in Path("s.html").read_text("utf-8")

found = json.loads(normcli(f"check {ODD} --stats odd.json --max-psi 0.5 --json --html c.html"))
assert (found["drift"], found["rows"], found["max_psi"]) == (False, 4, 0.5)
assert {"columns", "unseen_groups", "warnings"} <= set(found)
assert set(found["columns"]["column_2"]) >= {
    *("drift", "absent", "count", "mean_shift", "spread_ratio", "psi", "ks"),
    *("outside_range", "missing_rate", "missing_change"),
}
assert "<html" in Path("c.html").read_text("utf-8")
normcli("check -s s.json", 3, b"x\n2\n")
normcli("check -s s.json --allow-missing --strict -q", 0, b"x\n2\n")

normcli("merge s.json s.json --ignore already-merged --strict -q -o twice.json")
normcli(
    "merge twice.json - --ignore already-merged --quiet --output thrice.json",
    stdin=Path("s.json").read_bytes(),
)
gives(normcli("apply d.csv -s thrice.json"), Z)

sql = "export s.json --to sql --table t --keep k --inverse --unseen global --dialect"
assert b'FROM "t"' in normcli(f"{sql} duckdb") and b'AS "k"' in normcli(f"{sql} postgres")
normcli(f"{sql} sqlite -o s.sql")
normcli("export s.json --to onnx --output s.onnx")
assert b"SELECT" in Path("s.sql").read_bytes() and b"normcli" in Path("s.onnx").read_bytes()

for flags, expected in NORMS.items():
    gives(normcli(f"norm {flags} d.csv -q -o -"), expected)
for flags, expected in ODD_NORMS.items():
    normcli(f"norm {flags} {ODD} {WRITING} --column column_2,column_3 --exclude column_1")
    assert pl.read_parquet("out")["column_2"][0] == expected, flags
    normcli(f"norm {flags} {ODD} -c column_2,column_3 --strict", 3)
print("ok")
