"""Every function, procedure and file format at two sizes, in search of cliffs.

The calls are made from the registries' own examples and signatures, so a new one is covered by
itself. `python -m benchmarks.sweep [word ...]` lists every time; the job shows each family's worst.
"""

import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir
from dataclasses import replace
from functools import cache, partial
from itertools import product
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

import dmxlite
from benchmarks.races import Reading, job
from benchmarks.sources import scratch_file
from dmxlite.api.topics import find_topics
from dmxlite.common.shipped import shipped_folder
from dmxlite.engine.binder.functions import FUNCTIONS, LIBRARIES
from dmxlite.engine.procedures import PROCEDURES
from dmxlite.sources.formats.registry import file_formats
from dmxlite.sources.tsql import functions as tsql
from dmxlite.syntax import nodes
from dmxlite.syntax.query_printer import format_expression
from dmxlite.syntax.walking import find_all

SIZES = 2_000, 20_000
_RUNS = 3
_LONG_SECONDS = 0.2  # A run so long is steady enough as it is.
_MOST_GROWTH = 15  # For ten times the rows.
_MOST_MICROSECONDS = 10  # For a row.
_SINGLETON = re.compile(r"(?<=PREDICTION JOIN)\s+\(SELECT.*\) AS t", re.DOTALL)
_BASKETS = """SHAPE { OPENQUERY(DemoData, 'SELECT OrderNumber FROM vAssocSeqOrders') }
APPEND ({ OPENQUERY(DemoData, 'SELECT OrderNumber, LineNumber AS Step, Model
FROM vAssocSeqLineItems') } RELATE OrderNumber TO OrderNumber) AS """
# For each kind of argument in a T-SQL signature, a column and then some constants.
_TSQL_ARGUMENTS = {
    "text": ["Name", "'N2'", "'{}'", "'$.a'"],
    "int": ["Id", "Small", "0", "2000 + Small"],
    "float": ["Share"],
    "number": ["Share", "0.5"],
    "date": ["Day"],
    "condition": ["Share > 0.5"],
    "value": ["Share", "Name", "NEWID()"],
    "part": ["month"],
}

# A statement and its parameters, for so many rows.
_Statement = Callable[[int], tuple[str, dict[str, Any]]]


class Cost(NamedTuple):
    name: str
    small: float  # CPU seconds.
    large: float

    @property
    def per_row(self) -> float:
        return self.large / SIZES[1]


@cache
def _demo(size: int) -> dmxlite.Connection:
    """The manual's demo, trained on so many customers and orders, drawn from the samples'."""
    folder, random = shipped_folder("samples") / "data", np.random.default_rng(0)
    customers = pd.read_csv(folder / "vTargetMail.csv.gz").sample(
        size, replace=True, random_state=0
    )
    customers["CustomerKey"] = np.arange(size)
    customers["YearlyIncome"] += random.integers(1000, size=size)
    items = pd.read_csv(folder / "vAssocSeqLineItems.csv")
    copies = range(size // items["OrderNumber"].nunique())
    items = pd.concat(items.assign(OrderNumber=items["OrderNumber"] + f"-{n}") for n in copies)
    tables = {
        "vTargetMail": customers,
        "vAssocSeqOrders": items[["OrderNumber"]].drop_duplicates(),
        "vAssocSeqLineItems": items,
        "vTimeSeries": pd.read_csv(folder / "vTimeSeries.csv"),
        "Mixed": _mixed(size),
    }
    db = dmxlite.connect(sources={"DemoData": tables, "Base": f"sqlite:///{size}.db"})
    db.executescript(find_topics("demo")[0].example)
    return db


@cache
def _mixed(size: int) -> pa.Table:
    ids = np.arange(1, size + 1)
    days = np.datetime64("2020-01-01", "us") + ids * np.timedelta64(3601, "s")
    names = [f"Road {n}" for n in ids]
    return pa.table(
        {"Id": ids, "Small": ids % 12 + 1, "Share": ids / (size + 1), "Name": names, "Day": days}
    )


def _columns_like(value: object, size: int) -> list[Any]:
    """Return columns to stand for a literal: one of many values first, and a constant last."""
    steps = np.arange(size)
    if isinstance(value, int | float):
        return [value + steps, value + steps % 100, value + steps % 2, np.full(size, value)]
    if not isinstance(value, str):
        return [_mixed(size)["Share"]]
    if re.match(r"\d{4}-", value):
        varied = _mixed(size)["Day"].cast(pa.timestamp("s")).cast(pa.string())
    else:
        varied = [f"{value}{step % 1000}" for step in steps]
    return [varied, [value] * size]


def _on_column(call: nodes.Function, position: int, choice: int, size: int) -> tuple[str, Any]:
    """Put a column in the place of one argument."""
    arguments = list(call.arguments)
    value = dmxlite.connect().execute(f"SELECT {format_expression(arguments[position])}").fetchone()
    columns = _columns_like(value[0], size)
    arguments[position] = nodes.Reference((nodes.Name("X"),))
    item = format_expression(replace(call, arguments=tuple(arguments)))
    rows = pa.table({"X": columns[min(choice, len(columns) - 1)]})
    return f"SELECT {item} FROM @rows", {"rows": rows}


def _plain(text: str) -> _Statement:
    return lambda size: (text.replace("{size}", str(size)), {"rows": _mixed(size)})


# Each family yields names, with statements of which the first that runs is timed.
_Family = Iterator[tuple[str, Sequence[_Statement]]]


def _scalar_functions() -> _Family:
    for function in (it for name in ("vba", "excel") for it in LIBRARIES[name].values()):
        call = next(iter(find_all(dmxlite.parse(function.example)[0], nodes.Function)))
        if not call.arguments:
            yield function.signature, [_plain(f"SELECT {format_expression(call)} FROM @rows")]
        for position in range(len(call.arguments)):
            name = f"{format_expression(call)}, argument {position + 1}"
            yield name, [partial(_on_column, call, position, choice) for choice in range(4)]


def _mining_functions() -> _Family:
    for function in FUNCTIONS.values():
        table = re.search(r"AS (\w+)\) AS t", function.example)
        source = "OPENQUERY(DemoData, 'SELECT Age, NumberCarsOwned AS Cars FROM vTargetMail')"
        if table and table[1] in ("Products", "Path"):
            source = _BASKETS + table[1]
        query = _SINGLETON.sub(f" {source} AS t", function.example).replace("TOP 3 ", "")
        yield function.name, [_plain(query)]


def _procedures() -> _Family:
    for procedure in PROCEDURES.values():
        yield procedure.name, [_plain(procedure.example.replace("TOP 3 ", ""))]


def _tsql_functions() -> _Family:
    for function in tsql.FUNCTIONS.values():
        kinds = re.findall(r"\w+", re.split(r"[()[]", function.signature)[1])
        ending = " WITHIN GROUP (ORDER BY Share) OVER ()" if "PERCENTILE" in function.name else ""
        ending = ending or " OVER (ORDER BY Id)" * (function.role is tsql.Role.WINDOW)
        grouping = " GROUP BY Share" * ("GROUPING" in function.name)
        least = int(function.name in ("SPACE", "REPLICATE"))  # They would repeat a text Id times.
        choices = product(range(least, 4), repeat=2)
        calls = [_tsql_call(function.name, kinds, *choice) for choice in choices]
        queries = [f"SELECT {call}{ending} AS A FROM Mixed{grouping}" for call in calls]
        yield function.name, [_through("DemoData", query) for query in dict.fromkeys(queries)]


def _tsql_call(name: str, kinds: list[str], first: int, others: int) -> str:
    """Write a call, with one choice for its first argument and another for all the rest."""
    choices = [_TSQL_ARGUMENTS[kind] for kind in kinds]
    arguments = (own[: 1 + (others if place else first)][-1] for place, own in enumerate(choices))
    return f"{name}({', '.join(arguments)})"


def _through(source: str, query: str) -> _Statement:
    return _plain("SELECT * FROM OPENQUERY({}, '{}')".format(source, query.replace("'", "''")))


def _formats() -> _Family:
    for extension in (extension for extension, known in file_formats().items() if known.write):
        file = f"'rows{{size}}{extension}'"
        yield (
            f"writing {extension}",
            [_plain(f"COPY (SELECT * FROM @rows) TO {file} WITH OVERWRITE")],
        )
        yield (
            f"reading {extension}",
            [_plain(f"SELECT * FROM OPENROWSET('', {file}, 'SELECT * FROM rows{{size}}')")],
        )
    yield "writing SQLite", [_plain("COPY (SELECT * FROM @rows) TO Base.Copied WITH OVERWRITE")]
    yield "reading SQLite", [_through("Base", "SELECT * FROM Copied")]


FAMILIES = {
    "VBA and Excel functions": _scalar_functions,
    "mining functions": _mining_functions,
    "procedures": _procedures,
    "T-SQL functions": _tsql_functions,
    "formats": _formats,
}


def _seconds(statement: _Statement, size: int) -> float:
    db, (text, parameters), times = _demo(size), statement(size), []
    while len(times) < _RUNS and min(times[1:], default=0) < _LONG_SECONDS:
        start = time.process_time()
        if (result := db.execute(text, parameters)).description:
            result.to_arrow()
        times.append(time.process_time() - start)
    return min(times)


def _cost(name: str, statements: Sequence[_Statement]) -> Cost | None:
    """Time the first of the statements that runs at both sizes, if any does."""
    for statement in statements:
        try:
            return Cost(name, *(_seconds(statement, size) for size in SIZES))
        except dmxlite.Error:
            continue
    return None


def _readings(family: Callable[[], _Family]) -> dict[str, Reading]:
    with chdir(scratch_file("")):
        found = {name: _cost(name, statements) for name, statements in family()}
    costs = [cost for cost in found.values() if cost]
    dearest = max(costs, key=lambda cost: cost.large)
    steepest = max(costs, key=lambda cost: cost.large / cost.small)
    untimed = [name for name, cost in found.items() if not cost]
    readings = {
        f"a row of the median of {len(costs)}": Reading(
            median(cost.per_row for cost in costs) * 1e6, None, " µs"
        ),
        f"a row of the dearest, {dearest.name}": Reading(
            dearest.per_row * 1e6, _MOST_MICROSECONDS, " µs"
        ),
        f"ten times the rows for the steepest, {steepest.name}": Reading(
            steepest.large / steepest.small, _MOST_GROWTH, "x"
        ),
    }
    if untimed:
        readings[f"not timed: {', '.join(untimed)}"] = Reading(len(untimed), None, "")
    return readings


for _name, _family in FAMILIES.items():
    job(f"Sweep: {_name}")(partial(_readings, _family))


def main(words: list[str]) -> None:
    """Print the milliseconds of each call whose name or family holds one of the words."""
    with chdir(scratch_file("")):
        for title, family in FAMILIES.items():
            for name, statements in family():
                if not words or any(word.lower() in f"{title} {name}".lower() for word in words):
                    cost = _cost(name, statements)
                    times = (
                        f"{cost.small * 1e3:8.1f} {cost.large * 1e3:8.1f}" if cost else "not timed"
                    )
                    print(f"{times:>17}  {title}: {name}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
