"""Find the column by which a table's rows belong together, and those by which they may.

Only a name decides. Values cannot tell a customer, who must stay on one side of a split, from a
category such as a travel agent, which is a useful input.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmxlite.common.arrays import Indices
from dmxlite.validation.profiling.identifiers import (
    is_named_as_group,
    is_named_as_subject,
)
from dmxlite.validation.profiling.reading import is_whole, row_hashes

# An identifier with fewer values is usually a category's, as `StatusId` is.
_FEWEST_GROUPS, _FEWEST_SUBJECTS = 20, 5
_FEWEST_SUSPECTED = 50


def find_group(names: Sequence[str], columns: Mapping[int, pa.Array]) -> int | None:
    """Return the position of an identifier that repeats, preferring one such as a customer's."""
    for position in sorted(columns, key=lambda column: not is_named_as_subject(names[column])):
        name = names[position]
        fewest = _FEWEST_SUBJECTS if is_named_as_subject(name) else _FEWEST_GROUPS
        if is_named_as_group(name) and _repeats(columns[position], fewest):
            return position
    return None


def possible_groups(names: Sequence[str], columns: Mapping[int, pa.Array]) -> list[int]:
    """List the columns that may name groups, with the likeliest first."""
    named, others = [], []
    for position, values in columns.items():
        if is_named_as_group(names[position]) or is_named_as_subject(names[position]):
            named += [position] * _repeats(values, _FEWEST_SUBJECTS)
        elif values.type == pa.string() and _repeats(values, _FEWEST_SUSPECTED):
            others.append(position)
    return named + sorted(others, key=lambda column: -len(columns[column].unique()))


class GroupedRows:
    """The groups into which one column puts some rows."""

    def __init__(self, values: pa.Array) -> None:
        self._values = values
        self.firsts: Indices = np.unique(row_hashes([values]), return_index=True)[1]

    def is_constant_within(self, values: pa.Array) -> bool:
        """Say whether each group has only one of these values."""
        return len(np.unique(row_hashes([self._values, values]))) == len(self.firsts)

    def is_renamed_by(self, values: pa.Array) -> bool:
        """Say whether these are texts that mark out the very same groups."""
        is_as_many = values.type == pa.string() and len(values.unique()) == len(self.firsts)
        return is_as_many and self.is_constant_within(values)


def _repeats(values: pa.Array, fewest: int) -> bool:
    """Whether it could name things, has at least `fewest` of them, and has one on several rows."""
    if values.type != pa.string() and not is_whole(values):
        return False
    return bool(fewest <= pc.count_distinct(values).as_py() < len(values) - values.null_count)
