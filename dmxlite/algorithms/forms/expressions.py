"""Expressions over one case.

A plain value is a constant, and None is missing. As in SQL, what is computed from a missing value
is missing, and a missing condition does not hold. Text compares without regard to letter case. In
arithmetic a date is its days since 1970, and a boolean is 0 or 1.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from typing import Any, TypeAlias

from dmxlite.cases.schema import DataType, Scalar


class Operator(Enum):
    """An operation on expressions. The values are PMML's names, where it has one.

    Calling one builds the expression, as in `Operator.ADD(a, b)`.
    """

    ADD = "+"  # Of any number of arguments, as are MAX, MIN, COALESCE, AND and OR.
    SUBTRACT = "-"
    MULTIPLY = "*"
    DIVIDE = "/"  # Missing if by zero.
    MAX = "max"  # The arguments are missing all together, or not at all. Likewise MIN.
    MIN = "min"
    ABS = "abs"
    EXP = "exp"
    LN = "ln"  # Only for what it is defined for, or a database may fail. Likewise POWER and ASIN.
    POWER = "pow"
    SIN = "sin"
    COS = "cos"
    ASIN = "asin"
    ATAN = "atan"
    NORMAL = "stdNormalCDF"
    MEDIAN = "median"  # Of the arguments that are not missing.
    FLOOR = "floor"
    CLAMP = "clamp"  # A value, and its least and greatest.
    SINGLE = "single"  # Rounded to single precision.
    COALESCE = "coalesce"
    IF = "if"  # Missing if its condition is.
    EQUAL = "equal"
    LESS = "lessThan"
    AT_MOST = "lessOrEqual"
    GREATER = "greaterThan"
    AT_LEAST = "greaterOrEqual"
    IS_MISSING = "isMissing"
    IS_PRESENT = "isNotMissing"
    AND = "and"
    OR = "or"
    NOT = "not"

    def __call__(self, *arguments: "Expression") -> "Expression":
        return arguments[0] if len(arguments) == 1 and self in _VARIADIC else Apply(self, arguments)


_VARIADIC = {Operator[name] for name in "ADD MAX MIN COALESCE AND OR".split()}
COMPARISONS = frozenset(Operator[name] for name in "EQUAL LESS AT_MOST GREATER AT_LEAST".split())
_TESTS = COMPARISONS | {Operator[name] for name in "IS_MISSING IS_PRESENT AND OR NOT".split()}


@dataclass(frozen=True)
class Input:
    """One of the model's columns."""

    name: str


@dataclass(frozen=True)
class Derived:
    """A value that is worked out once per case. Its number is its place in the definitions."""

    label: str
    number: int
    data_type: DataType


@dataclass(frozen=True)
class Apply:
    """An operator applied to its arguments."""

    operator: Operator
    arguments: tuple["Expression", ...]


@dataclass(frozen=True)
class IsIn:
    """Whether the subject equals one of the keys."""

    subject: "Expression"
    keys: tuple[Scalar, ...]


@dataclass(frozen=True)
class Lookup:
    """The value of the subject's key; `otherwise` if it has none, or is missing."""

    subject: "Expression"
    keys: tuple[Scalar, ...]
    values: tuple["Expression", ...]
    otherwise: "Expression" = None


@dataclass(frozen=True)
class Choice:
    """The value of the first condition that holds."""

    conditions: tuple["Expression", ...]
    values: tuple["Expression", ...]
    otherwise: "Expression" = None


@dataclass(frozen=True)
class BucketNumber:
    """The subject's bucket: 1, and 1 more for each of the rising cuts that it reaches."""

    subject: "Expression"
    cuts: tuple[Any, ...]

    def as_choice(self) -> Choice:
        """Write the same as a comparison with each cut in turn."""
        below = (Operator.LESS(self.subject, cut) for cut in self.cuts)
        numbers = tuple(range(1, len(self.cuts) + 2))
        return Choice((*below, Operator.IS_PRESENT(self.subject)), numbers)


Expression: TypeAlias = Scalar | Input | Derived | Apply | IsIn | Lookup | Choice | BucketNumber
Definition: TypeAlias = tuple[Derived, Expression]


def is_compound(expression: Expression) -> bool:
    """Say whether an expression has parts, unlike a constant, an input or a derived value."""
    return isinstance(expression, Apply | IsIn | Lookup | Choice | BucketNumber)


def is_condition(expression: Expression) -> bool:
    """Say whether an expression is true or false, rather than a number or text."""
    is_test = isinstance(expression, Apply) and expression.operator in _TESTS
    return is_test or isinstance(expression, IsIn | bool)


def truth(condition: Expression) -> Expression:
    """Turn a condition into 1, 0 or missing."""
    return Operator.IF(condition, 1.0, 0.0)


def parts_of(expression: Expression) -> tuple[Expression, ...]:
    """Return the expressions that this one is directly made of."""
    match expression:
        case Apply():
            return expression.arguments
        case IsIn() | BucketNumber():
            return (expression.subject,)
        case Lookup():
            return (expression.subject, *expression.values, expression.otherwise)
        case Choice():
            return (*expression.conditions, *expression.values, expression.otherwise)
    return ()


class Definitions:
    """A growing list of derived values, each after those that it needs."""

    def __init__(self, given: Iterable[Definition] = ()) -> None:
        self._derived = {expression: derived for derived, expression in given}

    def define(
        self, label: str, expression: Expression, data_type: DataType = DataType.DOUBLE
    ) -> Expression:
        """Return a stand-in for the expression, so that it is worked out only once per case.

        Equal expressions share one. An expression without parts stands for itself.
        """
        if not is_compound(expression):
            return expression
        return self._derived.setdefault(expression, Derived(label, len(self._derived), data_type))

    @property
    def listed(self) -> tuple[Definition, ...]:
        """Each derived value with its expression, in order."""
        return tuple((derived, expression) for expression, derived in self._derived.items())
