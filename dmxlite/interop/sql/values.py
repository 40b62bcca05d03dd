"""Write constants and the source's columns in SQL, typed as dmxlite types them."""

import math
import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import cache

import sqlglot
from sqlglot import exp

from dmxlite.algorithms.forms.answers import Uses
from dmxlite.cases.attributes import Fences
from dmxlite.cases.conversion import TRUTHS
from dmxlite.cases.schema import Column, DataType, Scalar, state_key
from dmxlite.cases.store import MICROSECONDS_A_DAY
from dmxlite.errors import NotSupportedError
from dmxlite.interop.sql.dialects import Dialect
from dmxlite.interop.sql.steps import SOURCE, Steps

_MOST_NESTED_REPLACEMENTS = 8
_LAST_CASED_LETTER = 0x1E943


class Values:
    """Writes constants for one dialect, and reads each input once in a step of its own."""

    def __init__(
        self,
        dialect: Dialect,
        steps: Steps,
        columns: Mapping[str, Column],
        fences: Mapping[str, Fences],
        uses: Uses,
    ) -> None:
        self.dialect = dialect
        self.steps = steps
        self.columns = columns
        self._fences = fences
        self._uses = uses
        self._read: dict[str, str] = {}

    def input(self, name: str) -> exp.Expr:
        """Read a column: text in lower case, a date as days, a boolean as 0 or 1.

        A wild value is NULL.
        """
        if name not in self._read:
            self._read[name] = self.steps.add(name, self._convert(name))
            if fences := self._fences.get(name):
                self._read[name] = self.steps.add(name, _without_wild(self._read[name], fences))
        return exp.column(self._read[name])

    def text(self, value: str) -> exp.Expr:
        """Write a string literal."""
        if not self.dialect.has_national_text:
            return exp.Literal.string(_writable(value))
        # To SQL Server, a backslash before a line break continues the line.
        first, *rest = re.split(r"(?<=\\)(?=[\r\n])", _writable(value))
        joined: exp.Expr = exp.National(this=first)
        for part in rest:
            joined = exp.Add(this=joined, expression=exp.National(this=part))
        return joined

    def result(self, value: Scalar) -> exp.Expr:
        """Write a predicted state, in the database's own type."""
        match value:
            case str():
                return self.text(value)
            case datetime():
                return self.filled(self.dialect.date_literal, exp.Literal.string(value))
            case bool() if not self.dialect.has_booleans:
                return cast(number(value), "bit")
            case bool() | None:
                return exp.convert(value)
        return self.typed(number(value)) if isinstance(value, float) else number(value)

    def typed(self, value: exp.Expr) -> exp.Expr:
        """Cast a constant that has to be a float, if the dialect would take it for a decimal."""
        is_float = isinstance(value, exp.Literal) and value.is_number and "e" in value.name
        return cast(value, "double") if is_float and self.dialect.has_decimal_literals else value

    def divided(self, dividend: exp.Expr, divisor: exp.Expr) -> exp.Expr:
        """Divide two floats, telling sqlglot that the database's own division will do."""
        own = sqlglot.Dialect.get_or_raise(self.dialect.names[0])
        return exp.Div(
            this=dividend, expression=divisor, typed=own.TYPED_DIVISION, safe=own.SAFE_DIVISION
        )

    def filled(self, template: str, argument: exp.Expr) -> exp.Expr:
        """Put the argument in place of `x` in one of the dialect's templates."""
        return _parsed(template, self.dialect.names[0]).transform(
            lambda node: argument.copy() if node == exp.column("x") else node
        )

    def _convert(self, name: str) -> exp.Expr:
        data_type = self.columns[name].data_type
        reader = self.dialect.readers[DataType.TEXT if data_type is DataType.BOOLEAN else data_type]
        value = self.filled(reader, source_column(name))
        if data_type is DataType.DATE:
            return self.divided(cast(value, "double"), number(MICROSECONDS_A_DAY))
        if data_type is DataType.BOOLEAN:
            truths = [(self.text(word), number(truth)) for word, truth in TRUTHS.items()]
            return case(call("LOWER", value), truths)
        return self._folded(name, value) if data_type is DataType.TEXT else value

    def _folded(self, name: str, value: exp.Expr) -> exp.Expr:
        """Lower a text's case.

        LOWER can be trusted only with ASCII, so other letters are replaced.
        """
        capitals = _capitals(map(str, self._uses.values_of(name, DataType.TEXT)))
        for count, capital in enumerate(capitals, start=1):
            value = call("REPLACE", value, self.text(capital), self.text(str(state_key(capital))))
            if count % _MOST_NESTED_REPLACEMENTS == 0:
                value = exp.column(self.steps.add(name, value))
        return call("LOWER", value)


def call(name: str, *arguments: exp.Expr) -> exp.Expr:
    """Write a call that sqlglot leaves as it is."""
    return exp.Anonymous(this=name, expressions=list(arguments))


def cast(value: exp.Expr, kind: str) -> exp.Expr:
    """Write a CAST to the type that sqlglot calls `kind`."""
    return exp.Cast(this=value, to=exp.DataType.build(kind))


def case(
    subject: exp.Expr | None,
    branches: Iterable[tuple[exp.Expr, exp.Expr]],
    otherwise: exp.Expr | None = None,
) -> exp.Expr:
    """Write a CASE, or just its ELSE value if it has no branches."""
    ifs = [exp.If(this=when, true=then) for when, then in branches]
    default = None if isinstance(otherwise, exp.Null) else otherwise
    return exp.Case(this=subject, ifs=ifs, default=default) if ifs else default or exp.null()


def number(value: float) -> exp.Expr:
    """Write a number. A float gets an exponent, without which it would be a decimal."""
    if not math.isfinite(value):
        raise NotSupportedError("it holds a number that is not finite")
    text = str(int(value)) if isinstance(value, int) else repr(float(value))
    is_marked = isinstance(value, int) or "e" in text
    return exp.Literal(this=text if is_marked else f"{text.removesuffix('.0')}e0", is_string=False)


def source_column(name: str) -> exp.Expr:
    """Name a column of the source.

    It is qualified, or else SQLite would take a name that the table lacks for a string.
    """
    return exp.column(exp.to_identifier(_writable(name), quoted=True), table=SOURCE)


def _without_wild(step: str, fences: Fences) -> exp.Expr:
    """Write a step's column, or NULL if its value is wild."""
    ends = (exp.GTE, fences.low), (exp.LTE, fences.high)
    tests = (
        compare(this=exp.column(step), expression=number(end))
        for compare, end in ends
        if math.isfinite(end)
    )
    return case(None, [(exp.and_(*tests), exp.column(step))])


@cache
def _parsed(template: str, dialect: str) -> exp.Expr:
    return sqlglot.parse_one(template, dialect)


def _capitals(texts: Iterable[str]) -> list[str]:
    """Return every capital that folds to a letter of these texts, ASCII aside."""
    small = {state_key(letter) for text in texts for letter in text if not letter.isascii()}
    letters = map(chr, range(128, _LAST_CASED_LETTER + 1) if small else ())
    return [letter for letter in letters if letter != letter.lower() and state_key(letter) in small]


def _writable(text: str) -> str:
    if "\0" in text:
        raise NotSupportedError(f"SQL cannot spell the NUL character in {text!r}")
    return text
