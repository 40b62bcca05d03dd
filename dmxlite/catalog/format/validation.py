"""Checking that saved columns, cases and attributes fit together, as kernels take for granted.

A checksum shows only that a file is as it was written, by whatever wrote it. These checks run
before anything uses an object. A failure is a ValueError, which `reading` reports as damage.
"""

from collections.abc import Mapping, Sequence
from typing import cast

import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.algorithms.model import Model
from dmxlite.cases.attributes import Attributes, Buckets, Coding, Existence, Field, Numbers, States
from dmxlite.cases.reading import is_within_limit
from dmxlite.cases.schema import Column, ContentType, DataType, ModelColumn, ModelTable, Table
from dmxlite.cases.store import (
    CaseStore,
    Coded,
    HoldoutSizes,
    NestedRows,
    SplitKind,
    Stored,
    take,
    to_numbers,
)
from dmxlite.cases.validation import (
    require,
    require_counts,
    require_offsets,
    require_shape,
    require_values,
    require_within,
)
from dmxlite.catalog.format.field_types import well_typed
from dmxlite.catalog.objects import CatalogObject, MiningModel, Structure
from dmxlite.common.arrays import pieces_of, places_in, select, select_lists
from dmxlite.limits import MOST_BUCKETS


def check_definition(defined: CatalogObject) -> None:
    """Check an object's own fields, its columns and its parameters."""
    well_typed(defined)
    if isinstance(defined, Structure | MiningModel):
        check_columns(defined.columns)
        for baseline in defined.baselines:
            baseline.validate()
    if isinstance(defined, Structure):
        _check_holdout(defined.holdout, defined.columns)
    if isinstance(defined, MiningModel) and defined.algorithm.is_built_in:
        require(type(defined.parameters) is defined.algorithm.parameters)


def check_content(content: object, defined: CatalogObject) -> None:
    """Check a structure's cases, or what a model has learnt, against its definition."""
    if isinstance(defined, Structure) and isinstance(content, CaseStore):
        check_store(content, defined.columns)
    elif isinstance(defined, MiningModel) and isinstance(content, Model):
        check_attributes(content.attributes, defined.columns)
        content.validate()
    else:
        raise ValueError("it holds another kind of object")


def check_columns(columns: Sequence[Column | Table | ModelColumn | ModelTable]) -> None:
    """Check that names differ, nested tables have keys, and bucket counts are in range."""
    require(len({each.name.lower() for each in columns}) == len(columns) > 0)
    for column in columns:
        if isinstance(column, Table | ModelTable):
            require(any(_declared(inner).content.is_key for inner in column.columns))
            check_columns(column.columns)
            if isinstance(column, ModelTable):
                check_columns([column.table])
                check_chosen(column.columns, column.table.columns)
        else:
            require(0 < _declared(column).bucket_count <= MOST_BUCKETS)
        if isinstance(column, ModelColumn) and column.threshold:
            require(column.is_target and 0 <= column.threshold.probability <= 1)
            require_values([column.threshold.state], column.column.data_type)


def check_chosen(
    used: Sequence[ModelColumn | ModelTable], offered: Sequence[Column | Table]
) -> None:
    """Check that a model's columns are among its structure's, with the same types."""
    by_name = {each.name: each for each in offered}
    for chosen in used:
        if isinstance(chosen, ModelTable):
            table = by_name.get(chosen.table.name)
            require(isinstance(table, Table))
            check_chosen(chosen.columns, cast(Table, table).columns)
        else:
            column = by_name.get(chosen.column.name)
            require(isinstance(column, Column) and column.data_type is chosen.column.data_type)


def _declared(column: Column | ModelColumn) -> Column:
    return column.column if isinstance(column, ModelColumn) else column


def check_store(store: CaseStore, columns: Sequence[Column | Table]) -> None:
    """Check that a store's sets follow one another, and that every case has these columns."""
    sets = store.test, store.validation, store.training
    require([each.start for each in sets] == [0, store.test.stop, store.validation.stop])
    require(all(each.start <= each.stop for each in sets))
    _check_stored(store.columns, columns, len(store.everything))
    _check_holdout(store.holdout, columns)


def _check_holdout(holdout: HoldoutSizes, columns: Sequence[Column | Table]) -> None:
    require((holdout.column is None) == (holdout.kind is SplitKind.RANDOM))
    if holdout.column is not None:
        types = {own.name: own.data_type for own in columns if isinstance(own, Column)}
        require(holdout.column in types)
        require(holdout.kind is SplitKind.GROUP or types[holdout.column] is not DataType.TEXT)


def _check_stored(
    stored: Mapping[str, Stored | NestedRows], columns: Sequence[Column | Table], length: int
) -> None:
    require(len(stored) == len(columns))
    for column in columns:
        values = stored[column.name]
        require(isinstance(values, NestedRows) == isinstance(column, Table))
        if isinstance(column, Table):
            _check_nested(cast(NestedRows, values), column, length)
        elif isinstance(values, Coded):
            require(not column.is_numeric and values.data_type is column.data_type)
            require_shape((length,), values.codes)
            require(values.codes.max(initial=0) <= len(values.states))
            require_values(values.states, values.data_type)
        else:
            _check_plain(values, column, length)


def _check_plain(values: pa.Array, column: Column, length: int) -> None:
    require(column.is_numeric or column.content.is_key)
    require(len(values) == length and values.type == column.data_type.arrow)
    if column.data_type is DataType.DATE:
        pc.min_max(values).as_py()  # Fails for a date outside the calendar.
    elif column.data_type is DataType.DOUBLE and column.is_numeric:
        pieces = (take(values, rows) for rows in pieces_of(range(length)))
        require(all(is_within_limit(to_numbers(piece)) for piece in pieces))


def _check_nested(rows: NestedRows, table: Table, length: int) -> None:
    """Check a table's offsets and columns, and that a plain KEY rises within each case."""
    require_offsets(rows.offsets, length, row_count := int(rows.offsets[-1]))
    _check_stored(rows.columns, table.columns, row_count)
    if table.key.content is not ContentType.KEY:
        return
    keys = rows.columns[table.key.name]
    require(isinstance(keys, Coded))
    require_within(keys.codes, len(keys.states) + 1, start=1)
    for cases in pieces_of(range(length)):
        offsets, positions = select_lists(rows.offsets, cases)
        codes = select(keys.codes, positions)
        require(((codes[1:] > codes[:-1]) | (places_in(offsets)[1:] == 0)).all())


def check_attributes(attributes: Attributes, columns: Sequence[ModelColumn | ModelTable]) -> None:
    """Check that a model's attributes come from its columns, and that each has its marginals."""
    require(not any(field.is_continuous for field in attributes.discrete))
    require(all(field.is_continuous for field in attributes.continuous))
    _check_fields(attributes.dense, columns)
    tables = {each.name: each for each in columns if isinstance(each, ModelTable)}
    count = attributes.dense_count
    for table in attributes.tables:
        key = tables[table.name].key
        require(table.first == count and table.fields and table.key_name == key.name)
        _check_coding(table.keys, key.column)
        _check_fields(table.fields, tables[table.name].columns)
        require(all(isinstance(f.coding, Existence) for f in table.fields if f.name == key.name))
        count = table.span.stop
    if sequence := attributes.sequence:
        key = tables[sequence.name].key
        require(not sequence.field.is_continuous and sequence.field.name != key.name)
        require((sequence.key_name, sequence.key_type) == (key.name, key.column.data_type))
        _check_fields([sequence.field], tables[sequence.name].columns)
    marginals = attributes.marginals
    require(marginals.case_count > 0)
    require_shape((count,), marginals.means)
    require_counts((count,), marginals.variances)
    require_counts((attributes.state_offsets[-1],), marginals.counts)


def _check_fields(fields: Sequence[Field], columns: Sequence[ModelColumn | ModelTable]) -> None:
    by_name = {each.name: each.column for each in columns if isinstance(each, ModelColumn)}
    for field in fields:
        _check_coding(field.coding, by_name[field.name])


def _check_coding(coding: Coding, column: Column) -> None:
    if isinstance(coding, Existence):
        return
    require(coding.data_type is column.data_type)
    if isinstance(coding, States):
        require(not column.is_numeric)
        require_values(coding.values, coding.data_type)
    elif isinstance(coding, Buckets):
        is_text = coding.data_type is DataType.TEXT
        require(len(coding.bounds) != 1)
        require_values(coding.bounds, DataType.TEXT if is_text else DataType.DOUBLE)
    elif isinstance(coding, Numbers):
        require(column.is_numeric)
