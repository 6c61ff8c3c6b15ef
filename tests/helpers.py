"""What several test files need."""

import io
import os
import pty
import re
import subprocess
import sys
import termios
import threading
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import normcli
from tests.fork_server import TIMEOUT, run_forked

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_data"
NORMCLI = str(Path(sys.executable).with_name("normcli"))


def run(*arguments, stdin=b"", code=0, **options):
    """The real command. Its stdout stays bytes, and its stderr is text.

    It is forked from a process that has done its imports. With `options` for `subprocess.run`,
    or from another thread, it starts from nothing.
    """
    stdin = stdin.encode() if isinstance(stdin, str) else stdin
    command = [NORMCLI, *map(str, arguments)]
    if not options and threading.current_thread() is threading.main_thread():
        done = run_forked(command, stdin)
    else:
        done = subprocess.run(command, input=stdin, capture_output=True, timeout=TIMEOUT, **options)
    done.stderr = done.stderr.decode()
    assert done.returncode == code, done.stderr
    assert not re.search("Traceback|unexpected|panicked", done.stderr), done.stderr
    return done


def on_terminal(*arguments, lines=50, stdin=None, **environment):
    """The exit code, and what an 80-column terminal was sent."""
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (lines, 80))
    process = subprocess.Popen(
        [NORMCLI, *map(str, arguments)],
        stdin=stdin or terminal,
        stdout=terminal,
        stderr=terminal,
        env={"TERM": "xterm", "LANG": "C.UTF-8", **environment},
    )
    os.close(terminal)
    shown = b""
    try:
        while data := os.read(screen, 65536):
            shown += data
    except OSError:  # the terminal's other end has closed
        pass
    os.close(screen)
    return process.wait(), shown.decode().replace("\r\n", "\n")


def passes_over(frame, **options):
    """How many times a fit reads a Parquet file of this frame, as its progress shows."""
    frame.write_parquet("passes.parquet")
    reports = []
    normcli.fit("passes.parquet", progress=lambda done, _: reports.append(done), **options)
    return 1 + sum(later <= earlier for earlier, later in pairwise(reports))


def seeds(count):
    """So many seeds for a property test. All but the first quarter run in the slow tier."""
    return [pytest.param(n, marks=[pytest.mark.slow] * (4 * n >= count)) for n in range(count)]


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return str(path)


def blocks(page, language):
    """The code blocks of a page of the documentation."""
    return re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE
    )


def table(done):
    return pl.read_csv(io.BytesIO(done.stdout), infer_schema_length=None)


def codes(stats, column):
    return [finding.code for finding in stats.warnings if finding.column == column]


def close(actual, expected, tolerance=1e-12):
    actual, expected = (
        np.asarray(a.to_numpy() if hasattr(a, "to_numpy") else a, float) for a in (actual, expected)
    )
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def zscore(x, axis=0, eps=0.0):
    x = np.asarray(x, float)
    centred = x - np.nanmean(x, axis, keepdims=True)
    return centred / np.sqrt(np.nanvar(x, axis, keepdims=True) + eps)


def positive_frame(rows=300, seed=0):
    """Columns that every method accepts, with gaps."""
    random = np.random.default_rng(seed)
    frame = pl.DataFrame(
        {
            "bell": random.normal(50, 5, rows),
            "skewed": random.lognormal(1, 0.8, rows),
            "counts": random.poisson(4, rows) + 1.0,
        }
    )
    return frame.with_columns(bell=pl.when(pl.int_range(rows) % 11 > 0).then("bell"))
