"""Decide each column's part in a structure: the key, the target, an input, or none."""

import math
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.cases.conversion import ConversionError, convert_or_null
from dmxlite.cases.schema import Column, ContentType, DataType, Table
from dmxlite.cases.source_options import SourceOptions
from dmxlite.errors import DataError, bracket
from dmxlite.limits import LARGEST_NUMBER
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map
from dmxlite.validation.profiling.identifiers import (
    MOST_STATES,
    find_key,
    is_named_as_id,
    names_rows,
    too_varied,
)
from dmxlite.validation.profiling.leaks import find_leak
from dmxlite.validation.profiling.reading import is_whole, row_hashes, typed

SAMPLE_ROWS = 100_000
_FEW_NUMBERS, _FEW_TARGET_NUMBERS = 10, 20


@dataclass(frozen=True)
class LeftOut:
    """A column that should not be modelled, and why."""

    reason: str


@dataclass(frozen=True)
class SuggestedTable:
    """A nested table of its key alone, which is the source's nested column at `position`."""

    table: Table
    position: int


Part: TypeAlias = Column | SuggestedTable | LeftOut


def parts_of(table: pa.Table, target: int, options: SourceOptions, monitor: Monitor) -> list[Part]:
    """Return a part for each column of the table.

    Types, constants and the key are judged on all rows, and the rest on a sample.
    """
    if not len(table):
        raise DataError("the source has no rows", hint="check the source query's WHERE clause")
    names = table.column_names
    columns: list[pa.Array | LeftOut] = []
    for column in ordered_map(partial(_read, options=options), table.columns):
        monitor.progress("profiling columns", len(columns) / len(names))
        columns.append(column)
    if isinstance(answers := columns[target], LeftOut):
        raise _no_target(names[target], answers.reason)
    usable = {
        position: column
        for position, column in enumerate(columns)
        if not isinstance(column, LeftOut)
    }
    key = find_key(
        names, {position: column for position, column in usable.items() if position != target}
    )
    rows = _sample(list(usable.values()) if key is None else [usable[key]], answers)
    answers = answers.take(rows)
    predicted = _target(names[target], answers)
    is_discrete = predicted.content is ContentType.DISCRETE

    def part(position: int) -> Part:
        monitor.check()
        name, values = names[position], columns[position]
        if position == target:
            return predicted
        if isinstance(values, LeftOut):
            return values
        if position == key:
            is_text = values.type == pa.string()
            return Column(name, DataType.TEXT if is_text else DataType.LONG, ContentType.KEY)
        if pa.types.is_list(values.type):
            return _nested(name, values)
        sample = values.take(rows)
        if reason := names_rows(name, values, sample):
            return LeftOut(reason)
        if leak := find_leak(sample, answers, is_discrete):
            return LeftOut(f"it may leak the target, since {leak}")
        return _column(name, sample, _FEW_NUMBERS)

    return list(ordered_map(part, range(len(names))))


def _read(given: pa.ChunkedArray, options: SourceOptions) -> pa.Array | LeftOut:
    """Return a column in the type that its values show, or the reason why it is of no use."""
    values = given.chunk(0) if given.num_chunks == 1 else given.combine_chunks()
    if pa.types.is_list(values.type):
        return values
    try:
        values = typed(values, options)
    except ConversionError as error:
        reason = f"it cannot be read, since in row {error.row + 1:,} {error.message}"
        return LeftOut(f"{reason}; {error.hint}" if error.hint else reason)
    if values.null_count == len(values):
        return LeftOut("it is empty")
    if not values.null_count and not pc.not_equal(values, values[0]).true_count:
        return LeftOut("it is constant")
    if values.type == pa.float64() and pc.max(pc.abs(values)).as_py() > LARGEST_NUMBER:
        return LeftOut("its numbers are too large to model")
    return values


def _sample(identity: list[pa.Array], answers: pa.Array) -> pa.Array:
    """Choose rows that have a target, evenly spaced in the order of their hashes."""
    rows = np.flatnonzero(answers.is_valid())
    if len(rows) > SAMPLE_ROWS:
        step = math.ceil(len(rows) / SAMPLE_ROWS)
        rows = np.sort(rows[np.argsort(row_hashes(identity)[rows])[::step]])
    return pa.array(rows)


def _target(name: str, values: pa.Array) -> Column:
    is_constant = len(values.unique()) == 1
    if reason := "it is constant" if is_constant else too_varied(values):
        raise _no_target(name, reason)
    return _column(name, values, _FEW_TARGET_NUMBERS)


def _no_target(name: str, reason: str) -> DataError:
    hint = "choose a column of numbers, or of a few states"
    return DataError(f"{bracket(name)} cannot be the target: {reason}", hint=hint)


def _column(name: str, values: pa.Array, few: int) -> Column:
    """Declare a column. Whole numbers with at most `few` distinct values are discrete."""
    data_type = DataType.of_arrow(values.type)
    is_discrete = data_type in (DataType.TEXT, DataType.BOOLEAN)
    if not is_discrete:
        states = values.unique().drop_null()
        most = MOST_STATES if is_named_as_id(name) else min(few, len(values) / 2)
        is_discrete = len(states) <= 2 or (len(states) <= most and is_whole(states))
    return Column(name, data_type, ContentType.DISCRETE if is_discrete else ContentType.CONTINUOUS)


def _nested(name: str, lists: pa.Array) -> SuggestedTable | LeftOut:
    """Find a nested table's key. It varies within a case, unlike the link to the case."""
    rows = lists.flatten()
    owners = pc.list_parent_indices(lists).to_numpy()
    same_case = pa.array(owners[1:] == owners[:-1])
    keys = [
        SuggestedTable(Table(name, (Column(field.name, kind, ContentType.KEY),)), position)
        for kind in (DataType.TEXT, DataType.LONG)
        for position, (field, values) in enumerate(zip(rows.type, rows.flatten(), strict=True))
        if DataType.of_arrow(field.type) is kind
        and not pa.types.is_nested(field.type)
        and (len(rows.type) == 1 or _varies(convert_or_null(values, kind), same_case))
    ]
    return keys[0] if keys and len(rows) else LeftOut("none of its columns names an item")


def _varies(values: pa.Array, same_case: pa.Array) -> bool:
    return bool(pc.and_(pc.not_equal(values[1:], values[:-1]), same_case).true_count)
