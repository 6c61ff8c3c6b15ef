import compileall
import os
import sqlite3
from contextlib import ExitStack, closing

import pytest

import normcli
from normcli import limits


def pytest_configure():
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle ones spin, and slow other workers
    os.environ.pop("NORMCLI_DEBUG", None)
    for name in ("GITHUB_ACTIONS", "FORCE_COLOR", "PY_COLORS"):  # or Typer colours piped help
        os.environ.pop(name, None)
    # Compiled here, once. A child under a test's limit on file size would write broken bytecode.
    compileall.compile_dir(normcli.__path__[0], quiet=1)
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def sizes():
    """A function that sets fields of `limits.Sizes` for the rest of a test, in this process."""
    with ExitStack() as stack:
        yield lambda **changes: stack.enter_context(limits.sizes(**changes))


@pytest.fixture
def tiny_blocks(sizes):
    """Makes a small CSV cross many block boundaries."""
    sizes(batch_bytes=96, head_rows=60)


@pytest.fixture
def tiny_memory(sizes):
    """Makes a modest table far larger than the sample, the brackets and a partition."""
    sizes(sample_values=200, bracket_values=500, partition_cells=4000)


@pytest.fixture(params=["duckdb", "sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def database(request):
    import duckdb
    import psycopg

    from tests.jobs.exports.engines import Database

    if request.param == "duckdb":
        connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    elif request.param == "sqlite":
        connection = sqlite3.connect(":memory:")
    elif address := os.environ.get("NORMCLI_TEST_POSTGRES"):
        connection = psycopg.connect(address, autocommit=True, cursor_factory=psycopg.RawCursor)
    else:
        pytest.skip("no PostgreSQL server: set NORMCLI_TEST_POSTGRES to a connection string")
    with closing(connection):
        yield Database(request.param, connection)
