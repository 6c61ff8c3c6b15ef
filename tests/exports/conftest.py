import os
import sqlite3
from contextlib import closing

import duckdb
import psycopg
import pytest

from tests.exports.engines import Database


@pytest.fixture(params=["duckdb", "sqlite", "postgres"])
def database(request):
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
