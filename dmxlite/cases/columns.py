"""Columns as a structure declares them, and as a model uses them."""

from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property

from dmxlite.cases.datatypes import DataType


class ContentType(Enum):
    KEY = "KEY"
    KEY_TIME = "KEY TIME"
    KEY_SEQUENCE = "KEY SEQUENCE"
    DISCRETE = "DISCRETE"
    ORDERED = "ORDERED"
    CYCLICAL = "CYCLICAL"
    DISCRETIZED = "DISCRETIZED"
    CONTINUOUS = "CONTINUOUS"

    @property
    def is_key(self) -> bool:
        return self in (ContentType.KEY, ContentType.KEY_TIME, ContentType.KEY_SEQUENCE)


class BucketMethod(Enum):
    AUTOMATIC = "AUTOMATIC"
    EQUAL_AREAS = "EQUAL_AREAS"
    CLUSTERS = "CLUSTERS"


@dataclass(frozen=True)
class Column:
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

    @property
    def is_numeric(self) -> bool:
        """Whether its values are points on a scale rather than states."""
        on_a_scale = self.content in (ContentType.CONTINUOUS, ContentType.DISCRETIZED)
        return on_a_scale and self.data_type is not DataType.TEXT

    @property
    def is_continuous_double(self) -> bool:
        """Whether a block holds its values just as they are."""
        is_continuous = self.content is ContentType.CONTINUOUS and not self.existence_only
        return is_continuous and self.data_type is DataType.DOUBLE


@dataclass(frozen=True)
class Table:
    """A nested table. Exactly one of its columns is a key."""

    name: str
    columns: tuple[Column, ...]

    @property
    def key(self) -> Column:
        return next(column for column in self.columns if column.content.is_key)


@dataclass(frozen=True)
class ModelColumn:
    """A structure's column under a model's name, with the model's flags set on `column`."""

    name: str
    column: Column
    is_input: bool = True
    is_target: bool = False

    @cached_property
    def renamed(self) -> Column:
        is_aliased = self.name != self.column.name
        return replace(self.column, name=self.name) if is_aliased else self.column

    @property
    def is_attribute(self) -> bool:
        used = self.is_target or (self.is_input and self.column.related_to is None)
        return used and not self.column.content.is_key


@dataclass(frozen=True)
class ModelTable:
    """`is_input` and `is_target` speak of whether a row is there; its columns have their own."""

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


def is_predictable(column: ModelColumn | ModelTable) -> bool:
    nested = column.columns if isinstance(column, ModelTable) else ()
    return column.is_target or any(inner.is_target for inner in nested)
