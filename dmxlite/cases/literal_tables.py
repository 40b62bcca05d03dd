"""The nested tables of a singleton query, encoded without making arrays of each column.

Only usual tables come this way. Any that needs a conversion or a notice is left to `TableReader`.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from dmxlite.cases.attributes import Field, SequenceField, States, TableField, fences_of
from dmxlite.cases.blocks import Block, Sequences
from dmxlite.cases.schema import DataType
from dmxlite.common.arrays import Indices
from dmxlite.limits import LARGEST_NUMBER

_Rows: TypeAlias = Sequence[Sequence[Any]]


class LiteralTables:
    """`fields` says where each table's mapped columns are in its rows.

    `blank` is a block of the same mapping whose tables are empty.
    """

    def __init__(self, blank: Block, fields: Mapping[str, Mapping[str, int]]) -> None:
        self._blank, self._fields = blank, fields
        self._tables = [table for table in blank.attributes.tables if table.name in fields]

    def __call__(self, cases: Sequence[Mapping[str, _Rows]]) -> Block | None:
        """Of each case's rows by table; None if any is unusual."""
        blank, sequence = self._blank, self._blank.attributes.sequence
        try:
            entries = [
                [each for table in self._tables for each in self._entries(table, case[table.name])]
                for case in cases
            ]
            sequences = None
            if sequence and blank.sequences:
                steps = [self._steps(sequence, case[sequence.name]) for case in cases]
                states = np.array([state for own in steps for state in own], dtype=np.int32)
                sequences = Sequences(_offsets(steps), states)
        except KeyError:
            return None
        items = np.array([item for own in entries for item, _ in own], dtype=np.int32)
        values = np.array([value for own in entries for _, value in own], dtype=np.float64)
        dense = blank.attributes, blank.codes, blank.numbers
        return Block(*dense, _offsets(entries), items, values, blank.supplied, sequences)

    def _entries(self, table: TableField, rows: _Rows) -> list[tuple[int, float]]:
        places, width = self._fields[table.name], len(table.fields)
        mapped = [(at, field) for at, field in enumerate(table.fields) if field.name in places]
        _require(places.keys() <= {table.key_name, *(field.name for _, field in mapped)})
        key_place, codes = places[table.key_name], table.keys.exact_codes
        return [
            (
                table.first + (key - 1) * width + at,
                1 if field.name == table.key_name else _coded(field, row[places[field.name]]),
            )
            for key, row in _in_order(rows, lambda row: codes[row[key_place]])
            for at, field in mapped
        ]

    def _steps(self, sequence: SequenceField, rows: _Rows) -> list[float]:
        places, field = self._fields[sequence.name], sequence.field
        key_place, state_place = places[sequence.key_name], places[field.name]
        _require(len(places) == 2 and sequence.key_type is DataType.LONG)
        _require(all(type(key := row[key_place]) is int and abs(key) < 2**63 for row in rows))
        ordered = _in_order(rows, lambda row: row[key_place])
        return [_coded(field, row[state_place]) for _, row in ordered]


def _require(is_usual: bool) -> None:
    """Fails as the look-up of an unusual value does."""
    if not is_usual:
        raise KeyError


def _in_order(rows: _Rows, key_of: Callable[[Any], int]) -> list[tuple[int, Sequence[Any]]]:
    by_key = {key_of(row): row for row in rows}
    _require(len(by_key) == len(rows))
    return sorted(by_key.items())


def _coded(field: Field, value: Any) -> float:
    if isinstance(field.coding, States):
        return field.coding.exact_codes[value]
    _require(field.is_continuous and field.coding.data_type is DataType.DOUBLE)
    _require(type(value) is float and abs(value) <= LARGEST_NUMBER)
    _require(not (fences := fences_of(field.coding)) or fences.low <= value <= fences.high)
    return float(value)


def _offsets(lists: Sequence[Sequence[object]]) -> Indices:
    return np.array([0, *map(len, lists)], dtype=np.int64).cumsum()
