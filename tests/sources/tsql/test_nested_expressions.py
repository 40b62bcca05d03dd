"""Seeded expressions, nested at random from the forms of `reference`, give what those give."""

import random
from datetime import datetime
from decimal import Decimal
from fractions import Fraction

import pyarrow as pa
import pytest

from dmxlite.errors import DataError
from dmxlite.sources.tsql import nodes
from dmxlite.sources.tsql.functions import FUNCTIONS, Role
from dmxlite.sources.tsql.operators import OPERATORS
from dmxlite.sources.tsql.parser import parse
from tests.sources.helpers import query, tuples
from tests.sources.tsql.reference import FORMS

MOMENTS = ["2020-01-31 13:45:30.123", "2020-02-29", "1999-12-31 23:59:59.997", "1899-12-30 06:00"]
VALUES = {
    "i": [0, 1, 2, 3, 7, 12, -1, -5, 45, 255],
    "f": [0.0, 0.5, 2.5, -0.25, -7.75, 100.0],
    "m": [Decimal(text) for text in ("0.00", "0.05", "2.50", "-1.25", "-0.50", "19.99")],
    "s": ["", " ", "Abc", "aB ", "b", "12", " -3", "%b%", "_", "it's $1", "a.c]\\", "É"],
    "d": [datetime.fromisoformat(text) for text in [*MOMENTS, "2017-01-01 00:00:01"]],
    "c": [True, False],
}
TYPES = {
    "i": ("bigint", pa.int64()),
    "f": ("float", pa.float64()),
    "m": ("decimal(19, 2)", pa.decimal128(19, 2)),
    "s": ("varchar(max)", pa.string()),
    "d": ("datetime", pa.timestamp("us")),
    "c": ("bit", pa.bool_()),
}
SCHEMA = pa.schema((f"{kind}{number}", TYPES[kind][1]) for kind in TYPES for number in range(3))
LARGEST = 10**9  # The reference knows nothing of overflow, so rows that come near it are left out.
NOT_REPEATABLE = {
    "BINARY_CHECKSUM",
    "CHECKSUM",
    "NEWID",
    "RAND",
    "GETDATE",
    "GETUTCDATE",
    "SYSDATETIME",
    "SYSUTCDATETIME",
}


class LeftOutError(Exception):
    """An operand fails or is huge in this row. Whether that is seen depends on the plan."""


def leaf(kind, dice):
    if dice.random() < 0.7:
        name = f"{kind}{dice.randrange(3)}"
        return name, lambda row: row[name]
    value = dice.choice([*VALUES[kind], None])
    text = "NULL" if value is None else "'{}'".format(str(value).replace("'", "''"))
    if value is not None and kind in "is":  # Written values take other paths than columns.
        return f"({value})" if kind == "i" else text, lambda row: value
    return f"CAST({text} AS {TYPES[kind][0]})", lambda row: value


def expression(form, depth, dice):
    """The text of a random expression with this form outermost, and its function of a row."""
    text, _, kinds, function = form
    operands = [
        expression(dice.choice([inner for inner in FORMS if inner[1] == kind]), depth - 1, dice)
        if depth and dice.random() < 0.7
        else leaf(kind, dice)
        for kind in kinds
    ]

    def value(row):
        try:
            values = [operand(row) for _, operand in operands]
        except (ArithmeticError, ValueError):
            raise LeftOutError from None
        result = function(*values)
        if isinstance(result, int | float | Decimal) and abs(result) > LARGEST:
            raise LeftOutError
        return result

    return text.format(*(operand for operand, _ in operands)), value


def results(text, rows):
    table = pa.Table.from_pylist(rows, SCHEMA)
    return [row[0] for row in tuples(query({"t": table}, f"SELECT {text} FROM t"))]


def check(form, depth, dice):
    """Returns how many values were compared."""
    text, value = expression(form, depth, dice)
    rows, expected, failing = [], [], []
    for _ in range(30):
        row = {name: dice.choice([*VALUES[name[0]], None]) for name in SCHEMA.names}
        try:
            expected.append(value(row))
            rows.append(row)
        except LeftOutError:
            pass
        except (ArithmeticError, ValueError):
            failing.append(row)
    close = [pytest.approx(it, 1e-9, 1e-12) if isinstance(it, float) else it for it in expected]
    if rows:
        assert results(text, rows) == close, text
    if failing:
        with pytest.raises(DataError, match=r"the source query (?!failed)"):
            results(text, failing[:1])
    return len(rows)


@pytest.mark.parametrize("depth", [0, 3])
def test_every_form_gives_what_the_reference_gives(depth):
    dice = random.Random(depth)
    assert sum(check(form, depth, dice) for form in FORMS) > 15 * len(FORMS)


def test_the_reference_has_every_function_of_a_row_and_every_operator():
    calls = ", ".join(text.format(*operands) for text, _, operands, _ in FORMS)
    used = list(nodes.walk(parse(f"SELECT {calls}")))
    of_rows = {name for name, function in FUNCTIONS.items() if function.role is Role.ROW}
    assert {
        node.name for node in used if isinstance(node, nodes.SqlCall)
    } == of_rows - NOT_REPEATABLE
    assert {node.operator for node in used if isinstance(node, nodes.Operation)} == set(OPERATORS)


@pytest.mark.parametrize(
    "call",
    [
        "STUFF({}, 1, 1, LEFT(s0, LEN(s0) - 2))",
        "CASE {} WHEN 'x' THEN 'y' WHEN 'ABC' THEN s0 END",
        "NULLIF({}, 'x')",
        "GREATEST({}, 'a')",
        "(SELECT s0 + '' + {} FROM t GROUP BY s0 + '', s0 HAVING 1 = 0 UNION ALL SELECT 'abc')",
    ],
)
def test_nested_calls_do_not_multiply_their_operands(call):
    text = "s0"
    for _ in range(25):  # Were an operand written twice, this would not end.
        text = call.format(text)
    assert results(text, [{"s0": "abc"}]) == ["abc"]


@pytest.mark.parametrize(("precision", "scale"), [(10, 2), (19, 4), (14, 0)])
def test_quotients_of_every_size_are_cut_exactly(precision, scale):
    dice = random.Random(0)
    sizes = [10**digits - less for digits in range(1, precision) for less in (0, 1, 3)]
    pairs = [[dice.choice(sizes) * dice.choice((1, -1)) for _ in "ab"] for _ in range(400)]
    pairs = [(a, b) for a, b in pairs if abs(a) < abs(b) * 10**9]
    columns = [
        [Decimal(units).scaleb(-scale) for units in side] for side in zip(*pairs, strict=True)
    ]
    table = pa.table([pa.array(it, pa.decimal128(precision, scale)) for it in columns], ["a", "b"])
    found = tuples(query({"t": table}, "SELECT CAST(a / b AS varchar(50)) FROM t"))
    for (a, b), (text,) in zip(pairs, found, strict=True):
        whole, _, fraction = text.partition(".")
        assert int(whole + fraction) == int(Fraction(a * 10 ** len(fraction), b))
