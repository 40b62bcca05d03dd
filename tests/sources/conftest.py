import sqlite3
from contextlib import closing

import psycopg
import pymysql
import pytest

from tests.sources import mariadb_server
from tests.sources.postgres import find_binaries, running_server


class Database:
    """`url` is for dmxlite; `run` goes straight to the driver."""

    def __init__(self, url, connect):
        self.url = url
        self._connect = connect

    def run(self, *statements):
        with closing(self._connect()) as connection:
            for statement in statements:
                (cursor := connection.cursor()).execute(statement)
            rows = list(cursor.fetchall()) if cursor.description else None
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


@pytest.fixture(scope="session")
def mariadb_login():
    if not (binaries := mariadb_server.find_binaries()):
        pytest.skip("no MariaDB server is installed: mariadbd was not found")
    with mariadb_server.running_server(*binaries) as login:
        yield login


@pytest.fixture
def mariadb(mariadb_login):
    url = "mariadb://{user}:{password}@{host}:{port}/shop".format(**mariadb_login)
    Database(url, lambda: pymysql.connect(**mariadb_login)).run(
        "DROP DATABASE IF EXISTS shop", "CREATE DATABASE shop CHARACTER SET utf8mb4"
    )
    return Database(url, lambda: pymysql.connect(**mariadb_login, database="shop"))


@pytest.fixture
def sqlite(tmp_path):
    path = tmp_path / "shop 100%.db"
    sqlite3.connect(path).close()
    return Database(f"sqlite:///{path}", lambda: sqlite3.connect(path))


@pytest.fixture(params=["sqlite", "postgres", "mariadb"])
def database(request):
    return request.getfixturevalue(request.param)
