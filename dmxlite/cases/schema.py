"""The types of DMX, and columns as a structure declares them and as a model uses them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time
from enum import Enum
from functools import cached_property
from typing import Any, TypeAlias

import pyarrow as pa

Scalar: TypeAlias = bool | int | float | str | datetime | None


class DataType(Enum):
    """One of the five scalar types of DMX."""

    LONG = "LONG"
    DOUBLE = "DOUBLE"
    TEXT = "TEXT"
    DATE = "DATE"
    BOOLEAN = "BOOLEAN"
    __hash__ = object.__hash__  # Enum's own is written in Python, and this is a busy key.

    @property
    def arrow(self) -> pa.DataType:
        return _ARROW_TYPES[self]

    @property
    def is_number(self) -> bool:
        return self in (DataType.LONG, DataType.DOUBLE)

    @staticmethod
    def of_arrow(arrow_type: pa.DataType) -> "DataType":
        """Return the type that an Arrow type's values are read as; TEXT for any that DMX lacks."""
        if usual := _BY_TYPE_ID.get(arrow_type.id):
            return usual
        if pa.types.is_dictionary(arrow_type):
            return DataType.of_arrow(arrow_type.value_type)
        if pa.types.is_integer(arrow_type):
            return DataType.LONG
        if pa.types.is_floating(arrow_type) or pa.types.is_decimal(arrow_type):
            return DataType.DOUBLE
        if pa.types.is_timestamp(arrow_type) or pa.types.is_date(arrow_type):
            return DataType.DATE
        return DataType.TEXT


_ARROW_TYPES = {
    DataType.LONG: pa.int64(),
    DataType.DOUBLE: pa.float64(),
    DataType.TEXT: pa.string(),
    DataType.DATE: pa.timestamp("us"),
    DataType.BOOLEAN: pa.bool_(),
}

_BY_TYPE_ID = {arrow_type.id: data_type for data_type, arrow_type in _ARROW_TYPES.items()}
_BY_TYPE_ID |= dict.fromkeys((pa.null().id, pa.large_string().id), DataType.TEXT)


class ContentType(Enum):
    """What a column's values mean to an algorithm: a key, states, points on a scale, or words."""

    KEY = "KEY"
    KEY_TIME = "KEY TIME"
    KEY_SEQUENCE = "KEY SEQUENCE"
    DISCRETE = "DISCRETE"
    ORDERED = "ORDERED"
    CYCLICAL = "CYCLICAL"
    DISCRETIZED = "DISCRETIZED"
    CONTINUOUS = "CONTINUOUS"
    WEIGHT = "WEIGHT"  # How much each case counts. It is no attribute.
    WORDS = "WORDS"

    @property
    def is_key(self) -> bool:
        return self in (ContentType.KEY, ContentType.KEY_TIME, ContentType.KEY_SEQUENCE)


class BucketMethod(Enum):
    """How a DISCRETIZED column's buckets are chosen."""

    AUTOMATIC = "AUTOMATIC"
    EQUAL_AREAS = "EQUAL_AREAS"
    CLUSTERS = "CLUSTERS"


@dataclass(frozen=True)
class Column:
    """A scalar column, as a structure declares it."""

    name: str
    data_type: DataType
    content: ContentType
    bucket_method: BucketMethod = BucketMethod.AUTOMATIC
    bucket_count: int = 5
    not_null: bool = False
    distribution: str | None = None
    related_to: str | None = None
    # Model flags, which a structure may set for all its models.
    existence_only: bool = False
    is_regressor: bool = False

    @cached_property
    def is_numeric(self) -> bool:
        """Whether its values are points on a scale rather than states."""
        on_a_scale = self.content in (ContentType.CONTINUOUS, ContentType.DISCRETIZED)
        return (on_a_scale or self.is_weight) and self.data_type is not DataType.TEXT

    @property
    def is_weight(self) -> bool:
        """Whether it says how much each case counts."""
        return self.content is ContentType.WEIGHT

    @cached_property
    def is_words(self) -> bool:
        """Whether its values are read word by word."""
        return self.content is ContentType.WORDS and not self.existence_only

    @cached_property
    def is_continuous_double(self) -> bool:
        """Whether a block holds its values just as they are."""
        is_continuous = self.content is ContentType.CONTINUOUS and not self.existence_only
        return is_continuous and self.data_type is DataType.DOUBLE


@dataclass(frozen=True)
class Table:
    """A nested table. Exactly one of its columns is a key."""

    name: str
    columns: tuple[Column, ...]

    @cached_property
    def key(self) -> Column:
        return next(column for column in self.columns if column.content.is_key)


@dataclass(frozen=True)
class Threshold:
    """The least probability at which one state of a target is predicted."""

    state: Scalar  # For a bucket, any value in it.
    probability: float


@dataclass(frozen=True)
class ModelColumn:
    """A structure's column under a model's name, with the model's flags set on `column`."""

    name: str
    column: Column
    is_input: bool = True
    is_target: bool = False
    threshold: Threshold | None = None

    @cached_property
    def renamed(self) -> Column:
        """The column under the name that the model gives it."""
        is_aliased = self.name != self.column.name
        return replace(self.column, name=self.name) if is_aliased else self.column

    @cached_property
    def is_attribute(self) -> bool:
        """Whether algorithms see it: it is a target or a true input, and not a key."""
        used = self.is_target or (self.is_input and self.column.related_to is None)
        return used and not self.column.content.is_key


@dataclass(frozen=True)
class ModelTable:
    """A structure's nested table as a model uses it.

    `is_input` and `is_target` speak of whether a row is there. Its columns have flags of their own.
    """

    name: str
    table: Table
    columns: tuple[ModelColumn, ...]
    is_input: bool = True
    is_target: bool = False

    @property
    def key(self) -> ModelColumn:
        return next(nested for nested in self.columns if nested.column.content.is_key)

    @property
    def is_sequence(self) -> bool:
        return self.table.key.content is ContentType.KEY_SEQUENCE


def has_key_time(columns: Sequence[Column | Table]) -> bool:
    """Whether a structure's columns, or those of a nested table, include a KEY TIME."""
    scalars = (column.key if isinstance(column, Table) else column for column in columns)
    return any(column.content is ContentType.KEY_TIME for column in scalars)


def is_predictable(column: ModelColumn | ModelTable) -> bool:
    """Whether a column is a target, or is a nested table that has one."""
    nested = column.columns if isinstance(column, ModelTable) else ()
    return column.is_target or any(inner.is_target for inner in nested)


def weight_column(columns: Sequence[ModelColumn | ModelTable]) -> ModelColumn | None:
    """Return the WEIGHT column among a model's columns, if it has one."""
    scalars = (used for used in columns if isinstance(used, ModelColumn))
    return next((used for used in scalars if used.column.is_weight), None)


def state_key(value: Scalar) -> Scalar:
    """Return the key that values share when they are the same state. Text ignores case."""
    if not isinstance(value, str):
        return value
    # Letter by letter, as Arrow does it for WHERE and ORDER BY.
    return value.lower() if value.isascii() else "".join([letter.lower()[0] for letter in value])


def state_keys(values: Sequence[Any]) -> list[Any]:
    """Return the `state_key` of each of many values."""
    is_ascii = set(map(type, values)) == {str} and "".join(values).isascii()
    return list(map(str.lower if is_ascii else state_key, values))


def spell(value: Scalar) -> str:
    """Return a value as captions and TEXT columns show it."""
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(sep=" ")
    return "Missing" if value is None else str(value)
