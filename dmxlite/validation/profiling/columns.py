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
from dmxlite.cases.store import take
from dmxlite.errors import DataError, bracket
from dmxlite.limits import LARGEST_NUMBER
from dmxlite.runtime.monitor import Monitor
from dmxlite.runtime.threads import ordered_map
from dmxlite.validation.profiling.groups import (
    GroupedRows,
    find_group,
    possible_groups,
)
from dmxlite.validation.profiling.identifiers import (
    MOST_STATES,
    find_key,
    is_free_text,
    is_named_as_id,
    is_personal,
    is_time,
    names_rows,
    too_varied,
)
from dmxlite.validation.profiling.leaks import are_bands_of, find_giveaway, is_straight_in_time
from dmxlite.validation.profiling.reading import is_whole, row_hashes, typed

SAMPLE_ROWS = 100_000
_FEW_NUMBERS, _FEW_TARGET_NUMBERS = 10, 20
_PLAIN_CONTENT = ContentType.DISCRETE, ContentType.CONTINUOUS
_SET_NAMES = frozenset({"train", "training", "test", "testing", "valid", "validation", "val"})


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


@dataclass(frozen=True)
class TableProfile:
    """Each column's part, and what the columns say of how to split the rows. All go by position."""

    parts: list[Part]
    group: int | None
    possible_groups: list[int]
    possible_times: list[int]
    strong: dict[int, str]  # Inputs that are kept though they nearly give the target away, and how.


def profile_of(
    table: pa.Table, target: int, options: SourceOptions, monitor: Monitor
) -> TableProfile:
    """Give each column of the table its part.

    Types, constants, the key and the group are judged on all rows, and the rest on a sample.
    """
    if not len(table):
        raise DataError("the source has no rows", hint="check the source query's WHERE clause")
    names = table.column_names
    columns: list[pa.Array | LeftOut] = []
    for column in ordered_map(partial(read_column, options=options), table.columns):
        monitor.progress("profiling columns", len(columns) / len(names))
        columns.append(column)
    if isinstance(answers := columns[target], LeftOut):
        raise _no_target(names[target], answers.reason)
    usable = {
        position: column
        for position, column in enumerate(columns)
        if not isinstance(column, LeftOut)
    }
    others = {position: column for position, column in usable.items() if position != target}
    key, group = find_key(names, others), find_group(names, others)
    rows = _sample(list(usable.values()) if key is None else [usable[key]], answers)
    answers = answers.take(rows)
    predicted = _target(names[target], answers)
    is_discrete = predicted.content is ContentType.DISCRETE
    groups = None if group is None else GroupedRows(usable[group].take(rows))
    strong: dict[int, str] = {}

    def part(position: int) -> Part:
        monitor.check()
        name, values = names[position], columns[position]
        if position == target:
            return predicted
        if isinstance(values, LeftOut):
            return values
        if position in (key, group):
            data_type = DataType.TEXT if values.type == pa.string() else DataType.LONG
            return Column(
                name, data_type, ContentType.KEY if position == key else ContentType.DISCRETE
            )
        if pa.types.is_list(values.type):
            return _nested(name, values)
        sample = values.take(rows)
        if groups and groups.is_renamed_by(sample) and not is_free_text(name, sample):
            return LeftOut("it is another name for the group")
        column = _input(name, values, sample)
        if isinstance(column, LeftOut):
            return column
        # Rows that only repeat their group's value are no further evidence.
        judged = groups.firsts if groups and groups.is_constant_within(sample) else range(len(rows))
        if giveaway := find_giveaway(take(sample, judged), take(answers, judged), is_discrete):
            if giveaway.is_leak and (is_discrete or not _sets_level(column, sample, answers)):
                return LeftOut(f"it may leak the target, since {giveaway.how}")
            strong[position] = giveaway.how
        return column

    parts = list(ordered_map(part, range(len(names))))
    inputs = {
        position: values
        for position, values in others.items()
        if isinstance(own := parts[position], Column) and own.content in _PLAIN_CONTENT
    }
    times = [position for position, values in inputs.items() if is_time(names[position], values)]
    return TableProfile(parts, group, possible_groups(names, inputs), times, strong)


def _sets_level(column: Column, values: pa.Array, numbers: pa.Array) -> bool:
    """Say whether a column may honestly explain nearly all of a number.

    A time may, by a trend, and so may a category, as a shop does its sales.
    """
    if is_time(column.name, values):
        return not is_straight_in_time(numbers, values)
    return column.content is ContentType.DISCRETE and not are_bands_of(numbers, values)


def _input(name: str, values: pa.Array, sample: pa.Array) -> Column | LeftOut:
    """Declare a column as an input, unless its values show that it describes nothing."""
    if is_personal(name, sample):
        return LeftOut("it looks like an identifier, being a person's name or address")
    if is_free_text(name, sample):
        return Column(name, DataType.TEXT, ContentType.WORDS)
    if reason := names_rows(name, values, sample):
        return LeftOut(reason)
    if sample.type == pa.string():
        first_states = set(pc.utf8_lower(sample.unique()[: len(_SET_NAMES) + 1]).to_pylist())
        if len(first_states) > 1 and first_states <= _SET_NAMES:
            return LeftOut("it only says which rows were meant for training")
    few = len(sample) if is_named_as_id(name) else min(_FEW_NUMBERS, len(sample) // 2)
    return _column(name, sample, few)


def read_column(given: pa.ChunkedArray, options: SourceOptions) -> pa.Array | LeftOut:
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
    few = MOST_STATES if is_named_as_id(name) else min(_FEW_TARGET_NUMBERS, len(values) // 2)
    return _column(name, values, few)


def _no_target(name: str, reason: str) -> DataError:
    hint = "choose a column of numbers, or of a few states"
    return DataError(f"{bracket(name)} cannot be the target: {reason}", hint=hint)


def _column(name: str, values: pa.Array, few: int) -> Column:
    """Declare a column. Whole numbers with at most `few` distinct values are discrete."""
    data_type = DataType.of_arrow(values.type)
    is_discrete = data_type in (DataType.TEXT, DataType.BOOLEAN)
    if not is_discrete:
        states = values.unique().drop_null()
        is_discrete = len(states) <= 2 or (len(states) <= few and is_whole(states))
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
