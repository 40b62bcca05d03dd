import sqlite3
from contextlib import closing

import psycopg
import pytest

from tests.sources.postgres import find_binaries, running_server


class Database:
    """`url` is for dmxlite; `run` goes straight to the driver."""

    def __init__(self, url, connect):
        self.url = url
        self._connect = connect

    def run(self, *statements):
        with closing(self._connect()) as connection:
            for statement in statements:
                cursor = connection.execute(statement)
            rows = cursor.fetchall() if cursor.description else None
            connection.commit()
        return rows


@pytest.fixture(scope="session")
def postgres_url():
    if not (binaries := find_binaries()):
        pytest.skip("no PostgreSQL server is installed: initdb was not found")
    with running_server(binaries) as url:
        yield url


@pytest.fixture
def postgres(postgres_url):
    database = Database(postgres_url, lambda: psycopg.connect(postgres_url))
    database.run("DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
    return database


@pytest.fixture
def sqlite(tmp_path):
    path = tmp_path / "shop 100%.db"
    sqlite3.connect(path).close()
    return Database(f"sqlite:///{path}", lambda: sqlite3.connect(path))


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    return request.getfixturevalue(request.param)
