"""A source's columns to stored values. Training and prediction read alike."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dmxlite.cases.arrays import (
    CACHED_NUMBERS,
    Floats,
    Indices,
    Mask,
    as_indices,
    gather,
    offsets_of,
    select_lists,
)
from dmxlite.cases.columns import Column, ContentType, Table
from dmxlite.cases.conversion import (
    ConversionError,
    convert_column,
    convert_distinct,
    convert_value,
    distinct_values,
)
from dmxlite.cases.datatypes import DataType, Scalar, state_key
from dmxlite.cases.stored import Coded, NestedRows, Stored, take, to_numbers
from dmxlite.errors import DataError, bracket
from dmxlite.runtime.monitor import Monitor

# Sums of squares of anything larger could overflow.
LARGEST_NUMBER = 1e100
# Gives, if it comes to that, the rows that have a say in how a state is spelt.
Voters: TypeAlias = Callable[[], Mask]


@dataclass(frozen=True)
class _CodedPart:
    codes: NDArray[np.unsignedinteger[Any]]
    values: list[Scalar]  # Code k is values[k - 1]. They may repeat, and be None.


class ColumnReader:
    """Converts one column, batch by batch."""

    def __init__(self, column: Column, table: str | None = None, first_row: int = 0) -> None:
        self._column = column
        self._table = table
        self._row = first_row
        self._is_coded = not column.is_numeric and not (column.content.is_key and table is None)
        self._parts: list[Any] = []

    def add(self, values: pa.Array) -> None:
        try:
            self._parts.append(self._code(values) if self._is_coded else self._convert(values))
        except ConversionError as error:
            raise error.in_column(self._column.name, self._row, self._table) from None
        self._row += len(values)

    def only_batch(self, values: pa.Array) -> Stored:
        """For the encoder alone, which needs states neither in order nor distinct."""
        self.add(values)
        part = self._parts.pop()
        return (
            Coded(part.codes, tuple(part.values), self._column.data_type)
            if self._is_coded
            else part
        )

    def finish(self, voters: Voters | None = None) -> Stored:
        parts, self._parts = self._parts, []
        data_type = self._column.data_type
        if self._is_coded:
            return _merge(parts, data_type, voters)
        if len(parts) == 1:
            return parts[0]
        return pa.chunked_array(parts, data_type.arrow).combine_chunks()

    def _convert(self, values: pa.Array) -> pa.Array:
        column = self._column
        must_be_modest = column.is_numeric and column.data_type is DataType.DOUBLE
        if must_be_modest and _is_plain(values):
            return values
        converted = convert_column(values, column.data_type)
        if must_be_modest and not is_modest(numbers := to_numbers(converted)):
            row = int(np.nanargmax(np.abs(numbers)))
            raise _too_large(column, self._row + row, float(numbers[row]))
        return converted

    def _code(self, values: pa.Array) -> _CodedPart:
        indices, distinct = distinct_values(values)
        converted = convert_distinct(indices, distinct, self._column.data_type)
        if indices.null_count:
            indices = indices.cast(pa.int32()).fill_null(-1)
        # Null's -1 wraps round to 0.
        codes = np.add(
            indices.to_numpy(), 1, dtype=np.min_scalar_type(len(converted)), casting="unsafe"
        )
        return _CodedPart(codes, converted)


def read_literals(values: Sequence[object], column: Column) -> list[Scalar]:
    """`ColumnReader` for the few Python values of a singleton query."""
    converted: list[Scalar] = []
    for row, given in enumerate(values):
        try:
            value = convert_value(given, column.data_type)
        except ConversionError as error:
            raise error.in_column(column.name, row) from None
        if isinstance(value, float) and abs(value) > LARGEST_NUMBER and column.is_numeric:
            raise _too_large(column, row, value)
        converted.append(value)
    return converted


class TableReader:
    """Converts one nested table, batch by batch. `fields` finds its columns in the source's."""

    def __init__(self, table: Table, fields: Mapping[str, int]) -> None:
        self._table = table
        self._fields = fields
        self._readers = {column.name: ColumnReader(column, table.name) for column in table.columns}
        self._lengths: list[Indices] = [np.zeros(0, dtype=np.int64)]

    def add(self, values: pa.Array) -> None:
        # A column without one nested row may have any type: its source could not tell.
        if values.null_count == len(values) or not len(rows := values.flatten()):
            self._lengths.append(np.zeros(len(values), dtype=np.int64))
            return
        self._lengths.append(pc.list_value_length(values).fill_null(0).to_numpy())
        columns = rows.flatten()
        for name, reader in self._readers.items():
            field = self._fields.get(name)
            reader.add(pa.nulls(len(rows)) if field is None else columns[field])

    def finish(
        self, monitor: Monitor, case_order: Indices | None = None, voters: Voters | None = None
    ) -> NestedRows:
        """The rows in key order, with the cases put in `case_order`."""
        lengths = np.concatenate(self._lengths)
        row_voters = voters and (lambda: np.repeat(voters(), lengths))
        columns = {name: reader.finish(row_voters) for name, reader in self._readers.items()}
        key = cast(Coded, columns.pop(self._table.key.name))
        case_rank = np.arange(len(lengths))
        if case_order is not None:
            case_rank[case_order] = np.arange(len(lengths))
        key_bits = len(key.states).bit_length()
        slots = np.repeat(case_rank << key_bits, lengths) | key.codes
        rows = None
        if columns:
            in_source = np.arange(len(lengths)) if case_order is None else case_order
            by_case = as_indices(select_lists(offsets_of(lengths), in_source)[1])
            rows, slots = _in_order(by_case, slots, list(columns.values()))
        else:
            slots.sort()

        key_codes = (slots & ((1 << key_bits) - 1)).astype(key.codes.dtype)
        kept = key_codes != 0
        keyed = np.count_nonzero(kept)
        # A repeated time stays, to be refused where its series has a name.
        if self._table.key.content is ContentType.KEY:
            kept[1:] &= slots[1:] != slots[:-1]
        elif self._table.key.content is ContentType.KEY_SEQUENCE:
            text = f"of {bracket(self._table.name)} put in order of value for repeating a key"
            monitor.count(np.count_nonzero(kept[1:] & (slots[1:] == slots[:-1])), "step", text)
        where = f"of {bracket(self._table.name)} left out"
        monitor.count(len(kept) - keyed, "row", f"{where} for a null key")
        monitor.count(keyed - np.count_nonzero(kept), "row", f"{where} for repeating a case's key")

        if rows is not None:
            columns = {name: take(values, rows) for name, values in columns.items()}
        columns[self._table.key.name] = Coded(key_codes, key.states, key.data_type)
        nested = NestedRows(
            offsets_of(lengths if case_order is None else lengths[case_order]), columns
        )
        return nested if kept.all() else nested.keeping(kept)


def _in_order(order: Indices, slots: Indices, columns: Sequence[Stored]) -> tuple[Indices, Indices]:
    """Rows that are in `order` by case, sorted by slot; and their slots.

    Rows that share a slot go by their values, so that source order plays no part.
    """
    rising = slots.take(order)
    if (rising[1:] < rising[:-1]).any():
        order = order.take(np.argsort(rising, kind="stable"))  # Quick on what is nearly sorted.
        rising = slots.take(order)
    repeats = np.flatnonzero(rising[1:] == rising[:-1])
    tied = np.union1d(repeats, repeats + 1)
    rows = order[tied]
    ranks = [_missing_last(take(values, rows)) for values in reversed(columns)]
    order[tied] = rows[np.lexsort([*ranks, slots[rows]])]
    return order, rising


def _missing_last(values: Stored) -> NDArray[Any]:
    return values.codes - 1 if isinstance(values, Coded) else to_numbers(values)


def _merge(parts: list[_CodedPart], data_type: DataType, voters: Voters | None) -> Coded:
    """Give all batches one dictionary, in order of value. A state takes its commonest spelling."""
    values = {value for part in parts for value in part.values if value is not None}
    if data_type is DataType.DOUBLE:
        values = {value or 0.0 for value in values}  # Never -0.0.
    spellings = {state_key(value): value for value in values}
    if len(spellings) < len(values):
        uses = _uses(parts, voters() if voters else None)
        by_rising_use = sorted(sorted(values, reverse=True), key=uses.__getitem__)
        spellings = {state_key(value): value for value in by_rising_use}
    keys = sorted(spellings)  # type: ignore[type-var]
    code_of = {None: 0} | {key: code for code, key in enumerate(keys, start=1)}
    codes = np.empty(sum(len(part.codes) for part in parts), dtype=np.min_scalar_type(len(keys)))
    start = 0
    for part in parts:
        recode = [0, *(code_of[state_key(value)] for value in part.values)]
        merged = codes[start : start + len(part.codes)]
        if recode == list(range(len(recode))):
            merged[:] = part.codes
        else:
            merged[:] = gather(np.array(recode, dtype=codes.dtype), part.codes)
        start += len(part.codes)
    return Coded(codes, tuple(spellings[key] for key in keys), data_type)


def _uses(parts: list[_CodedPart], counted: Mask | None) -> Counter[Scalar]:
    uses: Counter[Scalar] = Counter()
    start = 0
    for part in parts:
        codes = (
            part.codes if counted is None else part.codes[counted[start : start + len(part.codes)]]
        )
        counts = np.bincount(codes, minlength=len(part.values) + 1)[1:]
        for value, count in zip(part.values, counts.tolist(), strict=True):
            uses[value] += count
        start += len(part.codes)
    return uses


def is_modest(numbers: Floats) -> bool:
    """Whether all that are not NaN are small enough to model."""
    ends = np.fmax.reduce(numbers, None, initial=0), -np.fmin.reduce(numbers, None, initial=0)
    return bool(max(ends) <= LARGEST_NUMBER)


def _is_plain(values: pa.Array) -> bool:
    """Whether these are modest doubles already. Pieces stay in the cache for the second look."""
    if values.type != pa.float64() or values.null_count:
        return False
    pieces = np.array_split(values.to_numpy(), len(values) // CACHED_NUMBERS + 1)
    return all(
        each.min(initial=0) >= -LARGEST_NUMBER and each.max(initial=0) <= LARGEST_NUMBER
        for each in pieces
    )


def _too_large(column: Column, row: int, value: float) -> DataError:
    return DataError(
        f"column {bracket(column.name)}, row {row + 1:,}: {value} is too large to model",
        hint=f"the limit is ±{LARGEST_NUMBER}; rescale the column in the source query",
    )
