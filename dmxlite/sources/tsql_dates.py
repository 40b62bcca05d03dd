"""T-SQL's parts of a date. Its weeks start on Sunday, and week 1 holds the 1st of January."""

from itertools import pairwise

import sqlglot
from sqlglot import exp
from sqlglot.dialects.dialect import Dialect, map_date_part

# sqlglot reads DATENAME as FORMAT, which forgets the part. Under this name it is left alone.
_DATE_NAME = "DATENAME "
_NAMES = {"MONTH": "%B", "DAYOFWEEK": "%A"}
_WEEKS = "date_diff('day', DATE '0001-01-07', CAST({} AS date)) // 7"  # Since a Sunday.
_NEW_YEAR = "date_trunc('year', CAST($date AS date))"
_PARTS = {
    "DAYOFWEEK": "(EXTRACT(DAYOFWEEK FROM $date) + 1)",
    "WEEK": f"({_WEEKS.format('$date')} - {_WEEKS.format(_NEW_YEAR)} + 1)",
    "MILLISECOND": "(EXTRACT(MILLISECOND FROM $date) % 1000)",
    "MICROSECOND": "(EXTRACT(MICROSECOND FROM $date) % 1000000)",
}
_WEEKS_BETWEEN = f"({_WEEKS.format('$until')} - {_WEEKS.format('$date')})"


def parse_tsql(sql: str) -> list[exp.Expr]:
    dialect = Dialect.get_or_raise("tsql")
    tokens = dialect.tokenize(sql)
    for token, following in pairwise(tokens):
        if token.text.upper() == "DATENAME" and following.text == "(":
            token.text = _DATE_NAME
    statements = [each for each in dialect.parser().parse(tokens, sql) if each]
    for statement in statements:
        for call in reversed(list(statement.find_all(exp.Anonymous))):
            if call.name == _DATE_NAME and len(call.expressions) == 2:
                call.replace(_date_name(*call.expressions))
    return statements


def _date_name(part: exp.Expr, date: exp.Expr) -> exp.Expr:
    unit = map_date_part(exp.var(part.name.upper()), "tsql")
    moment = exp.cast(date, "timestamp")
    if unit.name in _NAMES:
        return exp.TimeToStr(this=moment, format=exp.Literal.string(_NAMES[unit.name]))
    return exp.cast(exp.Extract(this=unit, expression=moment), "text")


def date_part(node: exp.Extract) -> exp.Expr:
    template = _PARTS.get(node.name.upper())
    return _filled(template, date=node.expression) if template else node


def date_difference(node: exp.DateDiff) -> exp.Expr:
    is_in_weeks = node.text("unit").upper() == "WEEK"
    return _filled(_WEEKS_BETWEEN, date=node.expression, until=node.this) if is_in_weeks else node


def _filled(template: str, **values: exp.Expr) -> exp.Expr:
    return sqlglot.parse_one(template, read="duckdb").transform(
        lambda node: values[node.name].copy() if isinstance(node, exp.Placeholder) else node
    )
