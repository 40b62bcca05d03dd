"""PMML's built-in functions, as expressions."""

import math
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime

from dmxlite.algorithms.forms.building import define_tanh
from dmxlite.algorithms.forms.expressions import (
    COMPARISONS,
    Apply,
    Choice,
    Definitions,
    Expression,
    IsIn,
    Operator,
    is_condition,
    truth,
)
from dmxlite.cases.store import SECONDS_A_DAY, to_number
from dmxlite.errors import counted
from dmxlite.interop.pmml.read.elements import PmmlValue, refusal

COMPARED = {operator.value for operator in COMPARISONS} | {"notEqual"}
# A time that is held as days can fall short of its second by this much.
_ROUNDING = 1e-5
_AGGREGATES = "min", "max", "sum", "product", "avg", "median"
_WHOLE_RESULTS = "floor", "ceil", "round", "rint", "threshold"
# These give an integer for integers. The others that give no whole result give a fraction.
_CLOSED = "+", "-", "*", "abs", "modulo", "pow", "min", "max", "sum", "product"

_add, _subtract, _multiply = Operator.ADD, Operator.SUBTRACT, Operator.MULTIPLY
_divide, _exp, _floor = Operator.DIVIDE, Operator.EXP, Operator.FLOOR


def negated(value: Expression) -> Expression:
    """Return 0 minus a value."""
    return _subtract(0.0, value)


def rounded(value: Expression) -> Expression:
    """Round to a whole number, with halves going up."""
    return _floor(_add(value, 0.5))


def power(base: Expression, exponent: Expression) -> Expression:
    """Raise to a power. The result is missing where there is no real one."""
    is_real = Operator.OR(Operator.AT_LEAST(base, 0.0), Operator.EQUAL(exponent, _floor(exponent)))
    is_finite = Operator.OR(
        Operator.NOT(Operator.EQUAL(base, 0.0)), Operator.AT_LEAST(exponent, 0.0)
    )
    is_defined = Operator.AND(Operator.IS_PRESENT(Operator.ADD(base, exponent)), is_real, is_finite)
    return Choice((is_defined,), (Operator.POWER(base, exponent),))


def _ln(value: Expression) -> Expression:
    return Operator.LN(Choice((Operator.GREATER(value, 0.0),), (value,)))


def _asin(value: Expression) -> Expression:
    return Operator.ASIN(Choice((Operator.AT_MOST(Operator.ABS(value), 1.0),), (value,)))


def _rint(value: Expression) -> Expression:
    """Round to a whole number, with halves going to the even one."""
    is_half = Operator.EQUAL(_subtract(value, _floor(value)), 0.5)
    return Choice((is_half,), (_multiply(2.0, rounded(_multiply(value, 0.5))),), rounded(value))


def _erf(value: Expression) -> Expression:
    return _subtract(_multiply(2.0, Operator.NORMAL(_multiply(value, math.sqrt(2)))), 1.0)


def _density(z: Expression) -> Expression:
    return _divide(_exp(_multiply(-0.5, _multiply(z, z))), math.sqrt(math.tau))


def _z_score(value: Expression, mean: Expression, deviation: Expression) -> Expression:
    return _divide(_subtract(value, mean), deviation)


# By name and number of arguments. Each may use an argument more than once.
_FORMULAS: Mapping[tuple[str, int], Callable[..., Expression]] = {
    ("ceil", 1): lambda x: negated(_floor(negated(x))),
    ("round", 1): rounded,
    ("rint", 1): _rint,
    ("threshold", 2): lambda x, y: truth(Operator.GREATER(x, y)),
    ("modulo", 2): lambda x, y: _subtract(x, _multiply(y, _floor(_divide(x, y)))),
    ("pow", 2): power,
    ("sqrt", 1): lambda x: power(x, 0.5),
    ("hypot", 2): lambda x, y: Operator.POWER(_add(_multiply(x, x), _multiply(y, y)), 0.5),
    ("ln", 1): _ln,
    ("ln1p", 1): lambda x: _ln(_add(x, 1.0)),
    ("log10", 1): lambda x: _divide(_ln(x), math.log(10)),
    ("expm1", 1): lambda x: _subtract(_exp(x), 1.0),
    ("tan", 1): lambda x: _divide(Operator.SIN(x), Operator.COS(x)),
    ("asin", 1): _asin,
    ("acos", 1): lambda x: _subtract(math.pi / 2, _asin(x)),
    ("sinh", 1): lambda x: _multiply(0.5, _subtract(_exp(x), _exp(negated(x)))),
    ("cosh", 1): lambda x: _multiply(0.5, _add(_exp(x), _exp(negated(x)))),
    ("erf", 1): _erf,
    ("stdNormalPDF", 1): _density,
    ("normalCDF", 3): lambda *values: Operator.NORMAL(_z_score(*values)),
    ("normalPDF", 3): lambda *values: _divide(_density(_z_score(*values)), values[2]),
}
# The functions that are operators, with their numbers of arguments.
_OPERATORS = dict.fromkeys("+-*/", 2) | dict.fromkeys(
    "abs exp floor sin cos atan stdNormalCDF".split(), 1
)


def applied(function: str, arguments: Sequence[PmmlValue], definitions: Definitions) -> PmmlValue:
    """Apply one of PMML's built-in functions, or refuse it."""
    values = [as_value(argument) for argument in arguments]
    match function.removeprefix("x-"), values:  # Before PMML 4.4, several had that prefix.
        case "lowercase", [PmmlValue(_, "string") as text]:
            return text  # All text is compared so.
        case "isMissing" | "isNotMissing", [value]:
            return PmmlValue(Operator(function)(value.expression), "boolean")
        case "not", [_]:
            return PmmlValue(Operator.NOT(_as_test(arguments[0].expression)), "boolean")
        case "and" | "or", [_, _, *_]:
            tests = (_as_test(argument.expression) for argument in arguments)
            return PmmlValue(Operator(function)(*tests), "boolean")
        case "isIn" | "isNotIn", [value, *keys] if keys and all(map(_is_constant, keys)):
            is_listed = Choice((IsIn(value.expression, _keys(keys)),), (1.0,), 0.0)
            return PmmlValue(Operator.EQUAL(is_listed, float(function == "isIn")), "boolean")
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
    return _arithmetic(function.removeprefix("x-"), values, definitions)


def compared(operator: str, test: Expression) -> Expression:
    """Negate a test of equality if the operator is `notEqual`."""
    return Operator.NOT(test) if operator == "notEqual" else test


def as_value(value: PmmlValue) -> PmmlValue:
    """Turn a condition into 1, 0 or missing. Any other value stays as it is."""
    is_test = is_condition(value.expression)
    return value._replace(expression=truth(value.expression)) if is_test else value


def _as_test(value: Expression) -> Expression:
    return value if is_condition(value) else Operator.EQUAL(value, 1.0)


def _is_constant(value: PmmlValue) -> bool:
    return isinstance(value.expression, str | float)


def _keys(constants: Sequence[PmmlValue]) -> tuple[str | float, ...]:
    return tuple(key for key, _ in constants if isinstance(key, str | float))


def _if(test: Expression, then: PmmlValue, otherwise: PmmlValue) -> PmmlValue:
    typed = [value for value in (then, otherwise) if value.expression is not None] or [then]
    kind = _widest(typed)
    if kind != "string" and any(value.kind == "string" for value in typed):
        raise refusal("an if() that gives either text or a number")
    if test == Apply(Operator.IS_MISSING, (otherwise.expression,)):
        return PmmlValue(Operator.COALESCE(otherwise.expression, then.expression), kind)
    if test == Apply(Operator.IS_PRESENT, (then.expression,)) and otherwise.expression is None:
        return then
    return PmmlValue(Operator.IF(_as_test(test), then.expression, otherwise.expression), kind)


def _arithmetic(function: str, values: Sequence[PmmlValue], definitions: Definitions) -> PmmlValue:
    numbers, kind = [value.as_number(f"{function}()") for value in values], _widest(values)
    if function == "/" and kind == "integer":
        raise refusal("a division of two integers")
    if len(values) == _OPERATORS.get(function):
        result = Operator(function)(*numbers)
    elif (function, len(values)) == ("tanh", 1):
        result = define_tanh(numbers[0], definitions)
    elif formula := _FORMULAS.get((function, len(values))):
        result = formula(*(definitions.define("argument", operand) for operand in numbers))
    elif function in _AGGREGATES and values:
        result = _aggregate(function, numbers, definitions)
    else:
        raise refusal(f"the function {function}() of {counted(len(values), 'argument')}")
    if function in _WHOLE_RESULTS:
        kind = "integer"
    elif kind != "float" and function not in _CLOSED:
        kind = "double"
    return PmmlValue(Operator.SINGLE(result) if kind == "float" else result, kind)


def _aggregate(function: str, numbers: list[Expression], definitions: Definitions) -> Expression:
    """Apply a function of many arguments, which passes over those that are missing."""
    if function in ("min", "max"):
        return Operator(function)(*_skipping_missing(numbers, definitions))
    if function == "median":
        return Operator.MEDIAN(*numbers)
    numbers = [definitions.define("argument", operand) for operand in numbers]
    present = _add(*(truth(Operator.IS_PRESENT(operand)) for operand in numbers))
    if function == "product":
        total: Expression = 1.0
        for operand in numbers:
            total = definitions.define("product", _multiply(total, Operator.COALESCE(operand, 1.0)))
    else:
        total = _add(*(Operator.COALESCE(operand, 0.0) for operand in numbers))
    if function == "avg":
        return _divide(total, present)
    return Choice((Operator.GREATER(present, 0.0),), (total,))


def _skipping_missing(numbers: list[Expression], definitions: Definitions) -> list[Expression]:
    """Replace each missing argument of min or max with another, which changes no extreme."""
    spare: Expression = next((operand for operand in numbers if isinstance(operand, float)), None)
    if spare is None:
        numbers = [definitions.define("argument", operand) for operand in numbers]
        spare = definitions.define("first", Operator.COALESCE(*numbers))
    return [
        operand if operand is spare else Operator.COALESCE(operand, spare) for operand in numbers
    ]


def _widest(values: Sequence[PmmlValue]) -> str:
    kinds = {value.kind for value in values}
    if len(kinds) == 1:
        return kinds.pop()
    return "float" if kinds == {"float", "integer"} else "double"
