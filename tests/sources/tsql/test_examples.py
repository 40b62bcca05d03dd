"""The examples in this folder's text files. Each line is `expressions or query => rows`."""

from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest

from dmxlite.errors import Error
from dmxlite.sources.tsql import nodes
from dmxlite.sources.tsql.date_text import STYLES
from dmxlite.sources.tsql.dates import DATE_PARTS
from dmxlite.sources.tsql.from_clause import TABLE_FUNCTIONS
from dmxlite.sources.tsql.functions import FUNCTIONS
from dmxlite.sources.tsql.operators import OPERATORS
from dmxlite.sources.tsql.parser import parse
from dmxlite.sources.tsql.types import TYPES
from tests.sources.helpers import query, tuples

FILES = ["from_pages.txt", "expressions.txt", "queries.txt"]
ONE_ROW = {
    "d": datetime(2020, 1, 31, 13, 45, 30, 123000),
    "s": "Abc",
    "n": 7,
    "f": 2.5,
    "z": "10",
    "b": True,
    "small": pa.scalar(200, pa.uint8()),
    "huge": pa.scalar(2**64 - 1, pa.uint64()),
    "nothing": pa.scalar(None, pa.int64()),
    "unclear": "03/04/2020",
    # The dates of Microsoft's examples.
    "styled": datetime(2019, 8, 23, 13, 39, 17, 90000),
    "added": "2007-01-01 13:10:10.1111111",
    "parted": "2007-10-30 12:15:32.1234567",
    "cut": "2021-12-08 11:30:15.1234567",
    "eve": "2005-12-31 23:59:59.9999999",
    "new_year": "2006-01-01 00:00:00.0000000",
}
COLUMNS = {
    "one": {name: [value] for name, value in ONE_ROW.items()},
    "pets": {"id": [1, 2, 3, 4], "kind": ["Cat", "cat  ", "Dog", None], "age": [4, 6, None, 6]},
    "quotas": {"quarter": [1, 2, 3, 4], "amount": [91000, 140000, 70000, 154000]},
    "steps": {"a": [1, 2, 3, 4, 5, 6], "b": [1, 2, 1, 3, 2, 1], "c": [-3, 4, None, 1, None, 5]},
    "products": {"id": [1, 2, 3], "tags": ["clothing,road,touring,bike", "bike", "bike,mountain"]},
    "sales": {
        "country": ["Canada", "Canada", "Canada", "United States"],
        "region": ["Alberta", "British Columbia", "British Columbia", "Montana"],
        "amount": [100, 200, 300, 100],
    },
}
TABLES = {name: pa.table(columns) for name, columns in COLUMNS.items()}


def examples(file):
    for line in (Path(__file__).parent / file).read_text("utf-8").splitlines():
        if line and not line.startswith("#"):
            text, _, expected = line.partition(" =>")
            is_query = text.lstrip(";(").startswith(("SELECT", "WITH"))
            yield text if is_query else f"SELECT {text} FROM one", expected.strip()


def shown(value):
    """A value so that its type shows too. Floats have ten digits."""
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).lower()
        case str():
            return f"'{value}'"
        case float():
            return repr(float(f"{value:.10g}"))
        case Decimal():
            return f"{value:f}"
        case datetime() | time() if value.microsecond:
            return str(value).rstrip("0")
        case int() | date() | time():
            return str(value)


@pytest.mark.parametrize(
    ("sql", "expected"),
    [pytest.param(*pair, id=pair[0][7:60]) for file in FILES for pair in examples(file)],
)
def test_example(sql, expected):
    if expected.startswith("error: "):
        with pytest.raises(Error) as caught:
            tuples(query(TABLES, sql))
        assert expected.removeprefix("error: ") in str(caught.value)
    else:
        rows = tuples(query(TABLES, sql))
        assert "; ".join(", ".join(map(shown, row)) for row in rows) == expected


def entries_used(*files):
    """The entries of the tables that these files' examples have a result for."""
    used = set()
    for sql, expected in (pair for file in files for pair in examples(file)):
        for node in () if expected.startswith("error: ") else nodes.walk(parse(sql)):
            if isinstance(node, nodes.Operation):
                used.add(("operator", node.operator))
            elif isinstance(node, nodes.SqlCall):
                used.add(("function", node.name))
                if node.name in FUNCTIONS and "(part" in FUNCTIONS[node.name].signature:
                    used.add(("date part", node.arguments[0].name))
            elif isinstance(node, nodes.Cast):
                used |= {("type", node.type_name), ("style", node.style and node.style.value)}
    return used & ENTRIES


ENTRIES = {
    *(("function", name) for name in [*FUNCTIONS, *TABLE_FUNCTIONS]),
    *(("operator", name) for name in OPERATORS),
    *(("date part", name) for name in DATE_PARTS),
    *(("style", number) for number in STYLES),
    *(("type", name) for name in TYPES),
}


def test_every_entry_of_the_tables_has_an_example():
    assert ENTRIES - entries_used(*FILES) == set()
