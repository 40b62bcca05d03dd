"""A structure's cases, converted once and shuffled by a seeded hash of their keys.

That order owes nothing to the source's, so any sample is a plain range. So is each set of the
holdout: one that goes by group or time is moved to the front, and stays shuffled within itself.
A stored column is `Coded` states, an Arrow array, or the `NestedRows` of a table.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import Enum
from functools import cached_property
from typing import Any, TypeAlias, TypeVar, cast
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dmxlite.cases.missing import are_many_numbers, nan_for_null, take_numbers
from dmxlite.cases.schema import DataType, Scalar, Table
from dmxlite.common.arrays import (
    Floats,
    Indices,
    Mask,
    Selection,
    offsets_after,
    select,
    select_lists,
)
from dmxlite.errors import bracket
from dmxlite.runtime.losses import Loss
from dmxlite.runtime.monitor import Monitor

_EPOCH = datetime(1970, 1, 1)
SECONDS_A_DAY = 86_400.0
MICROSECONDS_A_DAY = SECONDS_A_DAY * 1e6
_Result = TypeVar("_Result")


@dataclass(frozen=True, eq=False)
class Coded:
    """Discrete values. Code 0 is Missing and code k is `states[k - 1]`; states are in order."""

    codes: NDArray[np.unsignedinteger[Any]]
    states: tuple[Scalar, ...]
    data_type: DataType

    @cached_property
    def dictionary(self) -> pa.Array:
        return pa.array((None, *self.states), self.data_type.arrow)


# Keys of cases and numeric columns stay as Arrow arrays of their declared type.
Stored: TypeAlias = Coded | pa.Array


@dataclass(frozen=True, eq=False)
class NestedRows:
    """One nested table's rows for all cases.

    Case c has those from `offsets[c]` to `offsets[c + 1]`.

    A case's rows are in key order. No key is null, and no plain KEY repeats.
    """

    offsets: Indices
    columns: Mapping[str, Stored]

    def keeping(self, kept: Mask) -> "NestedRows":
        """Return a copy that has only the rows that are `kept`."""
        rows = np.flatnonzero(kept)
        columns = {name: take(values, rows) for name, values in self.columns.items()}
        return NestedRows(offsets_after(self.offsets, kept), columns)

    def of_cases(self, cases: Selection) -> "NestedRows":
        """Return the rows of the chosen cases, in their order."""
        offsets, rows = select_lists(self.offsets, cases)
        return NestedRows(offsets, {name: take(own, rows) for name, own in self.columns.items()})


CaseColumns: TypeAlias = Mapping[str, Stored | NestedRows]


@dataclass(frozen=True)
class Share:
    """How many cases to set aside. With both limits, the smaller number applies."""

    percent: int | None = None
    cases: int | None = None

    def of(self, case_count: int) -> int:
        by_percent = None if self.percent is None else case_count * self.percent // 100
        return min((size for size in (by_percent, self.cases) if size is not None), default=0)


class SplitKind(Enum):
    """How cases are set aside: at random, in whole groups, or the latest in order."""

    RANDOM = "RANDOM"
    GROUP = "GROUP"
    ORDER = "ORDER"


@dataclass(frozen=True)
class HoldoutSizes:
    """How many cases a structure sets aside, and how it draws them."""

    test: Share = Share()
    validation: Share = Share()
    seed: int = 0
    kind: SplitKind = SplitKind.RANDOM
    column: str | None = None  # The one that GROUP BY or ORDER BY names.


@dataclass(frozen=True)
class SourceColumn:
    """The source column that fills a column; for a table, also the field for each nested one."""

    position: int
    fields: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class CaseStore:
    """A structure's stored columns, and the range of cases that each set takes."""

    columns: Mapping[str, Stored | NestedRows]
    test: range
    validation: range
    training: range
    holdout: HoldoutSizes = HoldoutSizes()  # What drew those sets.

    def nested(self, table: Table) -> NestedRows:
        return cast(NestedRows, self.columns[table.name])

    @property
    def everything(self) -> range:
        return range(self.training.stop)


def once_per_store(work: Callable[[CaseStore], _Result]) -> Callable[[CaseStore], _Result]:
    """Wrap `work` so that its result is remembered for as long as each store lives."""
    results: WeakKeyDictionary[CaseStore, _Result] = WeakKeyDictionary()

    def result(store: CaseStore) -> _Result:
        if store not in results:
            results[store] = work(store)
        return results[store]

    return result


def take(values: Stored, rows: Selection) -> Stored:
    """Return the chosen rows of a stored column, still in stored form."""
    if isinstance(values, Coded):
        return Coded(select(values.codes, rows), values.states, values.data_type)
    if isinstance(rows, range):
        return values.slice(rows.start, len(rows))
    if 2 * len(rows) >= len(values) and are_many_numbers(values):
        return take_numbers(values, rows)
    return pc.take(values, rows, boundscheck=False)


def to_arrow(values: Stored, rows: Selection) -> pa.Array:
    """Return the chosen rows of a stored column, as values of its declared type."""
    if isinstance(values, Coded):
        return values.dictionary.take(select(values.codes, rows))
    return take(values, rows)


def to_numbers(values: pa.Array) -> Floats:
    """Return values as floats, with NaN for missing and days for dates. They may be read-only."""
    if pa.types.is_timestamp(values.type):
        return to_numbers(values.view(pa.int64())) / MICROSECONDS_A_DAY
    if values.null_count and are_many_numbers(values):
        return nan_for_null(values)
    return np.asarray(values.to_numpy(zero_copy_only=False), dtype=np.float64)


def from_numbers(numbers: Floats, data_type: DataType) -> pa.Array:
    """Return the values of a type that are nearest these floats, with null for NaN.

    A half rounds up.
    """
    missing = np.isnan(numbers)
    if data_type is DataType.DOUBLE:
        return pa.array(numbers, mask=missing if missing.any() else None)
    if data_type is DataType.DATE:
        # An estimate can leave the calendar; Python could not then show it.
        days = np.clip(numbers, to_number(datetime.min), to_number(datetime(9999, 12, 31)))
        numbers = days * MICROSECONDS_A_DAY
    limit = np.nextafter(2.0**63, 0)
    whole = np.clip(np.floor(np.where(missing, 0, numbers) + 0.5), -limit, limit).astype(np.int64)
    return pa.array(whole, mask=missing).view(data_type.arrow)


def count_capped(estimates: Floats, data_type: DataType, column: str, monitor: Monitor) -> None:
    """Count, in a notice, the estimates that `from_numbers` caps at their type's limits."""
    if data_type is DataType.DOUBLE:
        return
    low, high = -(2.0**63), 2.0**63
    if data_type is DataType.DATE:
        low, high = to_number(datetime.min), to_number(datetime.max)
    text = f"of {bracket(column)} capped at the limits of a {data_type.value}"
    monitor.count(
        np.count_nonzero((estimates < low) | (estimates >= high)),
        "prediction",
        text,
        loss=Loss.PRECISION,
    )


def to_number(value: Scalar) -> float:
    """Return one value as `to_numbers` would."""
    if isinstance(value, datetime):
        return float((value - _EPOCH) // timedelta(microseconds=1)) / MICROSECONDS_A_DAY
    return np.nan if value is None else float(value)
