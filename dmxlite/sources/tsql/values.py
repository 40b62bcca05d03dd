"""Translated expressions, and the templates from which their SQL is built."""

import math
import re
from collections import Counter
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from dmxlite.errors import ProgrammingError
from dmxlite.sources.files.grids import GridTable
from dmxlite.sources.tsql import types
from dmxlite.sources.tsql.tokens import invalid, refusal
from dmxlite.sources.tsql.types import SqlType, TypeFamily

# These frame the errors that a query raises itself, so that they can be told from DuckDB's.
FAILURE_MARK, HINT_MARK = "dmxlite says: ", " dmxlite hints: "
_PLACE = re.compile(r"\$(\d+)")
_TEXT = re.compile(r"('[^']*')+")  # DuckDB wants to see that a pattern or a format is constant.
_CALL = re.compile(r"\w+\([^()]*\)")
# Looking first is three times as quick, since little text ends in a space.
_RIGHT_TRIMMED = "CASE WHEN suffix($0, ' ') THEN rtrim($0, ' ') ELSE $0 END"
# What cannot stand in DuckDB's lambdas, and what may yet become an outer lambda's name.
_NOT_IN_LAMBDA = re.compile(r"SELECT|OVER|\$\d")
_LONGEST_REPEATED = 200
_NOT_CONSTANT = object()


class FileText(NamedTuple):
    """The way to a column's text as its file spells it, which is read only if it is asked for."""

    table: GridTable
    is_guessed: bool  # Whether the column has been given a type other than text.
    select: Callable[[], str]  # Has the text read, and returns the SQL for it.


class SqlValue(NamedTuple):
    """A translated expression: DuckDB's SQL for it, and its T-SQL type."""

    sql: str  # It needs no parentheses to be an operand.
    type: SqlType
    constant: object = _NOT_CONSTANT
    file_text: FileText | None = None
    # For a table's column of text: has it respelt as the numbers or dates that all of its values
    # show it to be, and returns the SQL for that.
    plain_text: Callable[[], str] | None = None
    has_separator: bool = False  # Whether it was joined with written text such as ', '.

    @property
    def is_constant(self) -> bool:
        return self.constant is not _NOT_CONSTANT

    @property
    def key(self) -> str:
        """SQL for what is compared, grouped and sorted: text without case or trailing spaces."""
        if isinstance(self.constant, str):
            return f"lower({quoted(self.constant.rstrip(' '))})"
        return f"lower({fill(_RIGHT_TRIMMED, self)})" if self.type.is_text else self.sql

    @property
    def exact_type(self) -> SqlType:
        """Its type beside a decimal, where a written whole number has only the digits written."""
        if self.type.family is TypeFamily.WHOLE and isinstance(self.constant, int):
            return self.type._replace(precision=len(str(abs(self.constant))))
        return self.type

    def sort_key(self, is_descending: bool) -> str:
        """Return SQL for this value in ORDER BY, where NULL is the lowest."""
        if self.type.is_opaque:
            raise invalid(f"it cannot sort by {self.type}")
        return f"{self.key} {'DESC NULLS LAST' if is_descending else 'NULLS FIRST'}"

    def written_text(self, what: str) -> str:
        """Return the text of an argument that must be the same in every row, or refuse it."""
        if not isinstance(self.constant, str):
            raise refusal(f"anything but quoted text or a parameter as {what}")
        return self.constant


def quoted(text: str) -> str:
    """Return text as a literal of DuckDB's SQL."""
    literal = "'" + text.replace("'", "''") + "'"
    return "(" + literal.replace("\0", "' || chr(0) || '") + ")" if "\0" in text else literal


def constant(value: object) -> SqlValue:
    """Translate the value of a literal or a parameter."""
    match value:
        case None:
            return SqlValue("NULL", types.NULL, None)
        case str():
            return SqlValue(quoted(value), types.VARCHAR, value)
        case bool():
            return SqlValue(str(value), types.BIT, value)
        case int() if -(2**63) < value < 2**63:
            whole = types.INT if abs(value) < 2**31 else types.BIGINT
            return SqlValue(
                f"{value}::BIGINT" if value >= 0 else f"({value}::BIGINT)", whole, value
            )
        case int() | Decimal():
            return _exact(Decimal(value))
        case float() if math.isnan(value):
            return constant(None)
        case float():
            return _typed(repr(float(value)), types.FLOAT, value)
        case datetime():
            return _typed(value.isoformat(" "), types.DATETIME, value)
    raise ProgrammingError(f"the source query cannot use a {type(value).__name__} as a value")


def _exact(number: Decimal) -> SqlValue:
    text = f"{number:f}"
    whole, _, fraction = text.lstrip("-0").partition(".")
    precision = max(len(whole) + len(fraction), 1)
    if precision > types.MOST_DIGITS or not number.is_finite():
        raise invalid(f"the number {text[:50]} has more than {types.MOST_DIGITS} digits")
    return _typed(text, types.decimal_type(precision, len(fraction)), number)


def _typed(text: str, sql_type: SqlType, value: object) -> SqlValue:
    return SqlValue(f"'{text}'::{sql_type.duckdb}", sql_type, value)


def fill(template: str, *arguments: SqlValue | str) -> str:
    """Put SQL in a template's places $0, $1 and so on.

    The template must hold no text of the user's.

    Where a long or random argument has several places, it is computed once and named. Otherwise the
    SQL of nested calls would grow exponentially.
    """
    texts = [given if isinstance(given, str) else given.sql for given in arguments]
    uses = Counter(map(int, _PLACE.findall(template)))
    named = {place: texts[place] for place in uses if uses[place] > 1 and is_costly(texts[place])}
    if named:
        named |= {place: texts[place] for place in uses if _NOT_IN_LAMBDA.search(texts[place])}
        named = {place: text for place, text in named.items() if not _TEXT.fullmatch(text)}
        texts = [f"v.a{place}" if place in named else text for place, text in enumerate(texts)]
    body = _PLACE.sub(lambda place: texts[int(place[1])], template)
    if not named:
        return body if _CALL.fullmatch(template) else f"({body})"
    fields = ", ".join(f"'a{place}': {text}" for place, text in named.items())
    return f"list_transform([{{{fields}}}], lambda v: {body})[1]"


def is_costly(sql: str) -> bool:
    """Whether SQL is too long, slow or random to be written twice."""
    return len(sql) > _LONGEST_REPEATED or any(
        word in sql for word in ("uuid()", "random()", "SELECT")
    )


def failure(message: str, hint: str = "") -> str:
    """Return a template that fails the query. $0 and the like in `message` show those values.

    It gives NULL instead if one of them is NULL.
    """
    text = quoted(FAILURE_MARK + message + HINT_MARK + hint)
    shown = _PLACE.sub(r"' || left(CAST(\g<0> AS VARCHAR), 60) || '", text)
    return f"error({shown})"


def cast(sql: str, sql_type: SqlType) -> SqlValue:
    """Wrap SQL in DuckDB's own cast, for a result that needs none of T-SQL's rules to reach this
    type.
    """
    return SqlValue(f"CAST({sql} AS {sql_type.duckdb})", sql_type)
