"""Training a tree from a file or a database, against pandas' readers followed by LightGBM."""

import atexit
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import pandas as pd

import dmxlite
from benchmarks.races import Entry, MissingDataError, Race, job
from benchmarks.synthetic import CONTINUOUS, DISCRETE, INPUTS, chances, mixed_cases
from benchmarks.trees import TREES, _categories, _leaf_count, _lightgbm, _log_loss
from tests.sources.postgres import find_binaries, running_server

_NAMES = ["id", *INPUTS, "y"]
_QUERY = "SELECT * FROM cases"
_Resource = TypeVar("_Resource")


def _until_exit(manager: AbstractContextManager[_Resource]) -> _Resource:
    """A job's process ends with the job."""
    stack = ExitStack()
    resource = stack.enter_context(manager)
    atexit.register(stack.close)
    return resource


def _train(location: str | Path) -> dmxlite.Connection:
    inputs = [f"{name} TEXT DISCRETE" for name in DISCRETE]
    inputs += [f"{name} DOUBLE CONTINUOUS" for name in CONTINUOUS]
    columns = f"id LONG KEY, {', '.join(inputs)}, y LONG DISCRETE PREDICT"
    db = dmxlite.connect(sources={"Shop": location})
    db.execute(f"CREATE MINING MODEL M ({columns}) USING {TREES}")
    db.execute(f"INSERT INTO M ({', '.join(_NAMES)}) OPENQUERY(Shop, '{_QUERY}')")
    return db


def _race(location: str | Path, readers: dict[str, Callable[[], pd.DataFrame]]) -> Race:
    test, leaves = mixed_cases(200_000, 1, categorical=False), _leaf_count(_train(location))

    def peer(read: Callable[[], pd.DataFrame]) -> Entry:
        return Entry(
            lambda: _lightgbm(read(), leaves, force_col_wise=True),
            lambda booster: _log_loss(test, booster.predict(_categories(test))),
        )

    return Race(
        Entry(partial(_train, location), lambda db: _log_loss(test, chances(db, test))),
        {f"{name} and LightGBM": peer(read) for name, read in readers.items()},
        "log loss",
    )


def _csv_file() -> Path:
    import pyarrow as pa
    import pyarrow.csv

    path = Path(_until_exit(TemporaryDirectory()), "cases.csv")
    cases = pa.table(mixed_cases(10**6, categorical=False)[_NAMES])
    pyarrow.csv.write_csv(cases, path, pyarrow.csv.WriteOptions(quoting_style="none"))
    return path


@job("Source: train a tree from a 1M-row CSV file", 2)
def _from_csv() -> Race:
    path = _csv_file()
    return _race(path, {"read_csv": partial(pd.read_csv, path)})


@job("Source: train a tree from a 1M-row CSV file, against pandas' Arrow reader")
def _from_csv_against_arrow() -> Race:
    path = _csv_file()
    return _race(path, {"read_csv with pyarrow": partial(pd.read_csv, path, engine="pyarrow")})


@job("Source: train a tree from a 1M-row PostgreSQL table", 2)
def _from_postgresql() -> Race:
    import psycopg
    import sqlalchemy

    if not (binaries := find_binaries()):
        raise MissingDataError("needs a PostgreSQL server's binaries")
    url = _until_exit(running_server(binaries))
    columns = [f"{name} text" for name in DISCRETE] + [f"{name} float8" for name in CONTINUOUS]
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE TABLE cases (id bigint, {', '.join(columns)}, y bigint)")
        with connection.cursor().copy("COPY cases FROM STDIN (FORMAT csv, HEADER)") as copy:
            copy.write(_csv_file().read_bytes())
        connection.execute("VACUUM cases")
    engine = sqlalchemy.create_engine(url.replace("://", "+psycopg://"))
    return _race(url, {"read_sql": partial(pd.read_sql, _QUERY, engine)})
