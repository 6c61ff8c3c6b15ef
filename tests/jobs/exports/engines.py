"""Runs exports on the real engines."""

import ctypes
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import onnx
import onnxruntime
import polars as pl
import psycopg

ERRORS = (duckdb.Error, sqlite3.Error, psycopg.Error)
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
COMPILERS = [["gcc", "-std=c99", *STRICT], ["g++", "-x", "c++", "-std=c++11", *STRICT]]


def quote(name):
    return '"' + name.replace('"', '""') + '"'


class Database:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def scale(self, stats, frame, inverse=False, unseen="error", keep=(), types=None, **more):
        """The result of the exported query on a frame. `types` names some columns' SQL types."""
        types = {c.name: "TEXT" if c.dtype == pl.String else "DOUBLE PRECISION" for c in frame} | (
            types or {}
        )
        columns = ", ".join(f"{quote(name)} {kind}" for name, kind in types.items())
        self.connection.execute('DROP TABLE IF EXISTS "my ""table"""')
        self.connection.execute(f'CREATE TEMPORARY TABLE "my ""table""" ({columns})')
        postgres = self.dialect == "postgres"
        marks = ", ".join(f"${n + 1}" if postgres else "?" for n in range(frame.width))
        cursor = self.connection.cursor() if postgres else self.connection
        cursor.executemany(f'INSERT INTO "my ""table""" VALUES ({marks})', frame.rows())
        result = self.connection.execute(
            stats.to_sql(
                'my "table"',
                dialect=self.dialect,
                keep=keep,
                inverse=inverse,
                unseen=unseen,
                **more,
            )
        )
        names = [column[0] for column in result.description]
        return pl.DataFrame(result.fetchall(), names, orient="row", infer_schema_length=None)


def run_model(model, frame, dtype=float):
    """The model's output, which must not depend on ONNX Runtime's optimiser."""
    onnx.checker.check_model(model, full_check=True)
    levels, results = onnxruntime.GraphOptimizationLevel, []
    for level in (levels.ORT_ENABLE_ALL, levels.ORT_DISABLE_ALL):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level, options.intra_op_num_threads = level, 1
        session = onnxruntime.InferenceSession(model, options)
        results += session.run(None, {"input": frame.to_numpy().astype(dtype)})
    np.testing.assert_allclose(*results, rtol=1e-12)
    return results[0]


def run_header(header, frame, outputs=None, flags=()):
    """The output of a C header's function on each row, called as another language would."""
    folder = Path(tempfile.mkdtemp(dir="."))  # a library's path is loaded only once
    (folder / "scaler.h").write_text(header)
    (folder / "scale.c").write_text(
        '#include "scaler.h"\n'
        "void scale(const double *in, double *out) { scaler_apply(in, out); }\n"
    )
    build = ["-O2", *flags, "-shared", "-fPIC", "scale.c", "-o", "scale.so", "-lm"]
    subprocess.run([*COMPILERS[0], *build], cwd=folder, check=True)
    scale = ctypes.CDLL(str(folder.resolve() / "scale.so")).scale
    outputs = outputs or frame.width
    rows = np.pad(frame.to_numpy().astype(float), [(0, 0), (0, max(0, outputs - frame.width))])
    rows = np.ascontiguousarray(rows)
    results = np.empty_like(rows)
    for row, result in zip(rows, results):
        scale(row.ctypes, result.ctypes)
        scale(row.ctypes, row.ctypes)
    np.testing.assert_array_equal(rows[:, :outputs], results[:, :outputs])  # in place
    return results[:, :outputs]
