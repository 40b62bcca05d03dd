"""Bound expressions, their types, and their values to and from Arrow."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa

from dmxlite.cases.conversion import ConversionError, convert_column, without_nan
from dmxlite.cases.schema import DataType, Scalar
from dmxlite.common.arrays import lengths_of, offsets_of
from dmxlite.common.text_formats import is_table
from dmxlite.engine.evaluator.frames import Frame, TableColumn, Value
from dmxlite.limits import MOST_TEXT_BYTES

_Subject = TypeVar("_Subject")


class Heading(NamedTuple):
    """A column's name and type."""

    name: str
    type: "Type"


@dataclass(frozen=True)
class TableType:
    """The columns of a nested table or of a result.

    `hidden` columns follow the others. A sub-select can name them, but `*` leaves them out.
    """

    columns: tuple[Heading, ...]
    hidden: tuple[Heading, ...] = ()
    # (function, argument, position): a call that a sub-select answers with that column.
    calls: tuple[tuple[str, str, int], ...] = ()

    def answering(self, function: str, argument: str, answer: "Type | Heading") -> "TableType":
        """Return a type in which a sub-select's call of `function(argument)` reads a column.

        `answer` is one of the columns, or the type of a hidden one to add.
        """
        if isinstance(answer, Heading):
            position = (self.columns + self.hidden).index(answer)
            return replace(self, calls=(*self.calls, (function, argument, position)))
        heading = Heading(f"{function}({argument})", answer)
        return replace(self, hidden=(*self.hidden, heading)).answering(function, argument, heading)

    @staticmethod
    def of_arrow(fields: Iterable[pa.Field]) -> "TableType":
        """Return the type that DMX gives to a source's Arrow fields."""
        return TableType(tuple(Heading(field.name, _type_of_arrow(field.type)) for field in fields))

    @cached_property
    def fields(self) -> list[pa.Field]:
        """The Arrow fields of the columns that are not hidden."""
        return [pa.field(name, column_type.arrow) for name, column_type in self.columns]

    @cached_property
    def arrow(self) -> pa.DataType:
        """The Arrow type of a column of these tables."""
        return pa.list_(pa.struct(self.fields))


Type: TypeAlias = DataType | TableType


@dataclass(frozen=True)
class Bound:
    """An expression whose names are resolved: its type, and a function from a frame to a column."""

    type: Type
    evaluate: Callable[[Frame], Value]

    def array(self, frame: Frame) -> pa.Array:
        """Evaluate an expression of single values."""
        values = self.evaluate(frame)
        assert not isinstance(values, TableColumn)
        return values

    def tables(self, frame: Frame) -> TableColumn:
        """Evaluate an expression whose type is a `TableType`."""
        tables = self.evaluate(frame)
        assert isinstance(tables, TableColumn)
        return tables

    def operand(self, frame: Frame) -> pa.Array | pa.Scalar:
        """Evaluate it as an argument for pyarrow.compute, which for a constant is a scalar."""
        return self.evaluate(frame)


@dataclass(frozen=True)
class Constant(Bound):
    """An expression whose value is known when it is bound."""

    value: Scalar
    scalar: pa.Scalar

    def operand(self, frame: Frame) -> pa.Scalar:
        return self.scalar


@dataclass(frozen=True)
class SingleCell(Bound):
    """A table that is sure to have one row and one column, so that `cell` can stand for it."""

    cell: Bound


def repeated(value: pa.Scalar, count: int) -> pa.Array:
    """Return an array of `count` copies of a value.

    `pa.repeat` alone would let the offsets of too much text wrap round.
    """
    is_text = isinstance(value, pa.StringScalar) and value.is_valid
    if is_text and value.as_buffer().size * count > MOST_TEXT_BYTES:
        raise pa.ArrowCapacityError("too much text to repeat")
    return pa.repeat(value, count)


def constant(value: Scalar, data_type: DataType) -> Constant:
    """Make the expression that has one value in every row."""
    scalar = pa.scalar(value, data_type.arrow)
    return Constant(data_type, lambda frame: repeated(scalar, frame.length), value, scalar)


def column(column_type: Type, position: int) -> Bound:
    """Make the expression that reads a frame's column at a position."""
    return Bound(column_type, lambda frame: frame.read(position))


def computed(
    column_type: Type, kind: type[_Subject], function: Callable[[_Subject], Value]
) -> Bound:
    """Make an expression from a function of a frame's subject, which is of the class `kind`.

    The function gives a value for each row of the whole batch, and runs once for each batch.
    """
    return Bound(column_type, lambda frame: frame.compute(kind, function))


def from_outer(bound: Bound, depth: int) -> Bound:
    """Make an enclosing query's expression usable in a sub-select `depth` levels down."""
    if depth == 0 or isinstance(bound, Constant):
        return bound
    outer = from_outer(bound, depth - 1)
    return Bound(bound.type, lambda frame: outer.evaluate(frame.outer or frame))


def to_arrow(value: Value, value_type: Type) -> pa.Array:
    """Return a column as an Arrow array. Nested tables become lists of structs."""
    if not isinstance(value_type, TableType):
        return value
    assert isinstance(value, TableColumn)
    columns = [
        to_arrow(value.rows.read(position), heading.type)
        for position, heading in enumerate(value_type.columns)
    ]
    rows = pa.StructArray.from_arrays(columns, fields=value_type.fields)
    return pa.ListArray.from_arrays(pa.array(value.offsets, pa.int32()), rows)


def from_arrow(values: pa.Array, heading: Heading) -> Value:
    """Convert a source's column to the Arrow type that DMX uses for it."""
    if isinstance(heading.type, TableType):
        lengths, rows = lengths_of(values), values.flatten()
        return TableColumn(
            offsets_of(lengths), frame_of(rows.flatten().__getitem__, len(rows), heading.type)
        )
    if values.type == heading.type.arrow:
        return without_nan(values) if heading.type is DataType.DOUBLE else values
    try:
        return convert_column(values, heading.type)
    except ConversionError as error:
        raise error.in_column(heading.name) from None


def frame_of(
    column_at: Callable[[int], pa.Array], length: int, table: TableType, subject: object = None
) -> Frame:
    """Make a frame of a source's Arrow columns. Each is converted when it is first read."""
    return Frame.of(
        length, lambda position: from_arrow(column_at(position), table.columns[position]), subject
    )


def equal_tables(rows_each: int, case_count: int, load: Callable[[int], Value]) -> TableColumn:
    """Make a column of tables that all have `rows_each` rows. `load` gives their columns."""
    return TableColumn(
        np.arange(case_count + 1) * rows_each, Frame.of(case_count * rows_each, load)
    )


def _type_of_arrow(arrow_type: pa.DataType) -> Type:
    if is_table(arrow_type):
        return TableType.of_arrow(arrow_type.value_type)
    return DataType.of_arrow(arrow_type)
