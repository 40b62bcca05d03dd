"""Training a tree from each kind of source, against the quickest readers followed by LightGBM."""

import atexit
import sqlite3
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import pandas as pd
import polars as pl

import dmxlite
from benchmarks import peers
from benchmarks.races import Entry, MissingDataError, Race, job
from benchmarks.supervised import leaf_count
from benchmarks.synthetic import CONTINUOUS, DISCRETE, INPUTS, chances, log_loss, mixed_cases
from tests.sources.postgres import find_binaries, running_server

NAMES = ["id", *INPUTS, "y"]
COLUMNS = ", ".join(
    [
        "id LONG KEY",
        *(f"{name} TEXT DISCRETE" for name in DISCRETE),
        *(f"{name} DOUBLE CONTINUOUS" for name in CONTINUOUS),
        "y LONG DISCRETE",
    ]
)
_QUERY = "SELECT * FROM cases"
_CATEGORIES = dict.fromkeys(DISCRETE, pl.Categorical)
_Resource = TypeVar("_Resource")


def _until_exit(manager: AbstractContextManager[_Resource]) -> _Resource:
    """A job's process ends with the job."""
    stack = ExitStack()
    resource = stack.enter_context(manager)
    atexit.register(stack.close)
    return resource


def scratch_file(name: str) -> Path:
    return Path(_until_exit(TemporaryDirectory()), name)


def text_cases(count: int) -> pl.DataFrame:
    return pl.from_pandas(mixed_cases(count)[NAMES]).cast(dict.fromkeys(DISCRETE, pl.String))


def _train(location: Any) -> dmxlite.Connection:
    db = dmxlite.connect(sources={"Shop": location})
    db.execute(f"CREATE MINING MODEL M ({COLUMNS} PREDICT) USING Microsoft_Decision_Trees")
    db.execute(f"INSERT INTO M ({', '.join(NAMES)}) OPENQUERY(Shop, '{_QUERY}')")
    return db


def _race(location: Any, **readers: Callable[[], pl.DataFrame | pd.DataFrame]) -> Race:
    test, learn = mixed_cases(100_000, 1), peers.lightgbm_tree(leaf_count(_train(location)))

    def peer(read: Callable[[], pl.DataFrame | pd.DataFrame]) -> peers.Predict:
        frame = read()
        frame = frame.cast(_CATEGORIES).to_pandas() if isinstance(frame, pl.DataFrame) else frame
        return learn(frame[INPUTS], frame["y"])

    def loss(predict: peers.Predict) -> float:
        return log_loss(test, predict(test[INPUTS]))

    return Race(
        Entry(partial(_train, location), lambda db: log_loss(test, chances(db, test))),
        {f"{name}, LightGBM": Entry(partial(peer, read), loss) for name, read in readers.items()},
        "log loss",
    )


@job("Source: a tree from 1M rows of CSV")
def _csv() -> Race:
    text_cases(10**6).write_csv(path := scratch_file("cases.csv"))
    return _race(
        path,
        Polars=partial(pl.read_csv, path, schema_overrides=_CATEGORIES),
        pandas=partial(pd.read_csv, path, dtype=dict.fromkeys(DISCRETE, "category")),
    )


@job("Source: a tree from 1M rows of Parquet")
def _parquet() -> Race:
    text_cases(10**6).write_parquet(path := scratch_file("cases.parquet"))
    by_pandas = partial(pd.read_parquet, path, read_dictionary=DISCRETE)
    return _race(path, Polars=partial(pl.read_parquet, path), pandas=by_pandas)


@job("Source: a tree from a Polars frame of 1M rows")
def _polars() -> Race:
    frame = text_cases(10**6)
    return _race({"cases": frame}, Polars=lambda: frame)


@job("Source: a tree from 100,000 JSON Lines")
def _json_lines() -> Race:
    text_cases(100_000).write_ndjson(path := scratch_file("cases.jsonl"))
    return _race(path, Polars=partial(pl.read_ndjson, path))


@job("Source: a tree from a sheet of 10,000 rows")
def _workbook() -> Race:
    path = scratch_file("cases.xlsx")
    text_cases(10_000).to_pandas().to_excel(path, sheet_name="cases", index=False)
    return _race(path, Polars=partial(pl.read_excel, path))


def _from_database(url: str, connectorx_url: str) -> Race:
    return _race(url, ConnectorX=partial(pl.read_database_uri, _QUERY, connectorx_url))


@job("Source: a tree from 100,000 rows of SQLite")
def _sqlite() -> Race:
    with closing(sqlite3.connect(path := scratch_file("shop.db"))) as connection:
        text_cases(100_000).to_pandas().to_sql("cases", connection, index=False)
    return _from_database(f"sqlite:///{path}", f"sqlite://{path}")


@job("Source: a tree from 1M rows of PostgreSQL")
def _postgresql() -> Race:
    import psycopg

    if not (binaries := find_binaries()):
        raise MissingDataError("needs a PostgreSQL server's binaries")
    url = _until_exit(running_server(binaries))
    columns = [f"{name} text" for name in DISCRETE] + [f"{name} float8" for name in CONTINUOUS]
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE TABLE cases (id bigint, {', '.join(columns)}, y bigint)")
        with connection.cursor().copy("COPY cases FROM STDIN (FORMAT csv, HEADER)") as copy:
            copy.write(text_cases(10**6).write_csv())
        connection.execute("VACUUM cases")
    return _from_database(url, url)
