"""Running a query over a table named `cases`, in each database."""

import sqlite3
from contextlib import closing
from datetime import datetime

import duckdb
import psycopg
import pyarrow as pa

TYPES = {
    pa.int64(): "BIGINT",
    pa.float64(): "DOUBLE PRECISION",
    pa.string(): "TEXT",
    pa.bool_(): "BOOLEAN",
    pa.timestamp("us"): "TIMESTAMP",
}


def creation(cases):
    quoted = ('"' + name.replace('"', '""') + '"' for name in cases.column_names)
    columns = map(" ".join, zip(quoted, map(TYPES.get, cases.schema.types), strict=True))
    return f"CREATE TEMPORARY TABLE cases ({', '.join(columns)})"


def rows_of(cases):
    return zip(*(column.to_pylist() for column in cases.columns), strict=True)


def columns_of(cursor):
    """By name, in the order of the first."""
    rows = sorted(cursor.fetchall(), key=lambda row: row[0])
    names = [each[0] for each in cursor.description]
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))


def run_sqlite(query, cases):
    rows = ([str(at) if isinstance(at, datetime) else at for at in row] for row in rows_of(cases))
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(creation(cases))
        marks = ", ".join("?" * cases.num_columns)
        connection.executemany(f"INSERT INTO cases VALUES ({marks})", rows)
        return columns_of(connection.execute(query))


def run_duckdb(query, cases):
    with duckdb.connect() as connection:
        connection.register("cases", cases)
        return columns_of(connection.execute(query))


def run_postgres(url, query, cases):
    with psycopg.connect(url) as connection, connection.cursor() as cursor:
        cursor.execute("SET jit = off")
        cursor.execute(creation(cases))
        with cursor.copy("COPY cases FROM STDIN") as copy:
            for row in rows_of(cases):
                copy.write_row(row)
        return columns_of(cursor.execute(query))
