"""Reads cases that a program gives as dicts, and encodes them as a singleton query would."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from dmxlite.algorithms.model import Model
from dmxlite.cases.blocks import Block
from dmxlite.cases.reading import read_literal
from dmxlite.cases.schema import Column, DataType, ModelColumn, ModelTable, Table
from dmxlite.catalog.objects import MiningModel, Structure
from dmxlite.engine.binder.parameters import PLAIN_TYPES, is_scalar, read_parameters
from dmxlite.engine.binder.scopes import loosely
from dmxlite.engine.evaluator.values import Heading, TableType
from dmxlite.engine.evaluator.written import Cell, WrittenRows
from dmxlite.engine.query.encoding import JoinEncoder
from dmxlite.engine.query.mapping import ColumnMap, Unmapped
from dmxlite.errors import NOWHERE, BindError, DataError, InterfaceError, bracket, did_you_mean
from dmxlite.limits import MOST_NAME_CHARACTERS, MOST_ROWSET_CELLS
from dmxlite.runtime.monitor import Monitor

_Used: TypeAlias = ModelColumn | ModelTable
# A case's fields as it spells them, and then the columns that each of its nested tables has.
_Shape: TypeAlias = tuple[tuple[str, ...], ...]
_MOST_LAYOUTS = 64
_MOST_NEAR_MISSES = 3


class _FieldNames:
    """Finds the column that a field names, as NATURAL would."""

    def __init__(self, columns: Sequence[_Used], declared: Iterable[Column | Table], owner: str):
        self._owner = owner
        self._names = [used.name for used in columns]
        taken = {(it.table if isinstance(it, ModelTable) else it.column).name for it in columns}
        # A column of the structure that the model does without is no misspelling.
        self._loose: dict[str, _Used | None] = {
            loosely(column.name): None for column in declared if column.name not in taken
        }
        self._loose |= {loosely(used.name): used for used in columns}
        self._exact = {used.name.lower(): used for used in columns}

    def columns(self, fields: Iterable[str], number: int) -> dict[str, _Used]:
        """Return the model's column for each field of a case, leaving out those that it ignores."""
        found: dict[str, _Used] = {}
        spellings: dict[str, str] = {}
        for field in fields:
            if used := self._column(field, number):
                if (other := spellings.setdefault(used.name, field)) != field:
                    both = f"{bracket(other)} and {bracket(field)}"
                    raise BindError(f"case {number + 1:,}: {both} are the same field")
                found[field] = used
        return found

    def _column(self, field: object, number: int) -> _Used | None:
        if isinstance(field, str) and len(field) <= 2 * MOST_NAME_CHARACTERS:
            if field.lower() in self._exact:
                return self._exact[field.lower()]
            if loosely(field) in self._loose:
                return self._loose[loosely(field)]
        shown = str(field)[:MOST_NAME_CHARACTERS]
        raise BindError(
            f"case {number + 1:,}: {self._owner} has no column {bracket(shown)}",
            hint=did_you_mean(shown, self._names, most_close=_MOST_NEAR_MISSES),
        )


class _Layout(NamedTuple):
    """How to encode the cases that have the same fields."""

    columns: dict[str, _Used]  # By field.
    table: TableType
    encoder: JoinEncoder
    unmapped: Unmapped


class NumberedCase(NamedTuple):
    """A case, with its place among those given. Its nested tables have been read."""

    number: int
    fields: Mapping[str, Any]


class CaseReader:
    """Reads the cases for one trained model. Threads may share it.

    Some algorithms tell a field that is left out from one that is None, as they tell an unmapped
    column from NULL. So cases are encoded together only if they agree in the fields that tell.
    """

    def __init__(self, model: MiningModel, structure: Structure, learnt: Model) -> None:
        self._model = model
        self._attributes = attributes = learnt.attributes
        names = np.array([field.name for field in attributes.dense], dtype=object)
        # Cases go together if they give, or do not give, something from each of these sets.
        self._telling = [{name} for name in names[learnt.tells_unmapped()]] + [
            set(names[attributes.inputs_for(target)[: len(names)]])
            for target, field in enumerate(attributes.dense)
            if field.is_target
        ]
        self._names = _FieldNames(model.columns, structure.columns, str(model))
        self._nested_names = {
            used.name: _FieldNames(used.columns, used.table.columns, f"table {bracket(used.name)}")
            for used in model.columns
            if isinstance(used, ModelTable)
        }
        self._layouts: dict[_Shape, _Layout] = {}

    def grouped(self, cases: Iterable[object], monitor: Monitor) -> list[list[NumberedCase]]:
        """Check the cases, and sort them into groups that have the same fields."""
        groups: dict[_Shape, list[NumberedCase]] = {}
        for number, case in enumerate(cases):
            monitor.check()
            if type(case) is not dict and not isinstance(case, Mapping):
                raise InterfaceError(f"case {number + 1:,} must map names of fields to values")
            if self._nested_names or not PLAIN_TYPES.issuperset(map(type, case.values())):
                case = self._checked(case, number)
            groups.setdefault(self._shape(case), []).append(NumberedCase(number, case))
        # Strict mode names each field that is left out.
        if len(groups) < 2 or self._nested_names or monitor.is_strict:
            return list(groups.values())
        return self._merged(groups.values())

    def encode(self, cases: Sequence[NumberedCase], monitor: Monitor) -> Block:
        """Encode some cases of one group."""
        layout = self._layout(cases[0])
        layout.unmapped.report(monitor)
        cells = [[case.fields[field] for case in cases] for field in layout.columns]
        rows = WrittenRows(layout.table, cells or [[None] * len(cases)])
        try:
            return layout.encoder.encode_written(rows, (), 0, monitor)
        except DataError:
            # The encoder numbers a bad value's row within the group, so it is found again.
            for case in cases:
                for field, used in layout.columns.items():
                    if isinstance(used, ModelColumn) and used.is_attribute and used.is_input:
                        _converted(case.fields[field], used, case.number)
            raise

    def _merged(self, groups: Iterable[list[NumberedCase]]) -> list[list[NumberedCase]]:
        """Join the groups that the model cannot tell apart, with None for each field left out."""
        alike: dict[tuple[bool, ...], list[NumberedCase]] = {}
        for group in groups:
            columns = self._names.columns(group[0].fields, group[0].number)
            names = {used.name: field for field, used in columns.items()}
            cases = alike.setdefault(tuple(it.isdisjoint(names) for it in self._telling), [])
            for number, fields in group:
                cases.append(NumberedCase(number, {name: fields[names[name]] for name in names}))
        merged = []
        for cases in alike.values():
            blank = dict.fromkeys(name for case in cases for name in case.fields)
            merged.append([NumberedCase(number, {**blank, **fields}) for number, fields in cases])
        return merged

    def _shape(self, case: Mapping[str, Any]) -> _Shape:
        if not self._nested_names:
            return (tuple(case),)
        tables = (cell for cell in case.values() if isinstance(cell, WrittenRows))
        return tuple(case), *(tuple(it.name for it in rows.table.columns) for rows in tables)

    def _layout(self, case: NumberedCase) -> _Layout:
        if layout := self._layouts.get(shape := self._shape(case.fields)):
            return layout
        columns = self._names.columns(case.fields, case.number)
        headings = tuple(
            Heading(
                used.name,
                case.fields[field].table if isinstance(used, ModelTable) else used.column.data_type,
            )
            for field, used in columns.items()
        )
        table = TableType(headings or (Heading("", DataType.TEXT),))
        pairs = ColumnMap(self._model, table)
        pairs.pair_by_name(NOWHERE)
        encoder = JoinEncoder(self._attributes, pairs.mapped_columns())
        if len(self._layouts) >= _MOST_LAYOUTS:
            self._layouts.clear()
        layout = _Layout(columns, table, encoder, pairs.unmapped(is_chosen=True))
        self._layouts[shape] = layout
        return layout

    def _checked(self, case: Mapping[str, Any], number: int) -> dict[str, Cell]:
        return {
            field: self._rows(case[field], used, number)
            if isinstance(used, ModelTable)
            else _single(case[field], used, number)
            for field, used in self._names.columns(case, number).items()
        }

    def _rows(self, given: object, table: ModelTable, number: int) -> WrittenRows:
        """Read a nested table: a list of dicts, or of bare keys. None is an empty one."""
        place, key = f"case {number + 1:,}: {bracket(table.name)}", table.key.name
        if not isinstance(given, list | tuple | None):
            raise DataError(f"{place} is a nested table, so it must be a list of rows")
        if len(given or ()) * len(table.columns) > MOST_ROWSET_CELLS:
            raise DataError(f"{place} has over {MOST_ROWSET_CELLS:,} cells")
        rows = []
        for row in given or ():
            if not isinstance(row, Mapping):
                if table.is_sequence:
                    raise DataError(f"{place} is a sequence, so each step must name its fields")
                row = {key: row}
            columns = self._nested_names[table.name].columns(row, number)
            rows.append({used.name: row[field] for field, used in columns.items()})
            if key not in rows[-1]:
                raise DataError(f"{place} has a row without its key, {bracket(key)}")
        given_names = {name for row in rows for name in row}
        inner = [used for used in table.columns if used.name in given_names or not rows]
        return WrittenRows(
            TableType(tuple(Heading(used.name, used.column.data_type) for used in inner)),
            [[_converted(row.get(used.name), used, number) for row in rows] for used in inner],
        )


def _single(value: object, used: ModelColumn, number: int) -> Any:
    """Return a field's value as a plain one, or refuse it if it has several parts."""
    if type(value) in PLAIN_TYPES:
        return value
    if not isinstance(value, Mapping | list | tuple):
        (value,) = read_parameters({used.name: value}).values()
    if not is_scalar(value):
        raise DataError(f"case {number + 1:,}: {bracket(used.name)} must be a single value")
    return value


def _converted(value: object, used: ModelColumn, number: int) -> Cell:
    single = _single(value, used, number)
    try:
        return read_literal(single, used.renamed, number)
    except DataError as error:
        message = error.message.replace(f", row {number + 1:,}", "", 1)
        hint = "correct the value, or give null if it is unknown"
        raise DataError(f"case {number + 1:,}, {message}", hint=hint) from None
