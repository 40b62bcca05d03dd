"""Encoding stored values as blocks, in one way for training, validation and prediction."""

from collections.abc import Callable, Container
from functools import partial
from typing import Any, TypeAlias, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dmxlite.cases.attributes import (
    UNSEEN,
    Attributes,
    Buckets,
    Coding,
    DiscreteCoding,
    Field,
    Numbers,
    SequenceField,
    States,
    TableField,
    fences_of,
)
from dmxlite.cases.blocks import Block, Sequences, Texts
from dmxlite.cases.store import CaseColumns, Coded, NestedRows, Stored, take, to_numbers
from dmxlite.common.arrays import (
    Codes,
    Floats,
    Indices,
    Mask,
    Selection,
    gather,
    offsets_after,
    owners_of,
    pooled,
    select,
    select_lists,
)
from dmxlite.errors import bracket
from dmxlite.runtime.losses import Loss
from dmxlite.runtime.monitor import Monitor

Coder: TypeAlias = Callable[[Selection], NDArray[Any]]
_Entries: TypeAlias = tuple[Indices, Codes, Floats]
_FEW_CUTS = 64
_DOUBLE = pa.float64()


class Encoder:
    """Encodes any of the cases in `columns`, which are named as the model names them.

    An absent column is Missing. So are a state that the model lacks and a wild value, which
    `monitor` counts. A column that is named in `unread` is Missing too, but counts as supplied.
    """

    def __init__(
        self,
        attributes: Attributes,
        columns: CaseColumns,
        monitor: Monitor | None = None,
        unread: Container[str] = (),
    ) -> None:
        self._attributes = attributes
        self._monitor = monitor
        self._supplied = np.zeros(len(attributes), dtype=np.bool_)
        self._coders: list[tuple[int, Coder]] = []
        self._tables: list[Callable[[Selection], _Entries]] = []
        # The inputs that have fences, each with its values and, if it is nested, their offsets.
        self._fenced: list[tuple[Field, Stored, Indices | None]] = []
        self._is_absent = np.array([it.name not in columns for it in attributes.dense], np.bool_)
        for index, field in enumerate(attributes.dense):
            if (values := columns.get(field.name)) is None:
                self._supplied[index] = field.name in unread
                continue
            self._supplied[index] = True
            name = field.name if field.is_input else None
            self._coders.append((index, self._coder(field.coding, values, name)))
            if field.is_input and fences_of(field.coding):
                self._fenced.append((field, values, None))
        for table in attributes.tables:
            if isinstance(rows := columns.get(table.name), NestedRows):
                for field in table.fields:
                    own = table.attributes_of(field)
                    self._supplied[own.start : own.stop : own.step] = field.name in rows.columns
                    if field.is_input and fences_of(field.coding) and field.name in rows.columns:
                        self._fenced.append((field, rows.columns[field.name], rows.offsets))
                self._tables.append(self._table_coder(table, rows))
        # Each WORDS column's position, its stored codes, and the text of each code.
        self._worded = [
            (position, values.codes, np.array([None, *values.states], dtype=object))
            for position, index in enumerate(attributes.worded)
            if isinstance(values := columns.get(attributes.dense[index].name), Coded)
        ]
        self._sequences: Callable[[Selection], Sequences] | None = None
        sequence = attributes.sequence
        if sequence and isinstance(rows := columns.get(sequence.name), NestedRows):
            self._sequences = self._sequence_coder(sequence, rows)

    def __call__(self, rows: Selection) -> Block:
        discrete_count = len(self._attributes.discrete)
        codes = pooled((discrete_count, len(rows)), np.int32)
        numbers = pooled((len(self._attributes.continuous), len(rows)), np.float64)
        if len(self._coders) < self._attributes.dense_count:
            codes[self._is_absent[:discrete_count]] = 0
            numbers[self._is_absent[discrete_count:]] = np.nan
        for index, coder in self._coders:
            if index < discrete_count:
                codes[index] = coder(rows)
            else:
                numbers[index - discrete_count] = coder(rows)
        entries = _interleave([coder(rows) for coder in self._tables], len(rows))
        sequences = self._sequences(rows) if self._sequences else None
        has_wild = self._find_wild(rows) if self._fenced else None
        texts = self._texts(rows) if self._worded else None
        held = codes, numbers, *entries, self._supplied, sequences, has_wild
        return Block(self._attributes, *held, texts=texts)

    def _texts(self, cases: Selection) -> Texts:
        texts = np.full((len(self._attributes.worded), len(cases)), None)
        for position, codes, by_code in self._worded:
            texts[position] = by_code[select(codes, cases)]
        return texts

    def _find_wild(self, cases: Selection) -> Mask:
        has_wild = np.zeros(len(cases), dtype=np.bool_)
        for field, values, offsets in self._fenced:
            chosen, rows = (None, cases) if offsets is None else select_lists(offsets, cases)
            is_wild = find_wild(field, to_numbers(take(values, rows)), self._monitor)
            has_wild[is_wild if chosen is None else owners_of(chosen)[is_wild]] = True
        return has_wild

    def _coder(self, coding: Coding, values: Stored, name: str | None) -> Coder:
        """Return a function that encodes chosen rows of a column.

        States that the model lacks are counted in a notice about `name`, unless that is None.
        """
        if not isinstance(values, Coded):
            is_as_given = isinstance(coding, Numbers) and not coding.fences
            if is_as_given and values.type == _DOUBLE and not values.null_count:
                return partial(select, values.to_numpy())
            return lambda rows: code_numbers(coding, to_numbers(take(values, rows)))
        if isinstance(coding, States) and coding.values == values.states:
            return partial(select, values.codes)
        recode = recoding(cast(DiscreteCoding, coding), values)
        if not np.count_nonzero(recode == UNSEEN):
            return lambda rows: gather(recode, select(values.codes, rows))

        def code(rows: Selection) -> Codes:
            codes: Codes = gather(recode, select(values.codes, rows))
            if self._monitor and name:
                count_unseen(int(np.count_nonzero(codes == UNSEEN)), name, self._monitor)
            return np.maximum(codes, 0)

        return code

    def _value_coder(self, field: Field, nested: NestedRows) -> Coder:
        if field.name in nested.columns:
            return self._coder(field.coding, nested.columns[field.name], field.name)
        return lambda rows: np.full(len(rows), np.nan if field.is_continuous else 0)

    def _sequence_coder(
        self, sequence: SequenceField, nested: NestedRows
    ) -> Callable[[Selection], Sequences]:
        coder = self._value_coder(sequence.field, nested)

        def code(cases: Selection) -> Sequences:
            offsets, rows = select_lists(nested.offsets, cases)
            states = np.array(coder(rows), dtype=np.int32)
            if np.count_nonzero(states) == len(states):
                return Sequences(offsets, states)
            if self._monitor:
                count_lost_steps(states, sequence.name, self._monitor)
            return Sequences(offsets_after(offsets, states > 0), states[states > 0])

        return code

    def _table_coder(
        self, table: TableField, nested: NestedRows
    ) -> Callable[[Selection], _Entries]:
        key_coder = self._coder(table.keys, nested.columns[table.key_name], table.name)
        value_coders = [
            self._value_coder(field, nested) if field.name != table.key_name else None
            for field in table.fields
        ]
        width = len(table.fields)

        def code(cases: Selection) -> _Entries:
            offsets, rows = select_lists(nested.offsets, cases)
            keys = np.asarray(key_coder(rows), dtype=np.int32)
            if value_coders == [None] and np.count_nonzero(keys) == len(keys):
                return offsets, keys + (table.first - 1), np.ones(len(keys))  # Known keys alone.
            items = np.empty((len(keys), width), dtype=np.int32)
            values = np.empty((len(keys), width))
            present = np.empty((len(keys), width), dtype=np.bool_)
            for position, (field, coder) in enumerate(zip(table.fields, value_coders, strict=True)):
                items[:, position] = keys * width + (table.first - width + position)
                values[:, position] = coder(rows) if coder else 1
                present[:, position] = keys != 0
                if coder:
                    coded = values[:, position]
                    present[:, position] &= ~np.isnan(coded) if field.is_continuous else coded != 0
            if present.all():
                return offsets * width, items.ravel(), values.ravel()
            return offsets_after(offsets * width, present.ravel()), items[present], values[present]

        return code


def count_unseen(count: int, column: str, monitor: Monitor) -> None:
    """Add to the notice about a column's values for which the model has no state."""
    text = f"of {bracket(column)} read as missing: the model has no such state"
    monitor.count(count, "value", text, loss=Loss.STATE)


def find_wild(field: Field, numbers: Floats, monitor: Monitor | None) -> Mask:
    """Return which of these numbers are beyond the field's fences, and count them in a notice."""
    fences = fences_of(field.coding)
    assert fences is not None
    is_wild = fences.shut_out(numbers)
    if monitor:
        text = f"of {bracket(field.name)} read as missing: far from all its other values"
        monitor.count(np.count_nonzero(is_wild), "wild value", text, loss=Loss.VALUE)
    return is_wild


def count_lost_steps(states: Codes, table: str, monitor: Monitor) -> None:
    """Add to the notice about a sequence's steps that are left out for being Missing."""
    text = f"of {bracket(table)} left out for a missing state"
    monitor.count(len(states) - np.count_nonzero(states), "step", text, loss=Loss.ROW)


def recoding(coding: DiscreteCoding, values: Coded) -> Codes:
    """Return the model's code for each stored code, or UNSEEN where it has none."""
    if isinstance(coding, States):
        return coding.codes_of(values.states)
    return np.array([0, *map(coding.code, values.states)], dtype=np.int32)


def code_numbers(coding: Coding, numbers: Floats) -> NDArray[Any]:
    """Encode a numeric column: as itself, as its buckets, or as whether it has a value."""
    if fences := fences_of(coding):
        numbers = fences.tamed(numbers)
    if isinstance(coding, Numbers):
        return numbers
    present = ~np.isnan(numbers)
    if not isinstance(coding, Buckets):
        return present.astype(np.int32)
    if 0 < len(coding.cuts) < _FEW_CUTS < len(numbers) // 16:
        counted = present.view(np.uint8)  # Comparing with each cut is far quicker than a search.
        for cut in coding.cuts:
            counted += (numbers >= cut).view(np.uint8)
        return counted.astype(np.int32)
    buckets = np.searchsorted(coding.cuts, numbers, side="right") + 1
    return np.where(present & bool(coding.bounds), buckets, 0)


def _interleave(tables: list[_Entries], case_count: int) -> _Entries:
    """Merge the entries of several nested tables, case by case."""
    if len(tables) == 1:
        return tables[0]
    if not tables:
        return np.zeros(case_count + 1, dtype=np.int64), np.zeros(0, dtype=np.int32), np.zeros(0)
    offsets, items, values = zip(*tables, strict=True)
    order = np.argsort(np.concatenate([owners_of(each) for each in offsets]), kind="stable")
    return np.sum(offsets, axis=0), np.concatenate(items)[order], np.concatenate(values)[order]
