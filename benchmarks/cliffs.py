"""Functions, operators and a writer that are easily made slow, against the quickest libraries."""

from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa

import dmxlite
from benchmarks.races import Entry, Race, Reading, best_time, job
from benchmarks.sources import scratch_file, text_cases
from benchmarks.synthetic import INPUTS, mixed_cases, trained

_ROWS = 500_000
_SHEET_ROWS = 20_000
_CHOICES = [f"Word {number}" for number in range(1000)]


@cache
def _rows() -> pa.Table:
    random = np.random.default_rng(0)
    amounts = pa.array((random.normal(size=_ROWS) * 1000).round(2))
    return pa.table(
        {
            "x": amounts,
            "n": random.integers(10, size=_ROWS),
            "s": [f"word {number}" for number in random.integers(5000, size=_ROWS)],
            "d": random.integers(2 * 10**9, size=_ROWS).astype("M8[s]").astype("M8[us]"),
            "price": amounts.cast(pa.decimal128(10, 2)),
        }
    )


def _selecting(item: str) -> Entry:
    db, query = dmxlite.connect(), f"SELECT {item} AS a FROM @rows"
    return Entry(lambda: db.execute(query, {"rows": _rows()}).to_arrow())


def _duckdb(item: str) -> Callable[[], pa.Table]:
    connection = duckdb.connect()
    connection.register("given", _rows())
    return lambda: connection.sql(f"SELECT {item} AS a FROM given").to_arrow_table()


def _race(ours: Entry, sql: str, polars: pl.Expr | None = None) -> Race:
    """All must give the same values, though DuckDB may give them in another order."""
    peers: dict[str, Callable[[], Any]] = {"DuckDB": _duckdb(sql)}
    if polars is not None:
        peers["Polars"] = pl.from_arrow(_rows()).lazy().select(a=polars).collect
    for run in peers.values():
        assert Counter(pa.table(run())["a"].to_pylist()) == Counter(ours.run()["a"].to_pylist())
    return Race(ours, {name: Entry(run) for name, run in peers.items()})


@job(f"Cliff: IsError of {_ROWS:,} divisions")
def _is_error() -> Race:
    quotient = pl.col("x") / pl.col("n")
    return _race(_selecting("IsError(x / n)"), "NOT isfinite(x / n)", ~quotient.is_finite())


@job("Cliff: IsError over IIf")
def _is_error_over_if() -> Reading:
    failing, guarded = map(_selecting, ("IsError(x / n)", "IIf(n = 0, 0, x / n)"))
    return Reading(best_time(failing).seconds / best_time(guarded).seconds, 10, "x")


@job(f"Cliff: Format of {_ROWS:,} numbers")
def _format_numbers() -> Race:
    return _race(_selecting("Format(x, '#,##0.00')"), "format('{:,.2f}', x + 0)")


@job(f"Cliff: Format of {_ROWS:,} dates")
def _format_dates() -> Race:
    ours, pattern = _selecting("Format(d, 'dd mmm yyyy')"), "%d %b %Y"
    return _race(ours, f"strftime(d, '{pattern}')", pl.col("d").dt.strftime(pattern))


@job(f"Cliff: IN with {len(_CHOICES):,} texts, on {_ROWS:,} rows")
def _among() -> Race:
    listed, lowered = ", ".join(map(repr, _CHOICES)), [text.lower() for text in _CHOICES]
    by_polars = pl.col("s").str.to_lowercase().is_in(lowered)
    return _race(_selecting(f"s IN ({listed})"), f"lower(s) IN ({listed.lower()})", by_polars)


@job(f"Cliff: T-SQL's exact division of {_ROWS:,} decimals")
def _division() -> Race:
    """DuckDB divides decimals as floats, so Polars is the only exact peer."""
    db = dmxlite.connect(sources={"Shop": {"given": _rows()}})
    query = "SELECT * FROM OPENQUERY(Shop, 'SELECT price / (n + 1) AS a FROM given')"
    quotient = pl.col("price").cast(pl.Decimal(38, 22)) / (pl.col("n") + 1)
    ours = Entry(lambda: db.execute(query).to_arrow())
    peer = Entry(pl.from_arrow(_rows()).lazy().select(a=quotient.cast(pl.Float64)).collect)
    np.testing.assert_allclose(ours.run()["a"], peer.run()["a"])
    return Race(ours, {"Polars": peer})


@job(f"Cliff: COPY of {_SHEET_ROWS:,} rows to a sheet")
def _sheet() -> Race:
    from rustpy_xlsxwriter import FastExcel

    db, frame, path = dmxlite.connect(), text_cases(_SHEET_ROWS), scratch_file("ours.xlsx")
    statement = f"COPY (SELECT * FROM @rows) TO '{path}' WITH OVERWRITE"
    theirs = str(scratch_file("theirs.xlsx"))
    return Race(
        Entry(partial(db.execute, statement, {"rows": frame})),
        {"rust_xlsxwriter": Entry(lambda: FastExcel(theirs).sheet("Sheet1", frame).save())},
    )


@job("Cliff: 1,000 JSON cases with differing fields, over as many with None for those")
def _differing_fields() -> Reading:
    frame, random = mixed_cases(5000)[["id", *INPUTS, "y"]], np.random.default_rng(0)
    db, rows = trained(frame, "Microsoft_Decision_Trees"), frame[INPUTS][:1000].to_dict("records")
    sparse = [{name: row[name] for name in row if random.random() < 0.8} for row in rows]
    full = [dict.fromkeys(INPUTS) | case for case in sparse]
    slow, quick = (best_time(Entry(partial(db.predict, "M", cases))) for cases in (sparse, full))
    return Reading(slow.seconds / quick.seconds, 3, "x")
