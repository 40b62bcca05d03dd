"""Converting a source's columns to stored values, in one way for training and prediction.

A discrete column's states are known in full only when all its rows have been read. Until then a row
has a *draft* code, which numbers the spellings as they first appear.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dmxlite.cases.conversion import (
    ConversionError,
    convert_column,
    convert_distinct,
    convert_value,
    distinct_values,
)
from dmxlite.cases.missing import null_for_nan, validity_of
from dmxlite.cases.schema import Column, ContentType, DataType, Scalar, Table, spell, state_keys
from dmxlite.cases.store import Coded, NestedRows, Stored, take, to_numbers
from dmxlite.common.arrays import (
    BYTES_TO_SORT_A_ROW,
    FEW_VALUES,
    Floats,
    Indices,
    Mask,
    Selection,
    as_indices,
    gather,
    lengths_of,
    offsets_of,
    select,
    select_lists,
)
from dmxlite.errors import DataError, IntegrityError, bracket
from dmxlite.limits import LARGEST_NUMBER
from dmxlite.runtime.losses import Loss
from dmxlite.runtime.monitor import Monitor

NarrowCodes: TypeAlias = NDArray[np.unsignedinteger[Any]]
# Returns the rows that decide how a state is spelt. It is called only if one has two spellings.
SpellingRows: TypeAlias = Callable[[], Mask]
# What an array takes besides its values. It matters when a stream's batches have few rows.
_BYTES_AN_ARRAY = 256
# Any value of these types' own Arrow types is valid, and so needs no conversion.
_PLAIN_TYPES = DataType.TEXT, DataType.LONG
# BLAS would start threads of its own for a product much longer than this.
_PRODUCT_LENGTH = 2**13


class ColumnReader:
    """Converts one column, batch by batch.

    `finish` gives all that was added. To hold less in memory, `drain` the *draft* of what has been
    added so far, as often as needed, and pass each draft to `to_stored` after the last batch. A
    draft holds the converted values, or for a discrete column its unsigned draft codes.
    """

    def __init__(self, column: Column, table: str | None = None, first_row: int = 0) -> None:
        self._column = column
        self._table = table
        self._row = first_row
        is_coded = not column.is_numeric and not (column.content.is_key and table is None)
        self._dictionary = _StateDictionary(column.data_type) if is_coded else None
        self._parts: list[NarrowCodes | pa.Array] = []
        self._draft_type = pa.uint8() if is_coded else column.data_type.arrow
        self.held_bytes = 0

    def add(self, values: pa.Array) -> NarrowCodes | pa.Array:
        """Convert one batch's values and keep them. Return their draft."""
        try:
            draft = self._dictionary.draft(values) if self._dictionary else self._convert(values)
        except ConversionError as error:
            raise error.in_column(self._column.name, self._row, self._table) from None
        if self._column.is_weight:
            _require_weights(self._column, to_numbers(draft), self._row)
        self._parts.append(draft)
        self._row += len(values)
        self.held_bytes += draft.nbytes + _BYTES_AN_ARRAY
        return draft

    def drain(self) -> pa.Array:
        """Hand over the draft of all that was added since the last call."""
        parts, self._parts, self.held_bytes = self._parts, [], 0
        if not parts:
            return pa.nulls(0, self._draft_type)
        draft = pa.array(_joined_codes(parts)) if self._dictionary else joined(parts)
        self._draft_type = draft.type
        return draft

    def to_stored(self, draft: pa.Array, spelling_rows: SpellingRows | None = None) -> Stored:
        """Turn a draft into stored values. No batch may be added afterwards."""
        return (
            self._dictionary.to_stored(draft.to_numpy(), spelling_rows)
            if self._dictionary
            else draft
        )

    def finish(self) -> Stored:
        """Return all that was added, as stored values."""
        if self._dictionary and self._parts:  # The codes need not pass through Arrow.
            parts, self._parts, self.held_bytes = self._parts, [], 0
            return self._dictionary.to_stored(_joined_codes(parts), None)
        return self.to_stored(self.drain())

    def _convert(self, values: pa.Array) -> pa.Array:
        column = self._column
        has_limit = column.is_numeric and column.data_type is DataType.DOUBLE
        if has_limit and values.type == column.data_type.arrow:
            numbers = to_numbers(values)
            if _is_complete_and_small(numbers):
                return values
            if _largest(numbers) <= LARGEST_NUMBER:
                return null_for_nan(numbers)
        converted = convert_column(values, column.data_type)
        if has_limit and not is_within_limit(numbers := to_numbers(converted)):
            row = int(np.nanargmax(np.abs(numbers)))
            raise _too_large(column, self._row + row, float(numbers[row]))
        return converted


class TableReader:
    """Converts one nested table, batch by batch. `fields` finds its columns in the source's."""

    def __init__(self, table: Table, fields: Mapping[str, int], holds_series: bool = False) -> None:
        self._holds_series = holds_series  # A case is a time, and each key is a series.
        self._table = table
        self._fields = fields
        self._readers = {column.name: ColumnReader(column, table.name) for column in table.columns}
        self._lengths: list[Indices] = [np.zeros(0, dtype=np.int64)]
        self._row_count = 0

    @property
    def held_bytes(self) -> int:
        """The memory that the drafts take, with what it will take to sort them."""
        values = sum(reader.held_bytes for reader in self._readers.values())
        return values + self._row_count * BYTES_TO_SORT_A_ROW

    def add(self, values: pa.Array) -> None:
        """Convert one batch's nested tables and keep them."""
        # A column without one nested row may have any type: its source could not tell.
        if values.null_count == len(values) or not len(rows := values.flatten()):
            self._lengths.append(np.zeros(len(values), dtype=np.int64))
            return
        self.add_rows(lengths_of(values), rows.flatten())

    def add_rows(self, lengths: Indices, columns: Sequence[pa.Array]) -> None:
        """Do as `add`, given each case's number of rows and the columns of all those rows."""
        self._lengths.append(lengths)
        if columns and (row_count := len(columns[0])):
            self._row_count += row_count
            for name, reader in self._readers.items():
                field = self._fields.get(name)
                reader.add(pa.nulls(row_count) if field is None else columns[field])

    def drain(self) -> pa.Array:
        """Hand over the draft of all that was added since the last call, as a list per case."""
        drafts = [reader.drain() for reader in self._readers.values()]
        rows = pa.StructArray.from_arrays(drafts, list(self._readers))
        return pa.LargeListArray.from_arrays(offsets_of(self._drain_lengths()), rows)

    def to_stored(
        self, draft: pa.Array, monitor: Monitor, case_order: Indices, spelling_rows: SpellingRows
    ) -> NestedRows:
        """Turn a draft into rows in key order, with the cases put in `case_order`."""
        lengths = np.diff(draft.offsets.to_numpy())
        columns = {
            name: reader.to_stored(values, lambda: np.repeat(spelling_rows(), lengths))
            for (name, reader), values in zip(
                self._readers.items(), draft.flatten().flatten(), strict=True
            )
        }
        return self._arranged(lengths, columns, monitor, case_order)

    def finish(self, monitor: Monitor) -> NestedRows:
        """Return all that was added, with each case's rows in key order."""
        columns = {name: reader.finish() for name, reader in self._readers.items()}
        return self._arranged(self._drain_lengths(), columns, monitor)

    def _drain_lengths(self) -> Indices:
        lengths, self._row_count = np.concatenate(self._lengths), 0
        del self._lengths[1:]
        return lengths

    def _arranged(
        self,
        lengths: Indices,
        columns: dict[str, Stored],
        monitor: Monitor,
        case_order: Indices | None = None,
    ) -> NestedRows:
        """Sort the rows by case and key, and leave out those whose key is null or a repeat."""
        key = cast(Coded, columns.pop(self._table.key.name))
        slots = _slots(key, lengths, case_order)
        if columns:
            by_case: Selection = range(len(slots))
            if case_order is not None:
                by_case = select_lists(offsets_of(lengths), case_order)[1]
            rows, slots = _in_order(by_case, slots, list(columns.values()))
            columns = {name: take(values, rows) for name, values in columns.items()}
        else:
            slots.sort()

        key_codes = slots.astype(key.codes.dtype)
        key_codes &= (1 << len(key.states).bit_length()) - 1
        columns[self._table.key.name] = key = Coded(key_codes, key.states, key.data_type)
        nested = NestedRows(
            offsets_of(lengths if case_order is None else lengths[case_order]), columns
        )
        repeats = slots[1:] == slots[:-1]
        if np.count_nonzero(key_codes) == len(key_codes) and not np.count_nonzero(repeats):
            return nested
        kept = self._kept(key, repeats, monitor)
        return nested if kept.all() else nested.keeping(kept)

    def _kept(self, key: Coded, repeats: Mask, monitor: Monitor) -> Mask:
        """Mark the sorted rows to keep, and count the others in notices.

        `repeats` tells of each row but the first whether it has the case and key of the one before.
        """
        kept: Mask = key.codes != 0
        keyed = np.count_nonzero(kept)
        # A repeated time stays, to be refused where its series has a name.
        if self._table.key.content is ContentType.KEY:
            if self._holds_series:
                self._refuse_repeats(key, key.codes[1:][kept[1:] & repeats])
            kept[1:] &= ~repeats
        elif self._table.key.content is ContentType.KEY_SEQUENCE:
            text = f"of {bracket(self._table.name)} put in order of value for repeating a key"
            monitor.count(np.count_nonzero(kept[1:] & repeats), "step", text, loss=None)
        where = f"of {bracket(self._table.name)} left out"
        monitor.count(len(kept) - keyed, "row", f"{where} for a null key", loss=Loss.ROW)
        monitor.count(
            keyed - np.count_nonzero(kept),
            "row",
            f"{where} for repeating a case's key",
            loss=Loss.ROW,
        )
        return kept

    def _refuse_repeats(self, key: Coded, repeated: NDArray[Any]) -> None:
        """Refuse a series that has two values at one time: keeping either would falsify it."""
        if len(repeated):
            series = key.states[repeated.min() - 1]
            raise IntegrityError(
                f"{bracket(self._table.name)} has {series!r} twice at one time",
                hint="a series has one value at each time; add its rows up with GROUP BY",
            )


class _Converted(NamedTuple):
    distinct: pa.Array
    states: tuple[Scalar, ...]


class BatchReader:
    """Converts one column of a prediction query's source, batch by batch.

    Unlike `ColumnReader`, it leaves states unsorted and perhaps repeated, which the encoder allows.
    Threads may share it.
    """

    def __init__(self, column: Column) -> None:
        self._column = column
        self._is_coded = not column.is_numeric
        self._last: _Converted | None = None  # The batches of a categorical share their states.

    def __call__(self, values: pa.Array, first_row: int) -> Stored:
        column = self._column
        if not self._is_coded:
            return ColumnReader(column, first_row=first_row).add(values)
        indices, distinct = distinct_values(values)
        if (last := self._last) is None or not last.distinct.equals(distinct):
            try:
                states = tuple(convert_distinct(indices, distinct, column.data_type))
            except ConversionError as error:
                raise error.in_column(column.name, first_row) from None
            last = _Converted(distinct, states)
            # A category that no row of this batch holds may not have been converted.
            self._last = None if None in states else last
        return Coded(_batch_codes(indices, len(distinct)), last.states, column.data_type)


def _joined_codes(parts: Sequence[NarrowCodes]) -> NarrowCodes:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def joined(drafts: Sequence[pa.Array]) -> pa.Array:
    """Join drafts end to end. A later draft's codes may be wider than an earlier one's."""
    if len(drafts) == 1:
        return drafts[0]
    kind = drafts[-1].type
    return pa.concat_arrays([draft if draft.type == kind else draft.cast(kind) for draft in drafts])


def read_literal(given: object, column: Column, row: int) -> Scalar:
    """Convert one Python value, as `ColumnReader` would."""
    try:
        value = convert_value(given, column.data_type)
    except ConversionError as error:
        raise error.in_column(column.name, row) from None
    if isinstance(value, float) and abs(value) > LARGEST_NUMBER and column.is_numeric:
        raise _too_large(column, row, value)
    return value


def _batch_codes(indices: pa.Array, value_count: int) -> NarrowCodes:
    """Turn the indices of `distinct_values` into codes: each index plus one, and 0 for null."""
    start, stop = indices.offset, indices.offset + len(indices)
    raw = np.frombuffer(indices.buffers()[1] or b"", f"u{indices.type.byte_width}", stop)[start:]
    codes: NarrowCodes = np.add(raw, 1, dtype=np.min_scalar_type(value_count), casting="unsafe")
    if indices.null_count:  # Many times quicker than Arrow's `fill_null`.
        codes *= validity_of(indices).view(np.uint8)
    return codes


class _Grouping(NamedTuple):
    spellings: list[Any]  # By draft code, from 1.
    table: NarrowCodes  # Each draft code's state.
    states: tuple[Scalar, ...]  # In any one of their spellings.


class _StateDictionary:
    """Numbers a discrete column's spellings as they appear, and then groups them into states.

    All calls of `draft` come before the first of `to_stored`.
    """

    def __init__(self, data_type: DataType) -> None:
        self._data_type = data_type
        self._drafts: dict[Scalar, int] = defaultdict(count(1).__next__, {None: 0})
        self._last: tuple[pa.Array, NarrowCodes] | None = None
        self._uses: Indices | int = 0
        self._grouping: _Grouping | None = None
        self._ranks: Indices | None = None

    def draft(self, values: pa.Array) -> NarrowCodes:
        """Return the values' draft codes, in a type at least as wide as any given before."""
        is_plain = self._data_type in _PLAIN_TYPES and values.type == self._data_type.arrow
        if is_plain and len(values) <= FEW_VALUES:
            self._last = None  # Its table may now be too narrow.
            return self._numbered(values.to_pylist())
        indices, distinct = distinct_values(values)
        if self._last and self._last[0].equals(distinct):
            table = self._last[1]
        else:
            table = self._numbered([None, *convert_distinct(indices, distinct, self._data_type)])
            # A category that no row of this batch holds may not have been converted.
            self._last = (distinct, table) if table[1:].all() else None
        return _recoded(_batch_codes(indices, len(distinct)), table)

    def to_stored(self, drafts: NarrowCodes, spelling_rows: SpellingRows | None) -> Coded:
        """Turn draft codes into states, which are in order of value.

        Each state takes its commonest spelling over the calls so far.
        """
        self._grouping = self._grouping or _grouped(list(self._drafts)[1:], self._data_type)
        spellings, table, states = self._grouping
        codes = _recoded(drafts, table)
        if len(states) == len(spellings):
            return Coded(codes, states, self._data_type)
        counted = drafts[spelling_rows()] if spelling_rows else drafts
        self._uses = self._uses + np.bincount(counted, minlength=len(table))[1:]
        if self._ranks is None:  # Of spellings that are equally common, the lowest wins.
            self._ranks = np.argsort(sorted(range(len(spellings)), key=spellings.__getitem__))
        ranked = np.lexsort((self._ranks, -self._uses, table[1:]))
        commonest = ranked[np.unique(table[1:][ranked], return_index=True)[1]]
        return Coded(codes, tuple(map(spellings.__getitem__, commonest.tolist())), self._data_type)

    def _numbered(self, spellings: Sequence[Scalar]) -> NarrowCodes:
        """Return the draft code of each spelling, giving the next code to one that is new."""
        numbers = list(map(self._drafts.__getitem__, spellings))
        return np.array(numbers, np.min_scalar_type(len(self._drafts) - 1))


def _grouped(spellings: list[Any], data_type: DataType) -> _Grouping:
    if data_type is DataType.LONG and len(spellings) > FEW_VALUES:
        # Each has one spelling, and NumPy sorts many of them quickly.
        numbers, places = np.unique(np.array(spellings, np.int64), return_inverse=True)
        table = np.append(0, places + 1).astype(np.min_scalar_type(len(numbers)))
        return _Grouping(spellings, table, tuple(numbers.tolist()))
    if data_type is DataType.DOUBLE:
        spellings = [value or 0.0 for value in spellings]  # Never -0.0.
    keys = state_keys(spellings)
    spelt = dict(zip(keys, spellings, strict=True))
    codes = dict(zip(sorted(spelt), count(1)))
    table = np.array([0, *map(codes.__getitem__, keys)], np.min_scalar_type(len(codes)))
    return _Grouping(spellings, table, tuple(map(spelt.__getitem__, codes)))


def _recoded(codes: NarrowCodes, table: NarrowCodes) -> NarrowCodes:
    """Return `table[codes]`. Many codes are not copied if the table would change none."""
    if len(codes) > FEW_VALUES and not np.count_nonzero(table != np.arange(len(table))):
        return codes.astype(table.dtype, copy=False)
    return gather(table, codes)


def _slots(key: Coded, lengths: Indices, case_order: Indices | None) -> NDArray[Any]:
    """Return a number to sort each row by: its case's rank in the high bits, and then its key."""
    if len(lengths) == 1:
        return key.codes.copy()
    key_bits = len(key.states).bit_length()
    # Narrow slots sort twice as fast.
    ranks = np.arange(len(lengths), dtype=np.min_scalar_type(len(lengths) << key_bits | 2**16))
    if case_order is not None:
        ranks[case_order] = ranks.copy()
    slots = np.repeat(ranks << key_bits, lengths)
    slots |= key.codes
    return slots


def _in_order(
    by_case: Selection, slots: NDArray[Any], columns: Sequence[Stored]
) -> tuple[Selection, NDArray[Any]]:
    """Sort by slot the rows that `by_case` lists, and return them with their slots.

    Rows that share a slot go by their values, so that source order plays no part.
    """
    rising = select(slots, by_case)
    if not np.count_nonzero(rising[1:] <= rising[:-1]):
        return by_case, rising
    # A stable sort is quick on what is nearly sorted.
    order = as_indices(by_case).take(np.argsort(rising, kind="stable"))
    rising = slots.take(order)
    repeats = np.flatnonzero(rising[1:] == rising[:-1])
    tied = np.union1d(repeats, repeats + 1)
    rows = order[tied]
    ranks = [_missing_last(take(values, rows)) for values in reversed(columns)]
    order[tied] = rows[np.lexsort([*ranks, slots[rows]])]
    return order, rising


def _missing_last(values: Stored) -> NDArray[Any]:
    return values.codes - 1 if isinstance(values, Coded) else to_numbers(values)


def is_within_limit(numbers: Floats) -> bool:
    """Whether all numbers that are not NaN are small enough to model."""
    return _is_complete_and_small(numbers.ravel()) or _largest(numbers) <= LARGEST_NUMBER


def _largest(numbers: Floats) -> float:
    ends = np.fmax.reduce(numbers, None, initial=0), -np.fmin.reduce(numbers, None, initial=0)
    return float(max(ends))


def _is_complete_and_small(numbers: Floats) -> bool:
    """Whether the sum of squares, which takes one pass, rules out NaN and too large a number."""
    cut, most = len(numbers) % _PRODUCT_LENGTH or _PRODUCT_LENGTH, LARGEST_NUMBER**2
    first, rows = numbers[:cut], numbers[cut:].reshape(-1, _PRODUCT_LENGTH)
    with np.errstate(all="ignore"):  # Gaps mostly show in the first part.
        return bool(first.dot(first) < most and sum(np.vecdot(rows, rows).tolist()) < most)


def _require_weights(column: Column, weights: Floats, first_row: int) -> None:
    """Refuse a missing or negative weight: no reading of one would be safe."""
    if (weights >= 0).all():
        return
    row = int(np.argmin(weights >= 0))
    given = "missing" if np.isnan(weights[row]) else spell(float(weights[row]))
    raise DataError(
        f"column {bracket(column.name)}, row {first_row + row + 1:,}: the weight is {given}",
        hint="every case needs a weight of 0 or more; COALESCE in the source query can give one",
    )


def _too_large(column: Column, row: int, value: float) -> DataError:
    return DataError(
        f"column {bracket(column.name)}, row {row + 1:,}: {value} is too large to model",
        hint=f"the limit is ±{LARGEST_NUMBER}; rescale the column in the source query",
    )
