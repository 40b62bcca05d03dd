"""Converting operands to types that fit each other. A literal takes the type of what it meets."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import pyarrow.compute as pc

from dmxlite.cases.schema import DataType
from dmxlite.engine.binder.context import converted
from dmxlite.engine.evaluator import operators
from dmxlite.engine.evaluator.values import Bound, Constant, SingleCell, TableType, constant
from dmxlite.errors import BindError, Span

_DATES_OR_TEXT = {DataType.DATE, DataType.TEXT}


class Operand(NamedTuple):
    """An expression that must give single values, and where it stands in the text."""

    bound: Bound
    span: Span

    @property
    def type(self) -> DataType:
        """Its type. A table is refused."""
        if isinstance(self.bound.type, TableType):
            raise BindError(
                "a single value is needed here, not a table",
                span=self.span,
                hint="test a table with EXISTS (SELECT * FROM table WHERE ...)",
            )
        return self.bound.type

    @property
    def is_null(self) -> bool:
        """Whether it is the constant NULL."""
        return isinstance(self.bound, Constant) and self.bound.value is None

    def to(self, data_type: DataType) -> Bound:
        """Convert it to a type. A constant is converted now, and anything else when it runs.

        A column of dates converts only to text, and only text converts to dates.
        """
        if isinstance(self.bound, Constant):
            return constant(converted(self.bound.value, data_type, self.span), data_type)
        if DataType.DATE in (kinds := {self.type, data_type}) and kinds - _DATES_OR_TEXT:
            raise BindError(
                f"a {data_type.value} is needed here, not a {self.type.value}",
                span=self.span,
                hint="reckon with dates by DateAdd and DateDiff, and convert by CDate and CDbl",
            )
        return operators.convert(self.bound, data_type, self.span)

    def to_scalar(self) -> Bound:
        """Return it in its own type. A table is refused."""
        return self.to(self.type)

    def to_number(self) -> Bound:
        """Convert it to a LONG if it is whole or Boolean, and otherwise to a DOUBLE."""
        if isinstance(self.bound, Constant) and self.type is DataType.TEXT:
            with suppress(BindError):
                return self.to(DataType.LONG)
            with suppress(BindError):
                return self.to(DataType.DOUBLE)
            raise BindError(f"{self.bound.value!r} is not a number", span=self.span)
        whole = self.type in (DataType.LONG, DataType.BOOLEAN)
        return self.to(DataType.LONG if whole else DataType.DOUBLE)

    def to_condition(self) -> Bound:
        """Convert it to a BOOLEAN. A number is true unless it is 0."""
        if self.type.is_number:
            return operators.apply(
                DataType.BOOLEAN, lambda value: pc.not_equal(value, 0), self.bound
            )
        if self.type is DataType.BOOLEAN or isinstance(self.bound, Constant):
            return self.to(DataType.BOOLEAN)
        raise BindError(
            f"a condition is needed here, not a {self.type.value}",
            span=self.span,
            hint="compare it with a value, or write IS NOT NULL",
        )


def operand_of(bound: Bound, span: Span) -> Operand:
    """Make an operand of an expression. A sub-select of one aggregate counts as its value."""
    return Operand(bound.cell if isinstance(bound, SingleCell) else bound, span)


def comparable(operator: str, left: Operand, right: Operand) -> tuple[Bound, Bound]:
    """Convert the two sides of a comparison to one type."""
    kinds = {left.type, right.type}
    if len(kinds) == 1:
        return left.bound, right.bound
    if DataType.DATE in kinds:
        return left.to(DataType.DATE), right.to(DataType.DATE)
    if kinds == {DataType.BOOLEAN, DataType.TEXT}:
        return left.to(DataType.BOOLEAN), right.to(DataType.BOOLEAN)
    text, other = (left, right) if left.type is DataType.TEXT else (right, left)
    is_text_column = text.type is DataType.TEXT and not isinstance(text.bound, Constant)
    # Only equality can be settled as text: '9' is not greater than 30.
    if is_text_column and isinstance(other.bound, Constant) and operator in ("=", "<>"):
        return left.to(DataType.TEXT), right.to(DataType.TEXT)
    numbers = [Operand(operand.to_number(), operand.span) for operand in (left, right)]
    first, second = alike(numbers)
    return first, second


def alike(operands: Sequence[Operand]) -> list[Bound]:
    """Convert operands to one type, as the results of a CASE must be.

    Quoted text takes the type of the others if it can.
    """
    known = [operand for operand in operands if not operand.is_null]
    unquoted = [
        each
        for each in known
        if each.type is not DataType.TEXT or not isinstance(each.bound, Constant)
    ]
    preferred, widest = (common_type([each.type for each in some]) for some in (unquoted, known))
    with suppress(BindError):
        return [operand.to(preferred) for operand in operands]
    return [operand.to(widest) for operand in operands]


def common_type(types: Sequence[DataType]) -> DataType:
    """Return the narrowest type that can hold values of all these types."""
    kinds = set(types)
    if len(kinds) == 1:
        return kinds.pop()
    if not kinds or kinds & _DATES_OR_TEXT:
        return DataType.TEXT
    return DataType.DOUBLE if DataType.DOUBLE in kinds else DataType.LONG
