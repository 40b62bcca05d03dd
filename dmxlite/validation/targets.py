"""The attribute that a validation predicts, and its actual values."""

from dataclasses import dataclass
from typing import cast

import numpy as np
import pyarrow as pa

from dmxlite.cases.arrays import Indices, as_indices, owners_of
from dmxlite.cases.attributes import Attributes, Field
from dmxlite.cases.codings import UNSEEN, DiscreteCoding, Existence
from dmxlite.cases.columns import ContentType, ModelColumn, ModelTable
from dmxlite.cases.datatypes import Scalar, spell, state_key
from dmxlite.cases.encoder import code_numbers, recoding
from dmxlite.cases.fitting import Sample
from dmxlite.cases.stored import Coded, NestedRows, Stored, to_numbers
from dmxlite.errors import DataError, bracket


@dataclass(frozen=True)
class TargetColumn:
    """A predictable column; or, with `table` and `key`, one nested row's column or existence."""

    column: ModelColumn
    table: ModelTable | None = None
    key: Scalar = None

    @property
    def is_existence(self) -> bool:
        """Then Missing is an answer like any other, not an unknown."""
        return self.column.column.content.is_key or self.column.column.existence_only

    @property
    def is_continuous(self) -> bool:
        return self.column.column.content is ContentType.CONTINUOUS and not self.is_existence

    def find(self, attributes: Attributes) -> tuple[int, Field]:
        if self.table is None:
            names = [field.name for field in attributes.dense]
            return (index := names.index(self.column.name)), attributes.dense[index]
        table = next(each for each in attributes.tables if each.name == self.table.name)
        field = next(each for each in table.fields if each.name == self.column.name)
        if (code := table.keys.code(self.key)) == UNSEEN:
            raise DataError(
                f"no training case has {spell(self.key)} in {bracket(table.name)}",
                hint="validate a commoner item, or use fewer folds",
            )
        return table.attributes_of(field)[code - 1], field

    def values(self, sample: Sample) -> Stored:
        """Its value in each of the sample's cases, whether or not a model has seen that value."""
        if self.table is None:
            return sample.values(self.column.name)
        nested = cast(NestedRows, sample.columns[self.table.name])
        keys: Coded = nested.columns[self.table.key.name]
        is_key = np.array(
            [False, *(state_key(each) == state_key(self.key) for each in keys.states)]
        )
        matches = np.flatnonzero(is_key[keys.codes])
        row_of_case = np.full(len(nested.offsets) - 1, -1)
        row_of_case[owners_of(nested.offsets)[matches]] = matches
        rows = row_of_case[as_indices(sample.rows)]
        values = nested.columns[self.column.name]
        if not isinstance(values, Coded):
            return values.take(pa.array(rows, mask=rows < 0))
        codes = np.zeros(len(rows), dtype=values.codes.dtype)
        codes[rows >= 0] = values.codes[rows[rows >= 0]]
        return Coded(codes, values.states, values.data_type)


@dataclass(frozen=True, eq=False)
class ActualStates:
    """Each case's state as a model codes it. States that the model lacks follow its own."""

    codes: Indices
    coding: DiscreteCoding
    unseen: tuple[Scalar, ...] = ()

    @property
    def labels(self) -> tuple[str, ...]:
        return (*self.coding.labels, *map(spell, self.unseen))

    def code(self, state: Scalar) -> int:
        if isinstance(self.coding, Existence):
            return int(bool(state))
        keys = [state_key(each) for each in self.unseen]
        if state_key(state) in keys:
            return self.coding.state_count + keys.index(state_key(state))
        return self.coding.code(state)


def actual_states(values: Stored, coding: DiscreteCoding) -> ActualStates:
    if not isinstance(values, Coded):
        return ActualStates(code_numbers(coding, to_numbers(values)).astype(np.int64), coding)
    recode = recoding(coding, values).astype(np.int64)
    unseen = np.flatnonzero(recode == UNSEEN)
    recode[unseen] = coding.state_count + np.arange(len(unseen))
    return ActualStates(recode[values.codes], coding, tuple(values.states[at - 1] for at in unseen))
