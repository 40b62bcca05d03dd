"""The built-in functions of PMML that are read."""

from collections.abc import Sequence
from datetime import datetime

from dmxlite.algorithms.pmml.reading.strict import refusal
from dmxlite.algorithms.pmml.reading.values import PmmlValue
from dmxlite.algorithms.scoring.expressions import (
    COMPARISONS,
    Apply,
    Definitions,
    Expression,
    IsIn,
    Operator,
    is_condition,
    truth,
)
from dmxlite.cases.stored import SECONDS_A_DAY, to_number
from dmxlite.errors import counted

COMPARED = {each.value for each in COMPARISONS} | {"notEqual"}
# A time that is held as days can fall short of its second by this much.
_ROUNDING = 1e-5


def applied(function: str, arguments: Sequence[PmmlValue], definitions: Definitions) -> PmmlValue:
    values = [_as_value(each) for each in arguments]
    match function, values:
        case "lowercase", [PmmlValue(_, "string") as text]:
            return text  # All text is compared so.
        case "isMissing" | "isNotMissing", [value]:
            return PmmlValue(Operator(function)(value.expression), "boolean")
        case "if", [_, then, *others] if len(others) < 2:
            return _if(
                arguments[0].expression, then, others[0] if others else PmmlValue(None, then.kind)
            )
        case "equal" | "notEqual", [PmmlValue(subject, "string"), PmmlValue(str(text), _)]:
            return PmmlValue(compared(function, IsIn(subject, (text,))), "boolean")
        case _, [left, right] if function in COMPARED:
            numbers = left.as_number(f"{function}()"), right.as_number(f"{function}()")
            operator = Operator.EQUAL if function == "notEqual" else Operator(function)
            return PmmlValue(compared(function, operator(*numbers)), "boolean")
        case "dateDaysSinceYear", [
            PmmlValue(days, "date" | "dateTime"),
            PmmlValue(float(year), _),
        ] if 1 <= year <= 9999:
            start = to_number(datetime(int(year), 1, 1))
            return PmmlValue(Operator.SUBTRACT(Operator.FLOOR(days), start), "integer")
        case "dateSecondsSinceMidnight", [PmmlValue(days, "date" | "dateTime")]:
            seconds = Operator.MULTIPLY(
                Operator.SUBTRACT(days, Operator.FLOOR(days)), SECONDS_A_DAY
            )
            return PmmlValue(Operator.FLOOR(Operator.ADD(seconds, _ROUNDING)), "integer")
    return _arithmetic(function, values, definitions)


def compared(operator: str, test: Expression) -> Expression:
    return Operator.NOT(test) if operator == "notEqual" else test


def _as_value(value: PmmlValue) -> PmmlValue:
    is_test = is_condition(value.expression)
    return value._replace(expression=truth(value.expression)) if is_test else value


def _if(test: Expression, then: PmmlValue, otherwise: PmmlValue) -> PmmlValue:
    kind = _widest([then, otherwise])
    if kind != "string" and "string" in (then.kind, otherwise.kind):
        raise refusal("an if() that gives either text or a number")
    if test == Apply(Operator.IS_MISSING, (otherwise.expression,)):
        return PmmlValue(Operator.COALESCE(otherwise.expression, then.expression), kind)
    if test == Apply(Operator.IS_PRESENT, (then.expression,)) and otherwise.expression is None:
        return then
    test = test if is_condition(test) else Operator.EQUAL(test, 1.0)
    return PmmlValue(Operator.IF(test, then.expression, otherwise.expression), kind)


def _arithmetic(function: str, values: Sequence[PmmlValue], definitions: Definitions) -> PmmlValue:
    counts = {"+": 2, "-": 2, "*": 2, "/": 2, "abs": 1, "exp": 1, "floor": 1}
    if len(values) != counts.get(function) and not (function in ("min", "max") and values):
        raise refusal(f"the function {function}() of {counted(len(values), 'argument')}")
    numbers, kind = [each.as_number(f"{function}()") for each in values], _widest(values)
    if function == "/" and kind == "integer":
        raise refusal("a division of two integers")
    if function in ("min", "max"):
        numbers = _skipping_missing(numbers, definitions)
    kind = {"floor": "integer", "exp": "double"}.get(function, kind)
    result = Operator(function)(*numbers)
    return PmmlValue(Operator.SINGLE(result) if kind == "float" else result, kind)


def _skipping_missing(numbers: list[Expression], definitions: Definitions) -> list[Expression]:
    """A missing argument is replaced with another, which changes no extreme."""
    spare: Expression = next((each for each in numbers if isinstance(each, float)), None)
    if spare is None:
        numbers = [definitions.define("argument", each) for each in numbers]
        spare = definitions.define("first", Operator.COALESCE(*numbers))
    return [each if each is spare else Operator.COALESCE(each, spare) for each in numbers]


def _widest(values: Sequence[PmmlValue]) -> str:
    kinds = {each.kind for each in values}
    if len(kinds) == 1:
        return kinds.pop()
    return "float" if kinds == {"float", "integer"} else "double"
