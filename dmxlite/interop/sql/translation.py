"""Translate a form's expressions into sqlglot's."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import reduce

from sqlglot import exp

from dmxlite.algorithms.forms.expressions import (
    Apply,
    BucketNumber,
    Choice,
    Definition,
    Derived,
    Expression,
    Input,
    IsIn,
    Lookup,
    Operator,
    is_compound,
    is_condition,
    truth,
)
from dmxlite.cases.schema import DataType, Scalar, state_key
from dmxlite.cases.store import to_number
from dmxlite.errors import NotSupportedError
from dmxlite.interop.sql.values import Values, call, case, cast, number

# What lies deeper gets a column of its own. SQL Server nests CASE 10 deep, and SQLite's parser
# has a stack of 100 tokens, of which a CASE or a call holds more than an operator does.
_DEEPEST, _CALL_DEPTH, _OPERATOR_DEPTH = 63, 7, 2
# Longer lists are taken in groups. SQLite allows 127 arguments, and expressions 1,000 deep.
_LONGEST = 40
# PostgreSQL raises an error where EXP would overflow or underflow.
_LARGEST_EXPONENT = 700.0
_ROUNDED_TO_ZERO = 2.0**-150
_LARGEST_SINGLE = (2 - 2.0**-23) * 2.0**127
_INFIX: dict[Operator, type[exp.Expr]] = {
    Operator.ADD: exp.Add,
    Operator.SUBTRACT: exp.Sub,
    Operator.MULTIPLY: exp.Mul,
    Operator.EQUAL: exp.EQ,
    Operator.LESS: exp.LT,
    Operator.AT_MOST: exp.LTE,
    Operator.GREATER: exp.GT,
    Operator.AT_LEAST: exp.GTE,
    Operator.AND: exp.And,
    Operator.OR: exp.Or,
}
# How tightly each binds. Anything else needs no parentheses.
_BINDING: dict[type[exp.Expr], int] = {
    exp.Or: 0,
    exp.And: 0,
    exp.Not: 0,
    exp.Add: 2,
    exp.Sub: 2,
    exp.Mul: 3,
    exp.Div: 3,
}


class Translator:
    """Translates one answer's expressions. Each of its definitions becomes a column of a step."""

    def __init__(self, values: Values, definitions: Iterable[Definition]) -> None:
        self._values, self._dialect = values, values.dialect
        self._names: dict[Derived, str] = {}
        for derived, expression in definitions:
            self._names[derived] = values.steps.add(derived.label, self.result(expression))

    def result(self, expression: Expression) -> exp.Expr:
        """Translate an expression that will be a whole column."""
        return self._values.typed(self._translate(expression, 0))

    def _translate(self, expression: Expression, depth: int) -> exp.Expr:
        if depth >= _DEEPEST and is_compound(expression):
            return self._set_aside(expression)
        match expression:
            case Input():
                value, column = self._subject(expression, depth), self._values.columns
                is_whole = column[expression.name].data_type in (DataType.LONG, DataType.BOOLEAN)
                return cast(value, "double") if is_whole else value
            case Derived():
                return exp.column(self._names[expression])
            case Apply():
                return self._apply(expression.operator, expression.arguments, depth)
            case IsIn():
                subject, keys = self._matched(
                    expression.subject, expression.keys, depth + _CALL_DEPTH
                )
                if len(keys) == 1:
                    return exp.EQ(this=subject, expression=keys[0])
                return exp.In(this=subject, expressions=keys)
            case Lookup():
                subject, keys = self._matched(
                    expression.subject, expression.keys, depth + _CALL_DEPTH
                )
                return self._case(subject, keys, expression, depth + _CALL_DEPTH)
            case Choice():
                conditions = [
                    self._translate(condition, depth + _CALL_DEPTH)
                    for condition in expression.conditions
                ]
                return self._case(None, conditions, expression, depth + _CALL_DEPTH)
            case BucketNumber():
                return self._translate(expression.as_choice(), depth)
            case bool():
                return exp.EQ(this=number(1), expression=number(expression))
        return self._constant(expression)

    def _set_aside(self, expression: Expression) -> exp.Expr:
        """Give an expression that lies too deep a column of its own, and refer to that."""
        if is_condition(expression):
            return exp.EQ(this=self._set_aside(truth(expression)), expression=number(1))
        return exp.column(self._values.steps.add("part", self.result(expression)))

    def _constant(self, value: Scalar) -> exp.Expr:
        if isinstance(value, str):
            return self._values.text(str(state_key(value)))
        if value is None:
            return exp.null()
        return number(to_number(value) if isinstance(value, datetime) else value)

    def _subject(self, subject: Expression, depth: int) -> exp.Expr:
        """Translate what is to be matched. A whole number stays whole, and so exact."""
        if isinstance(subject, Input):
            return self._values.input(subject.name)
        return _operand(self._translate(subject, depth), 1)

    def _matched(
        self, subject: Expression, keys: Sequence[Scalar], depth: int
    ) -> tuple[exp.Expr, list[exp.Expr]]:
        """Translate a subject and its keys.

        Where text is padded, a bar makes trailing spaces count.
        """
        value = self._subject(subject, depth)
        if self._dialect.pads_text and any(isinstance(key, str) for key in keys):
            value = exp.Add(this=value, expression=self._values.text("|"))
            keys = [f"{key}|" for key in keys]
        return value, [*map(self._constant, keys)]

    def _case(
        self, subject: exp.Expr | None, whens: list[exp.Expr], of: Lookup | Choice, depth: int
    ) -> exp.Expr:
        *values, otherwise = (self._translate(value, depth) for value in (*of.values, of.otherwise))
        values[:1] = map(self._values.typed, values[:1])
        return case(subject, zip(whens, values, strict=True), otherwise)

    def _apply(self, operator: Operator, arguments: Sequence[Expression], depth: int) -> exp.Expr:
        if len(arguments) > _LONGEST and operator is not Operator.MEDIAN:
            starts = range(0, len(arguments), _LONGEST)
            arguments = [operator(*arguments[start : start + _LONGEST]) for start in starts]
            return self._apply(operator, arguments, depth)
        match operator, arguments:
            case Operator.IF, [Apply(Operator.IS_MISSING) as test, then, otherwise]:
                return self._translate(Choice((test,), (then,), otherwise), depth)
            case Operator.IF, [test, then, otherwise]:
                either = Choice((test, Operator.NOT(test)), (then, otherwise))
                return self._translate(either, depth)
            case Operator.CLAMP, [value, low, high]:
                outside = Operator.LESS(value, low), Operator.GREATER(value, high)
                return self._translate(Choice(outside, (low, high), value), depth)
            case Operator.EXP, [value] if not _is_held(value):
                arguments = [Operator.CLAMP(value, -_LARGEST_EXPONENT, _LARGEST_EXPONENT)]
        depth += _OPERATOR_DEPTH if operator in _INFIX else _CALL_DEPTH
        parts = [self._translate(argument, depth) for argument in arguments]
        if self._dialect.pads_text and operator is Operator.LESS and isinstance(arguments[1], str):
            parts = [exp.Add(this=part, expression=call("NCHAR", number(1))) for part in parts]
        return (
            _infix(_INFIX[operator], parts) if operator in _INFIX else self._call(operator, parts)
        )

    def _call(self, operator: Operator, parts: list[exp.Expr]) -> exp.Expr:
        match operator:
            case Operator.DIVIDE:
                divisor = call("NULLIF", self._values.typed(parts[1]), number(0))
                return self._values.divided(_operand(parts[0], 2), divisor)
            case Operator.MIN | Operator.MAX:
                return self._extreme(operator, parts)
            case Operator.IS_MISSING | Operator.IS_PRESENT:
                is_null = exp.Is(this=_operand(parts[0], 1), expression=exp.null())
                return is_null if operator is Operator.IS_MISSING else exp.Not(this=is_null)
            case Operator.NOT:
                return exp.Not(this=exp.Paren(this=parts[0]))
            case Operator.SINGLE:
                return self._single(parts[0])
            case Operator.LN:
                return call(self._dialect.logarithm, *parts)
            case Operator.NORMAL | Operator.MEDIAN:
                raise NotSupportedError(f"it uses {operator.value}(), which SQL lacks")
        return call(operator.name, *parts)

    def _single(self, value: exp.Expr) -> exp.Expr:
        """Round to single precision. A cast alone would fail on a number outside its range."""
        if not self._dialect.has_single_precision:
            raise NotSupportedError(
                f"it rounds to single precision, which {self._dialect.title} cannot"
            )
        name = self._values.steps.add("unrounded", self._values.typed(value))
        # sqlglot would spell its own REAL as FLOAT for SQL Server, where that is double precision.
        real = exp.DataType(this=exp.DataType.Type.USERDEFINED, kind="REAL")
        sizes = [call("ABS", exp.column(name)) for _ in range(2)]
        outside = [
            (exp.LTE(this=sizes[0], expression=number(_ROUNDED_TO_ZERO)), number(0.0)),
            (exp.GT(this=sizes[1], expression=number(_LARGEST_SINGLE)), exp.column(name)),
        ]
        return case(None, outside, cast(exp.Cast(this=exp.column(name), to=real), "double"))

    def _extreme(self, operator: Operator, parts: list[exp.Expr]) -> exp.Expr:
        if self._dialect.extremes:
            return call(self._dialect.extremes[operator is Operator.MAX], *parts)
        alias = exp.TableAlias(this=exp.to_identifier("t"), columns=[exp.to_identifier("v")])
        rows = exp.Values(
            expressions=[exp.Tuple(expressions=[part]) for part in parts], alias=alias
        )
        extreme = exp.Select(expressions=[call(operator.name, exp.column("v", "t"))])
        return exp.Subquery(this=extreme.from_(rows, copy=False))


def _is_held(value: Expression) -> bool:
    """Say whether a value is already clamped to what EXP can take."""
    match value:
        case Apply(Operator.CLAMP, (_, float(low), float(high))):
            return max(-low, high) <= _LARGEST_EXPONENT
    return False


def _infix(kind: type[exp.Expr], parts: list[exp.Expr]) -> exp.Expr:
    binding = _BINDING.get(kind, 1)
    operands = (_operand(part, binding) for part in parts)
    return reduce(lambda left, right: kind(this=left, expression=right), operands)


def _operand(value: exp.Expr, binding: int) -> exp.Expr:
    """Put a value in parentheses, unless it binds more tightly than its operator."""
    return exp.Paren(this=value) if _BINDING.get(type(value), 9) <= binding else value
